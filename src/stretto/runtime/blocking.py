"""`stretto.run`: one run, from code that is not async."""

import asyncio
import os
from typing import TypeVar

from stretto.coordination.answers import at_a_terminal
from stretto.core import Budget, Result, Step, UsageError
from stretto.models.protocol import ModelSource
from stretto.runtime.runtime import Runtime
from stretto.runtime.shadows import DRAIN_SECONDS
from stretto.runtime.submitting import Workers

In = TypeVar("In")
Out = TypeVar("Out")


def run(
    flow: Step[In, Out],
    value: In,
    /,
    *,
    id: str | None = None,
    store: str | os.PathLike[str] | None = None,
    model: str | ModelSource | None = None,
    redis: str | None = None,
    budget: Budget | None = None,
    reuse: str | None = None,
    dry_run: bool = False,
    interactive: bool | None = None,
    drain_seconds: float = DRAIN_SECONDS,
    fleet: Workers | None = None,
) -> Result[Out]:
    """Run `flow` on `value` and wait for it, like `asyncio.run`. An `id` that exists is resumed.

    On a terminal, a question prompts unless `interactive` is False. Elsewhere the run parks.
    """
    prompts = at_a_terminal() if interactive is None else interactive
    runtime = Runtime(
        store=store,
        model=model,
        redis=redis,
        interactive=prompts,
        drain_seconds=drain_seconds,
        fleet=fleet,
    )

    async def main() -> Result[Out]:
        async with runtime:
            return await runtime.run(
                flow, value, id=id, budget=budget, reuse=reuse, dry_run=dry_run
            )

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        raise UsageError(
            "stretto.run() blocks, so async code and notebooks cannot call it. Write: "
            "async with Runtime() as runtime: result = await runtime.run(flow, value)"
        )
    return asyncio.run(main())
