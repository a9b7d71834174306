"""The code that a hunk cannot be judged without: what it uses, and what uses it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from textwrap import dedent

from stretto.teams.review.change import ADDED, REMOVED, Change, Excerpt, Row, SourceFile, rows_of
from stretto.teams.review.code.callers import Altered, Callers, altered
from stretto.teams.review.code.codebase import Codebase, Module, family_of, unchanged_modules
from stretto.teams.review.code.references import IMPORT, Reference, code_only, references
from stretto.teams.review.code.resolving import resolve
from stretto.teams.review.secrets.detection import masked_text

# A long hunk is read in several chunks, so it counts as one for every so many changed lines.
HUNK_LINES = 50
DEFINITIONS_PER_HUNK = 6
ALTERED_PER_HUNK = 3
MAX_EXCERPT_LINES = 25
MAX_LINE_LENGTH = 200
CUT = "…"


@dataclass(frozen=True)
class _Hunk:
    uses: dict[Reference, int]
    """Each with the first line that has it, the most telling first."""
    added: set[int]
    altered: list[Altered]


def with_related(change: Change, folder: Path | None) -> Change:
    """The change, with excerpts for each file that is a diff. `folder` is the project's."""
    modules = {
        file.path: Module(file.path, file.whole or "", is_changed=True)
        for file in sorted(change.files, key=lambda file: file.path)
        if family_of(file.path)
    }
    diffs = (file for file in change.files if file.is_diff and file.path in modules)
    hunks = {file.path: list(_hunks(file, modules[file.path])) for file in diffs}
    every = [hunk for group in hunks.values() for hunk in group]
    names = {use.name for hunk in every for use in hunk.uses}
    names |= {old.called_as for hunk in every for old in hunk.altered}
    if not names:
        return change
    codebase = Codebase(list(modules.values()), unchanged_modules(change, folder), names)
    callers = Callers(codebase)

    def related(file: SourceFile) -> Iterator[Excerpt]:
        home = modules[file.path]
        for old in dict.fromkeys(old for hunk in hunks[file.path] for old in hunk.altered):
            for module, lines in callers.of(home, old):
                yield Excerpt("use", old.name, module.path, _shown(lines, module.path))
        for hunk in hunks[file.path]:
            yield from islice(_definitions(codebase, home, hunk), DEFINITIONS_PER_HUNK)

    files = (
        replace(file, related=tuple(dict.fromkeys(related(file)))) if file.path in hunks else file
        for file in change.files
    )
    return replace(change, files=tuple(files))


def _hunks(file: SourceFile, home: Module) -> Iterator[_Hunk]:
    before = Module(file.path, file.before() or "")
    olds = {old.name: old for old in altered(before, home)}
    for passage in file.passages:
        rows = rows_of(passage)
        changed = [row for row in rows if row.mark in (ADDED, REMOVED)]
        # A header's name may be on a line that is kept, above the parameter that is changed.
        words = dict.fromkeys(use.name for row in [*changed, *rows] for use in references(row.text))
        waiting = (olds[word] for word in words if word in olds)
        for start in range(0, len(changed), HUNK_LINES):
            part = changed[start : start + HUNK_LINES]
            uses: dict[Reference, int] = {}
            for row in sorted(part, key=lambda row: row.mark != ADDED):
                for use in references(_code_of(row, home)):
                    if row.mark == ADDED or use.name not in olds:
                        uses.setdefault(use, row.number)
            ordered = dict(sorted(uses.items(), key=lambda pair: not pair[0].is_call))
            added = {row.number for row in part if row.mark == ADDED}
            yield _Hunk(ordered, added, list(islice(waiting, ALTERED_PER_HUNK)))


def _code_of(row: Row, home: Module) -> str:
    """An import counts for nothing: it lists names, and uses none."""
    if row.mark == ADDED and home.text and row.number <= len(home.code):
        return "" if row.number - 1 in home.imports.lines else home.code[row.number - 1]
    return "" if IMPORT.match(row.text) else code_only(row.text, home.family)


def _definitions(codebase: Codebase, home: Module, hunk: _Hunk) -> Iterator[Excerpt]:
    settled = set()
    for use, line in hunk.uses.items():
        if use.name in settled or not (found := resolve(codebase, home, use, line)):
            continue
        settled.add(use.name)
        module, definition = found
        if module is not home or not (definition.holds(line) or definition.first in hunk.added):
            end = min(definition.last, definition.first + MAX_EXCERPT_LINES)
            text = _shown(module.lines[definition.first - 1 : end], module.path)
            yield Excerpt("definition", use.name, module.path, text)


def _shown(lines: list[str], path: str) -> str:
    # Masked before they are cut, since half a secret no longer looks like one.
    lines = masked_text("\n".join(lines), path).split("\n")
    kept = [line[:MAX_LINE_LENGTH] + CUT * (len(line) > MAX_LINE_LENGTH) for line in lines]
    text = dedent("\n".join(kept[:MAX_EXCERPT_LINES]))
    return f"{text}\n{CUT}" if len(lines) > MAX_EXCERPT_LINES else text
