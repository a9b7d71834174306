"""The SQL of feedback: which findings people took up."""

import time
from collections.abc import Collection, Mapping
from dataclasses import astuple, dataclass, replace
from typing import Any, Final, Literal, cast

from stretto.core import UsageError
from stretto.store.database import Database
from stretto.store.records import SPEC

Answer = Literal["accepted", "rejected"]
Part = Literal["answer", "note"]

OPEN: Final = "open"
"""In place of the answer to a finding that has only a note."""


class FeedbackChanged(UsageError):
    """Someone else changed what the caller would replace."""


@dataclass(frozen=True, kw_only=True)
class NewFeedback:
    finding: str
    file: str
    line: int
    rule: str | None
    category: str
    severity: str
    evidence: str
    answer: Literal[Answer, "open"]
    note: str | None
    message: str = ""


@dataclass(frozen=True)
class Answered:
    """An answer, with what a later run needs to learn from it."""

    finding: str
    file: str
    message: str
    answer: Answer
    note: str | None
    delivery: dict[str, Any]
    """That of its run."""


@dataclass(frozen=True)
class FeedbackRecord:
    answer: Answer | None
    """None if the finding has only a note."""
    note: str | None
    at: float


@dataclass(frozen=True)
class Adoption:
    accepted: int
    rejected: int

    @property
    def rate(self) -> float | None:
        answered = self.accepted + self.rejected
        return self.accepted / answered if answered else None


class Feedback:
    def __init__(self, db: Database) -> None:
        self._db = db

    def record(
        self,
        run_id: str,
        new: NewFeedback,
        keep: Collection[Part] = (),
        seen: Mapping[Part, str | None] | None = None,
    ) -> Answer | None:
        """Gives the earlier answer. The parts in `keep` stay as they are.

        Raises `FeedbackChanged` if a part would replace anything but what `seen` has for it.
        """
        with self._db.transaction():
            run = self._db.run(run_id, lock=True)["number"]
            replaced = "DELETE FROM feedback WHERE run = ? AND finding = ? RETURNING answer, note"
            answer, note = self._db.one(replaced, run, new.finding) or (OPEN, None)
            earlier: dict[str, Any] = {"answer": answer, "note": note}
            new = replace(new, **{part: earlier[part] for part in keep})
            blank = {"answer": OPEN, "note": None}
            for part, expected in (seen or {}).items():
                if (earlier[part] or None) not in (expected or blank[part], getattr(new, part)):
                    raise FeedbackChanged(f"Someone else has changed the {part} meanwhile.")
            if new.answer != OPEN or new.note:
                self._db.execute(
                    "INSERT INTO feedback (run, finding, file, line, rule, category, severity, "
                    "evidence, answer, note, message, at) "
                    "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    *(run, *astuple(new), time.time()),
                )
        return _given(answer)

    def of_run(self, run_id: str) -> dict[str, FeedbackRecord]:
        """By the finding's id."""
        rows = self._db.execute(
            "SELECT finding, answer, note, at FROM feedback WHERE run = ?",
            self._db.run(run_id)["number"],
        )
        return {id: FeedbackRecord(_given(answer), note, at) for id, answer, note, at in rows}

    def of_team(self, target: str) -> list[Answered]:
        """In the runs that the team's command started, oldest first."""
        rows = self._db.execute(
            "SELECT finding, file, message, answer, note, spec FROM feedback "
            "JOIN runs ON run = number WHERE spec IS NOT NULL AND answer <> 'open' "
            "ORDER BY feedback.at"
        )
        return [
            Answered(finding, file, message, answer, note, origin.delivery)
            for finding, file, message, answer, note, spec in rows
            if (origin := SPEC.validate_json(spec).origin) and origin.target == target
        ]

    def adoption(self, run_id: str | None = None) -> Adoption:
        """Of one run, or of the whole store."""
        run = None if run_id is None else self._db.run(run_id)["number"]
        accepted, rejected = self._db.one(
            "SELECT count(*) FILTER (WHERE answer = 'accepted'), "
            "count(*) FILTER (WHERE answer = 'rejected') FROM feedback "
            "WHERE run = coalesce(?, run)",
            run,
        )
        return Adoption(accepted, rejected)


def _given(stored: str) -> Answer | None:
    return None if stored == OPEN else cast(Answer, stored)
