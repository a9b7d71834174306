"""Checks what a pattern is built from, so that a mistake shows before anything runs."""

import difflib
import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from stretto.core import Step, UsageError, require_step

Members = Sequence[Step[Any, Any]] | Mapping[str, Step[Any, Any]]
"""Steps under their own names, or under the given ones."""

MAX_NAMES_SHOWN = 20


def by_name(members: Members, role: str) -> dict[str, Step[Any, Any]]:
    """The steps by name. `role` is what a message calls them."""
    if not (isinstance(members, Mapping | Sequence) and members):
        raise UsageError(f"Give the {role} as a list of one or more steps.")
    for step in members.values() if isinstance(members, Mapping) else members:
        require_step(step)
    if isinstance(members, Mapping):
        return {require_name(f"One of the {role}", name): step for name, step in members.items()}
    [(name, times)] = Counter(step.name for step in members).most_common(1)
    if times > 1:
        raise UsageError(f"{times} of the {role} are called {name!r}. Tell them apart: .named()")
    return {step.name: step for step in members}


def require_members(steps: Sequence[Step[Any, Any]]) -> None:
    if not steps:
        raise UsageError("Give at least one step to run.")
    for step in steps:
        if isinstance(step, list | tuple):
            raise UsageError("Give the steps one by one. To unpack a list of them, write *steps.")
        require_step(step)


def require_name(what: str, name: str, reserved: Collection[str] = ()) -> str:
    # A final question mark is how a need says that it is not required.
    if not (isinstance(name, str) and name.strip()) or name in reserved or name.endswith("?"):
        raise UsageError(f"{what} cannot be called {name!r}. Choose another name, as text.")
    return name


def label(step: Step[Any, Any], name: str, *more: str) -> str:
    """The branch label of a step that goes by `name`, which shows only if it adds something."""
    return ", ".join(more if name == step.name else (name, *more))


def require_count(name: str, value: int, least: int = 1) -> int:
    if not (isinstance(value, int) and value >= least):
        raise UsageError(f"{name} must be a whole number of {least} or more, not {value!r}.")
    return value


def optional_limit(limit: int | None) -> int | None:
    return None if limit is None else require_count("limit", limit)


def require_number(name: str, value: float) -> float:
    if not isinstance(value, int | float) or math.isnan(value):
        raise UsageError(f"{name} must be a number, not {value!r}.")
    return value


def suggest(wrong: str, known: Collection[str]) -> str:
    """The likely fix for an unknown name."""
    if close := difflib.get_close_matches(str(wrong), known, 1):
        return f"Did you mean {close[0]!r}?"
    more = ", …" if len(known) > MAX_NAMES_SHOWN else ""
    return f"The names are: {', '.join(list(known)[:MAX_NAMES_SHOWN])}{more}."
