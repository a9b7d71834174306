"""What a project may change in its review: the agents' prompts, and how findings are rated."""

import re
import tomllib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from stretto import Profile
from stretto.report.translation import Language
from stretto.teams.ratings import Severity
from stretto.teams.review.findings import CATEGORIES, Category, Finding
from stretto.teams.settings import ANY_CASE, Adjustment, Section


@dataclass(frozen=True)
class Rating:
    category: Category
    severity: Severity
    suggestion: str
    cwe: str | None = None
    on_request: bool = False


@cache
def ruff_rules() -> dict[str, Rating]:
    """The ruff rules that a review runs, by code, with their default ratings."""
    table = tomllib.loads((files(__package__) / "ruff_rules.toml").read_text("utf-8"))
    return {code: Rating(**entry) for codes, entry in table.items() for code in codes.split()}


class Agents(Section):
    security: Adjustment = Adjustment()
    correctness: Adjustment = Adjustment()
    quality: Adjustment = Adjustment()
    verifier: Adjustment = Adjustment()
    prover: Adjustment = Adjustment()
    """Has no effect: code generates the inputs of `--prove`."""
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
        f"category: {', '.join(CATEGORIES)}"
    )


class Rules(Section):
    max_complexity: int = Field(default=15, ge=1)
    max_function_lines: int = Field(default=100, ge=1)
    max_parameters: int = Field(default=8, ge=1)
    pass_mark: float = Field(default=6.0, ge=0, le=10)
    trust_new_suppressions: bool = False
    severity: dict[
        Annotated[str, AfterValidator(_known_rule)],
        Annotated[Literal[Severity, "off"], ANY_CASE],
    ] = Field(default={})

    def rate(self, findings: Iterable[Finding]) -> list[Finding]:
        """Each finding at the severity that the narrowest rule gives it, unless that is off."""
        rated = []
        for finding in findings:
            rule = finding.rule or ""
            names = rule.lower(), rule.partition("ruff/")[2], finding.cwe, finding.category
            severity = next((self.severity[n] for n in names if n and n in self.severity), None)
            if severity != "off":
                rated.append(replace(finding, severity=severity or finding.severity))
        return rated


class Settings(Section):
    agents: Agents = Agents()
    rules: Rules = Rules()
    ignore: list[str] = Field(default=[])
    """Files that are not reviewed, as in a `.gitignore`."""
    guidelines: list[str] | None = None
    """The files with the project's written rules. By default, those with the usual names."""
    lang: Annotated[Language, ANY_CASE] = "en"

    def weakest(self, profile_of: Callable[[str | None], Profile]) -> Profile:
        """The model that the chunks must suit, since every specialist reads the same ones."""
        readers = self.agents.security, self.agents.correctness, self.agents.quality
        return min(
            (profile_of(agent.model) for agent in readers),
            key=lambda p: (not p.small, p.context_tokens),
        )
