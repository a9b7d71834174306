"""The code review team."""

from stretto.extras import require_extra

require_extra("The review team", "review")

from stretto.teams.review.change import Change, Coverage, SourceFile
from stretto.teams.review.findings import Finding
from stretto.teams.review.proof import Proving
from stretto.teams.review.report import Report
from stretto.teams.review.secrets.masking import masked
from stretto.teams.review.settings import Settings
from stretto.teams.review.sources.gather import from_git, from_paths, from_stream
from stretto.teams.review.team import calls_needed, review, review_team
from stretto.teams.review.versions import packed

__all__ = [
    "Change",
    "Coverage",
    "Finding",
    "Proving",
    "Report",
    "Settings",
    "SourceFile",
    "calls_needed",
    "from_git",
    "from_paths",
    "from_stream",
    "masked",
    "packed",
    "review",
    "review_team",
]
