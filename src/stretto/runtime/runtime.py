"""`Runtime`: the life cycle of a run, which every way into Stretto goes through.

`start` and `reopen` both make a `RunRequest`. `Attempts` carries it out. With a fleet, the request
is submitted, and a worker's runtime makes the attempt.
"""

import asyncio
import itertools
import json
import logging
import os
import secrets
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import AsyncExitStack, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import asdict, replace
from functools import partial
from typing import Any, Protocol, Self

from pydantic import ValidationError
from typing_extensions import TypeVar

from stretto.agents.drafts import Drafts
from stretto.agents.history import SharedHistory
from stretto.agents.mcp import McpProcesses
from stretto.agents.workload import Workload
from stretto.coordination.answers import Prompter, checked
from stretto.coordination.services import at_a_terminal, named_redis
from stretto.core import (
    Budget,
    Result,
    RunRefused,
    Status,
    Step,
    UsageError,
    cancel_and_wait,
    explain,
    require_step,
    schema_of,
)
from stretto.core.deps import Dependencies, StoredDeps, require_resources
from stretto.core.run import INTERRUPTION
from stretto.core.scope import CURRENT, Scope, Services
from stretto.core.values import canonical, shown
from stretto.models.endpoint import Pool
from stretto.models.protocol import ModelSource
from stretto.runtime.attempts import Attempts, Ownership, RunRequest
from stretto.runtime.conversations import Conversation, require_conversation_id
from stretto.runtime.runs import POLL_SECONDS, OpenQuestion, Run, StoredRun
from stretto.runtime.shadows import DRAIN_SECONDS, Shadows
from stretto.runtime.specs import Limits, RunOptions, outdated
from stretto.runtime.team import Team
from stretto.store.conversations import ConversationRecord
from stretto.store.location import IN_MEMORY
from stretto.store.overview import RunQuery
from stretto.store.records import NewRun, RunOrigin, RunRecord
from stretto.store.runs import RunningAlready
from stretto.store.store import Store

In = TypeVar("In", default=Any)
Out = TypeVar("Out", default=Any)

log = logging.getLogger("stretto")

MAX_ID_LENGTH = 200
# No vowels and no look-alikes: an id spells no word, and survives being read aloud.
_ID_LETTERS = "23456789bcdfghjkmnpqrstvwxz"

_KEEP = "To keep one across a notebook's cells: runtime = await Runtime().open()"

STAND_IN: ContextVar[Callable[["Runtime"], None] | None] = ContextVar(
    "stretto_stand_in", default=None
)
"""Set in a check, to keep each runtime that a step opens away from real stores and models."""


class FleetClient(Protocol):
    """A runtime's link to the workers that do its runs."""

    async def connect(self) -> object: ...

    async def has_workers(self) -> bool: ...

    async def submit(
        self, run: NewRun, team: str, *, accept_changes: bool, retry: bool
    ) -> None: ...

    async def wait(
        self, run_id: str, read: Callable[[], Awaitable[Result[Out] | None]]
    ) -> Result[Out]:
        """Call `read` whenever the run has ended or needs an answer, until it gives a result."""

    async def wake(self, run_id: str) -> None:
        """Call it after an answer or a cancellation is stored."""

    async def close(self) -> None: ...


class FleetAddress(Protocol):
    """What a runtime needs of a `stretto.cluster.Fleet`."""

    @property
    def queue(self) -> str: ...

    def client(self, store: Store) -> FleetClient: ...


class Runtime:
    """Runs flows. Its runs share one store, MCP servers, and each model's connections and limits.

    `model` is for the runs that name none. If it is `interactive`, it puts its runs' questions to
    the person at the terminal. On closing, it gives unfinished shadows `drain_seconds`. Given the
    URL `redis`, shared boards live there. At most `max_runs` work at once, and the rest wait in
    order. Given a `stretto.cluster.Fleet`, it has that fleet's workers do its runs on their models.
    Steps find its `resources`, such as a database or a key, by their class. None is ever stored.
    """

    def __init__(
        self,
        *,
        store: str | os.PathLike[str] | None = None,
        model: str | ModelSource | None = None,
        redis: str | None = None,
        interactive: bool = False,
        drain_seconds: float = DRAIN_SECONDS,
        fleet: FleetAddress | None = None,
        max_runs: int | None = None,
        resources: Sequence[object] = (),
    ) -> None:
        if isinstance(fleet, str):
            raise UsageError('Give the fleet as stretto.cluster.Fleet("HOST:PORT").')
        if max_runs is not None and max_runs < 1:
            raise UsageError(f"max_runs must be 1 or more, not {max_runs}.")
        self.store, self.redis, self.fleet = Store(store), named_redis(redis), fleet
        self.pool, self.resources = Pool(), require_resources(resources)
        self.prompter = Prompter() if interactive else None
        self.shadows = Shadows(lambda job: self._attempts.run_shadow(job), drain_seconds)
        self.services: list[object] = [McpProcesses(), Workload()]
        """What every run is lent. A later one takes the place of an earlier one of its type."""
        self.shadow_services: list[object] = [Workload()]
        """The same for shadows, on top of those, so that no real task waits for a shadow."""
        self.queued: set[str] = set()
        """The ids of the runs that wait for their turn under `max_runs`."""
        self._model, self._is_open = model, False
        self._max_runs = max_runs
        self.fleet_client: FleetClient | None = None
        self._tasks: set[asyncio.Task[Any]] = set()

    async def open(self) -> Self:
        """Open it without `async with`, as a notebook must. It stays open until `close`."""
        return self if self._is_open else await self.__aenter__()

    async def close(self) -> None:
        """Stop its runs, which can be resumed later, and close its connections."""
        if self._is_open:
            await self.__aexit__(None)

    async def __aenter__(self) -> Self:
        self._loop = asyncio.get_running_loop()
        if stand_in := STAND_IN.get():
            stand_in(self)
        self._default_model = self.pool.source(self._model)
        self.drafts = Drafts()
        self._attempts = Attempts(self, self._default_model, self._max_runs)
        async with AsyncExitStack() as closing:
            await closing.enter_async_context(self.store)
            if self.fleet:
                self.fleet_client = self.fleet.client(self.store)
                closing.push_async_callback(self.fleet_client.close)
            if self.redis:
                await closing.enter_async_context(self.redis)
            closing.push_async_callback(self.pool.close)
            closing.push_async_callback(Services(*self.services)[McpProcesses].close)
            closing.push_async_callback(
                cancel_and_wait, {asyncio.create_task(self._attempts.relay_cancellations())}
            )
            self._closing, self._is_open = closing.pop_all(), True
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._is_open = False
        if kind:
            self.shadows.drain_seconds = 0
        async with self._closing:
            self._closing.push_async_callback(self.shadows.drain)
            for task in self._tasks:
                task.cancel()
            if self._tasks:
                await asyncio.wait(self._tasks)

    # Starting and continuing

    async def run(
        self,
        flow: Step[In, Out] | Team,
        value: In,
        /,
        *,
        id: str | None = None,
        budget: Budget | Limits | None = None,
        reuse: str | None = None,
        dry_run: bool = False,
        model: str | ModelSource | None = None,
        deps: object = None,
        conversation: str | None = None,
    ) -> Result[Out]:
        """Run `flow` on `value`, or resume it if a run with this `id` exists.

        With `reuse`, every unchanged model request takes its answer from that earlier run. In a
        `dry_run`, tools and steps that have effects are recorded and not run. A resume keeps the
        stored budget unless it is given another. A `budget` such as `{"cost": 2}` changes only
        the limits that it names.

        `deps` say whom the run is for. They are stored, and every resume has them. With a
        `conversation`, the input is its next message, and the run waits for the turn before it.

        Cancelling this call stops the run. On a fleet it stops only the wait: use `cancel`.
        """
        run = await self.start(
            flow,
            value,
            id=id,
            budget=budget,
            reuse=reuse,
            dry_run=dry_run,
            model=model,
            stream=False,
            deps=deps,
            conversation=conversation,
        )
        return await run._task

    async def start(
        self,
        flow: Step[In, Out] | Team,
        value: In,
        /,
        *,
        id: str | None = None,
        budget: Budget | Limits | None = None,
        reuse: str | None = None,
        dry_run: bool = False,
        model: str | ModelSource | None = None,
        deps: object = None,
        conversation: str | None = None,
        origin: RunOrigin | None = None,
        only_new: bool = False,
        stream: bool = True,
    ) -> Run[Out]:
        """Like `run`, but returns as soon as the run is stored.

        `origin` lets a command or a server continue it by its id alone. With `only_new`, an id
        that exists is refused, and not resumed. Without `stream`, its events give each reply whole.
        """
        team, outer = self._team_of(flow), CURRENT.get(None)
        given = _stored_deps(team, deps)
        if conversation is not None:
            require_conversation_id(conversation)
        dry_run |= bool(outer and outer.run.mode.dry_run)
        options = self._options(flow, model or team.model, budget, origin, outer)
        options = replace(options, dry_run=dry_run, only_new=only_new)
        options = self._on_behalf(options, given, conversation, outer)

        async def begin(run_id: str, reuse: str | None) -> Run[Out]:
            require_run_id(run_id)
            own = replace(options, reuse=reuse)
            # Messages are stored in the order of their calls.
            async with (
                self.store.signals.turn(("start", conversation)) if conversation else nullcontext()
            ):
                run = await own.new_run(run_id, team, value, self._default_model, self.store)
                request = RunRequest(team, value, run, own, not only_new, outer=outer)
                request.drafts = self._drafts_for(outer, stream)
                return await self._begin(request)

        if id or not outer:
            return await begin(id or new_run_id(), reuse)
        job = team.flow.name, canonical(value), *([given.digest] if given else [])
        if conversation not in _conversations_around(outer) | {None}:
            # Each try of the step resumes the one turn, or its message would be doubled.
            return await begin(outer.identify(*job, str(conversation)), reuse)
        resumable, new, earlier = await self._nested_runs(outer, outer.identify(*job))
        if resumable:
            with suppress(RunRefused):  # Its flow has changed, so it starts anew.
                return await begin(resumable, None)
        return await begin(new, reuse or earlier)

    async def submit(
        self,
        flow: Step[In, Any] | Team,
        value: In,
        /,
        *,
        id: str | None = None,
        budget: Budget | Limits | None = None,
        reuse: str | None = None,
        dry_run: bool = False,
        deps: object = None,
        conversation: str | None = None,
    ) -> str:
        """Like `start` on a fleet, but gives only the run's id.

        Submitting or running that id again joins a run that is under way.
        """
        self._require_fleet()
        start = partial(self.start, deps=deps, conversation=conversation)
        return (await start(flow, value, id=id, budget=budget, reuse=reuse, dry_run=dry_run)).id

    async def resume(
        self,
        flow: Step[Any, Out] | Team,
        id: str,
        /,
        *,
        accept_changes: bool = False,
        budget: Budget | Limits | None = None,
        model: str | ModelSource | None = None,
    ) -> Result[Out]:
        """Continue a run with its stored input, deps, budget and model, or retry what failed.

        A changed agent is refused, unless you `accept_changes`. Its finished turns then stand, new
        turns go to the new agent, and the run lists the change among its problems.
        """
        run = await self.reopen(
            flow, id, accept_changes=accept_changes, budget=budget, model=model, stream=False
        )
        return await run._task

    async def reopen(
        self,
        flow: Step[Any, Out] | Team,
        id: str,
        /,
        *,
        accept_changes: bool = False,
        budget: Budget | Limits | None = None,
        model: str | ModelSource | None = None,
        origin: RunOrigin | None = None,
        retry: bool = True,
        ownership: Ownership | None = None,
        services: Sequence[object] = (),
        stream: bool = True,
    ) -> Run[Out]:
        """Like `resume`, but returns as `start` does.

        Without `retry`, a run that has failed or was cancelled stays as it is. A worker gives
        the `ownership` that it has claimed, and `services` for this run alone.
        """
        team, outer = self._team_of(flow), CURRENT.get(None)
        stored, value = await self._read(team, id)
        options = self._options(flow, model, budget, origin, outer)
        dry_run = stored.spec.dry_run or bool(outer and outer.run.mode.dry_run)
        options = replace(options, dry_run=dry_run, accept_changes=accept_changes)
        request = RunRequest(
            team,
            value,
            stored,
            options,
            retry,
            ownership,
            services,
            outer,
            drafts=self._drafts_for(outer, stream),
        )
        return await self._begin(request)

    async def recover(
        self, flow: Step[Any, Out] | Team, /, *, accept_changes: bool = False
    ) -> list[Run[Out]]:
        """Reopen each run of `flow` that a crash or a shutdown stopped, or that has its answer.

        Call it when a service starts. It leaves alone the runs that failed, that were cancelled
        on request, or that a command or another run started. One that is refused is logged.
        """
        store, team, recovered = self._open_store, self._team_of(flow), []
        options = RunOptions(accept_changes=accept_changes, is_team=isinstance(flow, Team))
        for run_id in await store.call(store.overview.stopped, team.flow.name):
            try:
                stored, value = await self._read(team, run_id)
                own = replace(options, dry_run=stored.spec.dry_run)
                # No retry: since it was listed, it may have failed elsewhere or been cancelled.
                request = RunRequest(
                    team, value, stored, own, retry=False, recovers=True, drafts=self.drafts
                )
                recovered.append(await self._begin(request))
            except RunningAlready:
                pass  # Another process of the service was quicker.
            except (RunRefused, UsageError) as refusal:
                log.warning("%s", refusal)
        return recovered

    async def follow(self, flow: Step[Any, Out] | Team, id: str, /) -> Run[Out]:
        """The handle of a run, whichever process has it. It changes and retries nothing."""
        stored, value = await self._read(team := self._team_of(flow), id)
        request = RunRequest(team, value, stored, RunOptions())
        if self.fleet_client:
            return self._on_fleet(request)
        return self._handle(request, lambda: self._spawn(self._result_at_rest(request)))

    async def answer(self, run_id: str, question_id: str, value: object) -> None:
        """Record an answer. Raises `UsageError` if it is invalid, late or not the first.

        A run that is running takes it up, as does one on a fleet. To continue another that is
        waiting, `resume` it.
        """
        store = self._open_store
        question = await store.call(store.questions.require_open, run_id, question_id)
        await store.answer(run_id, question_id, checked(question, value))
        if self.fleet_client:
            await self.fleet_client.wake(run_id)

    async def cancel(self, run_id: str) -> Status:
        """Stop a run, whichever process it is in. Gives its status once it has ended."""
        record = await self._open_store.cancel(run_id)
        if self.fleet_client:
            await self.fleet_client.wake(run_id)
        return record.status

    # Reading

    async def get(self, id: str) -> StoredRun:
        """Any process's run, as it stands. Raises `UsageError` if there is none."""
        store = self._open_store
        record, output = await store.run(id), await store.call(store.overview.output, id)
        return StoredRun(
            **vars(record),
            input=json.loads(shown(await store.input(id))),
            output=json.loads(shown(output)) if output and record.has_output else None,
            questions=await store.call(store.questions.open, id),
            deps=record.spec.deps and record.spec.deps.plain,
        )

    async def runs(
        self, *, status: Status | str | None = None, team: str | None = None, limit: int = 100
    ) -> list[RunRecord]:
        """The newest first, without shadows. `team` is the name of a run's outermost step."""
        if status is not None and status not in list(Status):
            raise UsageError(f"{status!r} is no status. Choose from: {', '.join(Status)}.")
        query = RunQuery(team=team, status=Status(status) if status else None, limit=limit)
        return (await self._open_store.call(self.store.overview.runs, query)).runs

    async def questions(
        self, run_id: str | None = None, *, limit: int = 1000
    ) -> list[OpenQuestion]:
        """The open questions of one run, or of all. The oldest first."""
        store = self._open_store
        if run_id is None:
            asked = [(q.run, q.question) for q in await store.call(store.overview.inbox, limit)]
        else:
            asked = [(run_id, q) for q in await store.call(store.questions.open, run_id)][:limit]
        return [OpenQuestion(**asdict(question), run_id=run) for run, question in asked]

    async def input(self, flow: Step[In, Any] | Team, id: str, /) -> In:
        """A run's stored input, as `flow` takes it."""
        return _input_of(self._team_of(flow), await self._open_store.stored(id))  # type: ignore[no-any-return]

    # Conversations

    async def conversation(self, id: str) -> Conversation:
        """Its whole history, as it stands. One that has not begun has no messages."""
        return await Conversation.read(self._open_store, id)

    async def conversations(self, *, limit: int = 100) -> list[ConversationRecord]:
        """The most recently active first."""
        return await self._open_store.call(self.store.conversations.newest, limit)

    async def delete_conversation(self, id: str) -> list[str]:
        """Cancel its runs, and delete them with it. Gives their ids."""
        if require_conversation_id(id) in _conversations_around(CURRENT.get(None)):
            raise UsageError("A run cannot delete its own conversation. Do it once it has ended.")
        return await self._open_store.delete_conversation(id, self.cancel)

    # From a request to a handle

    @property
    def _open_store(self) -> Store:
        if not self._is_open:
            raise UsageError(
                f"Open the runtime first: async with Runtime() as runtime: ... {_KEEP}"
            )
        if self._loop.is_closed():
            raise UsageError(
                "The event loop that opened this runtime has ended. Open it and use it within one "
                "asyncio.run()."
            )
        return self.store

    def _require_fleet(self) -> FleetClient:
        if not (self._open_store and self.fleet_client):
            raise UsageError("Only a fleet takes submitted runs: Runtime(fleet=Fleet(ADDRESS))")
        return self.fleet_client

    def _team_of(self, flow: Step[Any, Any] | Team) -> Team:
        if isinstance(flow, Team):
            return flow
        require_step(flow)
        return Team(flow.name, flow)

    def _options(
        self,
        flow: Step[Any, Any] | Team,
        model: str | ModelSource | None,
        budget: Budget | Limits | None,
        origin: RunOrigin | None,
        outer: Scope | None,
    ) -> RunOptions:
        _ = self._open_store
        source = self.pool.source(model) if model and not self.fleet_client else None
        if source:
            self._attempts.models_named.add(source)
        options = RunOptions.of(budget, model=source, origin=origin, is_team=isinstance(flow, Team))
        if not outer:
            return options
        options = replace(options, started_by=outer.effect_key)
        if self.fleet_client:  # The outer run's meter cannot watch a worker.
            return replace(options, cap=outer.meter.remainder())
        return replace(options, usual_budget=outer.run.meter.budget)

    def _on_behalf(
        self,
        options: RunOptions,
        deps: StoredDeps | None,
        conversation: str | None,
        outer: Scope | None,
    ) -> RunOptions:
        """A nested run has the outer one's deps and sees its history, unless it is given others."""
        deps = deps or (outer.run.services[Dependencies].stored if outer else None)
        for shared in _histories_around(outer):
            address = shared.store.address
            is_here = shared.store is self.store or IN_MEMORY != address == self.store.address
            # As a turn of its own, it would wait for the turn that waits for it.
            if is_here and conversation in (None, shared.conversation):
                options = replace(options, part_of=shared.run_id)
                return replace(options, deps=deps, conversation=shared.conversation)
        return replace(options, deps=deps, conversation=conversation)

    async def _nested_runs(self, outer: Scope, stem: str) -> tuple[str | None, str, str | None]:
        """For a run that the step `outer` starts: one to resume, a new id, and what that reuses.

        Each try of a retry has its own. Only the newest is resumed, since it alone knows the
        effects of all the others.
        """
        own = newest = None
        has_effects = False
        for number in itertools.count(1):
            try:
                history = await self._open_store.history(f"{stem}-{number}", values=False)
            except UsageError:
                break
            newest = f"{stem}-{number}"
            has_effects |= any(step.start.effect for step in history.steps.values())
            if (await self.store.spec(newest)).started_by == outer.effect_key:
                own = newest
        # A fleet's run is charged whole when it ends, so a resumed one would be charged twice.
        resumable = own if own == newest and not self.fleet_client else None
        return resumable, f"{stem}-{number}", newest if has_effects else own

    async def _read(self, team: Team, run_id: str) -> tuple[NewRun, Any]:
        stored, record = await self._open_store.stored(run_id), await self.store.run(run_id)
        if (refusal := outdated(team, stored)) and not record.has_output:
            raise refusal
        return stored, _input_of(team, stored)

    async def _begin(self, request: RunRequest) -> Run[Any]:
        if outer := request.outer:  # So that the outer run's readers find it.
            await self.store.call(
                self.store.run_table.nest, outer.run.id, outer.key, request.run.id
            )
        if self.fleet_client:
            await self._submit(self.fleet_client, request)
            return self._on_fleet(request)
        # A task of its own, so that closing the runtime can end it without ending its caller.
        task = self._spawn(self._attempts.work(request))
        task.add_done_callback(lambda _: request.accept())
        try:
            await request.accepted
        except asyncio.CancelledError:
            await cancel_and_wait({task})
            raise
        if task.done():
            task.result()  # Raises its refusal, if it had one.
        return self._handle(request, lambda: task)

    def _on_fleet(self, request: RunRequest) -> Run[Any]:
        async def wait() -> Result[Any]:
            read = partial(self._attempts.stored_result, request)
            result = await self._require_fleet().wait(request.run.id, read)
            if request.outer:
                request.outer.spend(result.usage)
            return result

        return self._handle(request, lambda: self._spawn(wait()))

    async def _result_at_rest(self, request: RunRequest) -> Result[Any]:
        while True:
            record = await self.store.run(request.run.id)
            if record.status is Status.INTERRUPTED:
                return Result(record.id, record.status, [INTERRUPTION], record.usage)
            if record.status is Status.WAITING:  # Even if it has its answer, nobody may resume it.
                asked = await self.store.call(self.store.questions.open, record.id)
                return Result(record.id, record.status, list(record.problems), record.usage, asked)
            if record.status is not Status.RUNNING and (
                result := await self._attempts.stored_result(request)
            ):
                return result
            await asyncio.sleep(POLL_SECONDS)

    def _handle(self, request: RunRequest, task: Callable[[], asyncio.Task[Any]]) -> Run[Any]:
        run = request.run.id, request.team.flow, request.value, self.store
        drafts = request.drafts or self.drafts
        return Run(*run, drafts, task=task, cancel=self.cancel, suspend=request.suspend)

    def _drafts_for(self, outer: Scope | None, stream: bool) -> Drafts | None:
        """A nested run streams if the run around it does, and to the same readers."""
        shared = outer.run.services.get(Drafts) if outer else None
        return shared or (self.drafts if stream else None)

    def _spawn(self, work: Any) -> asyncio.Task[Result[Any]]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    async def _submit(self, client: FleetClient, request: RunRequest) -> None:
        run, options = request.run, request.options
        try:
            stored = replace(run, spec=await self.store.spec(run.id))
        except UsageError:  # It is new.
            spec = run.spec
        else:
            if options.only_new:
                raise RunRefused(f"Run {run.id} exists already.")
            stored.spec.require_same_job(run.id, run.spec)
            if outdated(request.team, stored) and (await self.store.run(run.id)).has_output:
                return
            history = await self.store.history(run.id, values=False)
            spec = await options.applied(
                stored, request.team, request.value, history, self._default_model
            )
        accept, retry = options.accept_changes, request.retry
        await client.submit(
            replace(run, spec=spec), request.team.name, accept_changes=accept, retry=retry
        )


def run(
    flow: Step[In, Out] | Team,
    value: In,
    /,
    *,
    id: str | None = None,
    store: str | os.PathLike[str] | None = None,
    model: str | ModelSource | None = None,
    redis: str | None = None,
    budget: Budget | Limits | None = None,
    reuse: str | None = None,
    dry_run: bool = False,
    interactive: bool | None = None,
    drain_seconds: float = DRAIN_SECONDS,
    fleet: FleetAddress | None = None,
    deps: object = None,
    conversation: str | None = None,
    resources: Sequence[object] = (),
) -> Result[Out]:
    """Run `flow` on `value` and wait for it, like `asyncio.run`. An `id` that exists is resumed.

    On a terminal, a question prompts unless `interactive` is False. Elsewhere the run parks.
    """

    async def main() -> Result[Out]:
        async with Runtime(
            store=store,
            model=model,
            redis=redis,
            interactive=at_a_terminal() if interactive is None else interactive,
            drain_seconds=drain_seconds,
            fleet=fleet,
            resources=resources,
        ) as runtime:
            # A team's own model yields to one that is named here.
            named = model if isinstance(flow, Team) else None
            return await runtime.run(
                flow,
                value,
                id=id,
                budget=budget,
                reuse=reuse,
                dry_run=dry_run,
                model=named,
                deps=deps,
                conversation=conversation,
            )

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        raise UsageError(
            "stretto.run() blocks, so async code and notebooks cannot call it. Write: "
            "async with Runtime() as runtime: result = await runtime.run(flow, value). " + _KEEP
        )
    return asyncio.run(main())


def new_run_id() -> str:
    return "".join(_ID_LETTERS[byte % len(_ID_LETTERS)] for byte in secrets.token_bytes(10))


def require_run_id(run_id: str) -> None:
    if not (isinstance(run_id, str) and run_id.isprintable() and len(run_id) <= MAX_ID_LENGTH):
        raise UsageError(f"A run's id is printable text of at most {MAX_ID_LENGTH} characters.")
    if run_id.startswith("-"):
        raise UsageError("A run's id cannot start with a hyphen, as it would pass for an option.")


def _stored_deps(team: Team, deps: object) -> StoredDeps | None:
    if deps is None:
        return None
    stored = StoredDeps.of(deps)
    try:
        if team.deps_type is not object:
            schema_of(team.deps_type).read(stored.text)
    except ValidationError as error:
        raise UsageError(f"The deps do not fit {team.name}: {explain(error)}.") from None
    return stored


def _conversations_around(scope: Scope | None) -> set[str | None]:
    return {shared.conversation for shared in _histories_around(scope)}


def _histories_around(scope: Scope | None) -> Iterator[SharedHistory]:
    """Those of the run that `scope` is in, and of the runs that that is nested in."""
    while scope:
        if shared := scope.run.services.get(SharedHistory):
            yield shared
        scope = scope.run.outer


def _input_of(team: Team, stored: NewRun) -> Any:
    try:
        return schema_of(team.flow.takes).read(stored.input)
    except ValidationError as error:
        unfit = f"The input of run {stored.id} does not fit {team.name}"
        raise RunRefused(f"{unfit}: {explain(error)}.") from None
