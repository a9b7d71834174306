"""Reads Python without running it."""

import ast
import warnings

MAX_SNIPPET_DEPTH = 100
_NOT_PYTHON = (SyntaxError, ValueError, RecursionError, MemoryError)


def parse(source: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except _NOT_PYTHON:
        return None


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
