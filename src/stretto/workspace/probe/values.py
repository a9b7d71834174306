"""An input as a tree of values and calls, which can be written as Python and made smaller."""

from __future__ import annotations

import ast
import importlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, TypeVar, cast

Tree = TypeVar("Tree")
SCALARS = (type(None), bool, int, float, str, bytes)
COLLECTIONS = (list, tuple, set, frozenset)


@dataclass(frozen=True)
class Name:
    """Something that can be imported, such as a function, a class or an enum's member."""

    module: str
    path: str

    def resolve(self) -> Any:
        return reduce(getattr, self.path.split("."), importlib.import_module(self.module))


@dataclass(frozen=True)
class Verbatim:
    """Source that is never varied, such as one of a `Literal`'s choices."""

    text: str


@dataclass(frozen=True)
class Call:
    callee: Name
    args: tuple[Any, ...] = ()
    keywords: dict[str, Any] = field(default_factory=dict)
    is_method: bool = False
    is_property: bool = False


Input = list[Call]
"""A call of a function. Or of a class, and then of that object's methods."""


def from_syntax(node: ast.expr, module: str) -> Any:
    """Raises `ValueError` for anything but literals, names and calls."""
    if isinstance(node, ast.Call) and isinstance(callee := from_syntax(node.func, module), Name):
        args = tuple(from_syntax(argument, module) for argument in node.args)
        keywords = {k.arg: from_syntax(k.value, module) for k in node.keywords if k.arg}
        return Call(callee, args, keywords)
    if isinstance(node, (ast.Name, ast.Attribute)):
        return Name(module, ast.unparse(node).removeprefix(f"{module}."))
    if isinstance(node, ast.List):
        return [from_syntax(item, module) for item in node.elts]
    return ast.literal_eval(node)


def parts(value: Any) -> list[Any]:
    if isinstance(value, Call):
        return [*value.args, *value.keywords.values()]
    if isinstance(value, dict):
        return list(value.values())
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=repr)
    return list(value) if isinstance(value, COLLECTIONS) else []


def with_part(whole: Tree, index: int, part: Any) -> Tree:
    value: Any = whole
    new = parts(value)
    new[index] = part
    if isinstance(value, Call):
        keywords = dict(zip(value.keywords, new[len(value.args) :]))
        return cast(Tree, replace(value, args=tuple(new[: len(value.args)]), keywords=keywords))
    return cast(Tree, dict(zip(value, new)) if isinstance(value, dict) else type(value)(new))


def walk(value: Any) -> Iterator[Any]:
    yield value
    for part in parts(value):
        yield from walk(part)


def oddities(value: Any) -> set[str]:
    """What code often rules out without saying so."""
    found = set()
    for each in walk(value):
        if isinstance(each, (int, float)) and each < 0:
            found.add("negative")
        if isinstance(each, list) and len({len(r) for r in each if isinstance(r, list)}) > 1:
            found.add("ragged")
    return found


def smaller(value: Any) -> Iterator[Any]:
    """Values of the same shape that are one step simpler."""
    if type(value) in (int, float):
        steps = (0, 1, int(value / 2), int(value) - 1, int(value), -value)
        yield from (type(value)(n) for n in steps if (abs(n), n < 0) < (abs(value), value < 0))
    elif type(value) in (str, bytes, list) and value:
        yield from (value[:0], value[: len(value) // 2], value[len(value) // 2 + 1 :])
        yield from (value[:n] + value[n + 1 :] for n in range(len(value)))
    elif isinstance(value, (set, frozenset)):
        yield from (value - {item} for item in parts(value))
    elif isinstance(value, Call):
        for name in value.keywords:
            yield replace(value, keywords={k: v for k, v in value.keywords.items() if k != name})
    for index, part in enumerate(parts(value)):
        yield from (with_part(value, index, simpler) for simpler in smaller(part))


def source_of(calls: Input, module: str, *, shows_argument: bool = False) -> str:
    """Python to run in `module`, whose last line gives the result.

    With `shows_argument`, that is the first list, set or dict passed, as the call leaves it.
    """
    imports: set[str] = set()

    def text(value: Any) -> str:
        if isinstance(value, Verbatim):
            return value.text
        if isinstance(value, Name):
            if value.module not in (module, "builtins"):
                imports.add(f"from {value.module} import {value.path.partition('.')[0]}")
            return value.path
        if isinstance(value, Call):
            keywords = (f"{name}={text(each)}" for name, each in value.keywords.items())
            arguments = f"({', '.join([*map(text, value.args), *keywords])})"
            method = "it." + value.callee.path.rpartition(".")[2]
            callee = method if value.is_method else text(value.callee)
            return callee if value.is_property else callee + arguments
        if isinstance(value, dict):
            return "{" + ", ".join(f"{text(k)}: {text(v)}" for k, v in value.items()) + "}"
        return bracketed(value, [text(part) for part in parts(value)])

    first, *methods = calls
    mutable = [n for n, part in enumerate(parts(first)) if isinstance(part, (list, set, dict))]
    if methods:
        lines = [f"it = {text(first)}", *map(text, methods)]
    elif shows_argument and mutable:
        call = with_part(first, mutable[0], Verbatim("it"))
        lines = [f"it = {text(parts(first)[mutable[0]])}", text(call), "it"]
    else:
        lines = [text(first)]
    return "; ".join([*sorted(imports), *lines])


def bracketed(value: Any, items: list[str]) -> str:
    """As `repr`, given the text of a collection's items."""
    if not items:
        return repr(value)
    forms: dict[type, str] = {
        list: "[{}]",
        tuple: "({},)" if len(items) == 1 else "({})",
        set: "{{{}}}",
    }
    return forms.get(type(value), "frozenset({{{}}})").format(", ".join(items))
