"""Runs a list of jobs side by side, all or nothing."""

from collections.abc import Iterable
from typing import Any, TypeVar

from stretto.core import Branches, Step

Out = TypeVar("Out")

Job = tuple[Step[Any, Out], Any, str | int]
"""A step, its input and its branch's label."""


async def together(jobs: Iterable[Job[Out]], limit: int | None = None) -> list[Out]:
    """The outputs in order. A failure cancels the running jobs and skips the waiting ones."""
    async with Branches(limit) as branches:
        started = [branches.start(*job) for job in jobs]
        async for branch in branches:
            branch.result()
    return [branch.result() for branch in started]
