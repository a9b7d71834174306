"""Turns a wrong argument into an error that shows the right call."""

import inspect
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from functools import wraps
from numbers import Number
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin

from stretto.core.errors import UsageError

F = TypeVar("F", bound=Callable[..., Any])

# What is accepted for each annotation, and how to say it. An int is a bool, and a float an int.
_KINDS: dict[object, tuple[Any, str]] = {
    str: (str, "text"),
    bool: (int, "True or False"),
    int: (Number, "a number"),
    float: (Number, "a number"),
    tuple: (tuple | list, "a tuple"),
    Mapping: (Mapping, "a dict"),
    Callable: (Callable, "a function"),
    Literal: (str, "text"),
    NoneType: (NoneType, ""),
}


class WrongCall(UsageError, TypeError):
    """It is a `TypeError` too, as Python's own error for it is."""


def explaining(example: str, advice: Mapping[str, str]) -> Callable[[F], F]:
    """Check the calls of a function or a class against its signature, which stays as it is.

    `advice` says what to write instead of an argument. Its keys hold names, between spaces.
    """
    by_name = {name: text for names, text in advice.items() for name in names.split()}

    def decorate(target: F) -> F:
        is_class = isinstance(target, type)
        function = vars(target)["__init__"] if is_class else target
        parameters = list(inspect.signature(function).parameters.values())[is_class:]
        rules = _Rules({each.name: each for each in parameters}, by_name)

        @wraps(function)
        def checked(*args: Any, **kwargs: Any) -> Any:
            if fault := rules.fault(args[is_class:], kwargs):
                raise WrongCall(f"{target.__name__}() {fault} The call is like this: {example}")
            return function(*args, **kwargs)

        if not is_class:
            return cast(F, checked)
        cast(Any, target).__init__ = checked
        return target

    return decorate


class _Rules:
    def __init__(self, parameters: dict[str, inspect.Parameter], advice: dict[str, str]) -> None:
        self._parameters, self._advice = parameters, advice
        self._positional = [n for n, p in parameters.items() if p.kind is not p.KEYWORD_ONLY]
        self._named = [n for n, p in parameters.items() if p.kind is not p.POSITIONAL_ONLY]
        self._required = [n for n, p in parameters.items() if p.default is p.empty]
        self._kinds = {name: _kinds_of(each.annotation) for name, each in parameters.items()}

    def fault(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str | None:
        """It names no value, which could be a key."""
        if unknown := [name for name in kwargs if name not in self._named]:
            return f"has no argument {unknown[0]}. {self._instead_of(unknown[0])}"
        if len(args) > len(self._positional):
            return f"takes only its {' and '.join(self._positional)} by position. Name the rest."
        given = dict(zip(self._positional, args, strict=False))
        if twice := given.keys() & kwargs.keys():
            return f"got its {min(twice)} twice, as it takes {', then '.join(self._positional)}."
        given |= kwargs
        if missing := [name for name in self._required if name not in given]:
            return f"lacks its {' and '.join(missing)}."
        for name, value in given.items():
            is_left_out = value is None and not self._parameters[name].default
            kinds = self._kinds[name]
            if kinds and not (is_left_out or any(isinstance(value, kind) for kind, _ in kinds)):
                wanted = " or ".join(dict.fromkeys(words for _, words in kinds if words))
                fault = f"takes {wanted} as its {name}, not {type(value).__name__}."
                return f"{fault} {self._advice.get(name, '')}".strip()
        return None

    def _instead_of(self, name: str) -> str:
        if name in self._advice:
            return self._advice[name]
        if close := get_close_matches(name.lower(), self._named, 1, 0.7):
            return f"Did you mean {close[0]}=?"
        return f"It has: {', '.join(self._named)}."


def _kinds_of(annotation: Any) -> list[tuple[Any, str]]:
    """Empty if the function has to check it for itself."""
    members = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else [annotation]
    origins = [get_origin(member) or member for member in members]
    return [_KINDS[each] for each in origins] if all(each in _KINDS for each in origins) else []
