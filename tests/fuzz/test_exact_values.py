"""The stored form of values that JSON alone would change."""

from collections import Counter, deque
from dataclasses import dataclass
from http import HTTPStatus

from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, ValidationError

from stretto import Schema, UsageError
from stretto.core import exact
from tests.fuzz.inputs import texts

ANY = Schema(object)


@dataclass(frozen=True)
class Pair:
    left: object
    right: object = None


class Box(BaseModel):
    content: object


KEYS = st.one_of(
    *(texts, st.integers(), st.none(), st.booleans(), st.floats(), st.decimals(allow_nan=False)),
    *(st.datetimes(timezones=st.none() | st.timezones()), st.dates(), st.timedeltas()),
    *(st.binary(max_size=3), st.uuids(), st.just(HTTPStatus.OK)),
)
VALUES = st.recursive(
    KEYS,
    lambda inner: st.one_of(
        *(st.lists(inner, max_size=2).map(kind) for kind in (list, tuple, deque)),
        *(st.lists(KEYS, max_size=2).map(kind) for kind in (set, frozenset, Counter)),
        st.dictionaries(KEYS, inner, max_size=2),
        st.builds(Pair, inner, inner),
        st.builds(Box, content=inner),
    ),
    max_leaves=4,
)


@given(VALUES)
def test_a_value_is_refused_or_read_back_as_it_was(value):
    try:
        _, text = ANY.write(value)
    except (ValidationError, UsageError):
        return
    back = ANY.read(text)
    assert type(back) is type(value) and exact.identity(back) == exact.identity(value)
