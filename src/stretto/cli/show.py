"""`stretto show`."""

import asyncio
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from rich.text import Text

from stretto import Status
from stretto.agents.reuse import TURN
from stretto.cli.options import StoreOption
from stretto.cli.terminal import (
    STATUS_STYLES,
    console,
    duration,
    one_line,
    print_json,
    run_fields,
    safe,
    spend,
    usage_fields,
)
from stretto.core.history import History, StepRecord
from stretto.store.records import RunRecord
from stretto.store.store import Store

_WRAPPERS = ("optional", "timeout", "within_budget")


def show(
    run: str,
    /,
    *,
    prompts: bool = False,
    format: Literal["text", "json"] = "text",
    store: StoreOption = None,
) -> None:
    """Show a run's steps as a tree, each with its outcome, time and spend.

    Parameters
    ----------
    run
        The run's id.
    prompts
        Add every prompt and reply, and the traceback of a function that failed.
    format
        How to write it.
    """
    record, history = asyncio.run(_read(store, run))
    tree = _Tree(record, prompts)
    if format == "json":
        output = history.end and history.end.value
        print_json(
            run_fields(record.id, record.status, history.problems, history.usage)
            | {"flow": record.flow, "output": json.loads(output) if output else None}
            | {"steps": [tree.fields(root) for root in history.roots]}
        )
        return
    out = console()
    status = one_line(record.status, STATUS_STYLES[record.status])
    out.print(Text.assemble(one_line(f"Run {run}: ", "bold"), status, f", {spend(history.usage)}"))
    for problem in history.problems:
        out.print(one_line(f"  {problem}", "yellow"), soft_wrap=True)
    lines = (line for root in history.roots for line in tree.lines(root, ""))
    out.print(Text("\n").join([Text(), *lines]), soft_wrap=True)


async def _read(place: str | None, run_id: str) -> tuple[RunRecord, History]:
    async with Store(place) as store:
        return await store.run(run_id), await store.history(run_id)


@dataclass(frozen=True)
class _Tree:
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
        if self.prompts:
            fields["transcript"] = [{"role": r, "text": text} for r, text in _transcript(step)]
        return fields | {"steps": [self.fields(child) for child in step.children]}

    def lines(self, step: StepRecord, indent: str) -> Iterator[Text]:
        if not self._is_noise(step):
            yield Text(indent) + self._summary(step)
            indent += "  "
        if self.prompts:
            for role, text in _transcript(step):
                yield Text(f"{indent}{role}:", "bold magenta")
                yield from (safe(f"{indent}│ {line}") for line in text.split("\n"))
        for child in step.children:
            yield from self.lines(child, indent)

    def _is_noise(self, step: StepRecord) -> bool:
        """Whether its parent or its child says all that it would."""
        if step.start.kind == TURN:
            return step.parent is not None and len(step.parent.children) == 1
        own_failure = step.end and step.end.failed and step.end.reason == step.end.failed.reason
        return step.start.kind in _WRAPPERS and bool(step.children) and not own_failure

    def _summary(self, step: StepRecord) -> Text:
        start, end, status = step.start, step.end, self._status(step)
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
        if end and end.reason and not inherited:
            line += one_line(f"  {end.reason}", STATUS_STYLES[status])
        return line

    def _status(self, step: StepRecord) -> Status:
        if step.end is None and self.run.status is not Status.RUNNING:
            return Status.INTERRUPTED
        return step.status


def _transcript(step: StepRecord) -> Iterator[tuple[str, str]]:
    end = step.end
    if step.start.kind == TURN:
        for message in json.loads(step.start.value or "[]"):
            yield message["role"], message["text"]
        if end and end.value:
            yield "reply", json.loads(end.value)["text"]
    if end and end.traceback:
        yield "traceback", end.traceback.rstrip()
