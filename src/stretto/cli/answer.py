"""`stretto answer`."""

import asyncio
from contextlib import suppress
from typing import Literal

from stretto import Question, Status, StrettoError
from stretto.cli.exit_codes import Exit
from stretto.cli.options import StoreOption
from stretto.cli.resume import resume
from stretto.cli.terminal import command_line, print_json, tell
from stretto.coordination.answers import typed_in
from stretto.documents.run_json import run_fields
from stretto.store.records import RunRecord
from stretto.store.runs import RunningAlready
from stretto.store.store import Store


def answer(
    run: str,
    question: str,
    value: str,
    /,
    *,
    format: Literal["text", "json"] = "text",
    store: StoreOption = None,
) -> Exit:
    """Answer a run's question, and continue the run. The first answer stands.

    If a program started the run, or it is still running, the answer is only recorded for it.

    Parameters
    ----------
    run
        The run's id.
    question
        The question's id, which `stretto show RUN` lists.
    value
        The answer: text, yes or no, or JSON. Put `--` before text that starts with a hyphen.
    format
        How to write the result.
    """
    record, still_open = asyncio.run(_record(store, run, question.lower(), value))
    if record.launch and record.status in (Status.WAITING, Status.INTERRUPTED):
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
    stopped = record.launch is None and record.status is not Status.RUNNING
    when = "when its program runs it again" if stopped else "in the process that is running it"
    tell(f"The answer is recorded. Run {run} goes on {when}.")
    return Exit.YES


async def _record(
    place: str | None, run_id: str, question_id: str, text: str
) -> tuple[RunRecord, list[Question]]:
    async with Store(place) as store:
        question = await store.call(store.questions.require_open, run_id, question_id)
        await store.answer(run_id, question_id, typed_in(question, text))
        return await store.run(run_id), await store.call(store.questions.open, run_id)
