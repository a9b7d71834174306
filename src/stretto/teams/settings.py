"""The parts of the teams' settings that are alike."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

MAX_PROMPT_CHARACTERS = 20_000

Prompt = Annotated[str, Field(min_length=1, max_length=MAX_PROMPT_CHARACTERS)]
ANY_CASE = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)


class Adjustment(Section):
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


def _literal(text: str) -> str:
    return text.strip().replace("{", '{{ "{" }}')
