"""How every command runs a team: with a live view, and with a result even if it is stopped."""

import asyncio
import json
import os
import sys
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from stretto import (
    ExitCode,
    Model,
    Problem,
    Result,
    Run,
    Runtime,
    Status,
    StoreError,
    Team,
    Usage,
    UsageError,
    step,
)
from stretto.cli.live import live_view, shows_text
from stretto.cli.options import ModelOptions
from stretto.cli.runs import CANCEL_SECONDS
from stretto.cli.terminal import (
    STATUS_STYLES,
    command_line,
    complain,
    console,
    on_stop,
    one_line,
    print_json,
    question_lines,
    safe,
    spend,
    tell,
    users_prints,
)
from stretto.coordination.services import at_a_terminal
from stretto.core import cancel_and_wait, plain
from stretto.core.run import INTERRUPTED, THE_RUN
from stretto.core.values import shown
from stretto.documents.printing import printable
from stretto.documents.run_json import as_json, run_fields
from stretto.documents.text import require_writable
from stretto.models.providers import EMBEDDED
from stretto.runtime import new_run_id
from stretto.runtime.runtime import FleetAddress
from stretto.runtime.shadows import DRAIN_SECONDS
from stretto.runtime.specs import Limits
from stretto.store.location import IN_MEMORY, in_full
from stretto.store.records import RunOrigin

UNTAKEN_SECONDS = 5

Begin = Callable[[Runtime], Awaitable[Run[Any]]]


class WorkersTeam(Team):
    """A fleet's team whose code is not loaded here. The worker checks its input."""

    @classmethod
    def called(cls, name: str, target: str) -> "WorkersTeam":
        return cls(name, step(lambda value: value, name=name), target=target)

    def read_output(self, stored: str) -> Any:
        return json.loads(shown(stored))


@dataclass(frozen=True, kw_only=True)
class Invocation:
    """What a command was told about one start or resume of a run."""

    run_id: str = field(default_factory=new_run_id)
    store: str | None = None
    format: str = "text"
    files: Mapping[str, Path] = field(default_factory=dict)
    """By format, where else to write the result."""
    exit_zero: bool = False
    delivery: Mapping[str, Any] = field(default_factory=dict)
    delivers: bool = True
    model: Model | None = None
    """None on a fleet, whose workers choose."""
    limits: Limits = field(default_factory=dict)
    drain_seconds: float = DRAIN_SECONDS
    fleet: FleetAddress | None = None
    detach: bool = False
    deps: object = None
    conversation: str | None = None
    cancels: bool = True
    """Whether Ctrl-C stops a fleet's run, or only the wait for it."""

    @cached_property
    def address(self) -> str:
        """Read it early, because a resume goes on in the folder where the run began."""
        return in_full(self.store)

    def origin_of(self, team: Team) -> RunOrigin:
        return RunOrigin(
            target=team.target,
            settings=dict(team.settings),
            delivery=dict(self.delivery),
            drain_seconds=self.drain_seconds,
        )

    def start(
        self, team: Team, value: Any, *, reuse: str | None = None, dry_run: bool = False
    ) -> ExitCode:
        """Start a run, or resume the one that has this id, and write its result."""

        async def begin(runtime: Runtime) -> Run[Any]:
            run: Run[Any] = await runtime.start(
                team,
                value,
                id=self.run_id,
                budget=self.limits,
                reuse=reuse,
                dry_run=dry_run,
                model=self.model,
                deps=self.deps,
                conversation=self.conversation,
                origin=self.origin_of(team),
                stream=shows_text(),
            )
            if self.fleet:
                await _announce_submission(runtime, team)
            return run

        async def read_input(runtime: Runtime) -> Any:
            if reuse:  # The runtime checks this too, but only once the model has been loaded.
                await runtime.store.run(reuse)
            return value

        return self.carry_out(team, read_input, begin)

    def carry_out(
        self, team: Team, read_input: Callable[[Runtime], Awaitable[Any]], begin: Begin
    ) -> ExitCode:
        """The result is written at once, and only then are the run's shadows waited for."""
        self.require_formats(team)
        runtime = Runtime(
            store=self.address,
            model=self.model,
            interactive=at_a_terminal() and not self.fleet,
            drain_seconds=0,
            fleet=self.fleet,
        )
        with asyncio.Runner() as runner:
            closing = AsyncExitStack()
            runner.run(closing.enter_async_context(runtime))
            try:
                with users_prints(self.format):
                    value = runner.run(_awaited(read_input(runtime)))
                if self.detach:
                    return runner.run(self._leave_to_fleet(runtime, begin))
                with users_prints(self.format):
                    is_finished = runner.run(self._is_finished(runtime))
                    with_model = replace(team, model=self.model)
                    if self.model and not is_finished and with_model.needs_model(value):
                        runner.run(self.model.prepare())  # Before the view, so a download shows.
                    result = runner.run(self._watch(runtime, team, begin))
                team = team.after_feedback(runner.run(self._rejected(runtime, team, result)))
                code = self._conclude(team, value, result)
                if runtime.shadows.pending and result.status is not Status.CANCELLED:
                    runtime.shadows.drain_seconds = seconds = self.drain_seconds
                    tell(
                        f"Waiting up to {seconds:g} s for the shadows. To allow more, use --drain."
                    )
                return code
            finally:
                with users_prints(self.format):
                    runner.run(closing.aclose())

    def require_formats(self, team: Team) -> None:
        """Before the run, so that a mistake costs nothing."""
        *others, last = formats = ["text", *team.formats]
        if unfit := [wish for wish in (self.format, *self.files) if wish not in formats]:
            raise UsageError(
                f"Run {self.run_id} of {team.target} cannot be written as {unfit[0]}. "
                f"Choose {', '.join(others)} or {last}."
            )
        for path in self.files.values():
            require_writable(path)

    async def _is_finished(self, runtime: Runtime) -> bool:
        with suppress(UsageError):  # It is new.
            return (await runtime.store.run(self.run_id)).status is Status.OK
        return False

    # Waiting

    async def _watch(self, runtime: Runtime, team: Team, begin: Begin) -> Result[Any]:
        run: Run[Any] | None = None

        async def work() -> Result[Any]:
            nonlocal run
            began, run = time.time(), await begin(runtime)
            async with live_view(runtime.store, run, runtime.prompter, began):
                return await run.result()

        def stop() -> None:
            run.interrupt() if run and not self.fleet else working.cancel()

        working = asyncio.create_task(work())
        noticing = asyncio.create_task(self._notice_a_delay(runtime))
        try:
            with on_stop(stop):
                return await working
        except asyncio.CancelledError:
            if self.fleet:
                return await self._stop_on_fleet(runtime, team)
            return await self._stopped(runtime, INTERRUPTED)
        except StoreError as error:
            if self.fleet:
                raise
            return await self._stopped(runtime, str(error))
        finally:
            await cancel_and_wait({noticing})

    async def _stopped(self, runtime: Runtime, reason: str) -> Result[Any]:
        usage = Usage()
        with suppress(StoreError, UsageError):
            usage = (await runtime.store.run(self.run_id)).usage
        return Result(self.run_id, Status.CANCELLED, [Problem(THE_RUN, reason, "cancelled")], usage)

    async def _stop_on_fleet(self, runtime: Runtime, team: Team) -> Result[Any]:
        if self.cancels:
            try:
                await asyncio.wait_for(runtime.cancel(self.run_id), CANCEL_SECONDS)
                return await (await runtime.follow(team, self.run_id)).result()
            except UsageError:  # It had not been submitted yet.
                raise KeyboardInterrupt from None
            except (TimeoutError, StoreError):
                pass
        command = command_line("cancel", self.run_id, store=self.store)
        tell(f"Run {self.run_id} is still with the fleet. To stop it, run: {command}")
        raise KeyboardInterrupt

    async def _notice_a_delay(self, runtime: Runtime) -> None:
        if not self.fleet:
            return
        await asyncio.sleep(UNTAKEN_SECONDS)
        with suppress(StoreError, UsageError):
            if (await runtime.store.run(self.run_id)).is_queued:
                tell(
                    f"No worker has taken the run from the queue {self.fleet.queue} yet. "
                    "They are all busy, or none is running."
                )

    async def _leave_to_fleet(self, runtime: Runtime, begin: Begin) -> ExitCode:
        assert self.fleet is not None
        record = await runtime.store.run((await begin(runtime)).id)
        if self.format == "json":
            fields = run_fields(record.id, record.status, [], record.usage)
            print_json(fields | {"queue": self.fleet.queue})
        else:
            print(record.id)
        tell(f"For its result, run: {command_line('wait', record.id, store=self.store)}")
        return ExitCode.YES

    # Writing the result

    async def _rejected(self, runtime: Runtime, team: Team, result: Result[Any]) -> list[str]:
        """The ids of the run's findings that people have rejected."""
        if not (team.takes_feedback and team.sends(self.delivery) and result.has_output):
            return []
        answers = await runtime.store.call(runtime.store.feedback.of_run, result.id)
        return [id for id, each in answers.items() if each.answer == "rejected"]

    def _conclude(self, team: Team, value: Any, result: Result[Any]) -> ExitCode:
        output, result = team.present(value, result)
        _print(team, output, result, self.format)  # First, so that no failure below loses it.
        arrived = [_save(team, output, result, *file) for file in self.files.items()]
        if self.delivers:
            arrived.append(team.deliver(value, output, result, self.delivery, tell))
        if team.is_worth_resuming(result):
            self._advise(result)
        if result.status is Status.WAITING:
            return ExitCode.WAITING
        if result.status is not Status.OK or not all(arrived):
            return ExitCode.INCOMPLETE
        return ExitCode.YES if self.exit_zero else team.exit_code(output, result, self.delivery)

    def _advise(self, result: Result[Any]) -> None:
        """Say how to continue a run that did not end ok."""
        if self.address == IN_MEMORY:
            tell("The run cannot be continued, because its store was in memory.")
            return
        if result.status is Status.WAITING:
            for question in result.questions:
                tell(question_lines(question, self.run_id, self.store))
            return
        command = command_line("resume", self.run_id, store=self.store)
        advice = f"To retry only what is missing, run: {command}"
        if any("price is unknown" in problem.reason for problem in result.problems):
            # A resume keeps both the budget and the model, so it would stop again.
            advice = (
                "Start a new run with --max-tokens in place of a cost budget, or with the model's "
                f"price as --price IN,OUT. To keep the answers so far, add: --reuse {self.run_id}"
            )
        elif any("budget" in problem.reason for problem in result.problems):
            advice += "\nGive it more with --timeout, --max-calls, --max-tokens or --max-cost."
        tell(advice)


def model_for(team: Team, options: ModelOptions | None) -> Model:
    """By the flags, then the environment, then the team."""
    options = options or ModelOptions()
    own, named = team.model, options.model or os.environ.get("STRETTO_MODEL")
    # The team's address and limits are those of its own model, and suit no other.
    if not isinstance(own, Model) or named not in (None, "", own.name):
        return options.build()
    # A team that asks for `local` must not have its input sent away by a forgotten variable.
    ambient = None if own.provider is EMBEDDED else os.environ.get("STRETTO_BASE_URL")
    base_url = options.base_url or ambient or own.base_url
    return replace(options, base_url=base_url).applied_to(own)


async def _awaited(work: Awaitable[Any]) -> Any:
    return await work


async def _announce_submission(runtime: Runtime, team: Team) -> None:
    assert runtime.fleet and runtime.fleet_client
    queue = runtime.fleet.queue
    tell(f"Submitted to the queue {queue}. Its workers' own {team.name} and model apply.")
    if not await runtime.fleet_client.has_workers():
        tell(
            f"No worker of this store polls the queue {queue}, so the run waits until one does. "
            "To start one, see: stretto worker --help"
        )


def _print(team: Team, output: Any, result: Result[Any], format: str) -> None:
    has_report = team.has_report and output is not None
    if format == "json" or (has_report and format != "text"):
        download = team.formats[format]
        content = download.render(output, result)
        if download.media_type == "text/html" or isinstance(content, bytes):
            # A page says that it is UTF-8, whatever the terminal's encoding is.
            sys.stdout.buffer.write(content if isinstance(content, bytes) else content.encode())
        elif content:
            print(content)
        return
    if has_report and (report := team.report(output, result)):
        from stretto.report import to_terminal

        to_terminal(report, console())
    elif result.partial or result.has_output:
        value = plain(result.partial or output)
        escaped = not sys.stdout.encoding.lower().startswith("utf")
        text = value if isinstance(value, str) else as_json(value, ensure_ascii=escaped)
        print(printable(text.replace("\r\n", "\n")), flush=True)
    if not team.reports_on_run:
        _sum_up(result)


def _sum_up(result: Result[Any]) -> None:
    out = console(stderr=True)
    status = one_line(result.status, STATUS_STYLES[result.status])
    out.print(one_line(f"Run {result.id}: ") + status + safe(f", {spend(result.usage)}"))
    for problem in result.problems:
        out.print(one_line(f"  {problem}", "yellow"), soft_wrap=True)
    if result.partial:
        out.print(one_line("  The output is only what its batch had finished.", "yellow"))


def _save(team: Team, output: Any, result: Result[Any], format: str, path: Path) -> bool:
    content = team.formats[format].render(output, result)
    try:
        path.write_bytes(content if isinstance(content, bytes) else f"{content}\n".encode())
    except OSError as error:
        complain(f"The run is done, but was not delivered: {error}")
        return False
    return True
