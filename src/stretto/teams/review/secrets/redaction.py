"""Takes out of a report the secrets that only its own findings point to."""

import os
import re
from collections.abc import Iterator
from dataclasses import fields, is_dataclass, replace
from functools import cache
from typing import Any

from stretto.documents.markdown import escaped_line
from stretto.teams.review.change import Change
from stretto.teams.review.findings import MAX_QUOTE_LENGTH, Finding, Fix, quote
from stretto.teams.review.github.pull import TOKEN_VARIABLES
from stretto.teams.review.report import Report
from stretto.teams.review.secrets.detection import MASK, secrets_in
from stretto.teams.review.secrets.reported import secret_values

# Any run of this many characters of a value is hidden, so that a clipped copy is too.
PIECE = 10
# A shorter value is hidden only where it stands as one: in quotes, or after `=` or `:`.
SHORTEST = 4

_SHORT_VALUE = re.compile(r"""(?:["'`]|[=:] ?)([^\s"'`=:]{1,3})(?=["'`@;]|\s|$)""")
# Programs read these, and none is free text.
_KEPT_FIELDS = frozenset(
    """
    file fingerprint rule cwe severity category evidence verdict risk state outcome contradicts
    language
    """.split()
)


def without_secrets(report: Report, change: Change) -> Report:
    """The report with no secret's value in any text, and without the fixes that would hold one."""
    hide = cache(_Secrets(_values(report, change)).hide)
    files = {file.path: file for file in change.files}
    lines = cache(lambda path: files[path].known_lines() if path in files else {})

    def cleaned(value: Any) -> Any:
        if isinstance(value, str):
            return hide(value)
        if isinstance(value, tuple):
            return tuple(map(cleaned, value))
        if isinstance(value, Fix):
            return (
                value
                if (hide(value.text), hide(value.patch)) == (value.text, value.patch)
                else None
            )
        if not is_dataclass(value) or isinstance(value, type):
            return value
        names = (field.name for field in fields(value) if field.name not in _KEPT_FIELDS)
        changes = {name: cleaned(getattr(value, name)) for name in names}
        if isinstance(value, Finding) and len(value.quote) >= MAX_QUOTE_LENGTH:
            # Clipped, a secret may no longer look like one.
            changes["quote"] = quote(hide(lines(value.file).get(value.line, value.quote)))
        return replace(value, **changes)

    result: Report = cleaned(report)
    return result


def markdown_without_secrets(markdown: str, report: Report, change: Change) -> str:
    """For a rendered report, which also holds text from outside it, such as a run's errors."""
    # A value that is a plain word, such as "test", is also in the report's own wording and paths.
    values = {value for value in _values(report, change) if len(value) >= PIECE or _is_odd(value)}
    return _Secrets(values | set(map(escaped_line, values))).hide(markdown)


def _is_odd(value: str) -> bool:
    return len(value) >= SHORTEST and not value.isalpha()


def _values(report: Report, change: Change) -> set[str]:
    suppressed = (finding for suppression in report.suppressions for finding in suppression.hides)
    findings = (*change.analysed, *report.findings, *report.baselined, *suppressed)
    tokens = {os.environ.get(name, "").strip() for name in TOKEN_VARIABLES}
    return secret_values(findings, change) | tokens - {""}


class _Secrets:
    """Looks each place in a text up in a set, so that many secrets cost no more than one."""

    def __init__(self, values: set[str]) -> None:
        self._pieces = {
            value[start : start + PIECE]
            for value in values - {MASK}
            for start in range(max(len(value) - PIECE, 0) + 1)
        }
        self._lengths = {len(piece) for piece in self._pieces if len(piece) >= SHORTEST}

    def hide(self, text: str) -> str:
        parts: list[str] = []
        position = 0
        for start, end in sorted(self._spans(text)):
            if start > position or not parts:
                parts += [text[position:start], MASK]
            position = max(position, end)
        return "".join([*parts, text[position:]])

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        yield from ((start, end) for start, end, _ in secrets_in(text))
        yield from (f.span(1) for f in _SHORT_VALUE.finditer(text) if f[1] in self._pieces)
        for length in self._lengths:
            for start in range(len(text) - length + 1):
                end = start + length
                if text[start:end] in self._pieces and not _is_inside_a_word(text, start, end):
                    yield start, end


def _is_inside_a_word(text: str, start: int, end: int) -> bool:
    """As the password "test" is in "latest"."""
    if end - start == PIECE or not text[start:end].isalpha():
        return False
    neighbours = text[max(start - 1, 0) : start] + text[end : end + 1]
    return any(letter.isascii() and letter.isalpha() for letter in neighbours)
