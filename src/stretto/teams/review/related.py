"""The code that a hunk cannot be judged without: what it uses, and what uses it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, islice
from pathlib import Path
from textwrap import dedent

from stretto.teams.review.callers import IMPORTING_FAMILIES, Altered, Callers, altered
from stretto.teams.review.change import ADDED, REMOVED, Change, Excerpt, SourceFile, rows_of
from stretto.teams.review.codebase import Codebase, Module, family_of, unchanged_modules
from stretto.teams.review.references import (
    COMMON_NAMES,
    Reference,
    code_only,
    module_name,
    references,
)
from stretto.teams.review.syntax import Definition

# A long hunk is read in several chunks, so it counts as one for every so many changed lines.
HUNK_LINES = 50
DEFINITIONS_PER_HUNK = 6
ALTERED_PER_HUNK = 3
MAX_EXCERPT_LINES = 25
MAX_LINE_LENGTH = 200
MAX_NAMESAKES = 20
CUT = "…"

_SELF = ("self", "this", "cls")
# A file that the change does not touch must not give its keys to a hosted model.
_SECRET = re.compile(
    r"""((?:passw(?:or)?d|secret|token|key)\w*["']?\s*(?::\s*\w+\s*)?[:=]+\s*["'])[^"'\s]{8,}"""
    r"|(://[^\s:/]+:)[^\s@/]+(?=@)",
    re.IGNORECASE,
)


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
                yield Excerpt("use", old.name, module.path, _shown(lines))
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
                is_known = row.mark == ADDED and row.number <= len(home.code) and home.text
                code = home.code[row.number - 1] if is_known else code_only(row.text, home.family)
                for use in references(code):
                    uses.setdefault(use, row.number)
            ordered = dict(sorted(uses.items(), key=lambda pair: not pair[0].is_call))
            added = {row.number for row in part if row.mark == ADDED}
            yield _Hunk(ordered, added, list(islice(waiting, ALTERED_PER_HUNK)))


def _definitions(codebase: Codebase, home: Module, hunk: _Hunk) -> Iterator[Excerpt]:
    settled = set()
    for use, line in hunk.uses.items():
        if use.name in settled or not (found := _resolve(codebase, home, use, line)):
            continue
        settled.add(use.name)
        module, definition = found
        if module is not home or not (_holds(definition, line) or definition.first in hunk.added):
            end = min(definition.last, definition.first + MAX_EXCERPT_LINES)
            text = _shown(module.lines[definition.first - 1 : end])
            yield Excerpt("definition", use.name, module.path, text)


def _resolve(
    codebase: Codebase, home: Module, use: Reference, line: int
) -> tuple[Module, Definition] | None:
    """A wrong definition misleads a model more than none does, so any doubt gives None."""
    source = use.name if use.owner is None else use.owner
    is_imported = source in home.imports
    if not (use.owner and is_imported) and (own := _meant(home, use, is_own=True)):
        if use.owner in _SELF or use.owner is None:
            own = [d for d in own if _holds(home.holders[d], line)] or own
        return (home, own[0]) if len(own) == 1 else None
    if not (is_imported or _may_be_elsewhere(home, use)):
        return None

    def nearness(module: Module) -> tuple[int, bool, bool]:
        word = source if is_imported else module_name(module.path)
        closeness = home.imports.closeness(word, module.path)
        return closeness, module.is_changed, module.folder == home.folder

    others = (module for module in codebase.declaring(home.family, use.name) if module is not home)
    for near, group in groupby(sorted(others, key=nearness, reverse=True), nearness):
        if is_imported and not near[0]:
            break  # It comes from a library.
        if found := [(module, d) for module in group for d in _meant(module, use, is_own=False)]:
            return found[0] if len(found) == 1 else None
    return None


def _may_be_elsewhere(home: Module, use: Reference) -> bool:
    if use.name in COMMON_NAMES or not (use.is_call or use.name[0].isupper()):
        return False
    needs_import = home.family in IMPORTING_FAMILIES and use.owner is None
    return not needs_import or home.imports.has_wildcard or not home.imports.lines


def _meant(module: Module, use: Reference, *, is_own: bool) -> list[Definition]:
    found, is_self = module.defined.get(use.name, []), use.owner in _SELF
    if len(found) > MAX_NAMESAKES:
        return []
    if is_own and use.owner is not None and not is_self and not _may_be_elsewhere(module, use):
        return []
    if module.family not in IMPORTING_FAMILIES:
        return found
    if use.owner is None:
        return [definition for definition in found if not module.holders[definition]]
    return [d for d in found if module.holders[d] or not (is_own or is_self)]


def _holds(definition: Definition | None, line: int) -> bool:
    return definition is not None and definition.first <= line <= definition.last


def _shown(lines: list[str]) -> str:
    kept = [line[:MAX_LINE_LENGTH] + CUT * (len(line) > MAX_LINE_LENGTH) for line in lines]
    text = _SECRET.sub(rf"\1\2{CUT}", dedent("\n".join(kept[:MAX_EXCERPT_LINES])))
    return f"{text}\n{CUT}" if len(lines) > MAX_EXCERPT_LINES else text
