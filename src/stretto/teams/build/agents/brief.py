"""How the team's agents are made, and what each of them reads."""

from dataclasses import dataclass
from typing import Any

from stretto import Agent, Profile, model_profile
from stretto.teams.build.prompts import prompt
from stretto.teams.build.tasks import Decision, Task
from stretto.teams.settings import Adjustment


@dataclass(frozen=True, kw_only=True)
class Brief:
    project: str
    requirement: str
    decisions: tuple[Decision, ...] = ()
    task: Task | None = None
    """None where the task is the whole requirement, and a paraphrase could only mislead."""
    material: str = ""
    """What this call alone needs, such as the failures to fix."""
    target: str = ""
    """What to write."""


@dataclass(frozen=True)
class Role:
    name: str
    adjustment: Adjustment

    @property
    def profile(self) -> Profile:
        return model_profile(self.adjustment.model)

    def agent(self, job: str, output: Any, form: str = "", **options: Any) -> Agent[Brief, Any]:
        """The part that all agents share comes first, so that a model has it in its cache."""
        own = self.adjustment.brief(prompt(job))
        return Agent(
            self.name,
            prompt("system"),
            input=Brief,
            output=output,
            prompt="".join([prompt("brief"), own, prompt(form) if form else ""]),
            **options,
            **self.adjustment.options,
        )
