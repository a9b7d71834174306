"""Parses source files with tree-sitter, to list their definitions and check their syntax."""

import json
import re
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from stretto.documents.python import compiles

if TYPE_CHECKING:
    from ast_grep_py import SgNode

MAX_NESTING = 250

# A node's position costs its line's length, so minified code would take quadratic time.
MAX_NODES_TIMES_WIDTH = 200_000_000
_NAME_FIELDS = "name declarator left pattern signature key property field method".split()
_NAME_KINDS = ("identifier", "name", "_declarator", "variable_declaration", "_signature")
_NAME = re.compile(r"[#~]?[\w$]+[?!=]?|operator\b.*")


@dataclass(frozen=True)
class _Grammar:
    """A language of `grammars.toml`, with the kinds of tree-sitter node that define a name."""

    name: str
    """As ast-grep knows it. Any other name makes it panic."""
    endings: Sequence[str]
    family: str
    """Files of one family can use each other's names."""
    functions: Sequence[str]
    types: Sequence[str] = ()
    values: Sequence[str] = ()
    """Each binds a name. It is a function if a closure is bound, else a constant or a variable."""
    closures: Sequence[str] = ()
    decorator: str = ""
    """Only where it comes before its definition, and is not inside it."""


@dataclass(frozen=True)
class Definition:
    name: str
    """Without its class or module."""
    first: int
    """Counted from 1, with its decorators."""
    last: int
    is_function: bool

    def holds(self, line: int) -> bool:
        return self.first <= line <= self.last


@cache
def grammars() -> dict[str, _Grammar]:
    """By a file name's ending."""
    table = tomllib.loads((files(__package__) / "grammars.toml").read_text("utf-8"))
    return {
        end: _Grammar(name, **entry) for name, entry in table.items() for end in entry["endings"]
    }


def grammar_of(path: str) -> _Grammar | None:
    return grammars().get(PurePosixPath(path).suffix.lower())


def definitions(path: str, text: str) -> list[Definition]:
    """Its functions, types and constants, in order, each before those that it holds."""
    grammar = grammar_of(path)
    if grammar is None or _overflows(grammar, text):
        return []
    functions, closures, values = grammar.functions, grammar.closures, grammar.values
    kinds = [*functions, *closures, *values, *grammar.types, *grammar.decorator.split()]
    nodes = _tree(grammar, text).find_all(any=[{"kind": kind} for kind in kinds])
    if len(nodes) * sum(n for n in map(len, text.split("\n")) if n > 1000) > MAX_NODES_TIMES_WIDTH:
        return []
    found: list[Definition] = []
    # Asking a node for its parent costs its depth, so the open scopes are kept here.
    scopes: list[tuple[int, bool]] = []
    decorated_from: int | None = None
    decorators_end = (0, 0)
    for node in nodes:
        kind, span = node.kind(), node.range()
        first = span.start.line + 1
        last = max(first, span.end.line + bool(span.end.column))
        if span.start.index < decorators_end[0]:
            continue
        if decorated_from and first <= decorators_end[1] + 1:
            first = decorated_from
        decorated_from = None
        if kind == grammar.decorator:
            decorated_from, decorators_end = first, (span.end.index, last)
            continue
        while scopes and scopes[-1][0] <= span.start.index:
            scopes.pop()
        name = None if kind in closures else _name_of(node)
        bound = node.named_children() if kind in values else []
        is_function = kind in functions or any(child.kind() in closures for child in bound)
        if name and (is_function or kind not in values or _is_constant(node, name, scopes)):
            found.append(Definition(name, first, last, is_function))
        is_local = kind in functions or kind in closures or bool(scopes and scopes[-1][1])
        scopes.append((span.end.index, is_local))
    return found


def parses(path: str, text: str) -> bool | None:
    """None if there is no parser for such a file."""
    text, grammar = text.removeprefix("\ufeff"), grammar_of(path)
    if grammar and grammar.name == "python":
        return compiles(text)
    if grammar:
        return None if _overflows(grammar, text) else _is_whole(_tree(grammar, text))
    if (read := _READERS.get(PurePosixPath(path).suffix.lower())) is None:
        return None
    try:
        read(text)
    except (ValueError, RecursionError, MemoryError):
        return False
    return True


def _overflows(grammar: _Grammar, text: str) -> bool:
    """Whether it may nest deeply enough to fill a scanner's stack, which aborts the process."""
    if grammar.name == "python":
        return len(set(re.findall(r"(?m)^[ \t\f]+", text))) > MAX_NESTING
    if grammar.name == "kotlin":
        return len(re.findall(r"""\$\{(?![^"'`/{}]*\})""", text)) > MAX_NESTING
    return False


def _tree(grammar: _Grammar, text: str) -> "SgNode":
    from ast_grep_py import SgRoot

    return SgRoot(text.encode(errors="replace").decode(), grammar.name).root()


def _name_of(definition: "SgNode") -> str | None:
    if definition.kind().endswith("_specifier") and not definition.field("body"):
        return None  # C's `struct point` is also how the type is used.
    node: SgNode | None = definition
    while node and (children := node.named_children()):
        fields = (child for field in _NAME_FIELDS if (child := node.field(field)))
        named = (child for child in children if child.kind().endswith(_NAME_KINDS))
        node = next(fields, None) or next(named, None)
    return node.text() if node and _NAME.fullmatch(node.text()) else None


def _is_constant(node: "SgNode", name: str, scopes: list[tuple[int, bool]]) -> bool:
    """Whatever the file's top level binds counts, and in a class what starts with a capital."""
    left = node.field("left")
    if node.kind() in ("pair", "assignment_expression") or (left and not left.is_leaf()):
        return False
    return not scopes or (not scopes[-1][1] and name[0].isupper())


def _is_whole(root: "SgNode") -> bool:
    # ast-grep does not say which tokens the parser made up, but they have no width.
    empty = root.find_all(regex="^$") if root.text() else []
    missing = (node for node in empty if not node.kind().endswith(("content", "body")))
    return not root.find(kind="ERROR") and not any(missing)


def _read_yaml(text: str) -> None:
    import yaml

    try:
        # Events alone: a tag such as `!Ref` is good syntax, and no alias is expanded.
        for _ in yaml.parse(text, yaml.CSafeLoader):
            pass
    except yaml.YAMLError as error:
        raise ValueError from error


_READERS: dict[str, Callable[[str], object]] = {
    ".json": json.loads,
    ".toml": tomllib.loads,
    ".yaml": _read_yaml,
    ".yml": _read_yaml,
}
