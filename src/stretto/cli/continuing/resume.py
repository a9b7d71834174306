"""`stretto resume`."""

import asyncio
import os
import stat
import sys
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from stretto import RunRefused, UsageError
from stretto.cli.build import command as build
from stretto.cli.continuing.wait import FleetRun
from stretto.cli.contract import conducting as contract_run
from stretto.cli.exit_codes import Exit
from stretto.cli.fleet_options import refuse_a_model
from stretto.cli.options import BudgetOptions, ModelOptions, StoreOption, given
from stretto.cli.own_teams import run
from stretto.cli.prints import users_prints
from stretto.cli.review import command as review
from stretto.cli.running.launch import ContractFormat, Format, Invocation, Launch
from stretto.cli.running.targets import load_target
from stretto.cli.terminal import command_line
from stretto.core import Schema, explain
from stretto.store.location import is_server, locate, shown
from stretto.store.store import Store
from stretto.teams.build import Order
from stretto.teams.contract import Matter
from stretto.teams.review import Change


def resume(
    run: str,
    /,
    *,
    format: Literal[Format, ContractFormat] = "text",
    exit_zero: review.ExitZero = False,
    sarif: Path | None = None,
    store: StoreOption = None,
    model: ModelOptions | None = None,
    budget: BudgetOptions | None = None,
) -> Exit:
    """Continue a run that was stopped, or retry what failed in it. Nothing finished is repeated.

    The run keeps its model and its budget, except `--timeout` and the options given here.
    A fleet's run goes on with its workers.

    Parameters
    ----------
    run
        The run's id.
    format
        How to write the result.
    sarif
        For a review, also write the report to this file, as SARIF.
    """
    if on_a_fleet := FleetRun.find(run, store):
        refuse_a_model(model)
        return on_a_fleet.conclude(format, exit_zero, sarif, resume_with=budget or BudgetOptions())
    launch, stored_input = asyncio.run(_read(store, run))
    if model and model.model not in (None, launch.model.model):
        launch = launch.model_copy(update={"deadline_seconds": None, "price": None})
    launch = launch.model_copy(
        update={
            "model": replace(launch.model, **given(model or ModelOptions())),
            "budget": replace(
                launch.budget, **{"timeout": None} | given(budget or BudgetOptions())
            ),
        }
    )
    if launch.target == contract_run.TARGET:
        if sarif or format not in ("text", "json", "markdown", "html"):
            raise UsageError("A contract review is written as text, json, markdown or html.")
        _require_own_files(run, store, launch)
        _require_own_address(run, store, launch, model)
        matter = Schema[Matter](Matter).read(stored_input)
        return contract_run.conduct(run, store, launch, matter, format, exit_zero)
    if format == "html":
        raise UsageError("Only a contract review can be written as HTML. Choose text or json.")
    invocation = Invocation(run, store, launch, format)
    if launch.target == review.TARGET:
        powers = [
            *map(launch.settings.get, ["analysers", review.PROVING]),
            launch.delivery.get("pull"),
        ]
        if any(powers) and _is_shared(invocation.place):
            raise RunRefused(
                f"Another user can write to the store {invocation.place}, so no code that it names "
                f"is run, and nothing is posted. Repeat your review command, with --id {run}."
            )
        _require_own_address(run, store, launch, model)
        return review.conduct(
            invocation, Schema[Change](Change).read(stored_input), exit_zero, sarif
        )
    if sarif or format not in ("text", "json"):
        name = "SARIF" if sarif else "Markdown" if format == "markdown" else format
        raise UsageError(f"Only a review can be written as {name}. Choose text or json.")
    if launch.target == build.TARGET:
        if _is_shared(invocation.place):
            raise RunRefused(
                f"Another user can write to the store {invocation.place}, so the commands that it "
                f"names are not run. Repeat your build command, with --id {run}."
            )
        return build.conduct(invocation, Schema[Order](Order).read(stored_input))
    return _resume_flow(invocation, stored_input)


def _require_own_address(
    run: str, store: str | None, launch: Launch, model: ModelOptions | None
) -> None:
    """A model's server is sent this user's key, so a database's row cannot choose it."""
    address = launch.model.base_url
    named = model and model.base_url, os.environ.get("STRETTO_BASE_URL")
    if address and address not in named and is_server(place := locate(store)):
        raise RunRefused(
            f"Another user can write to the store {shown(place)}, so the model server that it "
            f"names, {address!r:.200}, is not called. If you trust it, resume run {run} with "
            "that as --base-url."
        )


def _require_own_files(run: str, store: str | None, launch: Launch) -> None:
    """That the files which a contract review names can be trusted, and can still be written."""
    delivery, place = contract_run.delivery_of(launch), shown(locate(store))
    again = f"Repeat your contract command, with --id {run}."
    if (delivery.html or delivery.redline) and _is_shared(place):
        raise RunRefused(
            f"Another user can write to the store {place}, so the files that it names are not "
            f"written. {again}"
        )
    try:
        delivery.require_room()
    except UsageError as error:
        raise UsageError(f"{error}\n{again}") from None


def _resume_flow(invocation: Invocation, stored_input: str) -> Exit:
    launch, format = invocation.launch, invocation.format
    words = "run", launch.target, "INPUT", "--id", invocation.run_id
    by_name = command_line(*words, store=invocation.store)
    if _is_shared(invocation.place):
        raise RunRefused(
            f"Another user can write to the store {invocation.place}, so the code that it names "
            f"is not run. If you trust that code, name it yourself: {by_name}"
        )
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
    async with Store(place) as store:
        record = await store.run(run_id)
        if record.shadow_of:
            raise UsageError(f"Run {run_id} is a shadow of {record.shadow_of}, and is not resumed.")
        if record.launch is None:
            raise UsageError(
                f"A program started run {run_id}, so only that program has its code. Run it "
                f"again with the same input and id={run_id!r}."
            )
        return Launch.model_validate_json(record.launch), await store.input(run_id)
