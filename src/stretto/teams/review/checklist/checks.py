"""Specialists for a small model, which picks from `checks.toml` and judges a few lines at once."""

import re
import textwrap
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib.resources import files
from itertools import groupby, pairwise
from typing import Generic, Literal, TypeVar

from pydantic import BaseModel

from stretto import Step
from stretto.teams.ratings import Severity
from stretto.teams.review.agents import agent, prompt
from stretto.teams.review.change import REMOVED, Row
from stretto.teams.review.checklist.base import Claim, Listing, Query, Specialist
from stretto.teams.review.chunks import Chunk
from stretto.teams.review.filetypes import kind_of
from stretto.teams.review.findings import SPECIALTIES, Category, Finding, quote
from stretto.teams.settings import Adjustment

# Patterns may backtrack, so they see a bounded part of a line.
MAX_MATCHED_LENGTH = 300
_PATTERNS = ("cue", "sign", "needs", "unless", "files")
_DEFINITION = re.compile(r"\S|\s+([@\[]|(def|async|func|function|public|private|protected)\b)")
_STRING = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""")
_CODE = re.compile(r"class |[\w. ]+\(")
_COMMENT = re.compile(r"\s*(#\s|//|/\*|\*\s)")

Name = TypeVar("Name", bound=str)
NOTHING = "none"
REPLY_TOKENS = 100
_agent = partial(agent, max_tokens=REPLY_TOKENS)
# A body of fewer lines can be taken in at a glance, whatever its structure.
LONG_BODY_LINES = 15


@dataclass(frozen=True, kw_only=True)
class Check:
    name: str
    category: Category
    severity: Severity
    message: str
    suggestion: str
    question: str
    yes: str
    no: str
    cwe: str | None = None
    cue: re.Pattern[str] | None = None
    sign: re.Pattern[str] | None = None
    needs: re.Pattern[str] | None = None
    unless: re.Pattern[str] | None = None
    files: re.Pattern[str] | None = None
    in_any_file: bool = False
    reach: Sequence[int] = (8, 4)

    def applies_to(self, path: str) -> bool:
        if self.files:
            return self.files.search(path) is not None
        return self.in_any_file or kind_of(path) == "code"

    def places(self, rows: Sequence[Row]) -> Iterator[Row]:
        """The lines that match its cue, and have nothing nearby that makes them safe."""
        reads_comments = self.in_any_file or self.category == "readability"
        for row in rows:
            if (
                row.under_review
                and self._has_cue(row.text[:MAX_MATCHED_LENGTH])
                and (reads_comments or not _COMMENT.match(row.text))
                and not (self.unless and self.unless.search(_joined(self.excerpt(rows, row))))
            ):
                yield row

    def could_hold(self, rows: Sequence[Row], row: Row) -> bool:
        above = rows[: rows.index(row) + 1]
        return not self.needs or self.needs.search(_joined(above)) is not None

    def looks_suspect(self, rows: Sequence[Row], row: Row) -> bool:
        return not self.sign or self.sign.search(_joined(self._around(rows, row))) is not None

    def excerpt(self, rows: Sequence[Row], row: Row) -> list[Row]:
        """The lines around `row` that are in its own function, going by indentation."""
        around = self._around(rows, row)
        position = around.index(row)
        starts = [
            number
            for number, (above, line) in enumerate(pairwise(around), 1)
            if line.number > above.number + 1
            and line.indent < row.indent
            and _DEFINITION.match(line.text[:MAX_MATCHED_LENGTH])
        ]
        first = max((start for start in starts if start < position), default=0)
        return around[first : min((start for start in starts if start > position), default=None)]

    def _has_cue(self, line: str) -> bool:
        """A call or a definition inside a string does not count: it may be a test's data."""
        return any(
            not _CODE.match(cue[0])
            or not any(text.start() < cue.start() < text.end() for text in _STRING.finditer(line))
            for cue in (self.cue.finditer(line) if self.cue else ())
        )

    def _around(self, rows: Sequence[Row], row: Row) -> list[Row]:
        present = [other for other in rows if other.mark != REMOVED]
        position, (before, after) = present.index(row), self.reach
        return present[max(position - before, 0) : position + after + 1]


def _joined(rows: Sequence[Row]) -> str:
    return "\n".join(row.text[:MAX_MATCHED_LENGTH] for row in rows)


@cache
def checklist() -> tuple[Check, ...]:
    table = tomllib.loads((files(__package__) / "checks.toml").read_text("utf-8"))

    def compiled(pattern: str) -> re.Pattern[str]:
        for name, fragment in table["fragments"].items():
            pattern = pattern.replace(f"<{name}>", fragment)
        return re.compile(pattern, re.IGNORECASE)

    return tuple(
        Check(name=name, **entry | {key: compiled(entry[key]) for key in _PATTERNS if key in entry})
        for name, entry in table["checks"].items()
    )


class Pick(BaseModel, Generic[Name]):
    flaw: Name
    line: int


class YesOrNo(BaseModel):
    answer: Literal["yes", "no"]

    @property
    def is_problem(self) -> bool:
        return self.answer == "yes"


class ChecklistSpecialist(Specialist):
    def verifier(self, adjustment: Adjustment) -> Step[Query, YesOrNo]:
        role, task = adjustment.brief(prompt("checker")), prompt("narrow_question")
        return _agent("verifier", adjustment, role, task, input=Query, output=YesOrNo)

    def reader(self, chunk: Chunk) -> Step[Listing, Pick[str]] | None:
        offered = [c for c in self._checks(chunk) if not c.cue or any(c.places(chunk.rows))]
        is_short = _longest_body(chunk.rows) < LONG_BODY_LINES
        if all(is_short and _is_about_design(check) for check in offered):
            return None
        flaws = (NOTHING, *(check.name for check in offered))
        task = prompt("listing") + self.adjustment.brief(prompt("pick").format(specialty=self.name))
        output = Pick[Literal[flaws]]  # type: ignore[valid-type]
        return _agent(
            self.name, self.adjustment, prompt("checker"), task, input=Listing, output=output
        )

    def claims(self, chunk: Chunk, listing: Listing, answer: Pick[str] | None) -> list[Claim]:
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
        # A small edit is not to blame for the design of the function around it.
        is_small_edit = 2 * sum(row.under_review for row in chunk.rows) < len(chunk.rows)
        return (
            check
            for check in checklist()
            if check.category in categories
            and check.applies_to(chunk.path)
            and not (is_small_edit and _is_about_design(check))
        )


def _is_about_design(check: Check) -> bool:
    return check.category == "structure" and not check.cue


def _longest_body(rows: Sequence[Row]) -> int:
    """The longest run of indented rows, as an estimate of a function's length."""
    runs = groupby(rows, key=lambda row: row.indent > 0)
    return max((len(list(run)) for is_indented, run in runs if is_indented), default=0)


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
        Query(chunk.path, False, excerpt, quote=finding.quote, text=w) for w in wordings
    )
    # Two of three must agree, since a small model's answer turns on the wording: the check's
    # sign in the code, and the two questions.
    return Claim(finding, questions, needs=1 if has_sign else 2)
