"""Which definition a name means. A wrong one misleads more than none, so doubt gives None."""

from itertools import groupby

from stretto.teams.review.code.codebase import Codebase, Module
from stretto.teams.review.code.references import (
    COMMON_NAMES,
    IMPORTING_FAMILIES,
    Reference,
    module_name,
)
from stretto.teams.review.code.syntax import Definition

MAX_NAMESAKES = 20

Found = tuple[Module, Definition]


def resolve(codebase: Codebase, home: Module, use: Reference, line: int) -> Found | None:
    is_imported = (use.name if use.owner is None else use.owner) in home.imports
    is_own = use.owner in (None, "self", "this", "cls")
    may_be_elsewhere = is_imported or _needs_no_import(home, use)
    if (is_own or (may_be_elsewhere and not is_imported)) and (own := _meant(home, use)):
        in_class = [d for d in own if is_own and (c := home.holders[d]) and c.holds(line)]
        return _only([(home, definition) for definition in in_class or own])
    return _elsewhere(codebase, home, use, is_imported) if may_be_elsewhere else None


def _elsewhere(codebase: Codebase, home: Module, use: Reference, is_imported: bool) -> Found | None:
    def nearness(module: Module) -> tuple[int, bool, bool]:
        word = (use.owner or use.name) if is_imported else module_name(module.path)
        closeness = home.imports.closeness(word, module.path)
        if use.owner is not None and not is_imported and home.family in IMPORTING_FAMILIES:
            return closeness // 2, False, False  # An object may come from anywhere.
        return closeness, module.is_changed, module.folder == home.folder

    others = (module for module in codebase.declaring(home.family, use.name) if module is not home)
    for (closeness, *_), group in groupby(sorted(others, key=nearness, reverse=True), nearness):
        if is_imported and not closeness:
            break  # It comes from a library.
        if found := [(m, d) for m in group for d in _meant(m, use, is_imported=is_imported)]:
            return _only(found)
    return None


def _needs_no_import(home: Module, use: Reference) -> bool:
    if use.name in COMMON_NAMES or not (use.is_call or use.name[0].isupper()):
        return False
    if home.family not in IMPORTING_FAMILIES or use.owner is not None:
        return True
    return home.imports.has_wildcard or not home.imports.lines


def _meant(module: Module, use: Reference, *, is_imported: bool = False) -> list[Definition]:
    found = module.defined.get(use.name, [])
    if len(found) > MAX_NAMESAKES:
        return []
    if module.family not in IMPORTING_FAMILIES:
        return found

    def fits(holder: Definition | None) -> bool:
        if holder is None:
            return use.owner is None or is_imported
        return use.owner == holder.name if is_imported else use.owner is not None

    return [definition for definition in found if fits(module.holders[definition])]


def _only(found: list[Found]) -> Found | None:
    return found[0] if len(found) == 1 else None
