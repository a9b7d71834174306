"""Workers that die, freeze, drain or block."""

import asyncio
import signal
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from pathlib import Path

import pytest

from stretto import Budget, Runtime, Status, Team, step
from stretto.cluster import Fleet
from stretto.cluster.attempts import MAX_DEATHS, RunAttempts
from stretto.cluster.messages import WorkflowInput
from stretto.core.journal import RunEnded, RunStarted
from tests.support import fleet_teams as teams
from tests.support.fleet_teams import trail, until, worker_process


async def test_a_run_passes_from_worker_to_worker_but_not_from_a_busy_one(
    store, temporal_address, tmp_path_factory
):
    """Both at once, because each has to outlast a heartbeat's timeout."""
    folder, hogs_folder = (str(tmp_path_factory.mktemp("trail")) for _ in range(2))

    async def holder(count):
        await until(lambda: len(trail(folder)) > count)
        return workers[trail(folder)[count][1]]

    async with (
        Runtime(store=store, fleet=Fleet(temporal_address)) as rt,
        Runtime(store=store, fleet=Fleet(temporal_address, queue="hogs")) as hogs,
    ):
        with ExitStack() as stack:
            workers = {
                (w := stack.enter_context(worker_process(temporal_address, store, queue))).pid: w
                for queue in ("hogs", "default", "default", "default")
            }
            hogging = asyncio.create_task(hogs.run(teams.hog, hogs_folder))
            running = asyncio.create_task(rt.run(teams.gated, folder, id="passed"))
            (frozen := await holder(1)).send_signal(signal.SIGSTOP)
            drained = await holder(2)
            frozen.send_signal(signal.SIGCONT)
            drained.terminate()
            (await holder(3)).kill()
            last = await holder(4)
            Path(folder, "open").touch()

            assert (await running).output == last.pid
            assert (await hogging).output == "done"
            assert await asyncio.to_thread(drained.wait, 60) == 0
        ends = [e.status for _, e in await rt.store.events("passed") if isinstance(e, RunEnded)]
    assert ends == [Status.OK]
    assert [word for word, _ in trail(folder)] == ["first", *["gate"] * 4]
    assert len(trail(hogs_folder)) == 1


@pytest.fixture
async def stuck(store, temporal_address):
    """A submitted run that never ends, with attempts that the test makes in Temporal's place."""
    begun = asyncio.Queue()

    @step
    async def forever(_: object) -> None:
        begun.put_nowait(None)
        await asyncio.Future()

    fleet = Fleet(temporal_address)
    async with Runtime(store=store, fleet=fleet) as rt, Runtime(store=store) as working:
        await rt.submit(forever, None, id="stuck")
        teams = {"forever": Team("forever", forever)}
        yield rt, RunAttempts(fleet, teams, working, Budget(), lambda *_: nullcontext()), begun


async def test_a_stale_attempt_evicts_nobody(stuck):
    rt, attempts, begun = stuck
    healthy = asyncio.create_task(attempts.attempt(WorkflowInput("stuck", 9), 1))
    await begun.get()
    assert (await attempts.attempt(WorkflowInput("stuck", 8), 3)).sequence == 9
    assert await rt.cancel("stuck") is Status.CANCELLED
    assert (await healthy).action == "end"
    assert sum(isinstance(e, RunStarted) for _, e in await rt.store.events("stuck")) == 1


async def test_a_new_run_takes_the_version_of_the_worker_that_begins_it(stuck):
    rt, attempts, begun = stuck
    attempts._teams["forever"].flow.version = "later"
    attempt = asyncio.create_task(attempts.attempt(WorkflowInput("stuck", 0), 1))
    await begun.get()
    await rt.cancel("stuck")
    await attempt
    assert (await rt.get("stuck")).spec.version == "later"


async def test_a_run_that_has_moved_is_left_for_its_new_queue_to_find(stuck):
    rt, attempts, _ = stuck
    call, submissions = rt.store.call, rt.fleet_client.submissions
    moved = replace((await call(submissions.find, "stuck")).submission, queue="other")
    await call(submissions.submit, await rt.store.stored("stuck"), moved, True)
    assert (await attempts.attempt(WorkflowInput("stuck", 0), 1)).action == "end"
    assert [standing.run_id for standing in await call(submissions.untold, "other")] == ["stuck"]


async def test_a_run_that_keeps_losing_its_worker_fails(stuck):
    rt, attempts, begun = stuck
    for number in range(1, MAX_DEATHS + 1):
        attempt = asyncio.create_task(attempts.attempt(WorkflowInput("stuck", 0), number))
        await begun.get()
        attempt.cancel()
        await asyncio.wait([attempt])
    assert (await attempts.attempt(WorkflowInput("stuck", 0), MAX_DEATHS + 1)).action == "end"
    record = await rt.store.run("stuck")
    assert record.status is Status.FAILED
    assert "5 workers in a row died" in record.problems[0].reason
