"""What the page of a run works out, from real journals and from ones with chosen times."""

import asyncio
from itertools import combinations, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stretto import (
    Agent,
    Budget,
    Runtime,
    Status,
    ask,
    context,
    dag,
    each,
    parallel,
    plan,
    race,
    step,
)
from stretto.core.journal import (
    RunEnded,
    RunStarted,
    StepEnded,
    StepPaused,
    StepResumed,
    StepStarted,
)
from stretto.server.dashboard.diagnosis import first_cause
from stretto.server.dashboard.graph import in_layers
from stretto.server.dashboard.timeline import BREAK_WIDTH, WIDTH, Axis
from stretto.server.dashboard.timing import critical_path, intervals, shares
from stretto.server.dashboard.trace import Interval, Trace
from stretto.server.dashboard.view import TraceCache
from stretto.server.dashboard.wiring import wiring
from stretto.store.store import Store
from stretto.testing import ScriptedModel
from tests.server.troubles import fetch, hang, parse

DAY = 86_400


def start(key, at, parent="top", kind="function"):
    return StepStarted(key=key, parent=parent, name=key, title=key, kind=kind, at=at)


def end(key, at, status=Status.OK, **more):
    return StepEnded(key=key, status=status, at=at, **more)


def ran(key, since, until, status=Status.OK):
    return [start(key, since), end(key, until, status)]


def journal(*events):
    trace = Trace()
    for position, event in enumerate([RunStarted(at=0), start("top", 0, ""), *events], 1):
        trace.apply(position, event)
    return trace


async def traced(flow, value="x", *, times=1, script=None, **options):
    async with Runtime(model=ScriptedModel(script or {})) as runtime:
        for _ in range(times):
            await runtime.run(flow, value, id="r", **options)
    async with Store() as store, TraceCache().current(store, await store.run("r")) as trace:
        return trace


def arrows(trace):
    wired = wiring(trace.roots[0].visible, trace)
    return {(wired.parts[a].name, wired.parts[b].name) for a, b in wired.edges}


def failing_once(name):
    tries = iter([True])

    @step(name=name)
    async def flaky(given: object) -> str:
        if next(tries, False):
            raise OSError("down")
        return "up"

    return flaky


def test_the_critical_path_leaves_out_what_nothing_waited_for():
    trace = journal(
        *ran("short", 0, 1),
        *ran("long", 0, 4),
        *ran("winner", 4, 6),
        *ran("loser", 4, 6.1, Status.CANCELLED),
        *ran("skipped", 6.2, 6.2, Status.SKIPPED),
        end("top", 7),
    )
    path = critical_path(trace.roots[0], 7, {})
    assert {s.longest.key: s.total for s in shares(path, 7)} == {"long": 4, "winner": 2, "top": 1}


def test_of_two_that_end_together_the_needed_one_is_critical():
    trace = journal(*ran("needed", 0, 2), *ran("other", 1, 2.001), *ran("last", 2.01, 3))
    top, needed, _, last = trace.nodes.values()
    assert critical_path(top, 3, {last: [needed]})[top] == [needed, last]


def test_a_step_waits_only_while_all_its_children_do():
    trace = journal(
        start("a", 0),
        start("b", 0),
        StepPaused(key="a", reason="queue", at=0),
        StepPaused(key="b", reason="peer", at=1),
        StepResumed(key="a", at=3),
        end("a", 4),
    )
    assert intervals(trace.roots[0], 9) == [
        (0, 1, "work"),
        (1, 3, "queue"),
        (3, 4, "work"),
        (4, 9, "peer"),
    ]


def test_a_parked_day_is_a_wait_and_a_crashed_day_is_nothing_and_neither_hides_the_work():
    trace = journal(
        end("top", 2, Status.WAITING),
        RunEnded(status=Status.WAITING, at=2),
        RunStarted(at=DAY),
        start("top", DAY, ""),
        start("killed", DAY + 2),
        RunStarted(at=2 * DAY),
        start("top", 2 * DAY, ""),
        end("top", 2 * DAY + 2),
    )
    whole = intervals(trace.roots[0], 0)
    assert [(piece.end - piece.start, piece.activity) for piece in whole] == [
        (2, "work"),
        (DAY - 2, "person"),
        (2, "work"),
        (2, "work"),
    ]
    assert trace.status(trace.nodes["killed"], Status.RUNNING) is Status.INTERRUPTED
    axis = Axis(0, 2 * DAY + 2, whole)
    assert [gap.seconds for gap in axis.breaks] == [DAY - 2, DAY - 2]
    assert axis.place(2) == pytest.approx((WIDTH - 2 * BREAK_WIDTH) / 3)


def test_a_bar_is_small_however_often_its_step_paused_and_visible_however_short():
    pieces = [Interval(n, n + 1, "queue" if n % 2 else "work") for n in range(20_000)]
    axis = Axis(0, 20_000, pieces)
    assert sum(map(len, axis.bars(pieces).values())) < 20 * WIDTH
    assert axis.bars(pieces[-1:]).keys() == {"queue"}


@step
async def then_fail(given: object) -> str:
    await fetch("first")
    raise KeyError("later")


@step
async def partial(given: object) -> str:
    context().degrade("half was unread")
    return "half"


@pytest.mark.parametrize(
    ("flow", "culprit", "others"),
    [
        pytest.param(parallel(hang, fetch >> parse >> fetch), "parse", 0, id="not its cascade"),
        pytest.param(dag({"a": then_fail, "b": parse}), "parse", 1, id="the earlier of two"),
        pytest.param(parse.optional() >> then_fail, "then_fail", 1, id="the fatal one"),
        pytest.param(failing_once("f").retry(1) >> parse, "parse", 0, id="not one that recovered"),
        pytest.param(race(then_fail, parse), "parse", 1, id="why a race had no winner"),
        pytest.param(parse.retry(2), "parse", 0, id="one try of many"),
        pytest.param(fetch >> partial, "partial", 0, id="what degraded it"),
    ],
)
async def test_the_first_cause_is(flow, culprit, others):
    cause = first_cause(await traced(flow))
    assert (cause.step.record.start.name, cause.others) == (culprit, others)


async def test_a_failure_that_a_resume_fixed_is_no_cause_but_stays_with_its_step():
    trace = await traced(failing_once("flaky") >> parse, times=2)
    assert first_cause(trace).step.name == "parse"
    assert [end.reason for end in trace.roots[0].children[0].earlier] == ["OSError: down"]
    assert arrows(trace) == {("flaky", "parse")}


async def test_a_budget_is_the_cause_of_the_run_that_it_stops():
    flow = Agent("a", "Go.") >> Agent("b", "Go.")
    cause = first_cause(await traced(flow, script={"a": ["one"]}, budget=Budget(calls=1)))
    assert (cause.step, [step.name for step in cause.cut_short]) == (None, ["b"])


async def test_a_dags_arrows_are_its_needs_even_where_nodes_share_a_step_or_never_run():
    nodes = {"fetch": fetch, "again": fetch, "bad": parse.optional(), "off": hang, "end": hang}
    needs = {"bad": {"alias": "again"}, "off": ["fetch"], "end": ["input", "off", "bad"]}
    trace = await traced(dag(nodes, needs, when={"off": lambda _: False}), times=2)
    assert arrows(trace) == {("again", "bad"), ("fetch", "off"), ("off", "end"), ("bad", "end")}
    statuses = {p.name: p.step.record.status for p in wiring(trace.roots[0], trace).parts}
    assert list(statuses.values()) == ["ok", "ok", "failed", "skipped", "skipped"]


@pytest.mark.parametrize("name", [None, "graph"])
async def test_a_dag_on_a_labelled_branch_finds_the_step_of_each_node(name):
    graph = dag({"0": fetch, "parse": parse}, {"parse": ["0"]})
    trace = await traced(each(graph.named(name) if name else graph), ["x"])
    parts = wiring(trace.roots[0].children[0], trace).parts
    assert [(p.name, p.step.record.status) for p in parts] == [("0", "ok"), ("parse", "failed")]


async def test_a_dag_whose_needs_were_not_journaled_has_no_arrows_and_says_so():
    trace = await traced(dag({"a": fetch, "b": parse}, {"b": ["a"]}))
    trace.needs.clear()
    assert (arrows(trace), wiring(trace.roots[0], trace).is_missing_edges) == (set(), True)


async def test_steps_that_a_limit_holds_back_are_all_on_the_critical_path():
    [top] = (await traced(each(fetch, limit=1), list("abc"))).roots
    assert (critical_path(top, 0, {})[top], top.waited) == (top.children, False)


def test_what_was_worked_out_for_a_step_is_dropped_when_it_runs_again():
    trace = journal(end("top", 1, Status.FAILED))
    assert intervals(trace.roots[0], 1) == [(0, 1, "work")]
    for event in (start("top", 5, ""), end("top", 6)):
        trace.apply(trace.position + 1, event)
    assert intervals(trace.roots[0], 6) == [(0, 1, "work"), (5, 6, "work")]


async def test_a_plans_arrows_cover_each_time_that_it_was_drawn_up():
    def task(id, agent, *needs):
        return {"id": id, "task": f"do {id}", "agent": agent, "needs": needs}

    first = {"tasks": [task("t1", "fetch"), task("t2", "parse", "t1")]}
    script = {"planner": [first, {"tasks": [task("t3", "fetch", "t1")]}]}
    trace = await traced(plan([fetch, parse]), script=script)
    assert arrows(trace) == {("planner", "t1"), ("t1", "t2"), ("t1", "t3")}


async def test_a_step_counts_once_for_each_try_and_not_for_its_modifiers():
    [top] = (await traced(failing_once("flaky").retry(1).check(bool))).roots
    counts = {share.longest.name: share.count for share in shares(critical_path(top, 0, {}), 0)}
    assert counts["flaky"] == 2


async def test_a_pipeline_whose_stages_ran_twice_has_no_arrows_and_says_so():
    trace = await traced(failing_once("flaky").default("none") >> fetch, times=2)
    wired = wiring(trace.roots[0], trace)
    assert (len(wired.parts), wired.edges, wired.is_missing_edges) == (3, [], True)


async def test_plain_code_has_no_arrows():
    @step
    async def both(text: str) -> object:
        await fetch("one")
        return await asyncio.gather(fetch("two"), fetch("three"))

    assert arrows(await traced(both)) == set()


@given(
    st.lists(st.tuples(st.integers(20, 200), st.integers(20, 200)), min_size=7, max_size=7),
    st.sets(st.sampled_from(list(combinations(range(7), 2)))).map(sorted),
)
def test_no_box_overlaps_another_and_no_edge_passes_through_one(sizes, edges):
    placed = in_layers(sizes, edges)
    boxes = [(x, y, x + w, y + h) for (x, y), (w, h) in zip(placed.corners, sizes, strict=True)]

    def meet(a, b):
        return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]

    assert not any(meet(a, b) for a, b in combinations(boxes, 2))
    for (source, target), route in zip(edges, placed.routes, strict=True):
        assert (route[0][0], route[-1][0]) == (boxes[source][2], boxes[target][0])
        for (x0, y0), (x1, y1) in pairwise(route):
            assert not any(meet((x0, min(y0, y1), x1, max(y0, y1)), box) for box in boxes)


@step
async def confirm(given: object) -> bool:
    return await ask("Go on?", bool)


async def redeployed(*flows):
    """The trace of a run that each of these flows took up in turn."""
    async with Runtime() as runtime:
        for flow in flows:
            await runtime.run(flow, "x", id="r")
    async with Store() as store, TraceCache().current(store, await store.run("r")) as trace:
        return trace


def kinds_around(trace, name):
    [node] = (n for n in trace.nodes.values() if (n.name, n.kind) == (name, "function"))
    return [outer.kind for outer in node.lineage()][1:]


async def test_a_step_is_shown_under_a_modifier_that_was_added_and_keeps_its_place():
    trace = await redeployed(fetch >> partial >> confirm, fetch.retry(1) >> partial >> confirm)
    assert kinds_around(trace, "fetch") == ["retry", "pipeline"]
    assert [child.name for child in trace.roots[0].children] == ["fetch", "partial", "confirm"]
    assert arrows(trace) == {("fetch", "partial"), ("partial", "confirm")}


async def test_modifiers_that_were_removed_are_neither_shown_nor_waiting():
    trace = await redeployed(fetch >> confirm.retry(1).timeout(60), fetch >> confirm)
    assert kinds_around(trace, "confirm") == ["pipeline"]
    assert [child.kind for child in trace.roots[0].children] == ["function", "function"]
    waiting = [n.kind for n in trace.nodes.values() if trace.status(n, Status.WAITING) == "waiting"]
    assert waiting == ["pipeline", "function", "question"]


def test_the_time_between_a_failure_and_its_resume_is_no_part_of_a_step():
    trace = journal(
        *ran("a", 1, 3, Status.FAILED),
        end("top", 3, Status.FAILED),
        RunEnded(status=Status.FAILED, at=3),
        RunStarted(at=DAY),
        start("top", DAY, ""),
        *ran("a", DAY, DAY + 5),
    )
    step = trace.nodes["a"]
    assert step.seconds(2 * DAY) == 7
    assert [each.end.at - each.began for each in step.executions] == [2, 5]
