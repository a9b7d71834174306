"""Answers that an earlier run has paid for."""

from collections import defaultdict, deque
from collections.abc import Iterator

from stretto.core import context
from stretto.core.journal import TURN, History, ModelName, StepRecord

Request = tuple[str, str | None]
"""Its fingerprint and its server, which format 7 did not record."""


class Reuse:
    """Serves each earlier reply once, so that independent samples stay independent."""

    def __init__(self, earlier: History, own: History) -> None:
        self._replies: defaultdict[Request, deque[str]] = defaultdict(deque)
        for request, reply in _accepted_turns(earlier.roots):
            self._replies[request].append(reply)
        # A resumed run has had some of them already.
        for record in own.steps.values():
            (fingerprint, server), reply = _exchange(record)
            for replies in (self._replies[fingerprint, server], self._replies[fingerprint, None]):
                if record.usage.reused_calls and reply in replies:
                    replies.remove(reply)
                    break
        self._has_warned = False

    def take(self, fingerprint: str, model: ModelName) -> str | None:
        """That server's next stored reply to the request with this fingerprint, as JSON."""
        if replies := self._replies.get((fingerprint, model.server)):
            return replies.popleft()
        if not (replies := self._replies.get((fingerprint, None))):
            return None
        if not self._has_warned:
            self._has_warned = True
            context().warn("the reused run is too old to say which server gave its answers")
        return replies.popleft()


def _accepted_turns(records: list[StepRecord]) -> Iterator[tuple[Request, str]]:
    for record in records:
        parents_end = record.parent and record.parent.end
        is_unusable = parents_end and record.start.key in parents_end.stale
        if is_unusable or (record.end and record.end.rejected):
            continue
        if record.start.kind == TURN and record.succeeded:
            yield _exchange(record)
        yield from _accepted_turns(record.children)


def _exchange(record: StepRecord) -> tuple[Request, str]:
    start = record.start
    request = start.fingerprint or "", start.model.server if start.model else None
    return request, (record.end and record.end.value) or ""
