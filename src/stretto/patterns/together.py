"""Runs a list of jobs side by side, all or nothing."""

import asyncio
from collections.abc import Sequence
from typing import Any, TypeVar

from stretto.core import Step, StepFailed, context

Out = TypeVar("Out")

Job = tuple[Step[Any, Out], Any, str | int]
"""A step, its input and its branch."""


async def together(jobs: Sequence[Job[Out]], limit: int) -> list[Out]:
    """The outputs in order. A failure cancels the running jobs and skips the waiting ones."""
    outputs: dict[int, Out] = {}
    failures: list[StepFailed] = []
    waiting = enumerate(jobs)

    async def work() -> None:
        while not failures and (job := next(waiting, None)):
            position, (step, value, branch) = job
            try:
                outputs[position] = await step(value, branch=branch)
            except StepFailed as error:
                failures.append(error)
                context().explain_cancelling(f"{failures[0].failed.step} failed")
                raise

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(min(limit, len(jobs))):
                group.create_task(work())
    except* StepFailed:
        for _, (step, _, branch) in waiting:
            context().skip(step, f"{failures[0].failed.step} failed", branch=branch)
    if failures:
        raise failures[0]
    return [outputs[position] for position in range(len(jobs))]
