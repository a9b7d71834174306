"""From the names that `stretto serve` is given to the teams that it offers."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stretto import Model, UsageError
from stretto.cli.options import BudgetOptions, ModelOptions
from stretto.cli.project import Project, project_for
from stretto.cli.running.launch import Launch, options_of
from stretto.cli.running.targets import budget_for, load_target, model_for
from stretto.core import Schema
from stretto.server.note import BUILT_IN, Note
from stretto.server.offer import Offer
from stretto.server.review import REVIEW, review_offer

CONTRACT, BUILD = "contract", "build"
NO_BUILD = (
    "build is not served, because it runs commands in a repository on this machine. "
    "Start it with stretto build; the dashboard shows its runs."
)


@dataclass(frozen=True)
class Terms:
    """What is settled at start-up, and no request can change."""

    model: ModelOptions
    budget: BudgetOptions
    config: Path | None
    playbook: str | None
    is_submitted: bool = False
    """Whether a fleet does the runs, on a model that is its workers' to choose."""

    def offers(self, teams: Sequence[str]) -> list[Offer]:
        if self.config and REVIEW not in teams:
            raise UsageError(
                "--config adjusts only the review. Add review to the teams, or drop it."
            )
        if self.playbook and CONTRACT not in teams:
            raise UsageError("--playbook is for contracts. Add contract to the teams, or drop it.")
        if BUILD in teams:
            raise UsageError(NO_BUILD)
        self.budget.build(None)  # A bad limit is refused at once, and not at each request.
        return [self._offer(target) for target in {_origin(t): t for t in teams}.values()]

    def _offer(self, target: str) -> Offer:
        if target == REVIEW:
            # No file is looked for, because it may be a client that chooses the working folder.
            review = (project_for(self.config) if self.config else Project()).review
            model = self.model.build()
            note = self._note(target, model, review.model_dump(exclude_defaults=True))
            return review_offer(review.team(), review, note, model, self.budget.build)
        if target == CONTRACT:
            from stretto.server.contract import contract_offer
            from stretto.teams.contract import load_playbook

            playbook, model = load_playbook(self.playbook or "commercial"), self.model.build()
            return contract_offer(playbook, self._note(target, model, {}), model, self.budget.build)
        team = load_target(target)
        model = model_for(team, self.model)
        return Offer(
            name=team.name,
            note=self._note(target, model, {}),
            description=team.description,
            flow=team.flow,
            takes=Schema(team.flow.takes),
            model=model,
            budget=lambda _: budget_for(team, self.budget),
        )

    def _note(self, target: str, model: Model, settings: dict[str, Any]) -> Note:
        launch = Launch(
            target=target,
            model=ModelOptions() if self.is_submitted else options_of(model),
            deadline_seconds=model.deadline_seconds,
            price=model.price,
            budget=self.budget,
            settings=settings,
        )
        return Note.model_validate_json(launch.model_dump_json())


def _origin(target: str) -> str:
    return target if target in BUILT_IN else os.path.realpath(target)
