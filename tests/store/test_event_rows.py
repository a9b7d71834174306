from dataclasses import replace
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stretto import Status, Usage
from stretto.core.journal import Event, StepEnded
from stretto.store.runs import body_of, event_in


@pytest.mark.parametrize("kind", get_args(Event))
@given(data=st.data())
def test_an_event_is_read_back_as_it_was_written_but_for_its_value(kind, data):
    event = data.draw(st.builds(kind, at=st.floats(0, 4e9), value=st.just('"apart"')))
    assert event_in(body_of(event)) == replace(event, value=None)


def test_an_unknown_price_is_not_read_back_as_nothing():
    ended = StepEnded(key="k", status=Status.OK, usage=Usage(calls=1, cost=None))
    assert event_in(body_of(ended)).usage.cost is None
