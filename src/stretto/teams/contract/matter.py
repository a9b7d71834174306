"""What the team is asked to review, and for whom."""

from dataclasses import dataclass

from stretto.report.translation import Language
from stretto.teams.contract.documents.model import Document
from stretto.teams.contract.playbook import Playbook


@dataclass(frozen=True)
class Matter:
    document: Document
    playbook: Playbook
    party: str | None = None
    """The user's side. Without one, each risk is judged for whichever side bears it."""
    template: Document | None = None
    """The user's own form, to compare the contract with."""
    thorough: bool = False
    """Whether the model reads every clause, and no search sets any aside."""
    language: Language = "en"
    """The report's. Amendments are in the contract's own."""
