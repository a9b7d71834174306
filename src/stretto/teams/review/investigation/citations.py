"""Checks the lines that a model cites. A quote that is not in its file is no evidence."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache

from pydantic import BaseModel, Field

from stretto.teams.review.change import REMOVED, Change, rows_of
from stretto.teams.review.findings import Place, quote
from stretto.teams.review.versions import Versions

MAX_CITATIONS = 20
# A shorter quote is on too many lines to correct a wrong number.
_TELLING_LENGTH = 6


class Citation(BaseModel):
    file: str
    line: int
    quote: str = Field(description="all or part of that one line, which may be a removed one")


class Locator:
    """Its methods block."""

    def __init__(self, change: Change, versions: Versions) -> None:
        self._files, self._versions = {file.path: file for file in change.files}, versions
        self._lines = cache(self._read)

    def places(self, citations: Iterable[Citation]) -> list[Place]:
        """Those that hold, each at the line where its quote really is."""
        found = (self.place(citation) for citation in list(citations)[:MAX_CITATIONS])
        return list(dict.fromkeys(filter(None, found)))

    def place(self, cited: Citation) -> Place | None:
        path = cited.file if cited.file in self._files else self._versions.spelled(cited.file)
        first = next((line for line in cited.quote.splitlines() if line.strip()), "")
        if not (words := _squeezed(first)):
            return None
        if words in _squeezed(text := self._lines(path, False).get(cited.line, "")):
            return Place(path, cited.line, quote(text))
        matches = [
            (abs(number - cited.line), in_base, number, text)
            for in_base in (False, True)
            for number, text in self._lines(path, in_base).items()
            if (number == cited.line or len(words) >= _TELLING_LENGTH) and words in _squeezed(text)
        ]
        if not matches:
            return None
        # The base only for a line that the head no longer has.
        _, in_base, number, text = min(matches, key=lambda match: (match[1], match[0]))
        return Place(path, number, quote(text), in_base)

    def line(self, path: str, number: int) -> Place | None:
        """A line of the head, whatever it says."""
        text = self._lines(path, False).get(number)
        return None if text is None else Place(path, number, quote(text))

    def in_head(self, place: Place) -> Place:
        """For a removed line, the one that now stands beside the removal."""
        if not (place.in_base and (file := self._files.get(place.file))):
            return place
        rows = [row for passage in file.passages for row in rows_of(passage)]
        removals = [r.number for r in rows if r.mark == REMOVED and quote(r.text) == place.quote]
        near = min(removals, key=lambda number: abs(number - place.line), default=place.line)
        beside = [row for row in rows if row.under_review]
        row = min(beside, key=lambda row: abs(row.number - near), default=None)
        return Place(place.file, row.number, quote(row.text)) if row else place

    def _read(self, path: str, in_base: bool) -> Mapping[int, str]:
        file = self._files.get(path)
        if file and not in_base:
            return file.known_lines()
        if (lines := self._versions.lines(path, in_base=in_base)) is not None:
            return dict(enumerate(lines, 1))
        return dict(self._removed_lines(path)) if file else {}

    def _removed_lines(self, path: str) -> Iterator[tuple[int, str]]:
        """All that a bare diff shows of the base, by the numbers that they had there."""
        shift = 0
        for edit in self._files[path].edits():
            yield from enumerate(edit.removed, edit.start + shift)
            shift += len(edit.removed) - len(edit.added)


def _squeezed(text: str) -> str:
    return "".join(text.split())
