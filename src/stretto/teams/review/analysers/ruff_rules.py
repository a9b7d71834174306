"""The rules of `ruff_rules.toml`."""

import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from stretto.teams.ratings import Severity
from stretto.teams.review.findings import Category


@dataclass(frozen=True)
class Rule:
    category: Category
    severity: Severity
    suggestion: str
    cwe: str | None = None


@cache
def ruff_rules() -> dict[str, Rule]:
    """By code."""
    table = tomllib.loads((files(__package__) / "ruff_rules.toml").read_text("utf-8"))
    return {code: Rule(**entry) for codes, entry in table.items() for code in codes.split()}
