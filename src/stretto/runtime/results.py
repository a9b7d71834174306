"""The result of a run that a worker ran, as it would have been here."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from pydantic import ValidationError

from stretto.core import Result, RunRefused, Schema, Status, Step
from stretto.core.run import Attempt, drive
from stretto.store.fleet import Submissions
from stretto.store.store import Store

In = TypeVar("In")
Out = TypeVar("Out")

WORKERS_CHECK = "the worker's check"
"""Stands for the step in the problem of a run that a worker refused."""


async def stored_result(
    store: Store,
    submissions: Submissions,
    run_id: str,
    gives: Any,
    replay: Callable[[], Awaitable[Result[Out]]],
) -> Result[Out] | None:
    """None if the run has been resumed meanwhile."""
    end = await store.call(submissions.end, run_id)
    if not end:
        return None
    for problem in end.problems:
        if problem.step == WORKERS_CHECK:
            raise RunRefused(problem.reason)
    questions = await store.call(store.questions.open, run_id)
    if end.status is Status.WAITING and len(questions) != len(end.questions):
        return None
    usage = (await store.run(run_id)).usage
    result: Result[Out] = Result(run_id, end.status, list(end.problems), usage, questions)
    if end.value is None:
        return result
    if end.status is Status.OK and gives is not object:
        with suppress(ValidationError):
            return replace(result, _output=Schema[Out](gives).read(end.value))
    # Most patterns declare no type, and get theirs from the steps inside them.
    return replace(result, _output=(await replay()).output)


async def replayed(flow: Step[In, Out], value: In, sitting: Attempt) -> Result[Out]:
    """Walk the flow over its stored steps. As with a run that is ok, it can run no other."""
    history = sitting.history
    if not (history.end and history.end.value):
        raise RunRefused(f"Run {sitting.run_id} was resumed while its result was being read.")
    history.end = replace(history.end, status=Status.OK)
    mode = replace(sitting.mode, dry_run=bool(history.dry_run))
    return await drive(flow, value, replace(sitting, mode=mode))
