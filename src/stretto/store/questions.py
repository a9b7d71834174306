"""The SQL of questions. Each change is one transaction, so the first answer wins."""

import json
import time
from dataclasses import dataclass
from typing import Literal

from stretto.core import Question, Status, UsageError
from stretto.core.journal import RunEnded
from stretto.store.database import Database, Row
from stretto.store.records import Lease
from stretto.store.runs import Runs, event_in

_WHY_CLOSED = {
    "answered": "has been answered already, and the first answer stands",
    "expired": "is past its deadline. To go on without it, resume the run",
    "withdrawn": "is no longer being asked. If the run was stopped, resume it first",
}


@dataclass(frozen=True)
class NewQuestion:
    step: str
    effect: str
    text: str
    schema: str
    deadline: float | None
    call: str | None = None
    """For a question about a tool: its `tool`, `arguments` and `parameters`, as JSON."""


@dataclass(frozen=True)
class QuestionRecord:
    question: Question
    state: Literal["open", "answered", "expired", "withdrawn"]
    answer: str | None
    step: str
    """The key of the step that asks."""
    asked: float
    answered: float | None

    @property
    def is_open(self) -> bool:
        return self.state == "open"


class Questions:
    def __init__(self, db: Database, runs: Runs) -> None:
        self._db, self._runs = db, runs

    def pose(self, lease: Lease, new: NewQuestion) -> QuestionRecord:
        """Open a question, or give it as it stands if the run has asked it before."""
        with self._db.fenced(lease):
            (count,) = self._db.one("SELECT count(*) FROM questions WHERE run = ?", lease.number)
            row = self._db.one(
                "INSERT INTO questions (run, id, step, effect, text, schema, asked, deadline, "
                "tool_call, state) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 'open') "
                "ON CONFLICT (run, effect) DO UPDATE SET tool_call = excluded.tool_call, "
                "deadline = CASE questions.state WHEN 'expired' THEN excluded.deadline "
                "ELSE questions.deadline END, "
                "state = CASE questions.state WHEN 'answered' THEN 'answered' ELSE 'open' END "
                "RETURNING *",
                *(lease.number, f"q{count + 1}", new.step, new.effect, new.text, new.schema),
                *(time.time(), new.deadline, new.call),
            )
        return record_in(row)

    def answer(self, run_id: str, question_id: str, answer: str) -> None:
        with self._db.transaction():
            number = self._db.run(run_id, lock=True)["number"]
            self.require_open(run_id, question_id)
            self._db.execute(
                "UPDATE questions SET state = 'answered', answer = ?, answered = ? "
                "WHERE run = ? AND id = ?",
                *(answer, time.time(), number, question_id),
            )

    def is_unread(self, run_id: str, question_id: str) -> bool:
        """Whether it is answered, and no process has had the run since that stopped for it."""
        run = self._db.run(run_id)
        if run["status"] != Status.WAITING or self._runs.is_owned(run):
            return False
        last = "SELECT body FROM events WHERE run = ? ORDER BY position DESC LIMIT 1"
        end = event_in(self._db.one(last, run["number"])["body"])
        is_awaited = isinstance(end, RunEnded) and question_id in end.questions
        return is_awaited and self.get(run_id, question_id).state == "answered"

    def take_back(self, run_id: str, question_id: str) -> None:
        """Open it again. The run's lock keeps a resume from starting meanwhile."""
        with self._db.transaction():
            number = self._db.run(run_id, lock=True)["number"]
            if self.get(run_id, question_id).state != "answered":
                raise UsageError(f"Question {question_id} of run {run_id} has no answer.")
            if not self.is_unread(run_id, question_id):
                raise UsageError(
                    f"Run {run_id} has gone on with that answer, so it stands. To stop what "
                    "follows from it, cancel the run."
                )
            self._db.execute(
                "UPDATE questions SET state = 'open', answer = NULL, answered = NULL "
                "WHERE run = ? AND id = ?",
                *(number, question_id),
            )

    def expire(self, lease: Lease, question_id: str) -> QuestionRecord:
        """Close a question, unless an answer came first."""
        with self._db.fenced(lease):
            self._db.execute(
                "UPDATE questions SET state = 'expired' "
                "WHERE run = ? AND id = ? AND state = 'open'",
                *(lease.number, question_id),
            )
            return self.get(lease.run_id, question_id)

    def reopen(self, lease: Lease, question_id: str, text: str) -> QuestionRecord:
        """Ask again, because the answer could not be used."""
        with self._db.fenced(lease):
            row = self._db.one(
                "UPDATE questions SET state = 'open', answer = NULL, answered = NULL, text = ? "
                "WHERE run = ? AND id = ? RETURNING *",
                *(text, lease.number, question_id),
            )
        return record_in(row)

    def get(self, run_id: str, question_id: str) -> QuestionRecord:
        number = self._db.run(run_id)["number"]
        find = "SELECT * FROM questions WHERE run = ? AND id = ?"
        if row := self._db.one(find, number, question_id):
            return record_in(row)
        still_open = ", ".join(question.id for question in self.open(run_id)) or "none"
        raise UsageError(f"Run {run_id} has no question {question_id!r}. Open: {still_open}.")

    def require_open(self, run_id: str, question_id: str) -> Question:
        record = self.get(run_id, question_id)
        state, deadline = record.state, record.question.deadline
        if state == "open" and deadline is not None and deadline <= time.time():
            state = "expired"
        if state != "open":
            raise UsageError(f"Question {question_id} of run {run_id} {_WHY_CLOSED[state]}.")
        return record.question

    def open(self, run_id: str) -> list[Question]:
        rows = self._db.execute(
            "SELECT * FROM questions WHERE run = ? AND state = 'open' ORDER BY asked",
            self._db.run(run_id)["number"],
        )
        return [record_in(row).question for row in rows]


def record_in(row: Row) -> QuestionRecord:
    schema, call = json.loads(row["schema"]), json.loads(row["tool_call"] or "{}")
    question = Question(row["id"], row["text"], schema, row["deadline"], **call)
    return QuestionRecord(
        question, row["state"], row["answer"], row["step"], row["asked"], row["answered"]
    )
