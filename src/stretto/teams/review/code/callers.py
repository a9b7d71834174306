"""The uses, in other files, of what a change removes or gives a new header."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import dropwhile, islice

from stretto.teams.review.code.codebase import Codebase, Module
from stretto.teams.review.code.references import (
    COMMON_NAMES,
    IMPORTING_FAMILIES,
    Reference,
    module_name,
    references,
)
from stretto.teams.review.code.syntax import Definition

MAX_USES = 3
MAX_FILES_SEARCHED = 200
MAX_HEADER_LINES = 40
MAX_HEADER_WIDTH = 1000
LINES_AROUND = 2

_HEADER_TOKEN = re.compile(r"=>|[][(){=\n]")
_CONSTRUCTORS = ("__init__", "constructor", "initialize", "__construct", "init")


@dataclass(frozen=True)
class Altered:
    name: str
    called_as: str
    """For a constructor, its class's name."""
    is_method: bool


def altered(before: Module, after: Module) -> list[Altered]:
    found = []
    for name, olds in before.defined.items():
        headers = {_header(after, new) for new in after.defined.get(name, [])}
        if old := next((old for old in olds if _header(before, old) not in headers), None):
            holder = before.holders[old]
            if holder and name in _CONSTRUCTORS:
                found.append(Altered(name, holder.name, False))
            elif not (holder and name in COMMON_NAMES):
                found.append(Altered(name, name, holder is not None))
    return found


def _header(module: Module, definition: Definition) -> str:
    """From its name's line to its body, without what a formatter may change."""
    end = min(definition.last, definition.first + MAX_HEADER_LINES)
    lines = dropwhile(
        lambda line: definition.name not in line or line.lstrip().startswith("@"),
        (line[:MAX_HEADER_WIDTH] for line in module.code[definition.first - 1 : end]),
    )
    text, depth = "\n".join(lines), 0
    # A constant's value is its body.
    ends = ("{", "\n", "=>") if definition.is_function else ("{", "\n", "=")
    for token in _HEADER_TOKEN.finditer(text, text.find(definition.name)):
        depth += (token[0] in "([") - (token[0] in ")]")
        if depth <= 0 and token[0] in ends:
            text = text[: token.start()]
            break
    return re.sub(r"\s|,(?=\s*\))", "", text)


class Callers:
    def __init__(self, codebase: Codebase) -> None:
        self._codebase = codebase
        self._places: dict[str, dict[str, list[tuple[int, Reference]]]] = {}

    def of(self, home: Module, change: Altered) -> list[tuple[Module, list[str]]]:
        """The lines around each use. Every file has its turn before any has a second."""
        holding = self._codebase.holding(home.family, change.called_as)[:MAX_FILES_SEARCHED]
        ranked = [(self._nearness(home, other, change), other) for other in holding]
        ranked.sort(key=lambda pair: (-pair[0], pair[1].is_changed, pair[1].path))
        by_file = ((other, self._lines(other, change)) for nearness, other in ranked if nearness)
        files = list(islice(((other, lines) for other, lines in by_file if lines), MAX_USES))
        turns = ((m, lines[n]) for n in range(MAX_USES) for m, lines in files if n < len(lines))
        return [(module, _around(module, line)) for module, line in islice(turns, MAX_USES)]

    def _nearness(self, home: Module, other: Module, change: Altered) -> int:
        """0 if the name must mean something else there."""
        if other is home:
            return 0
        imports = other.imports
        if module_name(home.path) in imports or imports.closeness(change.called_as, home.path):
            return 3
        if home.family in IMPORTING_FAMILIES and imports.lines and not change.is_method:
            return 0
        rivals = self._codebase.declaring(home.family, change.called_as)
        if any(rival is not home and change.called_as in rival.defined for rival in rivals):
            return 2 * (other.folder == home.folder and not change.is_method)
        return 1 + (other.folder == home.folder)

    def _lines(self, module: Module, change: Altered) -> list[int]:
        if change.called_as in module.defined:
            return []
        places = self._places_in(module).get(change.called_as, [])
        needs_dot = change.is_method and module.family in IMPORTING_FAMILIES
        lines = [n for n, use in places if not needs_dot or (use.owner is not None and use.is_call)]
        # An import alone breaks too, but a call says more.
        lines = [n for n in lines if n not in module.imports.lines] or lines[:1]
        return list(islice(_apart(lines), MAX_USES))

    def _places_in(self, module: Module) -> dict[str, list[tuple[int, Reference]]]:
        if module.path not in self._places:
            self._places[module.path] = defaultdict(list)
            for number, line in enumerate(module.code):
                for reference in references(line):
                    self._places[module.path][reference.name].append((number, reference))
        return self._places[module.path]


def _apart(lines: list[int]) -> Iterator[int]:
    shown_to = -1
    for line in lines:
        if line > shown_to:
            yield line
            shown_to = line + LINES_AROUND


def _around(module: Module, line: int) -> list[str]:
    """It stops at a blank line, past which the code is unrelated and may move by itself."""
    first = last = line
    while first > max(line - LINES_AROUND, 0) and module.lines[first - 1].strip():
        first -= 1
    while last < min(line + LINES_AROUND, len(module.lines) - 1) and module.lines[last + 1].strip():
        last += 1
    return module.lines[first : last + 1]
