"""What the three reading specialists say. Code, not a model, turns it into conclusions."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from stretto.teams.contract.casefile import CaseFile
from stretto.teams.contract.passages import Sheet
from stretto.teams.contract.report import Side
from stretto.teams.ratings import Severity

OTHER, TEMPLATE = "other", "template"


@dataclass(frozen=True, kw_only=True)
class Risk:
    clause: int
    topic: str
    quote: str
    burdens: Side
    is_harmless: bool = False
    severity: Severity | None = None
    """Only for a risk that is not in the playbook."""
    message: str = ""


@dataclass(frozen=True, kw_only=True)
class Match:
    """A yes to a compliance rule's question."""

    clause: int
    rule: str
    quote: str


@dataclass(frozen=True, kw_only=True)
class Comparison:
    clause: int
    topic: str
    meets: bool
    message: str = ""


class Readers(ABC):
    """The specialists, as a kind of model can play them."""

    def __init__(self, case: CaseFile) -> None:
        self.case = case

    @abstractmethod
    async def risk(self, sheet: Sheet) -> list[Risk]:
        """Find the risky clauses, and the side that each burdens."""

    @abstractmethod
    async def compliance(self, sheet: Sheet) -> list[Match]:
        """Check the clauses against the compliance rules."""

    @abstractmethod
    async def comparison(self, sheet: Sheet) -> list[Comparison]:
        """Compare the clauses with the standard positions, or with the user's template."""
