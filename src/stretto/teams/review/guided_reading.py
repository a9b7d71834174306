"""Specialists for a small model: it picks from a checklist, and judges a few lines at a time."""

import textwrap
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Generic, Literal, TypeVar

from pydantic import BaseModel

from stretto import Agent, Step
from stretto.teams.review.change import Row
from stretto.teams.review.checklist import Check, checklist
from stretto.teams.review.chunks import Chunk
from stretto.teams.review.findings import Finding, quote
from stretto.teams.review.prompts import prompt
from stretto.teams.review.specialist import (
    SPECIALTIES,
    Claim,
    Listing,
    Question,
    Specialist,
)
from stretto.teams.settings import Adjustment

Name = TypeVar("Name", bound=str)

NOTHING = "none"
REPLY_TOKENS = 100
# A body of fewer lines can be taken in at a glance, whatever its structure.
LONG_BODY_LINES = 15


class Pick(BaseModel, Generic[Name]):
    flaw: Name
    line: int


class YesOrNo(BaseModel):
    answer: Literal["yes", "no"]

    @property
    def is_problem(self) -> bool:
        return self.answer == "yes"


class GuidedSpecialist(Specialist[Pick[str]]):
    def verifier(self, adjustment: Adjustment) -> Step[Question, YesOrNo]:
        return _verifier(adjustment)

    def reader(self, chunk: Chunk) -> Step[Listing, Pick[str]] | None:
        offered = [c for c in self._checks(chunk) if not c.cue or any(c.places(chunk.rows))]
        is_short = _longest_body(chunk.rows) < LONG_BODY_LINES
        if all(is_short and _is_about_design(check) for check in offered):
            return None
        flaws = (NOTHING, *(check.name for check in offered))
        return _reader(self.name, self.adjustment, self.heading, flaws)

    def claims(self, chunk: Chunk, answer: Pick[str] | None) -> list[Claim]:
        claims = []
        for check in self._checks(chunk):
            places = list(check.places(chunk.rows))
            leads = [row for row in places if check.looks_suspect(chunk.rows, row)]
            if check.severity == "low":
                del leads[1:]  # Once is enough for a matter of style.
            picked = None
            if answer and answer.flaw == check.name:
                picked = _place(chunk, answer.line, leads or places)
            for row in dict.fromkeys(filter(None, [picked, *leads])):
                if row in leads or check.could_hold(chunk.rows, row):
                    claims.append(_claim(chunk, check, row, has_sign=row in leads))
        return claims

    def _checks(self, chunk: Chunk) -> Iterator[Check]:
        categories = SPECIALTIES[self.name]
        # A touch-up is not to blame for the design of the function around it.
        is_touch_up = 2 * sum(row.under_review for row in chunk.rows) < len(chunk.rows)
        return (
            check
            for check in checklist()
            if check.category in categories
            and check.applies_to(chunk.path)
            and not (is_touch_up and _is_about_design(check))
        )


def _is_about_design(check: Check) -> bool:
    return check.category == "structure" and not check.cue


def _longest_body(rows: Sequence[Row]) -> int:
    """As far as layout can tell. Rows that are all indented are the inside of one."""
    runs = groupby(rows, key=lambda row: row.indent > 0)
    return max((len(list(run)) for is_indented, run in runs if is_indented), default=0)


@lru_cache
def _verifier(adjustment: Adjustment) -> Step[Question, YesOrNo]:
    return Agent(
        "verifier",
        adjustment.brief(prompt("reviewer")),
        input=Question,
        output=YesOrNo,
        prompt=prompt("narrow_question"),
        temperature=0,
        max_tokens=REPLY_TOKENS,
        **adjustment.options,
    )


@lru_cache(maxsize=256)
def _reader(
    name: str, adjustment: Adjustment, heading: str, flaws: tuple[str, ...]
) -> Step[Listing, Pick[str]]:
    return Agent(
        name,
        prompt("reviewer"),
        input=Listing,
        output=Pick[Literal[flaws]],  # type: ignore[valid-type]
        prompt=heading + adjustment.brief(prompt("pick").format(specialty=name)),
        **adjustment.options,
        temperature=0,
        max_tokens=REPLY_TOKENS,
    )


def _place(chunk: Chunk, number: int, places: list[Row]) -> Row | None:
    """A small model names the kind of flaw better than its line, so take the nearest that fits."""
    if not places:
        return chunk.row(number)
    return min(places, key=lambda row: abs(chunk.rows.index(row) + 1 - number))


def _claim(chunk: Chunk, check: Check, row: Row, *, has_sign: bool) -> Claim:
    finding = Finding(
        file=chunk.path,
        line=row.number,
        severity=check.severity,
        category=check.category,
        cwe=check.cwe,
        message=check.message,
        quote=quote(row.text),
        suggestion=check.suggestion,
        evidence="unconfirmed",
    )
    excerpt = textwrap.dedent("\n".join(line.text for line in check.excerpt(chunk.rows, row)))
    wordings = (
        f"{check.message} Could that be true here?",
        f"{check.question}\nyes: {check.yes}\nno: {check.no}",
    )
    questions = tuple(
        Question(chunk.path, False, excerpt, quote=finding.quote, text=w) for w in wordings
    )
    # Two of three must agree, since a small model's answer turns on the wording: the check's
    # sign in the code, and the two questions.
    return Claim(finding, questions, needs=1 if has_sign else 2)
