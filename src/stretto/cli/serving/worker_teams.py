"""What a worker makes of a submitted run. The run's note is data: nothing it names is loaded."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, fields
from functools import partial
from pathlib import PureWindowsPath
from typing import Any

from pydantic import ValidationError

from stretto import Budget, RunRefused, Step, UsageError
from stretto.cli.fleet_options import flag
from stretto.cli.options import BudgetOptions
from stretto.cli.review.section import ReviewSection
from stretto.cli.serving.offers import NO_BUILD, Terms
from stretto.cluster.team import WorkerTeam
from stretto.core import Schema, explain
from stretto.server.note import Note
from stretto.server.offer import Offer, by_name
from stretto.server.review import REVIEW
from stretto.teams.build import Order

_ADVICE = "Start the queue's workers with that file, as --config FILE, then resume the run."


def offers_for(targets: Sequence[str], terms: Terms) -> dict[str, Offer]:
    """By each team's name, and by its step's too, which is what a program submits."""
    offers = terms.offers(targets)
    for offer in offers:
        if offer.flow.takes is Order:
            raise UsageError(NO_BUILD)
        offer.require_no_paths()
    steps = [offer.flow.name for offer in offers]
    return {o.flow.name: o for o in offers if steps.count(o.flow.name) == 1} | by_name(offers)


def teams_of(offers: Mapping[str, Offer], limits: BudgetOptions) -> list[WorkerTeam]:
    """Each run is held to its team's budget, and to the `limits` that the worker was given."""
    return [
        WorkerTeam(name, partial(_flow, offer), offer.model, partial(_budget, offer, limits))
        for name, offer in offers.items()
    ]


def _budget(
    offer: Offer, limits: BudgetOptions, launch: str | None, value: Any, submitted: Budget
) -> Budget:
    most = astuple(limits)
    if not (note := Note.read(launch)):  # A program's budget is whole, but is bounded.
        return _at_most(most, astuple(submitted))
    try:
        asked = astuple(Schema[BudgetOptions](BudgetOptions).check(note.budget))
    except ValidationError as error:
        raise RunRefused(f"A worker cannot apply the run's budget: {explain(error)}.") from None
    for field, wish, limit in zip(fields(BudgetOptions), asked, most, strict=True):
        if None not in (wish, limit) and wish > limit:
            raise RunRefused(
                f"The run asks for {flag(field.name)} {wish:g}, but its worker allows {limit:g}. "
                "Resume it with less, or use another queue."
            )
    pairs = zip(asked, astuple(offer.budget(value)), strict=True)
    return _at_most(most, (usual if wish is None else wish for wish, usual in pairs))


def _at_most(most: Iterable[Any], limits: Iterable[Any]) -> Budget:
    pairs = zip(most, limits, strict=True)
    seconds, calls, tokens, cost = (min({*pair} - {None}, default=None) for pair in pairs)
    return Budget(seconds=seconds, calls=calls, tokens=tokens, cost=cost)


def _flow(offer: Offer, launch: str | None) -> Step[Any, Any]:
    if offer.note.target != REVIEW or not (note := Note.read(launch)):
        return offer.flow
    try:
        asked = ReviewSection.model_validate(note.settings)
    except ValidationError as error:
        raise RunRefused(f"A worker cannot apply the run's settings: {explain(error)}.") from None
    return _within(asked, ReviewSection.model_validate(offer.note.settings)).team()


def _within(asked: ReviewSection, own: ReviewSection) -> ReviewSection:
    """A run's own settings, provided that the worker has all the code and models that they name."""
    models = {agent.model for _, agent in own.agents}
    for name, agent in asked.agents:
        if agent.model and agent.model not in models:
            raise RunRefused(
                f"The run's settings give {name} the model {agent.model!r:.80}, which its worker "
                f"was not started with. {_ADVICE}"
            )
    analysers = {_without_folder(reference): reference for reference in own.analysers}
    wanted = list(map(_without_folder, asked.analysers))
    if unknown := [name for name in wanted if name not in analysers]:
        raise RunRefused(
            f"The run's settings name the analyser {unknown[0]!r:.80}, which its worker was not "
            f"started with. {_ADVICE}"
        )
    return asked.model_copy(update={"analysers": [analysers[name] for name in wanted]})


def _without_folder(reference: str) -> str:
    return PureWindowsPath(reference).name  # It takes either kind of slash.
