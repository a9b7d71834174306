"""Answers that an earlier run has paid for."""

from collections import defaultdict, deque
from collections.abc import Iterator
from contextvars import ContextVar

from stretto.core.history import History, StepRecord

REUSE: ContextVar["Reuse | None"] = ContextVar("stretto_reuse", default=None)

TURN = "turn"


class Reuse:
    """Serves each earlier reply once, so that independent samples stay independent."""

    def __init__(self, earlier: History, own: History) -> None:
        self._replies: defaultdict[str, deque[str]] = defaultdict(deque)
        for request, reply in _accepted_turns(earlier.roots):
            self._replies[request].append(reply)
        # A resumed run has had some of them already.
        for record in own.steps.values():
            request, reply = _exchange(record)
            if record.usage.reused_calls and reply in self._replies[request]:
                self._replies[request].remove(reply)

    def take(self, request: str) -> str | None:
        """The next stored reply to the request with this fingerprint, as JSON."""
        replies = self._replies.get(request)
        return replies.popleft() if replies else None


def _accepted_turns(records: list[StepRecord]) -> Iterator[tuple[str, str]]:
    for record in records:
        parents_end = record.parent and record.parent.end
        is_unusable = parents_end and record.start.key in parents_end.stale
        if is_unusable or (record.end and record.end.rejected):
            continue
        if record.start.kind == TURN and record.succeeded:
            yield _exchange(record)
        yield from _accepted_turns(record.children)


def _exchange(record: StepRecord) -> tuple[str, str]:
    return record.start.fingerprint or "", (record.end and record.end.value) or ""
