"""A team's prompt files, and the settings with which a project adjusts its agents."""

import hashlib
from functools import cached_property
from importlib.resources import files
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from stretto import context, model_profile

MAX_PROMPT_CHARACTERS = 20_000

Prompt = Annotated[str, Field(min_length=1, max_length=MAX_PROMPT_CHARACTERS)]
ANY_CASE = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)


class Adjustment(Section):
    """A project's changes to one of a team's agents."""

    instructions: Prompt | None = None
    """In place of the agent's own."""
    add: Prompt | None = None
    """After its instructions."""
    timeout_seconds: float | None = Field(default=None, gt=0)
    model: str | None = None

    def brief(self, own: str) -> str:
        """The agent's instructions, as a template in which the project's text is only text."""
        text = f"{_literal(self.instructions)}\n" if self.instructions else own
        return f"{text.rstrip()}\n{_literal(self.add)}\n" if self.add else text

    @property
    def options(self) -> dict[str, Any]:
        return {"model": self.model, "timeout_seconds": self.timeout_seconds}


class BuildAgents(Section):
    analyst: Adjustment = Adjustment()
    coder: Adjustment = Adjustment()
    tester: Adjustment = Adjustment()
    fixer: Adjustment = Adjustment()
    reviewer: Adjustment = Adjustment()


class BuildSettings(Section):
    """Here, so that reading a project's file does not import the development team."""

    agents: BuildAgents = BuildAgents()


class Prompts:
    """The Markdown files in the `prompts` folder of a team's package. Call it with a name."""

    def __init__(self, package: str) -> None:
        self._package = package

    def __call__(self, name: str) -> str:
        return self._texts[name]

    async def declare(self, adjustments: str = "") -> None:
        """Record the prompts' version, so that a resume notices a change.

        A team makes its agents for each input, so their fingerprints cannot serve as its version.
        """
        every = "".join(f"{name}.md{text}" for name, text in sorted(self._texts.items()))
        version = hashlib.sha256((every + adjustments).encode()).hexdigest()[:12]
        await context().note("prompts", version, version)

    @cached_property
    def _texts(self) -> dict[str, str]:
        found = (files(self._package) / "prompts").iterdir()
        return {f.name[:-3]: f.read_text("utf-8") for f in found if f.name.endswith(".md")}


def temperature_for(model: str | None = None, wanted: float | None = 0) -> float | None:
    """None for a model that reasons: it may refuse any temperature, or loop at a low one."""
    return None if model_profile(model).reasons else wanted


def _literal(text: str) -> str:
    return text.strip().replace("{", '{{ "{" }}')
