"""The text of replies that models are still writing. It is kept in memory, and never journaled.

Nothing is queued for a reader. It looks at the drafts as they stand, whenever it likes.
"""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import pydantic_core

from stretto.agents.tool_calls import ACTION
from stretto.core.journal import Journal
from stretto.core.scope import Scope

# A reader compares the whole text, so waking it for each piece of a long one takes quadratic time.
GROWTH_TO_NOTIFY = 1.001


@dataclass(frozen=True)
class DraftOf:
    run_id: str
    turn: str
    """The key of its step."""
    is_action: bool
    """Whether the reply is JSON that either calls a tool or holds the answer."""


class Draft:
    def __init__(self, of: DraftOf, drafts: "Drafts", runs: Sequence[str]) -> None:
        self.of, self._drafts, self._runs = of, drafts, runs
        self.journal: Journal | None = None
        """Where the start of its turn may still wait to be written."""
        self._pieces: list[str] = []
        self._shown = (0, "")
        self._pieces_notified = 0

    @property
    def text(self) -> str:
        if self._shown[0] != len(pieces := self._pieces):
            text = "".join(pieces := pieces.copy())
            self._shown = len(pieces), _answer_so_far(text) if self.of.is_action else text
        return self._shown[1]

    def write(self, text: str) -> None:
        if text:
            self._pieces.append(text)
        if len(self._pieces) > self._pieces_notified * GROWTH_TO_NOTIFY:
            self._pieces_notified = len(self._pieces)
            self._drafts.notify(self._runs)

    def clear(self) -> None:
        self._pieces, self._shown, self._pieces_notified = [], (0, ""), 0
        self._drafts.notify(self._runs)


class Drafts:
    """Those of one runtime. A run is lent them only if someone may read it."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._by_run: dict[str | None, set[Draft]] = {}
        self._watchers: dict[str | None, set[asyncio.Event]] = {}

    def of_run(self, run_id: str | None) -> set[Draft]:
        """With those of the runs nested in it. None stands for every run."""
        return set(self._by_run.get(run_id, ()))

    @contextmanager
    def of_turn(self, scope: Scope, is_action: bool) -> Iterator[Draft]:
        runs = [scope.run]
        while outer := runs[-1].outer:
            runs.append(outer.run)
        of = DraftOf(scope.run.id, scope.key, is_action)
        with self.open(of, [run.id for run in runs]) as draft:
            draft.journal = scope.run.journal if self._is_on_own_loop else None
            yield draft

    @contextmanager
    def open(self, of: DraftOf, runs: Sequence[str] = ()) -> Iterator[Draft]:
        draft = Draft(of, self, runs)
        for run_id in (None, *runs):
            self._by_run.setdefault(run_id, set()).add(draft)
        self.notify(runs)
        try:
            yield draft
        finally:
            for run_id in (None, *runs):
                self._by_run[run_id].discard(draft)
                if run_id and not self._by_run[run_id]:
                    del self._by_run[run_id]
            self.notify(runs)

    @contextmanager
    def watch(self, run_id: str | None, changed: asyncio.Event) -> Iterator[None]:
        """Set `changed` whenever one of that run's drafts changes."""
        self._watchers.setdefault(run_id, set()).add(changed)
        try:
            yield
        finally:
            self._watchers[run_id].discard(changed)
            if not self._watchers[run_id]:
                del self._watchers[run_id]

    def notify(self, runs: Sequence[str]) -> None:
        if self._watchers and not self._is_on_own_loop:
            with suppress(RuntimeError):  # That loop has ended.
                self._loop.call_soon_threadsafe(self.notify, runs)
            return
        for run_id in (None, *runs):
            for changed in self._watchers.get(run_id, ()):
                changed.set()

    @property
    def _is_on_own_loop(self) -> bool:
        """A blocking step may call `stretto.run`, which has a loop of its own."""
        return asyncio.get_running_loop() is self._loop


def _answer_so_far(text: str) -> str:
    if not text.lstrip().startswith(("{", "`")):  # Its server ignores the schema.
        return text if text.strip() else ""
    with suppress(ValueError):
        value = pydantic_core.from_json(text, allow_partial="trailing-strings")
        match value.get(ACTION):
            case {"answer": str(answer)}:
                return answer
    return ""
