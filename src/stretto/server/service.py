"""What a server does with runs, whichever way the request came.

It starts only the teams that it was given. A stored run is compared with those, and nothing that
the store names is ever loaded.
"""

import asyncio
import contextvars
import json
import logging
import os
import re
import shlex
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, Self

from pydantic import ValidationError

from stretto.agents.drafts import Drafts
from stretto.coordination.answers import InvalidAnswer
from stretto.core import (
    Budget,
    Result,
    RunRefused,
    Status,
    StoreError,
    StrettoError,
    UsageError,
    cancel_and_wait,
    canonical,
    digest,
    explain,
    schema_of,
)
from stretto.core.deps import StoredDeps
from stretto.runtime import Run, Runtime, Team, new_run_id
from stretto.runtime.runtime import FleetAddress
from stretto.runtime.specs import Limits, describe, lasting, require_repeatable
from stretto.server.errors import Busy, Conflict, NotFound
from stretto.store.records import RunOrigin, RunRecord, RunSpec
from stretto.store.runs import RunningAlready
from stretto.store.store import Store
from stretto.teams.stored import reporting_team

MAX_RUNS = 8
MAX_QUEUED = 100
UNFINISHED = (Status.RUNNING, Status.WAITING, Status.INTERRUPTED)
CANCEL_SECONDS = 10
# A run reads as ended a moment before its task has let go of it.
ENDING_SECONDS = 1
# By the clock, since a deadline that passes or a process that dies changes nothing in the store.
LOOK_AGAIN_SECONDS = 0.5
_CHANGES = "changes"
_PATH = re.compile(r'"format": "(file-|directory-)?path"')

_Watcher = asyncio.Task[Result[Any] | None]

log = logging.getLogger("stretto")


class Service:
    """Starts its teams, and shows, cancels and answers the runs of every process.

    Given a `fleet`, it submits every run that it starts or resumes, and does none itself.
    """

    def __init__(
        self,
        teams: Sequence[Team],
        store: str | os.PathLike[str] | None = None,
        *,
        limits: Limits | None = None,
        max_runs: int = MAX_RUNS,
        max_queued: int = MAX_QUEUED,
        fleet: FleetAddress | None = None,
    ) -> None:
        self.teams = by_name(teams)
        self.store = Store(store)
        """A connection of its own, so that readers never queue with the runs' writes."""
        self._runtime = Runtime(
            store=self.store.address, drain_seconds=0, fleet=fleet, max_runs=max_runs
        )
        self._limits, self._room = dict(limits or {}), max_runs + max_queued
        self._origins = {team.name: self._origin_of(team) for team in teams}
        self._by_address = {self._origins[team.name].address: team for team in teams}
        self._runs: dict[str, Run[Any] | None] = {}
        """Those under way or queued here. None while one is being stored."""
        self._watchers: dict[str, _Watcher] = {}
        self._broken: set[str] = set()
        """The runs that an error has stopped. Only a request continues one, so that none loops."""

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as closing:
            await closing.enter_async_context(self.store)
            await closing.enter_async_context(self._runtime)
            if client := self._runtime.fleet_client:
                await client.connect()  # A wrong address stops the server at start-up.
            else:
                closing.push_async_callback(self._suspend_runs)
                await self._continue_own_runs()  # First, so that they keep their places.
                closing.push_async_callback(
                    cancel_and_wait, {asyncio.create_task(self._keep_going())}
                )
            self._closing = closing.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._closing.aclose()

    @property
    def runtime(self) -> Runtime:
        return self._runtime

    @property
    def queue_length(self) -> int:
        """How many accepted runs wait for a slot."""
        return len(self._runtime.queued)

    @property
    def drafts(self) -> Drafts:
        return self._runtime.drafts

    @property
    def has_fleet(self) -> bool:
        return self._runtime.fleet is not None

    def is_queued(self, record: RunRecord) -> bool:
        """Such a run's status is running."""
        return record.is_queued or record.id in self._runtime.queued

    @contextmanager
    def watch(self) -> Iterator[asyncio.Event]:
        """An event that is set when the store may have changed. Clear it, then read, then wait."""
        with self.store.signals.watch(_CHANGES) as changed:
            yield changed

    async def run(self, run_id: str) -> RunRecord:
        try:
            return await self.store.run(run_id)
        except UsageError:
            raise NotFound(f"There is no run {run_id!r:.220}.") from None

    def team(self, name: str) -> Team:
        if not (team := self.teams.get(name)):
            offered = ", ".join(self.teams) or "none. Name some: stretto serve TEAM"
            raise NotFound(f"This server has no team {name!r:.80}. Its teams: {offered}")
        return team

    async def start(
        self,
        name: str,
        given: object,
        key: str | None,
        read: Callable[[Team, object], Any] | None = None,
        *,
        deps: object = None,
        conversation: str | None = None,
    ) -> tuple[RunRecord, bool]:
        """The run, and whether it is new. With a `key`, a repeated request gives the same run.

        `read` makes the flow's input from `given`, which is otherwise a request's JSON.
        """
        team = self.team(name)
        value = await asyncio.to_thread(read or read_request, team, given)
        origin = self._origins[name]
        origin = replace(origin, request=digest(origin.address, canonical(given)))
        stored = None if deps is None else StoredDeps.of(team.read_deps(deps))
        job = RunSpec(deps=stored, conversation=conversation)
        # The key makes the id, so the store's rule of one run for an id holds across processes.
        run_id = new_run_id() if key is None else f"api-{digest(key)[:16]}"
        async with self.store.signals.turn(run_id):
            with suppress(NotFound):
                return await self._repeated(run_id, team, origin, value, job), False
            try:
                await self._start(run_id, team, value, origin, job)
            except RunRefused:
                with suppress(NotFound):  # Another server may have taken the same key meanwhile.
                    return await self._repeated(run_id, team, origin, value, job), False
                raise
        return await self.run(run_id), True

    async def run_and_wait(self, run_id: str, team: Team, value: Any, job: RunSpec) -> Result[Any]:
        """Start, resume or join that run. It goes on even if the caller stops waiting."""
        start = partial(self._runtime.start, team, value, id=run_id, budget=self._limits)
        start = partial(start, deps=job.deps, conversation=job.conversation)
        start = partial(start, origin=self._origins[team.name])
        if self._runtime.fleet:
            return await (await start()).result()
        if not (watcher := self._watchers.get(run_id)):
            self._require_room()
            watcher = await self._take_on(run_id, start)
        elif canonical(await self._runtime.input(team, run_id)) != canonical(value):
            raise Conflict(f"Run {run_id} is under way with another input.")
        else:
            (await self.store.spec(run_id)).require_same_job(run_id, job)
        if not (watcher and (result := await asyncio.shield(watcher))):
            raise Conflict(f"Run {run_id} cannot go on. The server's log has the cause.")
        return result

    async def resume(
        self, run_id: str, limits: Limits | None = None, *, accept_changes: bool = False
    ) -> RunRecord:
        """Continue a run that was stopped, or retry what failed in it. It keeps the `limits`."""
        record = await self.run(run_id)
        if record.status is Status.OK:
            return record
        team = self._team_for(record)
        if record.status is Status.RUNNING:
            raise _running_already(run_id)
        for name, most in self.ceilings(record).items():
            if (asked := (limits or {}).get(name, most)) is None or asked > most:
                raise UsageError(
                    f"On this server, this resume can raise the limit on {name} to {most:.12g} "
                    "at most."
                )
        if ending := self._watchers.get(run_id):
            await asyncio.wait([ending], timeout=ENDING_SECONDS)
        self._require_room()
        await self._reopen(record, team, limits, retry=True, accept_changes=accept_changes)
        return await self.run(run_id)

    async def rerun(self, run_id: str, *, reuse: bool = True) -> RunRecord:
        """Start a new run on the same input. It may reuse each answer to an unchanged request."""
        require_repeatable(record := await self.run(run_id))
        team, new_id = self._team_for(record), new_run_id()
        value: Any = await self._runtime.input(team, run_id)
        origin = replace(self._origins[team.name], limits=_own_limits(record))
        job = RunSpec(deps=record.spec.deps, reuse=run_id if reuse else None)
        await self._start(new_id, team, value, origin, job)
        return await self.run(new_id)

    async def cancel(self, run_id: str) -> RunRecord:
        """Stop a run of any process. One that has not stopped in time is given as running."""
        await self.run(run_id)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._runtime.cancel(run_id), CANCEL_SECONDS)
        self.store.signals.notify(_CHANGES)
        return await self.run(run_id)

    async def answer(self, run_id: str, question_id: str, value: object) -> RunRecord:
        """Record an answer. A waiting run then goes on here, unless there is an obstacle."""
        store = self.store
        await self.run(run_id)
        with _refused_as(NotFound):
            await store.call(store.questions.get, run_id, question_id)
        try:
            await self._runtime.answer(run_id, question_id, value)
        except InvalidAnswer as error:
            raise UsageError(error.brief) from None
        except UsageError:  # If the question is still open, the answer was at fault.
            with _refused_as(Conflict):
                await store.call(store.questions.require_open, run_id, question_id)
            raise
        store.signals.notify(_CHANGES)
        record = await self.run(run_id)
        if not (self._runtime.fleet or self.obstacle(record)):
            await self._continue(record)
        return await self.run(run_id)

    async def take_back(self, run_id: str, question_id: str) -> RunRecord:
        """Open an answered question again, unless its run has gone on."""
        store = self.store
        with _refused_as(NotFound):
            await store.call(store.questions.get, run_id, question_id)
        with _refused_as(Conflict):
            await store.call(store.questions.take_back, run_id, question_id)
        store.signals.notify(_CHANGES)
        return await self.run(run_id)

    def budget_of(self, record: RunRecord) -> Budget:
        """What a resume here would give it, unless its team's own has changed."""
        return replace(record.spec.budget, **self._limits | _own_limits(record))

    def ceilings(self, record: RunRecord) -> dict[str, float]:
        """The highest limits that a resume may ask for. It can spend no more than a new run."""
        usage = record.usage
        spent = {"calls": usage.calls, "tokens": usage.tokens, "cost": usage.cost or 0}
        return {
            name: round(spent.get(name, 0) + limit, 6)
            for name, limit in self._limits.items()
            if limit is not None
        }

    def has_report(self, record: RunRecord) -> bool:
        return reporting_team(record, self.teams.values()) is not None

    def obstacle(self, record: RunRecord) -> str | None:
        """Why this server cannot resume or re-run that run, and what can."""
        if record.shadow_of:
            return f"It is a shadow of {record.shadow_of}, and is not resumed."
        if not record.spec.origin:
            argument = "reuse" if record.status is Status.OK else "the same input and id"
            return (
                "A program started it, so only that program has its code. Run that again, with "
                f"{argument}={record.id!r}."
            )
        if record.status is Status.OK:
            advice = f"Repeat its command, with {shlex.join(['--reuse', record.id])}"
        else:
            words = ["stretto", "resume", record.id, "--store", self.store.place]
            advice = f"Continue it with: {shlex.join(words)}"
        reason = self._difference(record, record.spec.origin)
        return reason and f"This server cannot run it, because {reason}. {advice}"

    # Which stored runs are this server's

    def _model_of(self, team: Team) -> list[object]:
        model = describe(team.model) if team.model and not self._runtime.fleet else {}
        return [model.get("name"), model.get("base_url")]

    def _origin_of(self, team: Team) -> RunOrigin:
        """Its mark is the same in every server that has this team, model and settings."""
        origin = RunOrigin(target=team.target, settings=dict(team.settings))
        mark = digest(origin.address, canonical([self._model_of(team), team.settings]))
        return replace(origin, served=mark)

    def _difference(self, record: RunRecord, origin: RunOrigin) -> str | None:
        """Why the run would not go on here as it began."""
        if not (team := self._by_address.get(origin.address)):
            return "its team was not named at start-up"
        spec, ours, by_hand = record.spec, self._origins[team.name], origin.served is None
        model = [(spec.model or {}).get(field) for field in ("name", "base_url")]
        faults = {
            "it has another model than this server": model != self._model_of(team),
            "it has other settings than this server": origin.settings != ours.settings,
            "it is a dry run": spec.dry_run,
            "it posts or writes its report": team.sends(origin.delivery),
            "it works in another folder than this server": (
                by_hand and origin.is_a_file and origin.folder != ours.folder
            ),
        }
        return next((fault for fault, holds in faults.items() if holds), None)

    def _team_for(self, record: RunRecord) -> Team:
        if obstacle := self.obstacle(record):
            raise Conflict(obstacle)
        assert record.spec.origin is not None
        return self._by_address[record.spec.origin.address]

    async def _repeated(
        self, run_id: str, team: Team, origin: RunOrigin, value: Any, job: RunSpec
    ) -> RunRecord:
        spec = (record := await self.run(run_id)).spec
        is_same_job = (spec.deps_digest, spec.conversation) == (job.deps_digest, job.conversation)
        if (first := spec.origin) and first.address == origin.address and is_same_job:
            if first.request == origin.request:
                return record
            # A resume leaves an origin without the request.
            if canonical(await self._runtime.input(team, run_id)) == canonical(value):
                return record
        raise Conflict(
            f"This idempotency key started run {record.id}, with another team, input, deps or "
            "conversation. Choose a new key."
        )

    # The runs under way here

    def _require_room(self) -> None:
        if len(self._runs) >= self._room:
            raise Busy(f"The server has {self._room} runs under way or queued. Try again shortly.")

    async def _start(
        self, run_id: str, team: Team, value: Any, origin: RunOrigin, job: RunSpec
    ) -> None:
        self._require_room()
        start = partial(
            self._runtime.start, team, value, id=run_id, budget=self._limits | origin.limits
        )
        start = partial(start, deps=job.deps, conversation=job.conversation, reuse=job.reuse)
        await self._take_on(run_id, partial(start, origin=origin, only_new=True))

    async def _reopen(
        self,
        record: RunRecord,
        team: Team,
        limits: Limits | None = None,
        *,
        retry: bool,
        accept_changes: bool = False,
    ) -> None:
        """From then on, the run is this server's to finish."""
        own = _own_limits(record) | dict(limits or {})
        reopen = partial(
            self._runtime.reopen,
            team,
            record.id,
            budget=self._limits | own,
            model=team.model,
            origin=replace(self._origins[team.name], limits=own),
        )
        await self._take_on(record.id, partial(reopen, retry=retry, accept_changes=accept_changes))

    async def _take_on(
        self, run_id: str, begin: Callable[[], Awaitable[Run[Any]]]
    ) -> _Watcher | None:
        """Returns once the run is in the store, from where a restarted server would take it up."""
        if self._runtime.fleet:
            await begin()
            return None
        if run_id in self._runs:
            raise _running_already(run_id)
        accepted: asyncio.Future[None] = asyncio.Future()

        async def watch() -> Result[Any] | None:
            try:
                run = self._runs[run_id] = await begin()
                self._broken.discard(run_id)
                accepted.set_result(None)
                return await run.result()
            except Exception as error:  # noqa: BLE001 - it goes to the caller, or to the log
                self._give_up(run_id, error) if accepted.done() else accepted.set_exception(error)
                return None
            finally:
                del self._runs[run_id], self._watchers[run_id]
                accepted.cancel()

        self._runs[run_id] = None
        # An empty context, so that the run keeps nothing of the request that started it.
        task = self._watchers[run_id] = asyncio.create_task(watch(), context=contextvars.Context())
        await asyncio.shield(accepted)
        return task

    async def _continue(self, record: RunRecord) -> None:
        """Resume a run that was stopped midway, even if the queue is full."""
        if record.status not in (Status.WAITING, Status.INTERRUPTED):
            return
        try:
            # An answer and the regular look can come together, and both must see the run go on.
            async with self.store.signals.turn(record.id):
                if record.id not in self._runs:
                    await self._reopen(record, self._team_for(record), retry=False)
        except RunningAlready:
            pass
        except Exception as error:  # noqa: BLE001 - a team's validator must stop no other run
            self._give_up(record.id, error)

    async def _continue_own_runs(self) -> None:
        """Those that were interrupted, have been answered, or wait on a question past its time."""
        store, marks = self.store, [origin.served or "" for origin in self._origins.values()]
        due = [run for mark in marks for run in await store.call(store.overview.unfinished, mark)]
        for record in sorted(due, key=lambda record: record.created):
            if record.id not in self._broken:
                await self._continue(record)

    async def _keep_going(self) -> None:
        while self.teams:
            await asyncio.sleep(LOOK_AGAIN_SECONDS)
            with suppress(StoreError, UsageError):  # A fault that may pass, or a run just pruned.
                await self._continue_own_runs()

    async def _suspend_runs(self) -> None:
        """Leave them interrupted, for the next server."""
        for run in filter(None, self._runs.values()):
            run.suspend()
        await cancel_and_wait(set(self._watchers.values()))

    def _give_up(self, run_id: str, error: Exception) -> None:
        self._broken.add(run_id)
        unforeseen = None if isinstance(error, StrettoError) else error
        log.error("Run %s cannot go on: %s", run_id, error, exc_info=unforeseen)


def request_schema(team: Team) -> dict[str, Any]:
    return schema_of(team.request_type).json_schema


def read_request(team: Team, given: object) -> Any:
    """The flow's input, from a caller's JSON."""
    try:
        return team.read_request(schema_of(team.request_type).parse_input(json.dumps(given)))
    except ValidationError as error:
        raise UsageError(f"The input does not fit {team.name}: {explain(error)}.") from None


def require_servable(team: Team) -> None:
    """A caller must not be able to point a team at this machine's files."""
    if team.why_local:
        raise UsageError(f"{team.name} is not served, because {team.why_local}")
    if _PATH.search(json.dumps([request_schema(team), schema_of(team.form_type).json_schema])):
        raise UsageError(
            f"{team.name} is not served, because its input holds a path, with which a request "
            "could name any file of this machine. Have it take the text itself."
        )


def by_name(teams: Iterable[Team]) -> dict[str, Team]:
    named: dict[str, Team] = {}
    for team in teams:
        require_servable(team)
        if (first := named.setdefault(team.name, team)) is not team:
            raise UsageError(
                f"{first.target} and {team.target} are both called {team.name}. "
                "Rename one, or serve them apart."
            )
    return named


def _own_limits(record: RunRecord) -> dict[str, Any]:
    """Those that a request or a command set, and not a server."""
    origin = record.spec.origin
    return origin.limits if origin and origin.served else lasting(record.spec.limits)


def _running_already(run_id: str) -> RunningAlready:
    return RunningAlready(f"Run {run_id} is running already. Wait for it, or cancel it.")


@contextmanager
def _refused_as(refusal: type[UsageError]) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise refusal(str(error)) from None
