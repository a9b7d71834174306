import asyncio
import time

import pytest

from stretto import Agent, Profile, Registry, Runtime, Status, StoreError, each, race, stats
from stretto.core.journal import RunStarted, StepEnded, StepPaused, StepResumed, StepStarted
from stretto.store.records import NewRun
from stretto.store.store import Store
from stretto.testing import ScriptedModel, fail, slow
from tests.support.stores import on_both_engines

RUN = NewRun("r", "team", "null", "")
limited = Agent("writer", "Write.", role="author", capabilities=["write"], max_concurrent_tasks=1)


async def by_name():
    async with Store() as store:
        return {agent.name: agent for agent in await stats.agents(store)}


def task(key, at):
    return StepStarted(at=at, key=key, parent="", name="writer", title="writer", kind="agent")


async def write(journal, *events):
    for event in events:
        journal.append(event)
    await journal.commit()


@pytest.mark.parametrize(
    ("flow", "slots"),
    [
        (limited, 8),
        (Agent("writer", "Write."), 1),
        (Registry(limited).capable("write"), 8),
    ],
    ids=["for a place", "for the model", "for any agent of a pool"],
)
async def test_a_growing_queue_is_seen_from_another_connection_until_it_drains(flow, slots):
    go = asyncio.Event()

    async def reply(_):
        await go.wait()
        return "text"

    model = ScriptedModel({"writer": reply}, profile=Profile(concurrency=slots))
    async with Runtime(model=model) as runtime, asyncio.timeout(30):
        running = asyncio.create_task(runtime.run(each(flow), list("abcde")))
        while not ((busy := (await by_name()).get("writer")) and busy.queue_length == 4):
            await asyncio.sleep(0.01)
        go.set()
        await running

    assert (busy.active, busy.is_bottleneck, busy.success_rate) == (1, True, None)
    idle = (await by_name())["writer"]
    assert (idle.queue_length, idle.active, idle.is_bottleneck) == (0, 0, False)
    assert (idle.tasks, idle.success_rate) == (5, 1)


@on_both_engines
async def test_a_long_queue_that_shrinks_is_still_a_bottleneck_and_a_dead_owners_is_no_queue():
    then, keys = time.time() - 45, list("abcdef")
    async with Store() as store:
        async with store.own(RUN) as (journal, _):
            await write(journal, RunStarted(), *(task(key, then) for key in keys))
            await write(journal, *(StepPaused(at=then, key=key, reason="queue") for key in keys))
            await write(journal, StepResumed(key="a"), StepResumed(key="b"))
            await write(journal, StepPaused(key="b", reason="person"))
            writer = (await by_name())["writer"]
            assert (writer.queue_before, writer.queue_length, writer.active) == (6, 4, 1)
            assert writer.is_bottleneck
        assert await by_name() == {}
        async with store.own(RUN) as (journal, _):
            await write(journal, RunStarted(), task("a", time.time()))
            writer = (await by_name())["writer"]
            assert (writer.queue_length, writer.active) == (0, 1)


async def test_times_are_of_the_last_hundred_tasks_and_leave_out_the_queue():
    async with Store() as store, store.own(RUN) as (journal, _):
        for n, seconds in enumerate([9000, *range(100, 0, -1)]):
            at, status = n * 10_000, Status.OK if n % 4 else Status.FAILED
            journal.append(task(str(n), at))
            journal.append(StepEnded(at=at + 7 + seconds, key=str(n), status=status, queued=7))
        await journal.commit()
    writer = (await by_name())["writer"]
    assert (writer.mean_seconds, writer.p95_seconds, writer.mean_queued_seconds) == (50.5, 95, 7)
    assert (writer.tasks, writer.success_rate) == (100, 0.75)


@on_both_engines
async def test_a_timeout_is_a_failure_and_losers_reuse_and_dry_runs_are_nothing():
    quick, loser, late, broken = (Agent(n, "Go.") for n in ("quick", "loser", "late", "broken"))
    never = [slow(60, "text")]
    script = {"quick": lambda _: "text", "loser": never, "late": never, "broken": [fail("no")]}
    async with Runtime(model=ScriptedModel(script)) as runtime:
        await runtime.run(race(quick, loser), "x", id="first")
        await runtime.run(quick, "x", reuse="first")
        await runtime.run(quick, "y", dry_run=True)
        await runtime.run(late.timeout(0.02), "x")
        await runtime.run(broken, "x")
    counted = {name: (agent.tasks, agent.success_rate) for name, agent in (await by_name()).items()}
    assert counted == {"quick": (1, 1), "late": (1, 0), "broken": (1, 0)}


async def test_a_batch_that_is_written_again_after_anothers_bad_write_counts_once():
    async with (
        Store() as store,
        store.own(RUN) as (good, _),
        store.own(NewRun("bad", "team", "null", "")) as (bad, _),
    ):
        await write(good, RunStarted(), task("a", 1))
        good.append(StepEnded(at=3, key="a", status=Status.OK))
        with pytest.raises(StoreError):
            await write(bad, StepEnded(key="x", status=Status.OK, value="\ud800"))
        writer = (await by_name())["writer"]
    assert (writer.tasks, writer.mean_seconds, writer.active) == (1, 2, 0)
