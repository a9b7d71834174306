"""Replacements of whole lines: whether they collide, what they give, and their unified diff."""

import hashlib
import json
import operator
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import takewhile

from stretto.teams.review.change import ADDED, KEPT, REMOVED, SourceFile
from stretto.teams.review.findings import Checksum, Replacement
from stretto.teams.review.secrets.detection import MASK
from stretto.teams.review.sources.lines import split_lines

CONTEXT_LINES = 3
BOM = "\ufeff"
_NO_FINAL_NEWLINE = "\n\\ No newline at end of file\n"


def in_order(edits: Iterable[Replacement]) -> list[Replacement]:
    """Patches may share an edit, such as an import. It is made once."""
    return sorted(dict.fromkeys(edits), key=lambda edit: (edit.file, edit.line))


def collide(one: Replacement, other: Replacement) -> bool:
    if one.file != other.file:
        return clash(one.file, other.file)
    is_apart = one.last_line < other.line or other.last_line < one.line
    return one != other and not (one.old and is_apart)


def clash(one: str, other: str) -> bool:
    """Whether one path leads through the other, or is the other on some file systems."""
    short, long = sorted((f"{one}/".casefold(), f"{other}/".casefold()), key=len)
    return long.startswith(short)


def edited(text: str, edits: Iterable[Replacement]) -> str:
    lines = split_lines(text)
    for edit in reversed(in_order(edits)):
        lines[edit.line - 1 : edit.last_line] = split_lines(edit.new)
    return "\n".join([*lines, ""])


@lru_cache(maxsize=16)  # Each patch of a file asks.
def checksum_of(path: str, masked_text: str | None) -> Checksum:
    if masked_text is None:
        return Checksum(file=path, sha256=None)
    lines = split_lines(masked_text)
    masked = tuple(
        (number, line.index(MASK), len(line.rpartition(MASK)[2]))
        for number, line in enumerate(lines, 1)
        if MASK in line
    )
    return Checksum(file=path, sha256=sha256_of(lines, masked), masked=masked)


def sha256_of(lines: Sequence[str], masked: Iterable[tuple[int, int, int]]) -> str:
    """The same for a file and for its masked text."""
    around = {number: (before, after) for number, before, after in masked}
    digest = hashlib.sha256()
    for number, line in enumerate(lines, 1):
        before, after = around.get(number, (len(line), 0))
        digest.update(f"{line[:before]}{line[len(line) - after :]}\n".encode(errors="replace"))
    return digest.hexdigest()


def unified_diff(
    file: SourceFile, name: str, edits: Iterable[Replacement], avoided: Collection[int] = ()
) -> str:
    """Git wants a hunk's context unchanged, so it stops short of the `avoided` lines.

    `file.whole` is None for a new file.
    """
    lines, hunks, growth, done = split_lines(file.whole or ""), [], 0, 0

    def is_context(index: int) -> bool:
        return 0 <= index < len(lines) and index + 1 not in avoided and MASK not in lines[index]

    groups: list[list[Replacement]] = []
    for edit in in_order(edits):
        gap = range(groups[-1][-1].last_line if groups else 0, edit.line - 1)
        if not groups or len(gap) > 2 * CONTEXT_LINES or not all(map(is_context, gap)):
            groups.append([])
        groups[-1].append(edit)
    for group in groups:
        start, end = group[0].line - 1, group[-1].last_line
        earliest, latest = max(start - CONTEXT_LINES, done), end + CONTEXT_LINES
        while start > earliest and is_context(start - 1):
            start -= 1
        # Git takes a hunk with no context after it for the end of the file.
        end += end < len(lines) and MASK not in lines[end]
        while end < latest and is_context(end - 1) and is_context(end):
            end += 1
        rows = list(_rows(lines, group, start, end))
        old, new = end - start, sum(mark != REMOVED for mark, _ in rows)
        hunks.append(f"@@ -{start + bool(old)},{old} +{start + growth + bool(new)},{new} @@\n")
        hunks += _as_saved(rows, file, is_first=start == 0, is_last=end == len(lines))
        growth, done = growth + new - old, end
    before = "/dev/null" if file.whole is None else _quoted(f"a/{name}")
    return f"--- {before}\n+++ {_quoted(f'b/{name}')}\n{''.join(hunks)}"


def _rows(
    lines: Sequence[str], edits: Iterable[Replacement], start: int, end: int
) -> Iterator[tuple[str, str]]:
    for edit in edits:
        yield from ((KEPT, line) for line in lines[start : edit.line - 1])
        old, new = split_lines(edit.old), split_lines(edit.new)
        head, tail = common_ends(old, new)
        yield from ((KEPT, line) for line in old[:head])
        yield from ((REMOVED, line) for line in old[head : len(old) - tail])
        yield from ((ADDED, line) for line in new[head : len(new) - tail])
        yield from ((KEPT, line) for line in old[len(old) - tail :])
        start = edit.last_line
    yield from ((KEPT, line) for line in lines[start:end])


def common_ends(old: Sequence[str], new: Sequence[str]) -> tuple[int, int]:
    """How many lines both start with, and how many of the rest both end with."""

    def common(one: Sequence[str], other: Sequence[str]) -> int:
        return sum(takewhile(bool, map(operator.eq, one, other)))

    head = common(old, new)
    return head, common(old[head:][::-1], new[head:][::-1])


def _as_saved(
    rows: Sequence[tuple[str, str]], file: SourceFile, *, is_first: bool, is_last: bool
) -> Iterator[str]:
    """A kept line still changes if it gains or loses the byte order mark, or the last line end."""

    def side(without: str) -> dict[int, str]:
        end = "\r\n" if file.line_end == "\r\n" else "\n"
        saved = {n: text + end for n, (mark, text) in enumerate(rows) if mark != without}
        if saved and is_last and file.whole and file.whole[-1] != "\n" and rows[max(saved)][1]:
            saved[max(saved)] = rows[max(saved)][1] + _NO_FINAL_NEWLINE
        if saved and is_first and file.encoding == "utf-8-sig":
            saved[min(saved)] = BOM + saved[min(saved)]
        return saved

    old, new = side(ADDED), side(REMOVED)
    for n in range(len(rows)):
        if old.get(n) == new.get(n):
            yield KEPT + old[n]
        else:
            yield from (
                mark + lines[n] for mark, lines in ((REMOVED, old), (ADDED, new)) if n in lines
            )


def _quoted(path: str) -> str:
    """The path as git quotes it. Its escapes for tabs, quotes and line ends are those of JSON."""
    quoted = json.dumps(path, ensure_ascii=False)
    return quoted if quoted != f'"{path}"' else path + "\t" * (" " in path)
