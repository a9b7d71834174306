"""`stretto answer`."""

import asyncio
from contextlib import suppress

from stretto import Question, Status, StrettoError, UsageError
from stretto.cli.continuing.resume import resume
from stretto.cli.continuing.wait import FleetRun
from stretto.cli.exit_codes import Exit
from stretto.cli.flags import (
    FormatOption,
    RunArgument,
    StoreOption,
)
from stretto.cli.terminal import command_line, print_json, tell
from stretto.coordination.answers import typed_in
from stretto.documents.run_json import run_fields
from stretto.server.note import Note
from stretto.store.records import RunRecord
from stretto.store.runs import RunningAlready
from stretto.store.store import Store


def answer(
    run: RunArgument,
    question: str,
    value: str,
    /,
    *,
    format: FormatOption = "text",
    detach: bool = False,
    store: StoreOption = None,
) -> Exit:
    """Answer a run's question, and continue the run. The first answer stands.

    If a program or a server started the run, or it is running, the answer is only recorded for it.

    Parameters
    ----------
    question
        The question's id, which `stretto show RUN` lists.
    value
        The answer: text, yes or no, or JSON. Put `--` before text that starts with a hyphen.
    detach
        For a fleet's run, only record the answer, and do not wait for the result.
    """
    on_a_fleet = FleetRun.find(run, store)
    if detach and not on_a_fleet:
        raise UsageError(f"Run {run} is not a fleet's, so no worker would go on. Drop --detach.")
    record, still_open = asyncio.run(_record(store, run, question.lower(), value))
    is_served = bool((note := Note.read(record.launch)) and note.served)
    is_ours = record.launch and not is_served and not detach
    if is_ours and on_a_fleet:
        return on_a_fleet.conclude(format)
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
    if on_a_fleet:
        when = f"with its fleet. To follow it, run: {command_line('wait', run, store=store)}"
    elif record.status is not Status.RUNNING and is_served:
        command = command_line("resume", run, store=store)
        when = f"in its server. If that has stopped, start it again, or run: {command}"
    elif record.status is not Status.RUNNING and record.launch is None:
        when = "when its program runs it again."
    tell(f"The answer is recorded. Run {run} goes on {when}")
    return Exit.YES


async def _record(
    place: str | None, run_id: str, question_id: str, text: str
) -> tuple[RunRecord, list[Question]]:
    async with Store(place, create=False) as store:
        question = await store.call(store.questions.require_open, run_id, question_id)
        await store.answer(run_id, question_id, typed_in(question, text))
        return await store.run(run_id), await store.call(store.questions.open, run_id)
