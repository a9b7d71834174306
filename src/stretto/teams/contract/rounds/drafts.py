"""A draft with its tracked changes, which can be read with any of them accepted or rejected."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

from stretto.teams.contract.documents.model import Document, Stretch
from stretto.teams.contract.references import own_number
from stretto.teams.contract.rounds.alignment import WORD, Word, key_of

_NOTES = ("Footnote ", "脚注")


@dataclass(frozen=True)
class Draft:
    """A draft, or a part of one. Its offsets count every character, deleted or not."""

    stretches: Sequence[Stretch]
    loosely: bool
    """Whether it is compared with a file of another format."""

    @cached_property
    def starts(self) -> list[int]:
        return [0, *accumulate(len(stretch.text) for stretch in self.stretches)]

    def __len__(self) -> int:
        return self.starts[-1]

    def part(self, start: int, end: int) -> "Draft":
        first, last = bisect_right(self.starts, start) - 1, bisect_left(self.starts, end)
        cut = (
            replace(stretch, text=stretch.text[max(start - at, 0) : end - at])
            for stretch, at in zip(self.stretches[first:last], self.starts[first:last], strict=True)
        )
        return Draft([stretch for stretch in cut if stretch.text], self.loosely)

    def at(self, offset: int) -> Stretch:
        return self.stretches[min(bisect_right(self.starts, offset), len(self.stretches)) - 1]

    def line_starts(self) -> list[int]:
        ends = zip(self.stretches, self.starts[1:], strict=True)
        return [end for stretch, end in ends if stretch.text.endswith("\n")]

    def reading(self, is_kept: Callable[[Stretch], bool]) -> "Reading":
        return self.keeping(map(is_kept, self.stretches))

    def keeping(self, kept: Iterable[bool]) -> "Reading":
        placed = zip(self.stretches, self.starts, kept, strict=False)
        return Reading([(stretch, at) for stretch, at, keep in placed if keep], self.loosely)

    def key(self, stretch: Stretch) -> str:
        return "" if stretch.is_number else key_of(stretch.text, loosely=self.loosely)


@dataclass(frozen=True)
class Reading:
    """A draft's text, with each of its tracked changes either accepted or rejected."""

    kept: Sequence[tuple[Stretch, int]]
    loosely: bool

    @cached_property
    def text(self) -> str:
        return "".join(stretch.text for stretch, _ in self.kept)

    @cached_property
    def words(self) -> list[Word]:
        return [word for word, _ in self._found]

    @cached_property
    def key(self) -> str:
        return "".join(word.key for word in self.words if not word.is_number)

    def between(self, start: int, end: int) -> str:
        """Some of its words, as they are written, with the spaces that follow them."""
        edges = [
            self._found[n][1] if n < len(self._found) else len(self.text) for n in (start, end)
        ]
        return re.sub(r"\s+", " ", self.text[edges[0] : edges[1]])

    @property
    def ends_line(self) -> bool:
        return self.text.endswith("\n")

    @cached_property
    def _found(self) -> list[tuple[Word, int]]:
        starts = [0, *accumulate(len(stretch.text) for stretch, _ in self.kept)]
        found: list[tuple[Word, int]] = []
        end = 0
        for match in WORD.finditer(self.text):
            if key := key_of(match[0], loosely=self.loosely):
                first, last = (
                    bisect_right(starts, at) - 1 for at in (match.start(), match.end() - 1)
                )
                word = Word(
                    key,
                    self.kept[first][1] + match.start() - starts[first],
                    self.kept[last][1] + match.end() - starts[last],
                    self.kept[first][0].is_number,
                    not found or "\n" in self.text[end : match.start()],
                )
                found.append((word, match.start()))
                end = match.end()
        return found


def body_of(document: Document, *, loosely: bool) -> Draft:
    stretches = document.markup.body or list(_unmarked(document))
    if loosely:
        # A note follows its paragraph in a Word file, and its page in a PDF.
        notes = {clause.id for clause in document.clauses if clause.number.startswith(_NOTES)}
        stretches = sorted(stretches, key=lambda stretch: stretch.clause in notes)
    return Draft(stretches, loosely)


def note_marks(document: Document) -> set[str]:
    numbers = (clause.number for clause in document.clauses)
    return {n.removeprefix(word) for n in numbers for word in _NOTES if n.startswith(word)}


def margins_of(document: Document) -> Draft:
    """In an order of their own, since a word processor saves them in any."""

    def original(line: Sequence[Stretch]) -> str:
        text = "".join(stretch.text for stretch in line if stretch.inserted_by is None)
        return key_of(text, loosely=False)

    lines = sorted(document.markup.margins, key=original)
    return Draft([stretch for line in lines for stretch in (*line, Stretch("\n", None))], False)


def _unmarked(document: Document) -> Iterator[Stretch]:
    for clause in document.clauses:
        if number := own_number(document, clause):
            yield Stretch(f"{number} ", clause.id, is_number=True)
        for line in filter(None, clause.text.split("\n")):
            yield from (Stretch(line, clause.id), Stretch("\n", clause.id))
