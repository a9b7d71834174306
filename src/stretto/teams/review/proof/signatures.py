"""Whether a call suits a function. One that does not may have worked before only by luck."""

import ast
from inspect import Parameter, Signature
from typing import Any

from stretto.teams.review.proof.functions import Node, parameters

_TYPES: dict[str, tuple[type, ...]] = {
    "float": (int, float),
    "none": (type(None),),
    **dict.fromkeys(["sequence", "iterable", "collection"], (list, tuple, str, set, dict)),
    "mapping": (dict,),
    **{kind.__name__: (kind,) for kind in (int, bool, str, bytes, list, tuple, dict, set)},
}


def suits(call: ast.Call, function: Node, *, is_bound: bool) -> bool:
    """`is_bound` says that an object or a class fills its first parameter."""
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
    given, positional = function.args, parameters(function)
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
