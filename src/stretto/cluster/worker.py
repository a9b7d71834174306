"""`Worker`: runs what is submitted to a fleet's queue, with the teams that it is given."""

import asyncio
import contextvars
import logging
import math
import os
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from pydantic import TypeAdapter

from stretto.cluster.attempts import RunAttempts
from stretto.cluster.client import FleetClient, FleetError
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
from stretto.core import Budget, Step, StoreError, UsageError
from stretto.core.concurrency import cancel_and_wait
from stretto.core.steps import require_step
from stretto.core.values import to_json
from stretto.models.model import choose_model
from stretto.models.protocol import ModelSource
from stretto.runtime import Runtime, Team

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
    finish, and hands the rest to other workers. No run may spend more than `max_budget`. Its runs
    find `resources` as they would a runtime's.
    """

    def __init__(
        self,
        fleet: Fleet,
        teams: Iterable[Step[Any, Any] | Team],
        *,
        store: str | os.PathLike[str] | None = None,
        model: str | ModelSource | None = None,
        redis: str | None = None,
        max_runs: int = MAX_RUNS,
        grace_seconds: float = GRACE_SECONDS,
        max_budget: Budget | None = None,
        resources: Sequence[object] = (),
    ) -> None:
        if not (isinstance(max_runs, int) and max_runs >= 1):
            raise UsageError(f"A worker takes 1 or more runs at once, not {max_runs!r}.")
        if not 0 <= grace_seconds < math.inf:
            raise UsageError(f"The grace period is 0 or more seconds, not {grace_seconds!r}.")
        self._fleet, self._max_runs, self._grace_seconds = fleet, max_runs, grace_seconds
        self._max_budget = max_budget or Budget(calls=None)
        self._teams = _by_name(teams, choose_model(model))
        self._runtime = Runtime(store=store, model=model, redis=redis, resources=resources)
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._is_leaving = False

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as closing:
            runtime = await closing.enter_async_context(self._runtime)
            client = self._fleet.client(runtime.store)
            temporal = await client.connect()
            self._remote = Remote(
                self._fleet.queue, self._teams.values(), runtime, temporal.announce
            )
            await self._remote.join(closing)
            closing.push_async_callback(runtime.shadows.drain)
            self._attempts = RunAttempts(
                self._fleet, self._teams, runtime, self._max_budget, self._remote.calls_of_attempt
            )
            store_id = await runtime.store.call(client.submissions.identity)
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
            relaying = asyncio.create_task(_relay(client))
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
                            self._do(begin), context=contextvars.Context()
                        )
                        task.add_done_callback(self._forget)
                    case Stop(task=number) if number in self._tasks:
                        self._tasks[number].cancel()
        except FleetError as error:
            await cancel_and_wait(set(self._tasks.values()))
            if not self._is_leaving:
                log.error("The worker has stopped. %s", error)
                raise

    async def _do(self, begin: Begin) -> None:
        attempt = self._remote.host.attempt if begin.is_call else self._attempts.attempt
        self._send(Done(begin.task, await attempt(begin.turn, begin.attempt)))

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


async def _relay(client: FleetClient) -> None:
    async def restore() -> None:
        while True:
            try:
                with suppress(StoreError, FleetError):
                    return await client.restore()
            except Exception:
                log.exception("The queue's unfinished runs cannot be read.")
            await asyncio.sleep(RELAY_SECONDS)

    async with asyncio.TaskGroup() as group:
        group.create_task(restore())
        while True:
            try:
                with suppress(StoreError, FleetError):  # What it could not tell stays untold.
                    await client.relay()
            except Exception:
                log.exception("The queue's new and answered runs cannot be read.")
            await asyncio.sleep(RELAY_SECONDS)


def _by_name(given: Iterable[Step[Any, Any] | Team], model: ModelSource) -> dict[str, Team]:
    """By each team's name, and by its flow's too, which is what a program submits."""
    named: dict[str, Team] = {}
    for each in given:
        if not isinstance(each, Team):
            require_step(each)
        team = each if isinstance(each, Team) else Team(each.name, each)
        if team.name in named:
            raise UsageError(f"Two teams are called {team.name}. Rename one, with .named(NAME).")
        named[team.name] = replace(team, model=team.model or model)
    if not named:
        raise UsageError("A worker needs at least one team: Worker(fleet, [flow])")
    flows = Counter(team.flow.name for team in named.values())
    return {t.flow.name: t for t in named.values() if flows[t.flow.name] == 1} | named
