"""Looks through a step's modifiers."""

from typing import Any

from stretto.core import Step


def unwrap(step: Step[Any, Any]) -> list[Step[Any, Any]]:
    """The steps that do its work, the first choice first."""
    inside: list[Step[Any, Any]] = []

    def note(inner: Step[Any, Any]) -> Step[Any, Any]:
        inside.append(inner)
        return inner

    step.rewrap(note)
    return inside
