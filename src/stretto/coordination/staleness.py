"""Finds the steps that read a board key before a resume retried the step that writes it.

Their inputs have not changed, so the resume would replay outputs that rest on the old value.
"""

import json
from collections import defaultdict
from collections.abc import Iterator

from stretto.core import Problem
from stretto.core.journal import READ, History, StepRecord
from stretto.core.scope import Scope
from stretto.core.values import canonical

WRITE, RECEIVE = "write", "receive"


class EarlierReads:
    """A run's board operations from its first failure to this resume."""

    def __init__(self, history: History) -> None:
        failures = (record.reopened_at for record in history.steps.values() if record.reopened_at)
        since = min(failures, default=None)
        self._named: defaultdict[str, list[StepRecord]] = defaultdict(list)
        self._waits: list[int] = []
        """The positions at which one step heard from another."""
        self._reported: set[StepRecord] = set()
        for record in history.steps.values():
            start = record.start
            if since and record.succeeded and record.ended_at > since:
                if start.kind in (READ, WRITE):
                    self._named[start.name].append(record)
                if start.kind == RECEIVE or (start.kind == READ and start.name.startswith("wait ")):
                    self._waits.append(record.ended_at)
        self._listings = [name for name in self._named if name.startswith("list ")]

    def outdate(self, write: Scope, address: object, key: str) -> None:
        """Have the steps that should have seen this write run again, or report why they cannot."""
        if not self._named:
            return
        board = json.loads(canonical(address))
        names = [f"{verb} {key}" for verb in ("read", "wait for", "history of")]
        names += [name for name in self._listings if key.startswith(name[len("list ") : -1])]
        writes = self._on(board, [f"{verb} {key}" for verb in ("write", "delete", "update")])
        last_written = max((record.ended_at for record in writes), default=0)
        for read in self._on(board, names):
            is_replayed = any(r.asked_for and r.is_replayable for r in read.lineage())
            if is_replayed and not self._waited_for(read, write):
                continue  # It runs beside the writer or before it, so it may well come first.
            if not read.parent or _modifies(read, key) or read in self._reported:
                continue
            self._reported.add(read)
            reason = f"it read the board key {key!r} before a retried step changed it. "
            # A second read would see what later steps wrote, and an effect never runs twice.
            if read.ended_at < last_written or any(r.start.effect for r in read.lineage()):
                reason += "It cannot run again, so its output may be out of date."
                write.report(Problem(read.parent.start.title, reason, "warning"))
                continue
            stale = [read, *_updates_after(read)]
            write.stale += tuple(record.start.key for record in stale)
            if is_replayed:
                *_, root = write.lineage()
                reason += "Resume the run again to recompute it."
                root.report(Problem(read.parent.start.title, reason, "degraded"))
            else:
                for record in stale:
                    record.reopen()

    def _on(self, board: object, names: list[str]) -> list[StepRecord]:
        """An operation's input is its task, and then its board and details."""
        named = (record for name in names for record in self._named.get(name, ()))
        return [r for r in named if r.output and json.loads(r.start.value or "")[1][0] == board]

    def _waited_for(self, read: StepRecord, write: Scope) -> bool:
        """Whether word from another step may have put the read after the writer's failure."""
        failures = (s.past.reopened_at for s in write.lineage() if s.past and s.past.reopened_at)
        failed_at = min(failures, default=read.ended_at)
        return any(failed_at < position <= read.ended_at for position in self._waits)


def _later_siblings(read: StepRecord) -> Iterator[StepRecord]:
    siblings = read.parent.children if read.parent else ()
    return (r for r in siblings if r.start.kind == WRITE and r.ended_at > read.ended_at)


def _modifies(read: StepRecord, key: str) -> bool:
    """A read and a write of one key are an update, which may come before another or after it."""
    return any(record.start.name == f"write {key}" for record in _later_siblings(read))


def _updates_after(read: StepRecord) -> Iterator[StepRecord]:
    """The journal does not show that an update's function uses what was read."""
    return (record for record in _later_siblings(read) if record.start.name.startswith("update "))
