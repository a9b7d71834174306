"""`stretto show`."""

import asyncio
import json
from collections import Counter

from rich.text import Text

from stretto import Question
from stretto.cli.flags import (
    FormatOption,
    RunArgument,
    StoreOption,
)
from stretto.cli.stored.runs import listed_fields
from stretto.cli.stored.tree import Tree
from stretto.cli.terminal import (
    STATUS_STYLES,
    console,
    count,
    one_line,
    print_json,
    question_lines,
    safe,
    spend,
)
from stretto.core.journal import NOTE, History
from stretto.core.values import shown
from stretto.documents.run_json import run_fields
from stretto.patterns.route import ROUTE, WITHOUT_A_MODEL
from stretto.store.fleet import Submissions
from stretto.store.records import RunRecord
from stretto.store.store import Store


def show(
    run: RunArgument,
    /,
    *,
    prompts: bool = False,
    format: FormatOption = "text",
    store: StoreOption = None,
) -> None:
    """Show a run's steps as a tree, each with its outcome, time and spend.

    Parameters
    ----------
    prompts
        Add every prompt, reply, message and board value, and the tracebacks of failures.
    """
    record, history, questions, queue = asyncio.run(_read(store, run))
    tree = Tree(record, prompts)
    if format == "json":
        output = history.end and history.end.value
        print_json(
            listed_fields(record)
            | run_fields(record.id, record.status, history.problems, history.usage)
            | {"output": json.loads(shown(output)) if output else None}
            | {"questions": questions, "routes": _routes(history)}
            | ({"queue": queue} if queue else {})
            | {"steps": [tree.fields(root) for root in history.roots]}
        )
        return
    out = console()
    status = one_line(record.status, STATUS_STYLES[record.status])
    out.print(
        Text.assemble(
            one_line(f"Run {run}: ", "bold"),
            status,
            f"{' (dry run)' if history.dry_run else ''}, {spend(history.usage)}",
        )
    )
    if queue:
        place = "Waiting for a worker on" if record.is_queued else "Submitted to"
        out.print(one_line(f"  {place} the queue {queue}"))
    for problem in history.problems:
        out.print(one_line(f"  {problem}", "yellow"), soft_wrap=True)
    if routes := _routes(history):
        share = sum(routes[layer] for layer in WITHOUT_A_MODEL) / routes.total()
        out.print(f"  {count(routes.total(), 'route')}, {share:.0%} decided without a model")
    for question in questions:
        out.print(safe(question_lines(question, run, store)), soft_wrap=True)
    lines = (line for root in history.roots for line in tree.lines(root, ""))
    out.print(Text("\n").join([Text(), *lines]), soft_wrap=True)


async def _read(
    place: str | None, run_id: str
) -> tuple[RunRecord, History, list[Question], str | None]:
    async with Store(place, create=False) as store:
        questions = await store.call(store.questions.open, run_id)
        standing = await store.call(Submissions(store.db, store.run_table).standing, run_id)
        queue = standing.submission.queue if standing else None
        return await store.run(run_id), await store.history(run_id), questions, queue


def _routes(history: History) -> Counter[str]:
    """How many routes each layer decided."""
    notes = (s for s in history.steps.values() if (s.start.kind, s.start.name) == (NOTE, ROUTE))
    return Counter(json.loads(note.output)["layer"] for note in notes if note.output)
