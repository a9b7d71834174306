"""`stretto run`, and the commands that go on with a stored run."""

import asyncio
import os
from contextlib import chdir, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from stretto import (
    ExitCode,
    Model,
    Question,
    Run,
    RunRefused,
    Runtime,
    Status,
    StrettoError,
    Team,
    UsageError,
)
from stretto.cli.inputs import deps_for, input_for
from stretto.cli.live import shows_text
from stretto.cli.options import (
    AnyFormatOption,
    BudgetOptions,
    EncodingOption,
    ExitZeroOption,
    FormatOption,
    IdOption,
    ModelOptions,
    ReuseOption,
    RunArgument,
    SarifOption,
    Seconds,
    StoreOption,
    SubmitOptions,
    limits_of,
    refuse_a_model,
)
from stretto.cli.running import Invocation, WorkersTeam, model_for
from stretto.cli.terminal import command_line, print_json, tell, users_prints
from stretto.cluster.client import StoredQueue
from stretto.cluster.submissions import Submission, Submissions
from stretto.coordination.answers import typed_in
from stretto.documents.run_json import run_fields
from stretto.runtime import new_run_id
from stretto.runtime.conversations import require_conversation_id
from stretto.runtime.shadows import DRAIN_SECONDS
from stretto.runtime.specs import lasting, model_from, require_repeatable
from stretto.store.records import RunOrigin, RunRecord, names_a_file
from stretto.store.runs import RunningAlready
from stretto.store.store import Store
from stretto.teams.registry import BUILT_IN, load_target, registered


def run(
    target: str,
    input: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    format: AnyFormatOption = "text",
    encoding: EncodingOption = None,
    id: IdOption = None,
    conversation: Annotated[str | None, Parameter(metavar="ID")] = None,
    deps: Annotated[str | None, Parameter(metavar="JSON")] = None,
    reuse: ReuseOption = None,
    dry_run: bool = False,
    drain: Seconds = DRAIN_SECONDS,
    store: StoreOption = None,
    fleet: SubmitOptions | None = None,
    model: ModelOptions | None = None,
    budget: BudgetOptions | None = None,
) -> ExitCode:
    """Run a team of your own, and print its output.

    Exits 0 if the run is ok, 2 on bad usage, 3 if it is incomplete, and 4 if it waits for a person.
    A team that gives a verdict may exit 1.

    Parameters
    ----------
    target
        A team file, `file.py:name`, or the name of a team that is installed or on a fleet.
    input
        Text, JSON, `@FILE`, or `-` for standard input.
    conversation
        Send the input as the next message of this conversation.
    deps
        Whom the run is for, as JSON or `@FILE`. They are stored with it, so give no secret.
    dry_run
        Record the tools and steps that have effects, and do not run them.
    drain
        How many seconds to give unfinished shadows, after the result is written.
    """
    fleet = fleet or SubmitOptions()
    workers = fleet.fleet_for(model, format)
    if workers and drain != DRAIN_SECONDS:
        raise UsageError("A fleet's workers run the shadows, so --drain would do nothing.")
    if target in BUILT_IN:
        raise UsageError(f"{target} has a command of its own. See: stretto {target} --help")
    with users_prints(format):
        team = _as_workers_know(target) if workers else load_target(target)
    invocation = Invocation(
        run_id=id or new_run_id(),
        store=store,
        format=format,
        model=None if workers else model_for(team, model),
        limits=limits_of(budget),
        drain_seconds=drain,
        fleet=workers,
        detach=fleet.detach,
        deps=None if deps is None else deps_for(team, deps, encoding),
        conversation=None if conversation is None else require_conversation_id(conversation),
    )
    return invocation.start(team, input_for(team, input, encoding), reuse=reuse, dry_run=dry_run)


def resume(
    run: RunArgument,
    /,
    *,
    format: AnyFormatOption = "text",
    accept_changes: bool = False,
    exit_zero: ExitZeroOption = False,
    sarif: SarifOption = None,
    store: StoreOption = None,
    model: ModelOptions | None = None,
    budget: BudgetOptions | None = None,
) -> ExitCode:
    """Continue a run that was stopped, or retry what failed in it. Nothing finished is repeated.

    The run keeps its model and its budget, except `--timeout` and the options given here.
    A fleet's run goes on with its workers.

    Parameters
    ----------
    accept_changes
        Go on although an agent has changed. Its finished turns stand, and the run lists the change.
    """
    stored = _StoredRun(run, store)
    invocation = stored.invocation(format, exit_zero, sarif, model, budget)
    with stored.folder():
        team = stored.team(invocation)
        invocation = stored.with_headers(invocation, team)

        async def begin(runtime: Runtime) -> Run[Any]:
            return await runtime.reopen(
                team,
                run,
                accept_changes=accept_changes,
                budget=invocation.limits,
                model=invocation.model,
                origin=None if invocation.fleet else invocation.origin_of(team),
                stream=shows_text(),
            )

        return invocation.carry_out(team, lambda runtime: runtime.input(team, run), begin)


def rerun(
    run: RunArgument,
    /,
    *,
    format: AnyFormatOption = "text",
    exit_zero: ExitZeroOption = False,
    sarif: SarifOption = None,
    id: IdOption = None,
    store: StoreOption = None,
    model: ModelOptions | None = None,
    budget: BudgetOptions | None = None,
) -> ExitCode:
    """Start a new run with a stored run's input and options, reusing its answers and effects."""
    stored = _StoredRun(run, store)
    require_repeatable(stored.record)
    spec = stored.record.spec
    invocation = replace(stored.invocation(format, exit_zero, sarif, model, budget), deps=spec.deps)
    limits = lasting(spec.limits)
    invocation = replace(invocation, run_id=id or new_run_id(), limits=limits | limits_of(budget))
    address = invocation.address

    async def read(team: Team) -> Any:
        async with Runtime(store=address) as runtime:
            return await runtime.input(team, run)

    with stored.folder():
        team = stored.team(invocation)
        invocation = stored.with_headers(invocation, team)
        return invocation.start(team, asyncio.run(read(team)), reuse=run, dry_run=spec.dry_run)


def wait(
    run: RunArgument,
    /,
    *,
    format: AnyFormatOption = "text",
    exit_zero: ExitZeroOption = False,
    sarif: SarifOption = None,
    store: StoreOption = None,
) -> ExitCode:
    """Follow a fleet's run, then write its result and exit as its own command would.

    It changes nothing: no failed step is retried, and Ctrl-C leaves the run going.
    """
    if not (stored := _StoredRun(run, store)).submission:
        command = command_line("show", run, store=store)
        raise UsageError(f"Run {run} is not a fleet's. To see how it stands, run: {command}")
    invocation = replace(stored.invocation(format, exit_zero, sarif), cancels=False)
    team = stored.team(invocation)
    return invocation.carry_out(
        team, lambda runtime: runtime.input(team, run), lambda runtime: runtime.follow(team, run)
    )


def answer(
    run: RunArgument,
    question: str,
    value: str,
    /,
    *more: str,
    format: FormatOption = "text",
    detach: bool = False,
    store: StoreOption = None,
) -> ExitCode:
    """Answer a run's question, and continue the run. The first answer stands.

    If a program or a server started the run, or it is running, the answer is only recorded for it.

    Parameters
    ----------
    question
        The question's id, which `stretto show RUN` lists.
    value
        The answer: text, yes or no, or JSON. Put `--` before text that starts with a hyphen.
    more
        Further questions, each followed by its answer.
    detach
        For a fleet's run, only record the answer, and do not wait for the result.
    """
    if len(more) % 2:
        raise UsageError(
            f"{more[-1]!r} is left over. Give each question's id and then its answer, with quotes "
            "around an answer of several words."
        )
    is_on_a_fleet = _StoredRun(run, store).submission is not None
    if detach and not is_on_a_fleet:
        raise UsageError(f"Run {run} is not a fleet's, so no worker would go on. Drop --detach.")
    answers = [(question, value), *zip(more[::2], more[1::2], strict=True)]
    record, still_open = asyncio.run(_record_answers(store, run, answers))
    origin = record.spec.origin
    is_ours = origin and not origin.served and not detach
    if is_ours and is_on_a_fleet:
        return wait(run, format=format, store=store)
    if is_ours and record.status in (Status.WAITING, Status.INTERRUPTED):
        try:
            with suppress(RunningAlready):
                return resume(run, format=format, store=store)
        except StrettoError:
            later = command_line("resume", run, store=store)
            tell(f"The answer is recorded, but the run cannot go on yet. Later: {later}")
            raise
    if format == "json":
        fields = run_fields(record.id, record.status, record.problems, record.usage)
        print_json(fields | {"output": None, "questions": still_open})
    when = "in the process that is running it."
    if is_on_a_fleet:
        when = f"with its fleet. To follow it, run: {command_line('wait', run, store=store)}"
    elif record.status is not Status.RUNNING and not origin:
        when = "when its program runs it again."
    elif record.status is not Status.RUNNING and origin and origin.served:
        command = command_line("resume", run, store=store)
        when = f"in its server. If that has stopped, start it again, or run: {command}"
    tell(f"The answer is recorded. Run {run} goes on {when}")
    return ExitCode.YES


class _StoredRun:
    """A run's record, and how far it may be trusted.

    Whoever can write to the store chooses what a record names. So from a store that others share,
    as a fleet's is, no code is loaded, no file is written, and no model's address is taken.
    """

    record: RunRecord
    submission: Submission | None

    def __init__(self, run_id: str, store: str | None) -> None:
        self._store = store
        asyncio.run(self._read(run_id))
        self._origin = self.record.spec.origin

    async def _read(self, run_id: str) -> None:
        async with Store(self._store, create=False) as store:
            self.record, self._place = await store.run(run_id), store.place
            submitted = await store.call(Submissions(store).find, run_id)
            self.submission = submitted.submission if submitted else None
            self._is_trusted, self._is_server = not store.is_shared, store.is_server

    def invocation(
        self,
        format: str,
        exit_zero: bool,
        sarif: Path | None,
        model: ModelOptions | None = None,
        budget: BudgetOptions | None = None,
    ) -> Invocation:
        origin, queue = self._origin, None
        if submission := self.submission:
            refuse_a_model(model)
            queue = StoredQueue(submission.namespace, submission.queue, submission.priority)
        else:
            origin = self._require_origin()
        drain_seconds = origin.drain_seconds if origin else None
        invocation = Invocation(
            run_id=self.record.id,
            store=self._store,
            format=format,
            files={"sarif": sarif.absolute()} if sarif else {},
            exit_zero=exit_zero,
            delivery=origin.delivery if origin else {},
            delivers=not queue,
            model=None if queue else self._model(model or ModelOptions()),
            limits=limits_of(budget),
            drain_seconds=DRAIN_SECONDS if drain_seconds is None else drain_seconds,
            fleet=queue,
        )
        _ = invocation.address  # Before the folder changes.
        return invocation

    def folder(self) -> "chdir[str] | nullcontext[None]":
        """Within it, the files that the run names are found."""
        origin = self._origin
        if self.submission or not (origin and origin.is_a_file):
            return nullcontext()
        words = "run", origin.target, "INPUT", "--id", self.record.id
        by_name = command_line(*words, store=self._store)
        advice = f"If you trust that code, name it yourself: {by_name}"
        self._require_trust("the code that it names is not run", advice)
        if not os.path.isdir(origin.folder):  # noqa: PTH112 - `Path.is_dir` raises on a NUL.
            raise UsageError(
                f"Run {self.record.id} was started in {origin.folder}, which is gone. From the "
                f"folder that has its code now, run: {by_name}"
            )
        return chdir(origin.folder)

    def team(self, invocation: Invocation) -> Team:
        if self.submission:
            return self._workers_team(self.submission)
        origin = self._require_origin()
        try:
            with users_prints(invocation.format):
                team = load_target(origin.target)
        except UsageError as error:
            where = f"Run {self.record.id} was started in {origin.folder}."
            raise UsageError(f"{error}\n{where}") from None
        again = f"Repeat your {origin.target} command, with --id {self.record.id}."
        if team.why_local:
            self._require_trust("the commands that it names are not run", again)
        if team.sends(origin.delivery):
            self._require_trust(
                "the files that it names are not written, and nothing is posted", again
            )
        try:
            team.check_delivery(origin.delivery)
            with users_prints(invocation.format):
                return team.restore(origin.settings, trusted=self._is_trusted)
        except UsageError as error:
            raise UsageError(f"{error}\n{again}") from None
        except RunRefused:
            self._require_trust("no code that it names is run", again)
            raise

    def with_headers(self, invocation: Invocation, team: Team) -> Invocation:
        """The store has only the names of a model's headers, so the team has to supply them."""
        model, stored = invocation.model, self.record.spec.model or {}
        if not (model and stored.get("header_names")):
            return invocation
        if isinstance(own := team.model, Model) and own.headers and own.address == model.address:
            return replace(invocation, model=replace(model, headers=own.headers))
        if (model.name, model.base_url) != (stored["name"], stored.get("base_url")):
            return invocation
        raise UsageError(
            f"Run {self.record.id} sent headers to its model, and headers are not stored. Give "
            "them to the team's model, or resume the run in Python with model=."
        )

    def _workers_team(self, submission: Submission) -> Team:
        """Only an installed team can report here. Its flow is not run, so it is not rebuilt."""
        origin = self._origin
        if not (origin and (team := registered(origin.target))):
            target = origin.target if origin else f"the team {submission.team}"
            return WorkersTeam.called(submission.team, target)
        if team.sends(origin.delivery):
            tell(
                "The run's files are not written here, and nothing is posted. For those, repeat "
                f"its command with --id {self.record.id}."
            )
        return replace(team, settings=origin.settings)

    def _model(self, flags: ModelOptions) -> Model:
        """The run's own, with what the flags change."""
        stored = model_from(self.record.spec.model or {"is_custom": True})
        if not stored:
            return flags.build()
        named = flags.base_url, os.environ.get("STRETTO_BASE_URL")
        # A model's server is sent this user's key.
        if stored.base_url and stored.base_url not in named and self._is_server:
            self._require_trust(
                f"the model server that it names, {stored.base_url!r:.200}, is not called",
                f"If you trust it, resume run {self.record.id} with that as --base-url.",
            )
        if flags.model not in (None, stored.name):
            unsuited = ("deadline_seconds", "price", "small", "thinking", "settings")
            own: dict[str, Any] = dict.fromkeys(unsuited)
            base_url = flags.base_url or stored.base_url
            stored = replace(stored, name=flags.model, base_url=base_url, **own)
        return flags.applied_to(stored)

    def _require_origin(self) -> RunOrigin:
        run_id = self.record.id
        if self.record.shadow_of:
            raise UsageError(
                f"Run {run_id} is a shadow of {self.record.shadow_of}, and is not resumed."
            )
        if not self._origin:
            raise UsageError(
                f"A program started run {run_id}, so only that program has its code. Run it "
                f"again with the same input and id={run_id!r}."
            )
        return self._origin

    def _require_trust(self, denied: str, advice: str) -> None:
        if not self._is_trusted:
            raise RunRefused(
                f"Another user can write to the store {self._place}, so {denied}. {advice}"
            )


def _as_workers_know(target: str) -> Team:
    if not (names_a_file(target) or os.sep in target):
        return registered(target) or WorkersTeam.called(target, target)
    team = load_target(target, starts_servers=False)
    # Its code may differ from the workers', so its flow is never walked here.
    return team if team.has_report else WorkersTeam(team.name, team.flow, target=target)


async def _record_answers(
    place: str | None, run_id: str, answers: list[tuple[str, str]]
) -> tuple[RunRecord, list[Question]]:
    """All are checked before any is recorded."""
    async with Store(place, create=False) as store:
        checked: dict[str, str] = {}
        for name, text in answers:
            question = await store.call(store.questions.require_open, run_id, name.lower())
            if question.id in checked:
                raise UsageError(f"{question.id} is answered twice. Give it one answer.")
            checked[question.id] = typed_in(question, text)
        for name, value in checked.items():
            await store.answer(run_id, name, value)
        return await store.run(run_id), await store.call(store.questions.open, run_id)
