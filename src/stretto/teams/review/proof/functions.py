"""Reads Python source for the functions that a change alters, and their signatures."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from inspect import Parameter, Signature
from typing import Any

from stretto.documents.python import parse
from stretto.teams.review.change import SourceFile

Node = ast.FunctionDef | ast.AsyncFunctionDef

_TYPES: dict[str, tuple[type, ...]] = {
    "float": (int, float),
    "none": (type(None),),
    **dict.fromkeys(["sequence", "iterable", "collection"], (list, tuple, str, set, dict)),
    "mapping": (dict,),
    **{kind.__name__: (kind,) for kind in (int, bool, str, bytes, list, tuple, dict, set)},
}


@dataclass(frozen=True)
class Function:
    name: str
    """With its class, if it has one."""
    new: Node
    old: Node | None

    @property
    def lines(self) -> range:
        first = min(node.lineno for node in [self.new, *self.new.decorator_list])
        return range(first, (self.new.end_lineno or first) + 1)

    @property
    def unchanged_docstring(self) -> str:
        """Empty if the change edits it, since it may then describe either version."""
        docstring = ast.get_docstring(self.new) or ""
        return docstring if self.old and docstring == ast.get_docstring(self.old) else ""

    def newly_documents(self, exception: str) -> bool:
        was, now = (ast.get_docstring(node) or "" for node in (self.old or self.new, self.new))
        return exception in now and exception not in was

    @property
    def accepts_old_inputs(self) -> bool:
        """If its parameters were reordered or retyped, an old input may rightly fail."""
        old, new = _parameters(self.old or self.new), _parameters(self.new)
        names = [parameter.arg for parameter in new]
        return self.old is not None and not any(
            (was.arg != now.arg and was.arg in names)
            or (was.annotation and now.annotation and _differ(was.annotation, now.annotation))
            for was, now in zip(old, new, strict=False)
        )


def _parameters(function: Node) -> list[ast.arg]:
    return [*function.args.posonlyargs, *function.args.args]


@lru_cache(maxsize=128)
def changed_functions(file: SourceFile) -> list[Function]:
    """Those whose code differs. In a file that is reviewed whole, all of them."""
    old = dict(_functions(parse(file.before() or "")))
    return [
        Function(name, node, old.get(name))
        for name, node in dict(_functions(parse(file.whole or ""))).items()
        if name not in old or _differ(old[name], node)
    ]


def _functions(
    holder: ast.Module | ast.ClassDef | None, prefix: str = ""
) -> Iterator[tuple[str, Node]]:
    for node in holder.body if holder else ():
        if isinstance(node, Node):
            yield prefix + node.name, node
        elif isinstance(node, ast.ClassDef):
            yield from _functions(node, f"{prefix}{node.name}.")


def _differ(one: ast.AST, other: ast.AST) -> bool:
    try:
        return ast.dump(one) != ast.dump(other)
    except (RecursionError, ValueError):  # Too deep, or a number too long to print.
        return True


def matches_signature(call: ast.Call, function: Node, *, is_bound: bool) -> bool:
    """A call that does not match may have worked before only by luck.

    `is_bound` says that an object or a class fills the first parameter.
    """
    keywords = {keyword.arg or "": keyword.value for keyword in call.keywords}
    try:
        signature = _signature(function)
        bound = signature.bind(*[None] * is_bound, *call.args, **keywords).arguments
    except (TypeError, ValueError):
        return False
    for name, argument in bound.items():
        parameter = signature.parameters[name]
        try:
            value = ast.literal_eval(argument)
        except (ValueError, TypeError):
            continue
        is_default = value is None and parameter.default is not Parameter.empty
        if not (is_default or _fits(value, parameter.annotation)):
            return False
    return True


def _signature(function: Node) -> Signature:
    given, positional = function.args, _parameters(function)
    defaults = [*[None] * (len(positional) - len(given.defaults)), *given.defaults]
    kinds: list[tuple[Any, list[tuple[ast.arg | None, ast.expr | None]]]] = [
        (Parameter.POSITIONAL_OR_KEYWORD, list(zip(positional, defaults, strict=True))),
        (Parameter.VAR_POSITIONAL, [(given.vararg, None)]),
        (Parameter.KEYWORD_ONLY, list(zip(given.kwonlyargs, given.kw_defaults, strict=True))),
        (Parameter.VAR_KEYWORD, [(given.kwarg, None)]),
    ]
    return Signature(
        [
            Parameter(arg.arg, kind, default=default or Parameter.empty, annotation=arg.annotation)
            for kind, group in kinds
            for arg, default in group
            if arg
        ]
    )


def _fits(value: object, annotation: ast.expr | None) -> bool:
    """True also where the annotation names a type that is unknown here."""
    match annotation:
        case ast.BinOp(left, ast.BitOr(), right):
            return _fits(value, left) or _fits(value, right)
        case ast.Subscript(outer, inner):
            parts = inner.elts if isinstance(inner, ast.Tuple) else [inner]
            if (name := _name(outer)) in ("optional", "union"):
                is_absent = value is None and name == "optional"
                return is_absent or any(_fits(value, part) for part in parts)
            items = []
            if name in _TYPES and len(parts) == 1 and isinstance(value, list | tuple | set):
                items = list(value)
            return _fits(value, outer) and all(_fits(item, parts[0]) for item in items)
    return annotation is None or isinstance(value, _TYPES.get(_name(annotation), object))


def _name(annotation: ast.expr) -> str:
    return ast.unparse(annotation).rpartition(".")[2].lower()
