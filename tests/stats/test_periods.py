import asyncio
import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest

from stretto import Agent, Case, Runtime, Status, ask, context, route, stats, step
from stretto.core.journal import RunEnded, RunStarted, StepEnded, StepStarted
from stretto.stats import AGENT_STATS, TREND_STATS
from stretto.store.feedback import NewFeedback
from stretto.store.records import NewRun
from stretto.store.store import Store
from stretto.teams.build.report import Report, Task, TaskReport
from stretto.testing import ScriptedModel, fail
from tests.support.stores import on_both_engines

FIGURES = {figure.name: figure for figure in TREND_STATS}
writer = Agent("writer", "Write.")


def model(**options):
    agents = ("writer", "critic", "reader")
    return ScriptedModel(dict.fromkeys(agents, lambda _: "text"), **options)


async def trends(by="week", team=None, place=None):
    async with Store(place) as store:
        return await stats.trends(store, by, team)


@step
async def approve(text: str) -> str:
    return text if await ask("Send it?", bool) else ""


async def a_mixed_week():
    """Four real runs: two ok, of which one asked and was resumed, one failed and one waiting."""
    triage = route({"bill": Case(writer, keywords=["invoice"])}, default=writer).named("triage")
    script = {"writer": lambda _: "text", "router": [{"value": "bill"}], "broken": [fail("no")]}
    async with Runtime(model=ScriptedModel(script, cost_per_call=0.25)) as runtime:
        await runtime.run(triage >> approve, "invoice", id="asked")
        await runtime.answer("asked", "q1", True)
        await runtime.run(triage >> approve, "invoice", id="asked")
        await runtime.run(triage.shadow(writer), "hello", id="plain")
        await runtime.run(Agent("broken", "Fail."), "x")
        await runtime.run(approve, "x")
        await runtime.run(triage, "invoice", dry_run=True)
    place = {"file": "a.py", "line": 1, "rule": None, "note": None}
    kind = {"category": "security", "severity": "high", "evidence": "verified"}
    async with Store() as store:
        for finding, answer in enumerate(["accepted", "rejected", "accepted", "accepted"]):
            given = NewFeedback(finding=str(finding), answer=answer, **place, **kind)
            await store.call(store.feedback.record, "plain", given)


async def test_real_runs_count_once():
    await a_mixed_week()
    [week] = await trends()
    assert (week.runs, week.completion_rate, week.intervention_rate) == (4, 2 / 3, 2 / 4)
    assert (week.routed_without_model, week.adoption_rate, week.spend) == (1 / 2, 3 / 4, 1.0)
    assert (week.first_pass_rate, week.text(FIGURES["first_pass_rate"])) == (None, "no data")
    assert [period.runs for period in await trends(team="broken")] == [1]


@on_both_engines
async def test_time_stopped_or_asking_is_left_out_of_a_runs_time():
    def work(at):
        return StepStarted(at=at, key="a", parent="", name="a", title="a", kind="function")

    crashed = [RunStarted(at=0), work(2)]
    parked = [RunStarted(at=100), RunEnded(at=150, status=Status.WAITING, asking=45)]
    finished = [RunStarted(at=900), StepEnded(at=910, key="a", status=Status.OK)]
    async with Store() as store:
        for events in (crashed, parked, [*finished, RunEnded(at=910, status=Status.OK)]):
            async with store.own(NewRun("r", "team", "null", "")) as (journal, _):
                for event in events:
                    journal.append(event)
                await journal.commit()
            if events is crashed:
                assert (await trends())[0].completion_rate == 0
                await store.cancel("r")
    [week] = await trends()
    assert (week.runs, week.completion_rate, week.mean_seconds) == (1, 1, 2 + 5 + 10)


async def test_a_run_journals_how_long_it_only_waited_for_a_person():
    async with Runtime() as runtime, Store() as store:
        await runtime.run(approve, "x", id="r")
        assert (await store.history("r")).end.asking > 0


async def test_an_unknown_price_is_not_zero():
    async def spend_after(cost):
        async with Runtime(model=model(cost_per_call=cost)) as runtime:
            await runtime.run(writer, "x")
        [week] = await trends()
        return week.spend, week.text(FIGURES["spend"])

    assert await spend_after(None) == (None, "price unknown")
    assert await spend_after(0.0) == (None, "price unknown")
    assert await spend_after(1.5) == (1.5, "at least $1.50")


async def test_weeks_turn_on_monday_in_utc(store):
    starts = ["2026-12-27T23:59", "2026-12-28T00:00", "2027-01-03T23:59", "2027-02-01T12:00"]
    async with Runtime(model=model()) as runtime:
        await asyncio.gather(*(runtime.run(writer, "x") for _ in starts))
    with closing(sqlite3.connect(store)) as db, db:
        for number, start in enumerate(starts, 1):
            created = datetime.fromisoformat(start).replace(tzinfo=UTC).timestamp()
            db.execute("UPDATE runs SET created = ? WHERE number = ?", (created, number))
    weeks = [(week.label, week.runs) for week in await trends()]
    assert weeks == [("2026-W52", 1), ("2026-W53", 2), ("2027-W05", 1)]


async def test_the_first_pass_rate_is_of_the_build_teams_attempted_tasks():
    planned = Task(id="1", description="Add.", files=(), output="", criteria=(), complexity="low")
    task = TaskReport(task=planned, state="merged", first_pass=True)
    repaired, skipped = replace(task, first_pass=False), TaskReport(task=planned, state="skipped")

    @step
    async def build(_: str) -> Report:
        return Report(summary="Done.", tasks=(task, task, task, repaired, skipped))

    async with Runtime(model=model()) as runtime:
        await runtime.run(build, "x")
        await runtime.run(writer.named("build"), "a team of the user's own")
    [week] = await trends()
    assert (week.first_pass_rate, week.samples["first_pass_rate"]) == (3 / 4, 4)


def team(**instructions):
    @step
    async def desk(names: list[str]) -> list[str]:
        return [await Agent(name, instructions[name])("x") for name in names]

    return desk


async def versions_after(*runs):
    async with Runtime(model=model()) as runtime:
        for flow, value in runs:
            await runtime.run(flow, value)
    return [(version.runs, version.changed) for version in await trends("version")]


async def test_a_version_outlasts_subsets_of_agents_and_returns_when_a_change_is_undone():
    first, second = team(writer="Write.", critic="Judge."), team(writer="Write!", critic="Judge.")
    subsets = [(first, names) for names in ([], ["writer"], ["critic"], ["writer", "critic"])]
    assert await versions_after(*subsets) == [(4, ())]
    [before] = await trends("version")
    changed = [(second, ["writer"]), (second, ["critic"]), (first, ["writer"])]
    assert await versions_after(*changed) == [(5, ()), (2, ("writer",))]
    assert (await trends("version"))[0].label == before.label != "desk"


async def test_an_agent_that_is_made_for_its_input_starts_no_version():
    @step
    async def read(topics: list[str]) -> list[str]:
        return [await Agent("reader", f"Look for {topic}.")("x") for topic in topics]

    assert await versions_after((read, ["a"]), (read, ["b", "c"]), (read, ["d"])) == [(3, ())]


@on_both_engines
async def test_declared_prompts_stand_for_the_agents_within_their_step_alone():
    def flow(declared, after):
        @step
        async def read(topic: str) -> str:
            await context().note("prompts", declared, declared)
            return await Agent("reader", f"Look for {topic}.")("x")

        return (read >> Agent("writer", after)).named("desk")

    runs = [(flow("v1", "Write."), "a"), (flow("v1", "Write."), "b")]
    runs += [(flow("v2", "Write."), "a"), (flow("v2", "Write!"), "a")]
    assert await versions_after(*runs) == [(2, ()), (1, ("desk/read/prompts",)), (1, ("writer",))]


async def test_a_run_that_is_resumed_with_a_mended_prompt_has_the_mended_version():
    async with Runtime(model=ScriptedModel({"writer": [fail("no"), "text"]})) as runtime:
        await runtime.run(Agent("writer", "Wrte."), "x", id="r")
        await runtime.run(writer, "x", id="r")
    later = [(writer, "y"), (Agent("writer", "Write well."), "x")]
    assert await versions_after(*later) == [(2, ()), (1, ("writer",))]


@pytest.mark.parametrize(
    ("name", "value", "text"),
    [
        ("completion_rate", 0.0, "0%"),
        ("completion_rate", 0.001, "1%"),
        ("completion_rate", 0.999, "99%"),
        ("mean_seconds", 0.0424, "42 ms"),
        ("mean_seconds", 119.7, "2 min 0 s"),
        ("mean_seconds", 7300, "2 h 1 min"),
        ("spend", 0.0123, "$0.0123"),
        ("spend", 1234.5, "$1,234.50"),
    ],
)
def test_rounding_does_not_mislead(name, value, text):
    assert FIGURES[name].format(value) == text


def test_the_manual_gives_every_definition_word_for_word():
    manual = " ".join(
        (Path(__file__).parents[2] / "docs/reference/trends.md").read_text("utf-8").split()
    )
    rows = [f"| {f.title} | `{f.name}` | {f.definition} |" for f in TREND_STATS + AGENT_STATS]
    rules = [stats.WEEK, stats.VERSION, stats.BOTTLENECK]
    assert [text for text in rows + rules if text not in manual] == []
