"""The SQL of conversations. A turn is a run, and the history is a log that only grows.

The log is derived from the turns' journals when a later turn begins, so it holds whatever they
hold after any crash. A turn sees the log up to where it stood then, on every resume too.
"""

import json
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from stretto.core import Status, digest, to_json
from stretto.core.journal import (
    HANDOFF,
    HISTORY,
    NOTE,
    QUESTION,
    Event,
    History,
    RunEnded,
    StepRecord,
    StepStarted,
)
from stretto.core.values import shown
from stretto.store.database import Database, Row
from stretto.store.records import RunRecord
from stretto.store.runs import UNENDED, Runs

# A run that asks a person parks within moments, unless it is prompting at a terminal.
ASKING_SECONDS = 1.0

AWAITS_APPROVAL = (
    "Not made yet: the call waits for a person's approval, and is made once that is given. Do not "
    "make it again."
)
NOT_APPROVED = "Not made: the turn was stopped before a person had approved the call."
IN_DOUBT = "The call was cut off, and its outcome is unknown: it may have worked."

_MEMBERS = "conversation_runs JOIN runs ON number = run WHERE conversation = ?"
_MESSAGES = "SELECT messages.*, runs.id FROM messages JOIN runs ON number = run"
_INSERT = (
    "INSERT INTO messages (conversation, run, kind, step, at, value, name, arguments, covers) "
    "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
)


@dataclass(frozen=True)
class Entry:
    """One line of a conversation's log."""

    kind: Literal["user", "assistant", "tool", "handoff", "summary"]
    run_id: str
    step: str
    """A later entry of the same run and step takes its place, as a call's result does."""
    at: float
    value: str
    """As stored: the run's input or output, a tool's result, a handoff's note, or a summary."""
    name: str = ""
    """The tool, or for a handoff the agent that the conversation is sent to first."""
    arguments: str = ""
    covers: int = 0
    """For a summary, the position of the last entry that it stands for."""
    position: int = 0


@dataclass(frozen=True)
class Past:
    """A conversation at one moment."""

    summary: Entry | None
    entries: list[Entry]
    """What was said and called, in order."""
    holders: dict[str, str]
    """By the agent that messages are sent to, the one that has taken the conversation over."""


@dataclass(frozen=True)
class ConversationRecord:
    id: str
    turns: int
    updated: float


class Conversations:
    def __init__(self, db: Database, runs: Runs) -> None:
        self._db, self._runs = db, runs

    def begin(self, run_id: str) -> bool:
        """Settle what the run sees of its conversation. False while it must wait for its turn."""
        db, own = self._db, self._member(run_id)
        if not own or own["seen"] is not None:
            return True
        conversation, number = own["conversation"], own["run"]
        if own["is_turn"] and self._is_busy_before(conversation, number):
            return False
        (horizon,) = db.one("SELECT coalesce(max(position), 0) FROM events")
        news = self._news(conversation)  # Outside the transaction, as snapshots do not nest.
        with db.transaction():
            db.lock("conversation", conversation)
            # Meanwhile a later turn may have begun it, or it may have been deleted.
            if not (own := self._member(run_id)) or own["seen"] is not None:
                return True
            self._catch_up(conversation, news)
            # An earlier turn that died or was cancelled before it began has a message too.
            for row in self._unbegun(conversation) if own["is_turn"] else [own]:
                if row["run"] <= number:
                    self._pin(row, horizon)
        return True

    def seen_by(self, run_id: str) -> Past:
        """The history of a run that has begun, without the entries that its summary covers."""
        with self._db.snapshot():
            if not (own := self._member(run_id)):
                return Past(None, [], {})
            visible = own["conversation"], own["seen"] or 0
            where = "conversation = ? AND position <= ?"
            summaries = self._select(
                f"{where} AND kind = 'summary' ORDER BY covers DESC, position LIMIT 1", *visible
            )
            said = self._select(
                f"{where} AND position > ? AND kind NOT IN ('summary', 'handoff') "
                "ORDER BY position",
                *(*visible, summaries[0].covers if summaries else 0),
            )
            handoffs = self._select(
                f"{where} AND kind = 'handoff' ORDER BY run, position", *visible
            )
        return _past([*summaries, *said, *handoffs])

    def unseen_effects(self, run_id: str) -> list[tuple[str, StepRecord]]:
        """Those that other turns have started since this run began, each with its run's id."""
        if not (own := self._member(run_id)) or own["horizon"] is None:
            return []
        # A turn and its nested runs have one `seen`, which no other turn has.
        others = self._db.execute(
            f"SELECT id FROM {_MEMBERS} AND seen != ? AND horizon IS NOT NULL AND EXISTS "
            "(SELECT 1 FROM events WHERE events.run = number AND position > ?) ORDER BY run",
            *(own["conversation"], own["seen"], own["horizon"]),
        )
        found = []
        for (other,) in others.fetchall():
            events = self._runs.events(other, 0, True)
            steps = History([event for _, event in events]).steps
            new = (event for position, event in events if position > own["horizon"])
            keys = dict.fromkeys(e.key for e in new if isinstance(e, StepStarted) and e.effect)
            found += [(other, steps[key]) for key in keys]
        return found

    def read(self, conversation: str) -> tuple[Past, list[RunRecord]]:
        """All of it as it stands, and its turns. It writes nothing."""
        news, turns = self._news(conversation), f"SELECT * FROM {_MEMBERS} AND is_turn = 1"
        with self._db.snapshot():
            rows = self._db.execute(f"{turns} ORDER BY run", conversation).fetchall()
            entries = self._select("conversation = ? ORDER BY position", conversation)
            known = {(entry.run_id, entry.step, entry.at) for entry in entries}
            order = {row["id"]: row["run"] for row in rows}
            entries += [
                entry
                for entry in _in_order(news)
                if entry.run_id in order and (entry.run_id, entry.step, entry.at) not in known
            ]
            entries += [self._question_of(row) for row in rows if row["seen"] is None]
        entries.sort(key=lambda entry: order[entry.run_id] if entry.kind == "handoff" else 0)
        return _past(entries), [self._runs.record(row) for row in rows]

    def newest(self, limit: int) -> list[ConversationRecord]:
        rows = self._db.execute(
            "SELECT conversation, count(*), max(updated) FROM conversation_runs "
            "JOIN runs ON number = run WHERE is_turn = 1 GROUP BY conversation "
            "ORDER BY max(updated) DESC LIMIT ?",
            limit,
        )
        return [ConversationRecord(*row) for row in rows]

    def under_way(self, conversation: str) -> list[str]:
        """The ids of its runs that have not ended. The newest first."""
        rows = self._db.execute(
            f"SELECT id FROM {_MEMBERS} AND (owner IS NOT NULL OR status IN (?, ?)) "
            "ORDER BY run DESC",
            *(conversation, *UNENDED),
        )
        return [run_id for (run_id,) in rows]

    def _member(self, run_id: str) -> Row | None:
        row: Row | None = self._db.one(
            "SELECT * FROM conversation_runs JOIN runs ON number = run WHERE id = ?", run_id
        )
        return row

    def _is_busy_before(self, conversation: str, number: int) -> bool:
        """Only a turn that is at work holds up the next. Any other might never go on."""
        rows = self._db.execute(
            f"SELECT * FROM {_MEMBERS} AND is_turn = 1 AND run < ? "
            "AND (owner IS NOT NULL OR status = ?) AND NOT EXISTS (SELECT 1 FROM questions "
            "WHERE questions.run = number AND state = 'open' AND asked < ?)",
            *(conversation, number, Status.RUNNING, time.time() - ASKING_SECONDS),
        ).fetchall()
        runs = self._runs
        return any(runs.is_owned(row) or runs.status(row) is Status.RUNNING for row in rows)

    def _news(self, conversation: str) -> list[tuple[Row, list[Entry]]]:
        """The entries of each turn whose journal has grown since it was last read."""
        rows = self._db.execute(
            f"SELECT run, id, checksum FROM {_MEMBERS} AND is_turn = 1 AND seen IS NOT NULL "
            "AND checksum != logged",
            conversation,
        ).fetchall()
        journals = ((row, self._runs.events(row["id"], 0, True)) for row in rows)
        return [(row, _entries_in(row["id"], [e for _, e in events])) for row, events in journals]

    def _catch_up(self, conversation: str, news: list[tuple[Row, list[Entry]]]) -> None:
        mark = "UPDATE conversation_runs SET logged = ? WHERE run = ?"
        numbers = {
            row["id"]: row["run"]
            for row, _ in news
            if self._db.execute(mark, row["checksum"], row["run"]).rowcount
        }
        for entry in _in_order(news):
            if entry.run_id in numbers:
                self._insert(conversation, numbers[entry.run_id], entry)

    def _unbegun(self, conversation: str) -> list[Row]:
        unbegun = f"SELECT * FROM {_MEMBERS} AND is_turn = 1 AND seen IS NULL ORDER BY run"
        return self._db.execute(unbegun, conversation).fetchall()

    def _pin(self, row: Row, horizon: int) -> None:
        self._db.execute(
            "UPDATE conversation_runs SET seen = (SELECT coalesce(max(position), 0) FROM messages "
            "WHERE conversation = ?), horizon = ? WHERE run = ?",
            *(row["conversation"], horizon, row["run"]),
        )
        if row["is_turn"]:
            self._insert(row["conversation"], row["run"], self._question_of(row))

    def _question_of(self, row: Row) -> Entry:
        return Entry("user", row["id"], "input", row["created"], self._runs.input(row["id"]))

    def _insert(self, conversation: str, run: int, entry: Entry) -> None:
        self._db.execute(
            _INSERT,
            *(conversation, run, entry.kind, entry.step, entry.at, self._db.pack(entry.value)),
            *(entry.name, entry.arguments, entry.covers),
        )

    def _select(self, where: str, *parameters: object) -> list[Entry]:
        return [
            Entry(
                *(row["kind"], row["id"], row["step"], row["at"], self._db.unpack(row["value"])),
                *(row["name"], row["arguments"], row["covers"], row["position"]),
            )
            for row in self._db.execute(f"{_MESSAGES} WHERE {where}", *parameters).fetchall()
        ]


def _past(entries: Sequence[Entry]) -> Past:
    latest = {(entry.run_id, entry.step): entry for entry in entries}
    current = [entry for entry in entries if latest[entry.run_id, entry.step] is entry]
    return Past(
        max((e for e in current if e.kind == "summary"), key=lambda e: e.covers, default=None),
        [entry for entry in current if entry.kind not in ("summary", "handoff")],
        {e.name: json.loads(e.value)["to"] for e in current if e.kind == "handoff"},
    )


def _in_order(news: Iterable[tuple[Row, list[Entry]]]) -> list[Entry]:
    return sorted((entry for _, entries in news for entry in entries), key=lambda entry: entry.at)


def _entries_in(run_id: str, events: Sequence[Event]) -> list[Entry]:
    """Its answers, and what the agents that see the history did."""
    history, answers = History(events), {}
    for event in events:  # A degraded run that is resumed may answer again.
        if isinstance(event, RunEnded) and event.value and event.value not in answers:
            step = f"output {digest(event.value)}"
            answers[event.value] = Entry("assistant", run_id, step, event.at, event.value)
    has_ended = bool(history.end and history.end.status is not Status.WAITING)
    steps = (
        entry
        for record in history.steps.values()
        for entry in _entries_of_step(run_id, record, events[-1].at, has_ended=has_ended)
    )
    return [*steps, *answers.values()]


def _entries_of_step(
    run_id: str, record: StepRecord, now: float, *, has_ended: bool
) -> Iterator[Entry]:
    start, end = record.start, record.end
    value = end.value if end and record.has_finished else None
    at = end.at if end and (value or end.failed) else now
    if start.kind == HISTORY and value and record.children:
        yield Entry("summary", run_id, start.key, at, value, covers=json.loads(value)["covers"])
    elif (start.kind, start.name) == (NOTE, HANDOFF) and value:
        yield Entry("handoff", run_id, start.key, at, value, json.loads(value)["first"])
    elif start.kind == "tool" and record.parent and _sees_history(record.parent):
        call = Entry("tool", run_id, start.effect or start.key, at, value or "", start.name)
        edited = json.loads(shown(value)).get("edited") if value else None
        call = replace(call, arguments=to_json(edited) if edited else shown(start.value or "{}"))
        if value:
            yield call
        elif text := _why_no_result(record, has_ended=has_ended):
            yield replace(call, value=to_json({"text": text}))


def _sees_history(agent: StepRecord) -> bool:
    return any(child.start.kind == HISTORY for child in agent.children)


def _why_no_result(call: StepRecord, *, has_ended: bool) -> str | None:
    """None for a read that was cut off, which tells a later turn nothing."""
    if call.end and call.end.failed:
        return f"The call failed: {call.end.failed.reason}"
    inside = list(call.descendants())
    asked = [step.has_finished for step in inside if step.start.kind == QUESTION]
    if asked == [False] and sum(bool(step.start.effect) for step in (call, *inside)) <= 1:
        return NOT_APPROVED if has_ended else AWAITS_APPROVAL
    return IN_DOUBT if asked or any(step.start.effect for step in (call, *inside)) else None
