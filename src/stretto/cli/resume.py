"""`stretto resume`."""

import asyncio
from dataclasses import replace

from stretto import UsageError
from stretto.cli import review
from stretto.cli.exit_codes import Exit
from stretto.cli.launch import Format, Invocation, Launch
from stretto.cli.options import BudgetOptions, ModelOptions, StoreOption, given
from stretto.core.values import Schema
from stretto.store.store import Store
from stretto.teams.review import Change


def resume(
    run: str,
    /,
    *,
    format: Format = "text",
    exit_zero: review.ExitZero = False,
    store: StoreOption = None,
    model: ModelOptions | None = None,
    budget: BudgetOptions | None = None,
) -> Exit:
    """Continue a run that was stopped, or retry what failed in it. Nothing finished is repeated.

    The run keeps its model and its budget, except `--timeout` and the options given here.

    Parameters
    ----------
    run
        The run's id.
    format
        How to write the result.
    """
    launch, stored_input = asyncio.run(_read(store, run))
    launch = launch.model_copy(
        update={
            "model": replace(launch.model, **given(model or ModelOptions())),
            "budget": replace(
                launch.budget, **{"timeout": None} | given(budget or BudgetOptions())
            ),
        }
    )
    change = Schema[Change](Change).read(stored_input)
    return review.conduct(Invocation(run, store, launch), change, format, exit_zero)


async def _read(place: str | None, run_id: str) -> tuple[Launch, str]:
    async with Store(place) as store:
        record = await store.run(run_id)
        if record.launch is None:
            raise UsageError(
                f"A program started run {run_id}, so only that program has its code. Run it "
                f"again with the same input and id={run_id!r}."
            )
        return Launch.model_validate_json(record.launch), await store.input(run_id)
