"""A log record for each event. It holds no input, output, prompt or payload."""

import hashlib
import logging
from collections.abc import Mapping

from stretto.coordination.messages import RECEIVE, SEND, TRANSFER
from stretto.core.journal import TURN, RunEnded, StepEnded, StepPaused, StepResumed
from stretto.core.outcome import Status, Usage
from stretto.core.values import shown
from stretto.documents.printing import printable
from stretto.documents.run_json import usage_fields
from stretto.telemetry import FIELDS
from stretto.telemetry.journal import EVENTS, Work, reason_of

_LEVELS = {
    Status.FAILED: logging.ERROR,
    Status.INTERRUPTED: logging.WARNING,
    Status.DEGRADED: logging.WARNING,
}
_WAITS = {"queue": "its turn", "person": "a person", "peer": "another step"}


class LogRecords:
    def began(self, work: Work) -> None:
        if work.start:
            _write(work, "step_started", work.began, "started", {})
            return
        details = {
            "resumed": work.resumed,
            "dry_run": work.dry_run,
            "shadow_of": work.run.shadow_of,
        }
        _write(work, "run_started", work.began, "resumed" if work.resumed else "started", details)

    def waited(self, work: Work, event: StepPaused | StepResumed) -> None:
        if isinstance(event, StepResumed):
            _write(work, event.type, event.at, "goes on", {})
        else:
            message = f"waits for {_WAITS[event.reason]}"
            _write(work, event.type, event.at, message, {"waits_for": event.reason})

    def ended(self, work: Work, event: StepEnded | RunEnded) -> None:
        seconds = max(event.at - work.began, 0)
        details: dict[str, object] = {
            "duration_seconds": round(seconds, 6),
            "outcome": event.status.value,
        }
        if reason := reason_of(event):
            details["reason"] = reason
        if work.spent != Usage():
            details["usage"] = usage_fields(work.spent)
        if isinstance(event, StepEnded):
            details |= _of_step(work, event)
        elif event.questions:
            details["questions"] = list(event.questions)
        message = f"ended {event.status} after {seconds:.3f} s" + (f": {reason}" if reason else "")
        _write(
            work, event.type, event.at, message, details, _LEVELS.get(event.status, logging.INFO)
        )


def _of_step(work: Work, event: StepEnded) -> dict[str, object]:
    details: dict[str, object] = {"queued_seconds": round(event.queued, 6)}
    if work.kind == TURN:
        details["retries"] = len(event.retries)
    if work.kind in (SEND, RECEIVE) and event.value:
        details |= _envelope(work, event.value)
    return details


def _envelope(work: Work, value: str) -> dict[str, object]:
    transfer = TRANSFER.read(shown(value))
    if not (message := transfer.message):  # None came in time.
        return {}
    return {
        "agent": message.sender if work.kind == SEND else transfer.mailboxes[0],
        "sender": message.sender,
        "receiver": message.receiver,
        "message_type": message.type,
        "message_id": message.id,
        "exchange": message.trace,
    }


def _write(
    work: Work,
    event: str,
    at: float,
    message: str,
    details: Mapping[str, object],
    level: int = logging.INFO,
) -> None:
    run, start = work.run, work.start
    fields: dict[str, object] = {
        "event": event,
        "run_id": run.id,
        "trace_id": work.trace_id or hashlib.blake2b(run.id.encode(), digest_size=16).hexdigest(),
        "span_id": work.span_id,
        "team": run.flow,
        "agent": work.agent,
        "operation": work.kind,
        "step": start and start.title,
        "step_id": start and start.key,
        "parent_id": work.parent and work.parent.start and work.parent.start.key,
        "duration_seconds": None,
        "outcome": Status.RUNNING.value,
    }
    if start and start.model:
        fields["model"] = start.model.name
    subject = f"{run.id} {start.title}" if start else f"Run {run.id}"
    # On one line, so that a name or an error cannot forge a record in a plain text log.
    text = printable(" ".join(f"{subject} {message}".splitlines()))
    extra = {FIELDS: {**fields, **details}}
    record = EVENTS.makeRecord(EVENTS.name, level, __file__, 0, text, (), None, extra=extra)
    record.created, record.msecs = at, at % 1 * 1000  # A wait is reported after it began.
    EVENTS.handle(record)
