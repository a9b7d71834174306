"""Fields that stored runs may not have."""

from dataclasses import field
from typing import TypeVar

T = TypeVar("T")


def later(default: T, *, compare: bool = True) -> T:
    """At its default it is left out of a step's key, so that runs stored without it resume."""
    return field(default=default, compare=compare, metadata={"later": True})
