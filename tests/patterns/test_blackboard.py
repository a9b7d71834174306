import pytest

import stretto
from stretto import Expert, UsageError, blackboard
from tests.patterns.players import gives, problems_of
from tests.support.steps import FOREVER, Probe, broken, statuses_of


def counting():
    """Two experts that keep waking each other."""
    ping = Probe("ping", lambda keys: keys.get("pong", 0) + 1)
    pong = Probe("pong", lambda keys: keys["ping"] + 1)
    return Expert(ping.step, ["input", "pong?"], "ping"), Expert(pong.step, "ping", "pong")


def test_an_expert_wakes_when_all_its_keys_exist_and_sees_only_those():
    both = Probe("both", lambda keys: keys["a"] + keys["b"])
    experts = [Expert(gives(key, n), "input", key) for n, key in enumerate("ab", 1)]
    result = stretto.run(blackboard(Expert(both.step, ["a", "b"], "sum"), *experts), 0)
    assert (result.status, result.output) == ("ok", {"input": 0, "a": 1, "b": 2, "sum": 3})
    assert both.calls == [{"a": 1, "b": 2}]


@pytest.mark.parametrize("output", [None, 1], ids=["nothing", "the same value"])
def test_an_output_that_changes_nothing_wakes_nobody(output):
    first = Probe("first", lambda keys: output if "b" in keys else 1)
    second = Probe("second", lambda _: 2)
    flow = blackboard(Expert(first.step, ["input", "b?"], "a"), Expert(second.step, "a", "b"))
    assert (stretto.run(flow, 0).output["a"], len(first.calls), len(second.calls)) == (1, 2, 1)


def test_until_ends_it_and_cancels_those_still_working():
    stuck = Expert(Probe("stuck", seconds=FOREVER).step, "input", "never")
    result = stretto.run(blackboard(stuck, *counting(), until=lambda k: k.get("pong") == 4), 0)
    assert (result.status, result.output["ping"]) == ("ok", 3)
    assert statuses_of(result)["stuck[1]"] == "cancelled"


def test_wakes_are_bounded_and_a_resume_with_a_higher_bound_goes_on():
    experts = counting()
    result = stretto.run(blackboard(*experts, max_wakes=3), 0, id="r")
    assert problems_of(result) == ["blackboard: the experts had not finished after 3 wake(s)"]
    assert (result.status, result.output["ping"]) == ("degraded", 3)
    assert stretto.run(blackboard(*experts, max_wakes=5), 0, id="r").output["ping"] == 5


def test_going_quiet_short_of_until_degrades():
    flow = blackboard(Expert(gives("a", 1), "input", "a"), until=lambda keys: "b" in keys)
    assert stretto.run(flow, 0).status == "degraded"


def test_a_write_over_an_unread_change_is_dropped_and_made_again():
    def adding(name):
        def add(keys):
            return sorted({*keys.get("names", []), name})

        return Expert(Probe(name, add).step, ["input", "names?"], "names")

    result = stretto.run(blackboard(*map(adding, "abc")), 0)
    assert (result.status, result.output["names"]) == ("ok", ["a", "b", "c"])


@pytest.mark.parametrize("modify", [lambda s: s, lambda s: s.optional(), lambda s: s.default(9)])
def test_resume_retries_a_failed_expert_and_wakes_its_readers(modify):
    a, b = Probe("a", lambda _: 1), Probe("b", lambda _: 2, failures=1)
    c = Probe("c", lambda keys: keys["b"] + 1)
    flow = blackboard(
        Expert(a.step, "input", "a"), Expert(modify(b.step), "a", "b"), Expert(c.step, "b", "c")
    )
    assert stretto.run(flow, 0, id="r").status != "ok"
    result = stretto.run(flow, 0, id="r")
    assert (problems_of(result), result.output["c"], len(a.calls)) == ([], 3, 1)


@pytest.mark.parametrize(
    ("experts", "message"),
    [
        ([], "one or more experts"),
        ([("inpt", "a")], "reads 'inpt', which nobody writes. Did you mean 'input'"),
        ([("input", "a"), ("input", "a")], "without reading it"),
        ([("b", "a"), ("a", "b")], "could never wake"),
        ([("input", ["a", "b"])], "name"),
        ([("input", "")], "name"),
        ([(None, "a")], "name"),
    ],
)
def test_an_unsound_blackboard_is_refused_when_built(experts, message):
    with pytest.raises(UsageError, match=message):
        blackboard(*(Expert(broken(), *keys) for keys in experts))


def test_a_blackboard_can_be_retried_and_run_twice_at_once():
    flaky = Probe("flaky", lambda _: 1, failures=1)
    once = blackboard(Expert(gives("a", 1), "input", "a"), Expert(flaky.step, "a", "b")).retry(1)
    result = stretto.run(stretto.each(once), [0, 0])
    assert (problems_of(result), result.output) == ([], [{"input": 0, "a": 1, "b": 1}] * 2)
