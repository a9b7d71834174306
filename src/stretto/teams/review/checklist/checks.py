"""The checks of `checks.toml`, and the lines in which each finds its warning sign."""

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
from stretto.workspace.edits import is_test

# Patterns may backtrack, so they see a bounded part of a line.
MAX_MATCHED_LENGTH = 300
_PATTERNS = ("cue", "sign", "unless", "files")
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
    cue: re.Pattern[str]
    cwe: str | None = None
    sign: re.Pattern[str] | None = None
    unless: re.Pattern[str] | None = None
    files: re.Pattern[str] | None = None
    in_any_file: bool = False
    reach: Sequence[int] = (8, 4)

    def applies_to(self, path: str) -> bool:
        if is_test(path):  # Its flaws are mostly on purpose, and nobody attacks it.
            return False
        if self.files:
            return self.files.search(path) is not None
        return self.in_any_file or kind_of(path) == "code"

    def leads(self, rows: Sequence[Row]) -> Iterator[Row]:
        """The lines that match its cue, with its sign nearby and nothing that makes them safe."""
        for row in rows:
            if (
                row.under_review
                and self._has_cue(row.text[:MAX_MATCHED_LENGTH])
                and (self.in_any_file or not _COMMENT.match(row.text))
                and (not self.sign or self.sign.search(_joined(self._around(rows, row))))
                and not (self.unless and self.unless.search(_joined(self.excerpt(rows, row))))
            ):
                yield row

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
            for cue in self.cue.finditer(line)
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
