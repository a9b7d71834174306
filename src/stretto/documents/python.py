"""Reads Python without running it."""

import ast
import re
import warnings
from collections.abc import Iterator

MAX_SNIPPET_DEPTH = 100
PIECE_CHARACTERS = 50_000
_BEFORE_DEFINITION = re.compile(r"\n(?=(?:def|class|async def) |@)|\Z")
_NOT_PYTHON = (SyntaxError, ValueError, RecursionError, MemoryError)


def parse(source: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except _NOT_PYTHON:
        return None


def statements(source: str) -> Iterator[ast.stmt]:
    """Those of the top level. Raises `SyntaxError`, perhaps after the first of them.

    It parses a piece at a time, since parsing takes over 100 times the memory of the text.
    """
    start, lines_above, size = 0, 0, PIECE_CHARACTERS
    while cut := start < len(source) and _BEFORE_DEFINITION.search(source, start + size):
        piece = source[start : cut.end()]
        if module := parse("\n" * lines_above + piece):
            yield from module.body
            lines_above += len(re.findall(r"\r\n?|\n", piece))
            start, size = cut.end(), PIECE_CHARACTERS
        elif cut.end() < len(source):
            size = 2 * len(piece)  # The cut may be in a string, or below a decorator.
        else:
            raise SyntaxError("it is not Python")


def parse_snippet(source: str) -> ast.Module | None:
    """None also if it is nested so deeply that `ast.unparse` could not write it again."""
    module = parse(source)
    level: list[ast.AST] = [module] if module else []
    for _ in range(MAX_SNIPPET_DEPTH):
        if not (level := [child for node in level for child in ast.iter_child_nodes(node)]):
            return module
    return None


def compiles(source: str) -> bool:
    """More than parsing: `await` outside a function parses."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(source, "<text>", "exec", dont_inherit=True)
    except _NOT_PYTHON:
        return False
    return True
