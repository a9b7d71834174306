import pytest

import stretto
from stretto import Failed, UsageError, dag
from tests.patterns.players import after, gives
from tests.support.steps import Probe, broken, records_of


def echoes(*names):
    return {name: Probe(name).step for name in names}


def test_a_root_gets_the_input_and_other_nodes_their_needs_by_name():
    needs = {"b": ["input", "a"], "c": {"left": "a", "original": "input"}}
    assert stretto.run(dag({"a": gives("a", 1), **echoes("b", "c", "d")}, needs), 0).output == {
        "a": 1,
        "b": {"input": 0, "a": 1},
        "c": {"left": 1, "original": 0},
        "d": 0,
    }


def test_a_node_waits_only_for_its_own_needs():
    last = Probe("last")
    nodes = {"slow": after(lambda: last.calls, "slow", 1), **echoes("a", "b"), "last": last.step}
    assert stretto.run(dag(nodes, {"b": "a", "last": "b"}), 0).status == "ok"


def test_what_depends_on_a_failure_is_skipped_with_the_reason_and_the_rest_runs():
    flow = dag({"a": broken("a"), **echoes("b", "c", "d")}, {"b": "a", "c": "b?"}, limit=1)
    result = stretto.run(flow, 0)
    assert (result.status, [problem.step for problem in result.problems]) == ("failed", ["a"])
    records = records_of(result)
    assert [records[name].status for name in "bcd"] == ["skipped", "skipped", "ok"]
    assert records["b"].end.reason == "it needs a, which failed"
    assert records["c"].end.reason == "it needs b, which was skipped as a failed"


def test_an_optional_node_hands_on_its_failure():
    result = stretto.run(dag({"a": broken().optional(), **echoes("b")}, {"b": "a"}), 0)
    assert result.status == "degraded"
    assert isinstance(result.output["b"]["a"], Failed)


@pytest.mark.parametrize(
    ("value", "output"), [(0, {"join": {}}), (1, {"a": 1, "b": {"a": 1}, "join": {"a": 1}})]
)
def test_a_condition_leaves_out_a_node_and_what_requires_it(value, output):
    flow = dag(echoes("a", "b", "join"), {"b": "a", "join": "a?"}, when={"a": bool})
    result = stretto.run(flow, value)
    assert (result.status, result.output) == ("ok", output)


def test_a_broken_condition_fails_its_node():
    result = stretto.run(dag(echoes("a"), when={"a": lambda n: 1 / n}), 0)
    assert (result.status, result.problems[0].step) == ("failed", "condition[a]")


def test_priority_orders_the_ready_nodes_under_a_limit():
    order = []
    nodes = {name: Probe(name, lambda _, name=name: order.append(name)).step for name in "abcd"}
    stretto.run(dag(nodes, {"d": "c"}, priority={"c": 1, "d": 2, "a": -1}, limit=1), 0)
    assert order == ["c", "d", "b", "a"]


def test_one_step_can_be_several_nodes():
    same = Probe("same")
    result = stretto.run(dag({"a": same.step, "b": same.step}), 0)
    assert set(records_of(result)) == {"same[a]", "same[b]"}


def test_resume_runs_the_failed_node_and_what_it_held_up():
    a, b, c = Probe("a"), Probe("b", failures=1), Probe("c")
    flow = dag({"a": a.step, "b": b.step, "c": c.step}, {"c": ["a", "b"]})
    assert stretto.run(flow, 0, id="r").status == "failed"
    result = stretto.run(flow, 0, id="r")
    assert (result.status, result.problems) == ("ok", [])
    assert [len(probe.calls) for probe in (a, b, c)] == [1, 2, 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"needs": {"one": "two", "two": "six", "six": "one"}}, "one -> two -> six -> one"),
        ({"needs": {"one": "one"}}, "one -> one"),
        ({"needs": {"one": "twoo"}}, "one needs 'twoo', which does not exist. Did you mean 'two'"),
        ({"needs": {"on": "two"}}, "needs names 'on'"),
        ({"needs": [("one", "two")]}, "needs as a dict"),
        ({"needs": {"one": broken()}}, "A need is a name"),
        ({"needs": {"one": [broken()]}}, "A need is a name"),
        ({"when": {"ten": bool}}, "when names 'ten'"),
        ({"when": {"one": True}}, "must be a function"),
        ({"priority": {"one": "high"}}, "must be a number"),
        ({"limit": 0}, "limit"),
        ({"nodes": {}}, "as a dict"),
        ({"nodes": echoes("input")}, "cannot be called 'input'"),
        ({"nodes": {"a": len}}, "not a step"),
    ],
)
def test_an_invalid_graph_is_refused_when_built(arguments, message):
    with pytest.raises(UsageError, match=message):
        dag(**{"nodes": echoes("one", "two", "six")} | arguments)
