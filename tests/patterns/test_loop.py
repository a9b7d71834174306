import pytest

import stretto
from stretto import Agent, UsageError, loop
from stretto.testing import ScriptedModel
from tests.patterns.players import problems_of
from tests.support.steps import Probe

add = Probe("add", lambda n: n + 1).step


def test_it_stops_when_until_is_true_even_in_the_last_round():
    result = stretto.run(loop(add, until=lambda n: n == 3, max_rounds=3), 0)
    assert (result.status, result.output) == ("ok", 3)


def test_at_its_bound_it_gives_the_last_value_as_degraded():
    result = stretto.run(loop(add, until=lambda _: False, max_rounds=3), 0)
    assert (result.status, result.output) == ("degraded", 3)
    assert "limit of 3 round(s)" in problems_of(result)[0]


def test_it_stops_when_a_state_repeats():
    flip = Probe("flip", {"start": "A", "A": "B", "B": "A"}.get).step
    result = stretto.run(loop(flip, until=lambda _: False, max_rounds=50), "start")
    assert (result.status, result.output) == ("degraded", "A")
    assert "round 3 repeated the state of round 1" in problems_of(result)[0]


def test_an_agent_can_be_the_test():
    with ScriptedModel({"done": [False, True]}) as model:
        flow = loop(add, until=Agent("done", "Enough?", output=bool), max_rounds=5)
        assert stretto.run(flow, 0, model=model).output == 2


@pytest.mark.parametrize(
    ("choice", "status", "output"),
    [("accept", "ok", 2), ("continue", "ok", 3), ("fail", "failed", 0)],
)
def test_a_person_settles_a_loop_that_has_not_succeeded(answer, choice, status, output):
    body = Probe("add", lambda n: n + 1)
    flow = loop(body.step, until=lambda n: n == 3, max_rounds=2, ask_person=True)
    answer(stretto.run(flow, 0, id="r"), choice)
    result = stretto.run(flow, 0, id="r")
    assert (result.status, body.calls.count(0)) == (status, 1)
    assert status == "failed" or result.output == output


def test_resume_goes_on_from_the_round_that_failed():
    body = Probe("add", lambda n: n + 1 if len(body.calls) != 2 else 1 / 0)
    flow = loop(body.step, until=lambda n: n == 3, max_rounds=5)
    assert stretto.run(flow, 0, id="r").status == "failed"
    assert (stretto.run(flow, 0, id="r").output, body.calls) == (3, [0, 1, 1, 2])


def test_resume_with_a_higher_bound_keeps_the_finished_rounds():
    body = Probe("add", lambda n: n + 1)
    for bound in (2, 5):
        result = stretto.run(loop(body.step, until=lambda n: n == 3, max_rounds=bound), 0, id="r")
    assert (result.status, body.calls) == ("ok", [0, 1, 2])


@pytest.mark.parametrize("bad", [{"max_rounds": 0}, {"max_rounds": None}, {"until": True}])
def test_bad_arguments_are_refused(bad):
    with pytest.raises(UsageError, match=next(iter(bad))):
        loop(add, **{"until": bool, "max_rounds": 1} | bad)
