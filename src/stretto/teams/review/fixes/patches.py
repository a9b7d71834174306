"""Checks proposed edits, and makes patches of those that apply, parse and do not conflict."""

import ast
import sys
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import combinations, product

from stretto.documents.printing import printable
from stretto.documents.python import statements
from stretto.documents.text import with_plain_ends
from stretto.teams.review.change import Change, Edit, SourceFile
from stretto.teams.review.filetypes import is_program, is_python
from stretto.teams.review.findings import Finding, Fix, Replacement
from stretto.teams.review.fixes.edits import (
    checksum_of,
    clash,
    collide,
    common_ends,
    edited,
    in_order,
    unified_diff,
)
from stretto.teams.review.secrets.detection import MASK
from stretto.teams.review.sources.files import MAX_FILE_BYTES, as_text
from stretto.teams.review.sources.lines import split_lines
from stretto.teams.review.versions import Versions
from stretto.workspace.edits import (
    FileEdit,
    InvalidEdit,
    inside,
    replaced,
    require_no_placeholder,
)
from stretto.workspace.syntax import parses
from stretto.workspace.tree import CommitTree

MAX_PATCH_LINES = 400
NEIGHBOURS_TRIED = 4


class PatchSet:
    """The patches of one report, by their findings' positions. Its methods block."""

    def __init__(self, change: Change, versions: Versions) -> None:
        self._versions, self._rooted = versions, dict(change.project_paths)
        self._files = {file.path: file for file in change.files if file.whole is not None}
        self._paths = {*versions.head.paths, *(file.path for file in change.files)}
        self._tested: set[int] = set()
        self.edits: dict[int, list[Replacement]] = {}

    def keep(self, number: int, fix: Fix) -> None:
        """Take in a patch that was made elsewhere. Raises `InvalidEdit`."""
        now = tuple(checksum_of(c.file, self._file(c.file).whole) for c in fix.checksums)
        if not fix.edits or now != fix.checksums:
            raise InvalidEdit("it is for another version of its files")
        self._add(number, list(fix.edits))
        if fix.is_tested:
            self._tested.add(number)

    def propose(self, number: int, edits: Iterable[FileEdit]) -> None:
        """Take in a model's edits. Raises `InvalidEdit`."""
        self._add(number, in_order(map(self._located, edits)))

    def fix(self, number: int, finding: Finding) -> Fix | None:
        if number not in self.edits:
            return None
        others = [edit for edits in self.edits.values() for edit in edits]
        fix = _fix(finding.file, self.edits[number], self._file, self._rooted, others)
        return replace(fix, is_tested=number in self._tested)

    def _located(self, edit: FileEdit) -> Replacement:
        path = edit.path if edit.path in self._files else inside(edit.path)
        file = self._file(path if path in self._files else self._versions.spelled(path))
        if file.whole is None and (other := next((p for p in self._paths if clash(p, path)), "")):
            why = "is not at hand as text" if other == path else f"clashes with {other}"
            raise InvalidEdit(f"{path} {why}")
        text = file.whole or ""
        old, new = split_lines(text), split_lines(replaced(path, file.whole, edit))
        head, tail = common_ends(old, new)
        change = Edit(
            head + 1, tuple(old[head : len(old) - tail]), tuple(new[head : len(new) - tail])
        )
        first_quoted = text.count("\n", 0, text.find(with_plain_ends(edit.old))) + 1
        return _replacement(file, change, is_above=change.start <= first_quoted)

    def _add(self, number: int, edits: list[Replacement]) -> None:
        if sum((edit.old + edit.new).count("\n") for edit in edits) > MAX_PATCH_LINES:
            raise InvalidEdit(f"it removes and adds more than {MAX_PATCH_LINES} lines")
        for one, other in combinations(edits, 2):
            if collide(one, other):
                raise InvalidEdit(f"two of its edits change {other.place}. Make them one")
        for taken, theirs in self.edits.items():
            for one, other in product(edits, theirs):
                if collide(one, other):
                    raise InvalidEdit(f"the patch for finding {taken} changes {other.place} too")
        for path in dict.fromkeys(edit.file for edit in edits):
            file = self._file(path)
            inside(self._rooted.get(path, path))
            _check(file, own := [edit for edit in edits if edit.file == path])
            for chosen in self._subsets_near(file, own):
                if _parses(file, [*own, *chosen]) is False:
                    raise InvalidEdit(f"with the other patches, {path} would not parse")
        self.edits[number] = edits

    def _subsets_near(self, file: SourceFile, own: list[Replacement]) -> list[list[Replacement]]:
        """There are too many subsets of the patches to try: `stretto fix` checks the chosen one."""
        span = _span(file, own)
        patches = ([e for e in theirs if e.file == file.path] for theirs in self.edits.values())
        near = [edits for edits in patches if any(edit.line in span for edit in edits)]
        near.sort(key=lambda edits: min(abs(a.line - b.line) for a, b in product(own, edits)))
        together = [[edit for edits in near for edit in edits]] if len(near) > 1 else []
        return [*near[:NEIGHBOURS_TRIED], *together]

    def _file(self, path: str) -> SourceFile:
        if path not in self._files:
            lines = self._versions.lines(path)
            saved = (lines and self._as_committed(path)) or SourceFile(path, ())
            self._files[path] = replace(saved, whole=None if lines is None else "\n".join(lines))
        return self._files[path]

    def _as_committed(self, path: str) -> SourceFile | None:
        """For its encoding and line ends, which a tree's texts have lost."""
        head, repository = self._versions.head, self._versions.change.repository
        if repository and isinstance(head.below, CommitTree) and path in head.sources:
            for _, data in head.below.contents([head.sources[path]], MAX_FILE_BYTES):
                return as_text(path, data, repository.encoding)
        return None


def apply_edit(file: SourceFile, edit: Edit) -> str:
    lines = (file.whole or "").split("\n")
    lines[edit.start - 1 : edit.start - 1 + len(edit.removed)] = edit.added
    return "\n".join(lines)


def is_valid_edit(file: SourceFile, text: str) -> bool:
    """Whether the text differs from the file and parses. False if there is no parser for it."""
    return text != file.whole and bool(parses(file.path, text))


def fix_of(file: SourceFile, edit: Edit) -> Fix | None:
    """The patch for one edit of a finding's file, if it passes the checks."""
    if not file.whole or len(edit.removed) + len(edit.added) > MAX_PATCH_LINES:
        return None
    edits = [_replacement(file, edit, is_above=False)]
    try:
        inside(file.path)
        _check(file, edits)
    except InvalidEdit:
        return None
    return _fix(file.path, edits, lambda _: file, {}, ())


def _replacement(file: SourceFile, edit: Edit, *, is_above: bool) -> Replacement:
    """Added lines take a neighbour with them, because a suggestion has to replace a line."""
    lines, start, old, new = split_lines(file.whole or ""), edit.start, edit.removed, edit.added
    if lines and not old:
        above, below = lines[max(start - 2, 0) : start - 1], lines[start - 1 : start]
        prefers_below = below and MASK not in below[0] and (is_above or MASK in "".join(above))
        if prefers_below or not above:
            old, new = tuple(below), (*new, *below)
        else:
            start, old, new = start - 1, tuple(above), (*above, *new)
    before, after = ("".join(f"{line}\n" for line in side) for side in (old, new))
    return Replacement(file=file.path, line=start, old=before, new=after)


def _check(file: SourceFile, edits: Sequence[Replacement]) -> None:
    path = file.path
    for edit in edits:
        if edit.old == edit.new:
            raise InvalidEdit(f"an edit of {path} changes nothing")
        if MASK in edit.old + edit.new:
            raise InvalidEdit(f"{MASK} hides a secret. Neither write it, nor change its line")
        if printable(unknown := "".join(set(edit.new) - set(edit.old))) != unknown:
            raise InvalidEdit(f"an edit of {path} writes a control character")
        try:
            # A patch is UTF-8, and git would put that into the file wherever the old lines match.
            is_foreign = not file.encoding.startswith("utf-8") and edit.old.isascii()
            edit.new.encode("ascii" if is_foreign else file.encoding)
        except UnicodeEncodeError:
            raise InvalidEdit(f"{path} is in {file.encoding}. Add only ASCII to it") from None
    before, after = _excerpts(file, edits)
    require_no_placeholder(path, after, before)
    if (is_parsed := _parses(file, edits)) is False:
        raise InvalidEdit(f"{path} would not parse")
    if is_parsed is None and is_program(path):
        raise InvalidEdit(f"there is no parser to check {path} with")


def _parses(file: SourceFile, edits: Sequence[Replacement]) -> bool | None:
    """An edit may also continue the statement above its excerpt, so only the whole can refuse."""
    _, after = _excerpts(file, edits)
    return parses(file.path, after) or parses(file.path, edited(file.whole or "", edits))


def _excerpts(file: SourceFile, edits: Sequence[Replacement]) -> tuple[str, str]:
    """The part of the file that the edits bear on, before and after them."""
    span = _span(file, edits)
    lines = split_lines(file.whole or "")[span.start - 1 : span.stop - 1]
    before = "\n".join([*lines, ""])
    after = edited(before, (replace(e, line=e.line - span.start + 1) for e in edits))
    # Some statements are valid only at the top of a file.
    return before, after if span.start == 1 else f"pass\n{after}"


def _span(file: SourceFile, edits: Sequence[Replacement]) -> range:
    starts = _section_starts(file.path, file.whole or "")
    first = bisect_right(starts, min(edit.line for edit in edits)) - 1
    last = bisect_right(starts, max(max(edit.line, edit.last_line) for edit in edits))
    return range(starts[first], starts[last])


@lru_cache(maxsize=16)
def _section_starts(path: str, text: str) -> list[int]:
    """Valid Python can be checked one top-level definition at a time, however long its file is."""
    definitions = (
        statement
        for statement in (statements(text) if is_python(path) else ())
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
    )
    try:
        # Each starts where the definition before it ends, since a decorator precedes its `lineno`.
        return [1, *((each.end_lineno or 0) + 1 for each in definitions), sys.maxsize]
    except SyntaxError:
        return [1, sys.maxsize]


def _fix(
    path: str,
    edits: Sequence[Replacement],
    file_at: Callable[[str], SourceFile],
    rooted: Mapping[str, str],
    others: Sequence[Replacement],
) -> Fix:
    files, diffs = [file_at(name) for name in dict.fromkeys(edit.file for edit in edits)], []
    for file in files:
        theirs = (edit for edit in others if edit.file == file.path)
        avoided = {number for edit in theirs for number in range(edit.line, edit.last_line + 1)}
        own = (edit for edit in edits if edit.file == file.path)
        diffs.append(unified_diff(file, rooted.get(file.path, file.path), own, avoided))
    checksums = tuple(checksum_of(file.path, file.whole) for file in files)
    fix, (first, *more) = Fix(patch="".join(diffs), edits=tuple(edits), checksums=checksums), edits
    if more or first.file != path or not first.old:
        return fix
    return replace(fix, line=first.line, last_line=first.last_line, text=first.new)
