"""A run's events, as a reader makes them from the journal and from the drafts of replies.

A `Feed` has a position in the journal, and knows the text that it has given of each agent. It
compares that with what stands now, and gives the difference. So nothing waits or is queued for a
reader, and readers end with the same text whenever they began.
"""

import json
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import ValidationError

from stretto.agents.drafts import Draft, Drafts
from stretto.agents.tool_calls import TOOL
from stretto.core import Question, Status, Step, StoreError, UsageError, schema_of
from stretto.core.journal import AGENT, TURN, RunEnded, RunStarted, StepEnded, StepStarted
from stretto.core.journal import Event as JournalEvent
from stretto.core.values import shown
from stretto.store.overview import NestedRun
from stretto.store.store import Store

PAGE = 200
# A pattern's or a modifier's outcome follows from these.
REPORTED_KINDS = (AGENT, "function", TOOL)
# A check may yet turn down the answer of an agent that has ended, or a resume may run it again.
MAX_ENDED_TEXTS = 256

_LOST = (Status.FAILED, Status.CANCELLED)


@dataclass(frozen=True)
class Event:
    """An agent, a function or a tool has `started` or `ended`, or a step has a `question`.

    Or an agent has written more `text`, or all of its text so far is `discarded`.
    """

    kind: Literal["started", "text", "discarded", "ended", "question"]
    step: str
    """Its path."""
    text: str = ""
    """What was written or is taken back, the question, or why the step did not end ok."""
    output: Any = None
    status: Status | None = None
    question: Question | None = None
    key: str = ""
    """Tells apart the calls that have the same path."""


@dataclass(frozen=True)
class Entry:
    """One of the journal's own events, without its value."""

    position: int
    event: JournalEvent


@dataclass
class _Text:
    """What one call of an agent has written."""

    step: str
    key: str
    replies: dict[str, str] = field(default_factory=dict)
    """By the key of their turn, those that are whole."""
    answer: str | None = None
    """The key of the reply that stands only until another is asked for."""
    given: str = ""

    def begin_turn(self, key: str) -> None:
        self.replies.pop(self.answer or "", None)
        while key in self.replies:  # A resume asks for it again, and for those after it.
            self.replies.popitem()

    def end_turn(self, key: str, reply: dict[str, Any]) -> None:
        self.replies[key] = reply["text"] if reply.get("shown") is None else reply["shown"]
        if not reply.get("calls") or reply.get("cut_off") or reply.get("fault"):
            self.answer = key
        elif self.answer == key:
            self.answer = None

    def update(self, draft: str = "") -> Iterator[Event]:
        text = "".join(self.replies.values()) + draft
        if not text.startswith(self.given):
            yield from self.discard()
        if more := text[len(self.given) :]:
            self.given = text
            yield Event("text", self.step, more, key=self.key)

    def discard(self, *, even_if_empty: bool = False) -> Iterator[Event]:
        given, self.given = self.given, ""
        if given or even_if_empty:
            yield Event("discarded", self.step, given, key=self.key)


class Feed:
    """One reader's view of a run, and of the runs nested in it."""

    def __init__(
        self,
        store: Store,
        drafts: Drafts,
        run_id: str,
        *,
        flow: Step[Any, Any] | None = None,
        after: int = 0,
    ) -> None:
        """Without a `flow` it reads no outputs. `after` is the last entry that the reader has."""
        self._store, self._drafts, self._run_id, self._after = store, drafts, run_id, after
        gives = {(step.kind, step.name): step.gives for step in flow.walk()} if flow else None
        self._run = _RunReader(store, run_id, "", gives)
        self._seen: set[Draft] = set()
        self._stored: dict[str, str] = {}

    async def read(self, *, is_store_due: bool = True) -> AsyncIterator[Event | Entry]:
        """All that is new. The store is spared unless it is due, or a turn has begun or ended."""
        drafts = self._drafts.of_run(self._run_id)
        if is_store_due or drafts != self._seen:
            for journal in {draft.journal for draft in drafts - self._seen}:
                with suppress(StoreError):  # The run reports it.
                    await journal.commit() if journal else None
            self._seen = drafts
            async for item in self._read_journal():
                yield item
            drafts = self._drafts.of_run(self._run_id)
            self._stored = await self._stored_drafts({draft.of.turn for draft in drafts})
        texts = self._stored | {draft.of.turn: draft.text for draft in drafts}
        for run in self._run.family():
            for event in run.update(texts):
                yield event

    async def questions(self) -> list[Event]:
        """Those that have not been reported. They are stored apart from the journal."""
        records = await self._store.call(self._store.overview.questions_of, self._run_id)
        return [event for each in records for event in self._run.ask(each.step, each.question)]

    def finish(self) -> list[Event]:
        """Take back what a run that has stopped without a word left half written."""
        return [event for run in self._run.family() for event in run.abandon_turns()]

    async def _read_journal(self) -> AsyncIterator[Event | Entry]:
        if after := self._after:
            async for _ in self._run.read(until=after):
                pass
            self._after = 0
            for run in self._run.family():
                for event in run.repeat():
                    yield event
        async for item in self._run.read():
            yield item

    async def _stored_drafts(self, here: set[str]) -> dict[str, str]:
        """A fleet's workers leave theirs in the store."""
        store, found = self._store, dict[str, str]()
        for run in self._run.family():
            if run.turns.keys() - here:
                found |= await store.call(store.overview.drafts, run.id)
        return found


class _RunReader:
    """Turns one journal's events into the few that a program wants."""

    def __init__(
        self,
        store: Store,
        run_id: str,
        prefix: str,
        gives: dict[tuple[str, str], Any] | None,
        since: float = 0,
    ) -> None:
        """`since` is when a nested run was started or resumed, so no earlier end is its last."""
        self._since = since
        self._store, self.id, self._prefix, self._gives = store, run_id, prefix, gives
        self._position = self._last_nested = 0
        self._started: dict[str, StepStarted] = {}
        self._asked: set[tuple[str, str]] = set()
        self._texts: dict[str, _Text] = {}
        self._ended: dict[str, _Text] = {}
        self.turns: dict[str, _Text] = {}
        """Those under way."""
        self._unread: dict[str, list[NestedRun]] = {}
        self._nested: dict[str, list[_RunReader]] = {}
        """Both by the key of the step that started them."""
        self._read_whole: set[str] = set()
        """The ids of the nested runs whose readers are done with. A resume may go on with one."""
        self._running: set[str] = set()
        self._is_at_rest = False
        self._may_be_known = False
        """Whether the reader may have had text of a nested run already, as after a reconnect."""

    def family(self) -> Iterator["_RunReader"]:
        yield self
        for readers in self._nested.values():
            for nested in readers:
                yield from nested.family()

    async def read(self, until: int | None = None) -> AsyncIterator[Event | Entry]:
        store, has_more = self._store, True
        while has_more:
            page = await store.call(store.overview.events, self.id, self._position, PAGE)
            page = [row for row in page if until is None or row[0] <= until]
            has_more = len(page) == PAGE
            values = await self._values_in(page)
            await self._find_nested()
            for position, _, event in page:
                if isinstance(event, StepStarted):
                    self._running.add(event.key)
                if isinstance(event, StepStarted | StepEnded):
                    async for nested in self._read_nested(event.key, event.at):
                        yield nested
                for item in self._apply(Entry(position, event), values.get(position)):
                    yield item
                self._position = position
        if until is None:
            for key in (self._unread.keys() | self._nested.keys()) & self._started.keys():
                async for nested in self._read_nested(key, None):
                    yield nested

    def update(self, drafts: dict[str, str]) -> Iterator[Event]:
        for key, text in self.turns.items():
            if key in drafts:  # Else it has not begun, or the journal is about to have it.
                yield from text.update(drafts[key])

    def repeat(self) -> Iterator[Event]:
        """A reader that comes back has an unknown part of each unfinished agent's text."""
        self._may_be_known = True
        writing = {text.key for text in self.turns.values()}
        for text in self._texts.values():
            if text.given or text.key in writing:
                yield from text.discard(even_if_empty=True)
                yield from text.update()

    def abandon_turns(self) -> Iterator[Event]:
        while self.turns:
            yield from self.turns.popitem()[1].update()

    def ask(self, key: str, question: Question) -> Iterator[Event]:
        if (start := self._started.get(key)) and (question.id, question.text) not in self._asked:
            self._asked.add((question.id, question.text))
            asker = start.title.rpartition("/")[0] or start.title
            yield Event("question", asker, question.text, question=question)

    def _apply(self, entry: Entry, value: str | None) -> Iterator[Event | Entry]:
        """An entry follows the text that it ends, so whoever has an entry has that too."""
        match event := entry.event:
            case StepStarted():
                # A run is noted at once, and may be found before the start of its step.
                yield from self._take_back_nested(event.key, lambda run: run._since < event.at)
                yield entry
                yield from self._start(event)
            case StepEnded():
                yield from self._end(event, value)
                yield entry
            case RunStarted() | RunEnded():
                self._is_at_rest = isinstance(event, RunEnded) and (
                    event.status is Status.OK or event.at >= self._since
                )
                yield from self.abandon_turns()
                yield entry
            case _:
                yield entry

    def _start(self, start: StepStarted) -> Iterator[Event]:
        if start.kind in REPORTED_KINDS:
            yield Event("started", self._prefix + start.title, key=start.key)
        if start.kind == AGENT:
            is_new = start.key not in self._texts and start.key not in self._ended
            text = self._text_of(start)
            if is_new and self._may_be_known and self._prefix:
                yield from text.discard(even_if_empty=True)
        elif start.kind == TURN and (agent := self._started.get(start.parent)):
            text = self.turns[start.key] = self._text_of(agent)
            text.begin_turn(start.key)
            yield from text.update()

    def _end(self, end: StepEnded, value: str | None) -> Iterator[Event]:
        start = self._started[end.key]
        if text := self.turns.pop(end.key, None):
            if value:
                text.end_turn(end.key, json.loads(value))
            yield from text.update()
        if end.status is Status.WAITING:
            return
        self._running.discard(end.key)
        if end.status in _LOST:
            yield from self._take_back_nested(end.key)
        if end.rejected:  # A check has turned down all that was done inside it.
            for key in [key for key in self._ended if self._is_inside(key, end.key)]:
                yield from self._ended[key].discard()
        if text := self._texts.pop(end.key, None):
            # After a resume, it may have needed no new turn.
            yield from text.discard() if end.status in _LOST else text.update()
            self._ended[end.key] = text
            if len(self._ended) > MAX_ENDED_TEXTS:
                del self._ended[next(iter(self._ended))]
        if start.kind in REPORTED_KINDS:
            output, step = self._output(start, value) if value else None, self._prefix + start.title
            yield Event("ended", step, end.reason or "", output, end.status, key=end.key)

    def _is_inside(self, key: str, outer: str) -> bool:
        while key != outer and (start := self._started.get(key)):
            key = start.parent
        return key == outer

    def _text_of(self, agent: StepStarted) -> _Text:
        if not (text := self._texts.get(agent.key) or self._ended.pop(agent.key, None)):
            text = _Text(self._prefix + agent.title, agent.key)
        self._texts[agent.key] = text
        return text

    def _take_back_nested(
        self, key: str, which: Callable[["_RunReader"], bool] = lambda _: True
    ) -> Iterator[Event]:
        """The text of the runs that a step started, when it fails or starts again."""
        readers = self._nested.pop(key, [])
        if kept := [each for each in readers if not which(each)]:
            self._nested[key] = kept
        for nested in filter(which, readers):
            for run in nested.family():
                for text in (*run._ended.values(), *run._texts.values()):
                    yield from text.discard()

    async def _values_in(self, page: list[tuple[int, str, JournalEvent]]) -> dict[int, str]:
        kinds = (TURN,) if self._gives is None else (TURN, *REPORTED_KINDS)
        wanted = []
        for position, _, event in page:
            if isinstance(event, StepStarted):
                self._started[event.key] = event
            elif isinstance(event, StepEnded) and self._started[event.key].kind in kinds:
                wanted.append(position)
        store = self._store
        return await store.call(store.overview.stored_values, self.id, wanted) if wanted else {}

    def _output(self, start: StepStarted, stored: str) -> Any:
        if start.kind == TOOL:  # The rest of its record is the agent's own affair.
            return json.loads(shown(stored))["text"]
        with suppress(ValidationError):
            return schema_of((self._gives or {}).get((start.kind, start.name), object)).read(stored)
        return json.loads(shown(stored))

    async def _find_nested(self) -> None:
        store = self._store
        for run in await store.call(store.overview.nested_runs, self.id, self._last_nested):
            self._last_nested = run.position
            self._unread.setdefault(run.step, []).append(run)

    async def _read_nested(self, key: str, before: float | None) -> AsyncIterator[Event]:
        """The news of the runs that a step had started by then."""
        unread = self._unread.pop(key, [])
        while unread and (before is None or unread[0].at < before):
            prefix = f"{self._prefix}{self._started[key].title}/"
            run = unread.pop(0)
            for event in self._take_back_nested(key, lambda same: same.id == run.id):  # noqa: B023
                yield event
            reader = _RunReader(self._store, run.id, prefix, self._gives, run.at)
            reader._may_be_known = self._may_be_known or run.id in self._read_whole
            self._nested.setdefault(key, []).append(reader)
        if unread:
            self._unread[key] = unread
        readers = self._nested.get(key, [])
        for reader in (each for each in readers if not each._is_at_rest):
            with suppress(UsageError):  # It is not stored yet, or has been pruned.
                async for item in reader.read():
                    if isinstance(item, Event):
                        yield item
        if readers and key not in self._running and all(each._is_at_rest for each in readers):
            self._read_whole.update(each.id for each in self._nested.pop(key))
