"""The contract review team."""

from stretto.extras import require_extra

require_extra("The contract team", "contract")

from stretto.teams.contract.documents.model import Clause, Document
from stretto.teams.contract.documents.reading import document_from_text, read_document
from stretto.teams.contract.matter import Matter
from stretto.teams.contract.playbook import load_playbook
from stretto.teams.contract.report import Finding, Report
from stretto.teams.contract.team import calls_needed, contract

__all__ = [
    "Clause",
    "Document",
    "Finding",
    "Matter",
    "Report",
    "calls_needed",
    "contract",
    "document_from_text",
    "load_playbook",
    "read_document",
]
