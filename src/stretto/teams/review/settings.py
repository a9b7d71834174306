"""What a project may change in its review: the agents' prompts, and the rules."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from stretto import Profile
from stretto.teams.review.analysers.ruff_rules import ruff_rules
from stretto.teams.review.findings import CATEGORIES, Finding, Severity
from stretto.teams.review.language import Language

MAX_PROMPT_CHARACTERS = 20_000

Prompt = Annotated[str, Field(min_length=1, max_length=MAX_PROMPT_CHARACTERS)]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)


class Adjustment(_Section):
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


class Agents(_Section):
    security: Adjustment = Adjustment()
    correctness: Adjustment = Adjustment()
    quality: Adjustment = Adjustment()
    verifier: Adjustment = Adjustment()
    prover: Adjustment = Adjustment()
    fixer: Adjustment = Adjustment()
    writer: Adjustment = Adjustment()


def _known_rule(name: str) -> str:
    if name.lower() in CATEGORIES or "/" in name:
        return name.lower()
    if cwe := re.fullmatch(r"CWE-0*(\d{1,4})", name.upper()):
        return f"CWE-{cwe[1]}"
    if name.upper() in ruff_rules():
        return name.upper()
    raise ValueError(
        "this is no rule. Name a CWE id, a ruff code that the review uses, tool/rule, or a "
        "category: "
        f"{', '.join(CATEGORIES)}"
    )


def _lowered(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


class Rules(_Section):
    max_complexity: int = Field(default=15, ge=1)
    max_function_lines: int = Field(default=100, ge=1)
    max_parameters: int = Field(default=8, ge=1)
    pass_mark: float = Field(default=6.0, ge=0, le=10)
    trust_new_suppressions: bool = False
    severity: dict[
        Annotated[str, AfterValidator(_known_rule)],
        Annotated[Literal[Severity, "off"], BeforeValidator(_lowered)],
    ] = {}

    def apply(self, finding: Finding, ruff_code: str | None = None) -> Finding | None:
        """The finding at the severity that the narrowest rule gives it. None if that is off."""
        names = (finding.rule or "").lower(), ruff_code, finding.cwe, finding.category
        severity = next(
            (self.severity[n] for n in names if n and n in self.severity), finding.severity
        )
        return None if severity == "off" else replace(finding, severity=severity)


class Settings(_Section):
    agents: Agents = Agents()
    rules: Rules = Rules()
    ignore: list[str] = []
    """Files that are not reviewed, as in a `.gitignore`."""
    guidelines: list[str] | None = None
    """The files with the project's written rules. By default, those with the usual names."""
    lang: Annotated[Language, BeforeValidator(_lowered)] = "en"

    def weakest(self, profile_of: Callable[[str | None], Profile]) -> Profile:
        """The model that the chunks must suit, since every specialist reads the same ones."""
        readers = self.agents.security, self.agents.correctness, self.agents.quality
        return min(
            (profile_of(agent.model) for agent in readers),
            key=lambda p: (not p.small, p.context_tokens),
        )


def _literal(text: str) -> str:
    return text.strip().replace("{", '{{ "{" }}')
