"""How the team's agents are made, and the brief that they are given.

What all capable agents are told is in their system message, and their own part comes last. So a
provider reads the shared part once, and serves it from its cache.
"""

import re
from dataclasses import dataclass, field
from typing import Any

from stretto import Agent, Profile, model_profile
from stretto.teams.build.report import Decision, Task
from stretto.teams.settings import Adjustment, Prompts, temperature_for

prompt = Prompts("stretto.teams.build")

MAX_TURNS = 50
CONVENTIONS = re.compile(r"(agents|claude|conventions|contributing|style)\.md|\.editorconfig", re.I)
_BYTES_PER_TOKEN = 3
_MOST_TOKENS = 30_000
_SMALL_MODEL_TOKENS = 1500


@dataclass(frozen=True, kw_only=True)
class Brief:
    project: str
    requirement: str
    code: str = ""
    """What the analyst chose for the others to read."""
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
    profile: Profile = field(init=False, compare=False)

    def __post_init__(self) -> None:
        # Briefs are made in threads, where a model cannot be looked up for the first time.
        object.__setattr__(self, "profile", model_profile(self.adjustment.model))

    def agent(self, job: str, output: Any, form: str = "", **options: Any) -> Agent[Brief, Any]:
        """`job` and `form` name prompts, of which a small model has its own."""
        kind = "small_" * self.profile.small
        own = self.adjustment.brief(prompt(kind + job))
        options["temperature"] = temperature_for(self.adjustment.model, options.get("temperature"))
        return Agent(
            self.name,
            prompt(f"{kind}system"),
            description=f"The build's {self.name}.",
            input=Brief,
            output=output,
            prompt="".join([prompt(f"{kind}brief"), own, prompt(kind + form) if form else ""]),
            max_turns=MAX_TURNS,
            **options,
            **self.adjustment.options,
        )


def prompt_budget(profile: Profile) -> int:
    """The bytes that one part of a prompt may hold. A capable agent keeps more for its tools."""
    if profile.small:
        return _BYTES_PER_TOKEN * min(profile.context_tokens // 3, _SMALL_MODEL_TOKENS)
    return _BYTES_PER_TOKEN * min(profile.context_tokens // 6, _MOST_TOKENS)


def fenced(title: str, text: str, *, is_python: bool = False) -> str:
    """The text in a fence longer than any in it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`{3,}", text))])
    return f"{title}:\n{fence}{'python' * is_python}\n{text.rstrip()}\n{fence}"
