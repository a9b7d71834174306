"""What code finds in a change with no model. None of the project's code or settings is loaded."""

from stretto.teams.review.analysers.files import Analyser, analysis, imported_findings
from stretto.teams.review.analysers.project import broken_by

__all__ = ["Analyser", "analysis", "broken_by", "imported_findings"]
