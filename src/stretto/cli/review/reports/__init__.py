"""The formats in which a review's report is written."""

from stretto import Result
from stretto.cli.flags import Format
from stretto.cli.review.reports.github import github_report
from stretto.cli.review.reports.gitlab import gitlab_report
from stretto.cli.review.reports.markdown import markdown_report
from stretto.cli.review.reports.sarif import sarif_report
from stretto.cli.review.reports.text import print_report
from stretto.cli.terminal import as_json, print_json
from stretto.core.values import plain
from stretto.documents.run_json import run_fields
from stretto.teams.review import Report

__all__ = ["markdown_report", "sarif_report", "write_report"]


def write_report(format: Format, report: Report, result: Result[Report]) -> None:
    """To standard output."""
    match format:
        case "text":
            print_report(report, result)
        case "json":
            fields = run_fields(result.id, result.status, result.problems, result.usage)
            print_json(fields | plain(report))
        case "markdown":
            print(markdown_report(report, result))
        case "sarif":
            print_json(sarif_report(report, result))
        case "github":
            print(github_report(report, result))
        case "gitlab":
            print(as_json(gitlab_report(report, result)))
