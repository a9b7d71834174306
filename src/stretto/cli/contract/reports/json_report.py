"""A contract review, as JSON."""

from stretto import Result
from stretto.core.values import plain
from stretto.documents.run_json import run_fields
from stretto.teams.contract.report import Finding, Report
from stretto.teams.contract.views.overview import summary
from stretto.teams.contract.views.words import DISCLAIMER


def json_report(report: Report, result: Result[Report]) -> dict[str, object]:
    """Without the contract's text, which `--outline` gives."""
    return run_fields(result.id, result.status, result.problems, result.usage) | {
        "file": report.document.name,
        "verdict": report.verdict,
        "summary": summary(report),
        "party": report.party,
        "playbook": report.playbook,
        "template": report.template,
        "findings": [_finding(finding) for finding in report.findings],
        "advantages": report.advantages,
        "coverage": report.coverage,
        "undecided": report.undecided,
        "unread": report.document.unread,
        "tracked_changes": report.document.tracked_changes,
        "caveats": report.document.caveats,
        "language": report.language,
        "disclaimer": DISCLAIMER(report.language),
    }


def _finding(finding: Finding) -> dict[str, object]:
    gravest = finding.points[0]
    return {**plain(finding), "message": gravest.message, "quote": gravest.quote}
