"""`stretto resume`."""

import asyncio
import os
import stat
import sys
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import ValidationError

from stretto import RunRefused, UsageError
from stretto.cli.build import command as build
from stretto.cli.continuing.formats import require_format
from stretto.cli.continuing.wait import FleetRun
from stretto.cli.contract import conducting as contract
from stretto.cli.exit_codes import Exit
from stretto.cli.flags import (
    FORMAT,
    ExitZeroOption,
    Format,
    RunArgument,
    SarifOption,
    StoreOption,
)
from stretto.cli.fleet_options import refuse_a_model
from stretto.cli.options import BudgetOptions, ModelOptions, given
from stretto.cli.own_teams import run
from stretto.cli.prints import users_prints
from stretto.cli.review import command as review
from stretto.cli.running.launch import Invocation, Launch
from stretto.cli.running.targets import load_target
from stretto.cli.terminal import command_line
from stretto.core import Schema, explain
from stretto.store.location import is_server
from stretto.store.store import Store
from stretto.teams.build import Order
from stretto.teams.contract import Matter
from stretto.teams.review import Change


def resume(
    run: RunArgument,
    /,
    *,
    format: Annotated[Format, FORMAT] = "text",
    accept_changes: bool = False,
    exit_zero: ExitZeroOption = False,
    sarif: SarifOption = None,
    store: StoreOption = None,
    model: ModelOptions | None = None,
    budget: BudgetOptions | None = None,
) -> Exit:
    """Continue a run that was stopped, or retry what failed in it. Nothing finished is repeated.

    The run keeps its model and its budget, except `--timeout` and the options given here.
    A fleet's run goes on with its workers.

    Parameters
    ----------
    accept_changes
        Go on although an agent has changed. Its finished turns stand, and the run lists the change.
    """
    model, budget = model or ModelOptions(), budget or BudgetOptions()
    if on_a_fleet := FleetRun.find(run, store):
        refuse_a_model(model)
        return on_a_fleet.conclude(format, exit_zero, sarif, budget, accept_changes)
    launch, stored_input = asyncio.run(_read(store, run))
    require_format(run, launch.target, format, sarif)
    invocation = Invocation(run, store, _with_flags(launch, model, budget), format, accept_changes)
    again = f"Repeat your {launch.target} command, with --id {run}."
    match launch.target:
        case contract.TARGET:
            _require_own_files(invocation, again)
            _require_own_address(invocation, model)
            matter = Schema[Matter](Matter).read(stored_input)
            return contract.conduct(invocation, matter, exit_zero)
        case review.TARGET:
            runs_code = any(map(launch.settings.get, ["analysers", review.PROVING]))
            if runs_code or launch.delivery.get("pull"):
                denied = "no code that it names is run, and nothing is posted"
                _require_own_store(invocation, denied, again)
            _require_own_address(invocation, model)
            change = Schema[Change](Change).read(stored_input)
            return review.conduct(invocation, change, exit_zero, sarif)
        case build.TARGET:
            _require_own_store(invocation, "the commands that it names are not run", again)
            return build.conduct(invocation, Schema[Order](Order).read(stored_input))
    return _resume_flow(invocation, stored_input)


def _with_flags(launch: Launch, model: ModelOptions, budget: BudgetOptions) -> Launch:
    changes: dict[str, object] = {
        "model": replace(launch.model, **given(model)),
        "budget": launch.budget.resumed_with(budget),
    }
    if model.model not in (None, launch.model.model):  # These were the earlier model's.
        changes |= {"deadline_seconds": None, "price": None}
    return launch.model_copy(update=changes)


def _require_own_store(invocation: Invocation, denied: str, advice: str) -> None:
    if _is_shared(place := invocation.place):
        raise RunRefused(f"Another user can write to the store {place}, so {denied}. {advice}")


def _require_own_address(invocation: Invocation, flags: ModelOptions) -> None:
    """A model's server is sent this user's key, so a database's row cannot choose it."""
    address = invocation.launch.model.base_url
    named = flags.base_url, os.environ.get("STRETTO_BASE_URL")
    if address and address not in named and is_server(invocation.place):
        _require_own_store(
            invocation,
            f"the model server that it names, {address!r:.200}, is not called",
            f"If you trust it, resume run {invocation.run_id} with that as --base-url.",
        )


def _require_own_files(invocation: Invocation, advice: str) -> None:
    """That the files which a contract review names can be trusted, and can still be written."""
    delivery = contract.delivery_of(invocation.launch)
    if delivery.html or delivery.redline:
        _require_own_store(invocation, "the files that it names are not written", advice)
    try:
        delivery.require_room()
    except UsageError as error:
        raise UsageError(f"{error}\n{advice}") from None


def _resume_flow(invocation: Invocation, stored_input: str) -> Exit:
    launch, format = invocation.launch, invocation.format
    words = "run", launch.target, "INPUT", "--id", invocation.run_id
    by_name = command_line(*words, store=invocation.store)
    advice = f"If you trust that code, name it yourself: {by_name}"
    _require_own_store(invocation, "the code that it names is not run", advice)
    if not launch.folder.is_dir():
        raise UsageError(
            f"Run {invocation.run_id} was started in {launch.folder}, which is gone. From the "
            f"folder that has its code now, run: {by_name}"
        )
    with chdir(launch.folder):
        try:
            with users_prints(format):
                team = load_target(launch.target)
        except UsageError as error:
            where = f"Run {invocation.run_id} was started in {launch.folder}."
            raise UsageError(f"{error}\n{where}") from None
        try:
            value = Schema[Any](team.flow.takes).read(stored_input)
        except ValidationError as error:
            unfit = f"The input of run {invocation.run_id} no longer fits {launch.target}"
            raise RunRefused(f"{unfit}: {explain(error)}.") from None
        return run.conduct(invocation, team, value)


def _is_shared(place: str) -> bool:
    if is_server(place):
        return True
    if sys.platform == "win32":
        return False
    file = Path(place).stat()
    return file.st_uid != os.getuid() or bool(file.st_mode & (stat.S_IWGRP | stat.S_IWOTH))


async def _read(place: str | None, run_id: str) -> tuple[Launch, str]:
    async with Store(place, create=False) as store:
        record = await store.run(run_id)
        if record.shadow_of:
            raise UsageError(f"Run {run_id} is a shadow of {record.shadow_of}, and is not resumed.")
        if record.launch is None:
            raise UsageError(
                f"A program started run {run_id}, so only that program has its code. Run it "
                f"again with the same input and id={run_id!r}."
            )
        return Launch.model_validate_json(record.launch), await store.input(run_id)
