"""The change as a capable model reads it: whole if it fits, else in groups of related files."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import PurePosixPath

from stretto import tokens_in
from stretto.documents.printing import printable
from stretto.teams.review.change import REMOVED, Row, SourceFile
from stretto.teams.review.chunks import split

# A hunk is shown with its whole function, up to about this size. That is paid for once, where
# each agent would otherwise fetch it.
MAX_CHUNK_BYTES = 4500
_WORD = re.compile(r"[\w-]+")
_TEST_AFFIX = re.compile(r"^test_|_(test|spec)$|Tests?$")
# A name that more files share, such as `index`, says nothing about which of them is meant.
MAX_NAMESAKES = 4


@dataclass(frozen=True)
class Part:
    """A file's listing, or a piece of one that is too long for a group."""

    file: SourceFile
    line: int
    text: str
    tokens: int


@dataclass(frozen=True)
class Group:
    """What is read together."""

    parts: tuple[Part, ...]

    @property
    def files(self) -> list[SourceFile]:
        return list({part.file.path: part.file for part in self.parts}.values())

    @property
    def listing(self) -> str:
        return "\n\n".join(
            f"=== {one_line(path)}\n" + "\n".join(part.text for part in parts)
            for path, parts in groupby(self.parts, lambda part: part.file.path)
        )


def groups_of(files: Sequence[SourceFile], room: int) -> list[Group]:
    """Each changed line is in exactly one group, and a group takes at most `room` tokens."""
    parts = {file.path: list(_parts(file, room)) for file in files}
    if sum(part.tokens for own in parts.values() for part in own) > room:
        files = _related_together(files)
    groups: list[list[Part]] = []
    left = 0
    for file in files:
        whole = sum(part.tokens for part in parts[file.path])
        if left < whole <= room:
            left = 0  # It is cut only if no group could hold it.
        for part in parts[file.path]:
            if part.tokens > left:
                groups.append([])
                left = room
            groups[-1].append(part)
            left -= part.tokens
    return [Group(tuple(group)) for group in groups]


def one_line(text: str) -> str:
    """So that a file's name or a model's words cannot pass for a line of the prompt."""
    return printable(" ".join(text.splitlines()))


def _parts(file: SourceFile, room: int) -> Iterator[Part]:
    # Dense text takes up to a token a byte.
    chunks, lines = split(file, min(MAX_CHUNK_BYTES, room)), file.known_lines()
    last = 0
    for chunk in chunks:
        between = range(last + 1, chunk.rows[0].number)
        has_gap = last and any(lines.get(number, "unknown").strip() for number in between)
        text = "\n".join([*["⋮"] * bool(has_gap), *map(_line, chunk.rows)])
        yield Part(file, chunk.rows[0].number, text, tokens_in(f"=== {file.path}\n{text}"))
        last = chunk.rows[-1].number - (chunk.rows[-1].mark == REMOVED)


def _line(row: Row) -> str:
    return f"{'' if row.mark == REMOVED else row.number}|{row.mark}{row.text}"


def _related_together(files: Sequence[SourceFile]) -> list[SourceFile]:
    """By path, but a file is followed by its tests and by those that it names or is named in."""
    ordered = sorted(files, key=lambda file: file.path)
    namesakes: defaultdict[str, list[int]] = defaultdict(list)
    for number, file in enumerate(ordered):
        namesakes[_subject(file.path)].append(number)
    neighbours: list[list[int]] = [[] for _ in ordered]
    for number, file in enumerate(ordered):
        text = file.whole or "\n".join(passage.text for passage in file.passages)
        for word in dict.fromkeys([_subject(file.path), *_WORD.findall(text)]):
            if len(others := namesakes.get(word, [])) <= MAX_NAMESAKES:
                neighbours[number] += others
                for other in others:
                    neighbours[other].append(number)
    placed: dict[int, None] = {}
    stack = list(range(len(ordered)))[::-1]
    while stack:
        if (number := stack.pop()) not in placed:
            placed[number] = None
            twins = namesakes[_subject(ordered[number].path)]
            stack += neighbours[number][::-1] + (twins if len(twins) <= MAX_NAMESAKES else [])
    return [ordered[number] for number in placed]


def _subject(path: str) -> str:
    """`cart` for cart.py, test_cart.py and cart.test.ts."""
    return _TEST_AFFIX.sub("", PurePosixPath(path).name.partition(".")[0])
