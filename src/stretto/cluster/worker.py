"""`Worker`: runs what is submitted to a fleet's queue, with the teams that it is given."""

import asyncio
import contextvars
import logging
import math
import os
import sys
from collections.abc import Iterable
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from pydantic import TypeAdapter

from stretto.cluster.fleet import Fleet
from stretto.cluster.messages import (
    Begin,
    Broken,
    Done,
    Drain,
    FromPoller,
    Next,
    Ready,
    Setup,
    Stop,
)
from stretto.cluster.remote import Remote
from stretto.cluster.sittings import Sittings
from stretto.cluster.team import WorkerTeam
from stretto.core import Step, StoreError, UsageError
from stretto.core.concurrency import cancel_and_wait
from stretto.core.steps import require_step
from stretto.core.values import to_json
from stretto.models.protocol import ModelSource
from stretto.runtime import Runtime
from stretto.runtime.submitting import FleetError, Submitter

MAX_RUNS = 8
GRACE_SECONDS = 20.0
RELAY_SECONDS = 2.0
# After the grace period. Only an outage of Temporal makes the poller take so long.
EXIT_SECONDS = 8.0

_FROM_POLLER: TypeAdapter[FromPoller] = TypeAdapter(FromPoller)

log = logging.getLogger("stretto")


class Worker:
    """Works on up to `max_runs` runs at once, for as long as its `async with` block lasts.

    Leaving the block drains it: it takes no more runs, gives those under way `grace_seconds` to
    finish, and hands the rest to other workers.
    """

    def __init__(
        self,
        fleet: Fleet,
        teams: Iterable[Step[Any, Any] | WorkerTeam],
        *,
        store: str | os.PathLike[str] | None = None,
        model: str | ModelSource | None = None,
        redis: str | None = None,
        max_runs: int = MAX_RUNS,
        grace_seconds: float = GRACE_SECONDS,
    ) -> None:
        if not (isinstance(max_runs, int) and max_runs >= 1):
            raise UsageError(f"A worker takes 1 or more runs at once, not {max_runs!r}.")
        if not 0 <= grace_seconds < math.inf:
            raise UsageError(f"The grace period is 0 or more seconds, not {grace_seconds!r}.")
        self._fleet, self._max_runs, self._grace_seconds = fleet, max_runs, grace_seconds
        self._teams = _by_name(teams, model)
        self._runtimes = {
            source: Runtime(store=store, model=source, redis=redis, fleet=fleet)
            for source in {team.model for team in self._teams.values()}
        }
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._is_leaving = False

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as closing:
            for runtime in self._runtimes.values():
                await closing.enter_async_context(runtime)
            self._remote = Remote(self._fleet.queue, self._teams, self._runtimes)
            await self._remote.join()
            self._sittings = Sittings(self._fleet, self._teams, self._runtimes)
            submitter = runtime._require_fleet()
            await submitter.connect()
            store_id = await runtime._store.call(runtime._submissions.identity)
            # -P keeps the working folder, which may hold anything, off the path of imports.
            self._poller = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "stretto.cluster.poller"),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
            )
            closing.push_async_callback(self._stop)
            self._send(self._setup(store_id))
            await self._receive()
            self._listening = asyncio.create_task(self._listen())
            relaying = asyncio.create_task(_relay(submitter))
            closing.push_async_callback(cancel_and_wait, {self._listening, relaying})
            self._closing = closing.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        async with self._closing:
            self._is_leaving = True
            self._send(Drain())
            await asyncio.wait([self._listening], timeout=self._grace_seconds + EXIT_SECONDS)

    async def serve(self) -> None:
        """Wait until cancelled. Raises `FleetError` if the worker can take no more runs."""
        await asyncio.shield(self._listening)

    def _setup(self, store_id: str) -> Setup:
        files = {name: getattr(self._fleet, name) for name in ("tls_ca", "tls_cert", "tls_key")}
        paths: dict[str, Any] = {name: str(Path(path)) for name, path in files.items() if path}
        return Setup(
            fleet=replace(self._fleet, **paths),
            store_id=store_id,
            max_runs=self._max_runs,
            max_calls=self._remote.max_calls,
            grace_seconds=self._grace_seconds,
        )

    async def _listen(self) -> None:
        try:
            while True:
                match await self._receive():
                    case Begin() as begin:
                        # An empty context, so that a run keeps nothing of the worker's caller.
                        self._tasks[begin.task] = task = asyncio.create_task(
                            self._sit(begin), context=contextvars.Context()
                        )
                        task.add_done_callback(self._forget)
                    case Stop(task=number) if number in self._tasks:
                        self._tasks[number].cancel()
        except FleetError as error:
            await cancel_and_wait(set(self._tasks.values()))
            if not self._is_leaving:
                log.error("The worker has stopped. %s", error)
                raise

    async def _sit(self, begin: Begin) -> None:
        sit = self._remote.host.sit if begin.is_call else self._sittings.sit
        self._send(Done(begin.task, await sit(begin.turn, begin.attempt)))

    def _forget(self, task: asyncio.Task[None]) -> None:
        number = next(number for number, known in self._tasks.items() if known is task)
        del self._tasks[number]
        if task.cancelled():
            self._send(Done(number, Next("again")))

    def _send(self, message: Setup | Done | Drain) -> None:
        if (pipe := self._poller.stdin) and not pipe.is_closing():
            pipe.write(f"{to_json(message)}\n".encode())

    async def _receive(self) -> Begin | Stop | Ready:
        if not (self._poller.stdout and (line := await self._poller.stdout.readline())):
            code = await self._poller.wait()
            raise FleetError(f"The process that polls Temporal ended with code {code}.")
        if isinstance(message := _FROM_POLLER.validate_json(line), Broken):
            raise FleetError(message.reason)
        return message

    async def _stop(self) -> None:
        await cancel_and_wait(set(self._tasks.values()))
        with suppress(ProcessLookupError):
            self._poller.kill()
        await self._poller.communicate()


async def _relay(submitter: Submitter) -> None:
    async def restore() -> None:
        while True:
            try:
                with suppress(StoreError, FleetError):
                    return await submitter.restore()
            except Exception:
                log.exception("The queue's unfinished runs cannot be read.")
            await asyncio.sleep(RELAY_SECONDS)

    async with asyncio.TaskGroup() as group:
        group.create_task(restore())
        while True:
            try:
                with suppress(StoreError, FleetError):  # What it could not tell stays untold.
                    await submitter.relay()
            except Exception:
                log.exception("The queue's new and answered runs cannot be read.")
            await asyncio.sleep(RELAY_SECONDS)


def _by_name(
    teams: Iterable[Step[Any, Any] | WorkerTeam], model: str | ModelSource | None
) -> dict[str, WorkerTeam]:
    named: dict[str, WorkerTeam] = {}
    for given in teams:
        team = given if isinstance(given, WorkerTeam) else _team_of(given)
        if team.name in named:
            raise UsageError(f"Two teams are called {team.name}. Rename one, with .named(NAME).")
        named[team.name] = replace(team, model=team.model or model)
    if not named:
        raise UsageError("A worker needs at least one team: Worker(fleet, [flow])")
    return named


def _team_of(flow: Step[Any, Any]) -> WorkerTeam:
    require_step(flow)
    return WorkerTeam(flow.name, lambda _: flow)
