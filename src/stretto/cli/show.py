"""`stretto show`."""

import asyncio
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from rich.text import Text

from stretto import Question, Status
from stretto.agents.tool_calls import TOOL
from stretto.cli.options import FormatOption, RunArgument, StoreOption
from stretto.cli.runs import listed_fields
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
from stretto.cluster.submissions import Submissions
from stretto.core.journal import DECISION, HISTORY, INSTRUCTIONS, NOTE, TURN, History, StepRecord
from stretto.core.values import shown, without_notes
from stretto.documents.run_json import run_fields, usage_fields
from stretto.patterns.route import ROUTE, WITHOUT_A_MODEL
from stretto.stats import duration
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
    tree, spec = Tree(record, prompts), record.spec
    if format == "json":
        output = history.end and history.end.value
        print_json(
            listed_fields(record)
            | run_fields(record.id, record.status, history.problems, history.usage)
            | {"output": json.loads(shown(output)) if output else None}
            | {"questions": questions, "routes": _routes(history)}
            | {"deps": spec.deps and spec.deps.plain, "conversation": spec.conversation}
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
    if spec.conversation:
        out.print(one_line(f"  In the conversation {spec.conversation}"), soft_wrap=True)
    if spec.deps:
        out.print(one_line(f"  For {spec.deps.shown:.200}"), soft_wrap=True)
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
        submitted = await store.call(Submissions(store).find, run_id)
        queue = submitted.submission.queue if submitted else None
        return await store.run(run_id), await store.history(run_id), questions, queue


def _routes(history: History) -> Counter[str]:
    """How many routes each layer decided."""
    notes = (s for s in history.steps.values() if (s.start.kind, s.start.name) == (NOTE, ROUTE))
    return Counter(json.loads(note.output)["layer"] for note in notes if note.output)


_WRAPPERS = ("optional", "default", "timeout", "within_budget", "role", "shadow")


@dataclass(frozen=True)
class Tree:
    run: RunRecord
    prompts: bool

    def fields(self, step: StepRecord) -> dict[str, object]:
        end = step.end
        fields: dict[str, object] = {
            "name": step.start.name,
            "path": step.start.title,
            "kind": step.start.kind,
            "status": self._status(step),
            "reason": end and end.reason,
            "seconds": end and round(end.at - step.start.at, 3),
            "queued_seconds": end and round(end.queued, 3),
            "usage": usage_fields(step.usage),
        }
        if step.start.kind == NOTE and end and end.value:
            fields["value"] = json.loads(end.value)
        if self.prompts:
            fields["transcript"] = [{"role": r, "text": text} for r, text in _transcript(step)]
        return fields | {"steps": [self.fields(child) for child in _shown(step.children)]}

    def lines(self, step: StepRecord, indent: str) -> Iterator[Text]:
        if not self._is_noise(step):
            yield Text(indent) + self._summary(step)
            indent += "  "
        if self.prompts:
            for role, text in _transcript(step):
                yield Text(f"{indent}{role}:", "bold magenta")
                yield from (safe(f"{indent}│ {line}") for line in text.split("\n"))
        for child in _shown(step.children):
            yield from self.lines(child, indent)

    def _is_noise(self, step: StepRecord) -> bool:
        """Whether its parent or its child says all that it would."""
        if step.start.kind == TURN:
            siblings = step.parent.children if step.parent else ()
            return sum(each.start.kind not in (HISTORY, INSTRUCTIONS) for each in siblings) == 1
        if step.start.kind == HISTORY:  # Unless it wrote a summary.
            return step.succeeded and not step.children
        return step.start.kind in _WRAPPERS and bool(step.children) and not _failed_itself(step)

    def _summary(self, step: StepRecord) -> Text:
        start, end, status = step.start, step.end, self._status(step)
        if start.kind == NOTE:
            return one_line(f"{start.name}: ", "bold") + one_line(end.reason if end else "")
        details = [] if start.kind in ("function", "agent", start.name) else [start.kind]
        if end and status is not Status.SKIPPED:
            details.append(duration(end.at - start.at - end.queued))
            if end.queued >= 0.1:
                details.append(f"{duration(end.queued)} queued")
        if step.usage.calls or step.usage.reused_calls:
            details.append(spend(step.usage))
        line = Text.assemble(
            one_line(start.name + start.label, "bold"),
            (f" {status}", STATUS_STYLES[status]),
            (f"  {', '.join(details)}", "dim"),
        )
        inherited = any(c.end and c.end.problems and c.start.kind != TURN for c in step.children)
        is_own = _failed_itself(step) or not inherited
        if end and end.reason and is_own and step.status is not Status.WAITING:
            line += one_line(f"  {end.reason}", STATUS_STYLES[status])
        return line

    def _status(self, step: StepRecord) -> Status:
        if step.end is None and self.run.status is not Status.RUNNING:
            return Status.INTERRUPTED
        if step.status is Status.WAITING and self.run.status is Status.CANCELLED:
            return Status.CANCELLED
        return step.status


def _failed_itself(step: StepRecord) -> bool:
    return bool(step.end and step.end.failed and step.end.reason == step.end.failed.reason)


def _shown(steps: list[StepRecord]) -> Iterator[StepRecord]:
    """Without the journal's own decisions, and the skipped steps that a resume has since run."""
    for step in steps:
        if step.start.kind != DECISION and not (step.reopened and step.status is Status.SKIPPED):
            yield step


def _transcript(step: StepRecord) -> Iterator[tuple[str, str]]:
    end = step.end
    if step.start.kind == TURN:
        for message in json.loads(step.start.value or "[]"):
            role = f"result of {message['tool']}" if "tool" in message else message["role"]
            yield role, message["text"]
        if end and end.value:
            reply = json.loads(end.value)
            calls = reply.get("calls", ())
            if reply["text"] or not calls:
                yield "reply", reply["text"]
            yield from (("call", f"{call['name']} {call['arguments']}") for call in calls)
    elif step.start.kind == TOOL:
        yield "arguments", step.start.value or ""
        if end and end.value:
            yield "output", without_notes(end.value)["text"]
    elif step.start.kind not in ("agent", "function", HISTORY, INSTRUCTIONS) and end and end.value:
        yield "value", json.dumps(without_notes(end.value), ensure_ascii=False)
    if end and end.traceback:
        yield "traceback", end.traceback.rstrip()
