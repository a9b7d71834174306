"""The checks of `checks.toml`, and the lines that each is about."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import pairwise

from stretto.teams.ratings import Severity
from stretto.teams.review.change import REMOVED, Row
from stretto.teams.review.filetypes import kind_of
from stretto.teams.review.findings import Category

# Patterns may backtrack, so they see a bounded part of a line.
MAX_MATCHED_LENGTH = 300
_PATTERNS = ("cue", "sign", "needs", "unless", "files")
_DEFINITION = re.compile(r"\S|\s+([@\[]|(def|async|func|function|public|private|protected)\b)")
_STRING = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""")
_CODE = re.compile(r"class |[\w. ]+\(")
_COMMENT = re.compile(r"\s*(#\s|//|/\*|\*\s)")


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
        """The lines that have its cue, with no defence in sight."""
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
        """The lines around `row` that are in its own function, as far as layout can tell."""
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
        """A call or a definition inside a string is only talk of code, as in a test's data."""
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
