"""Where a review's report goes, and what it means for the exit code."""

from dataclasses import dataclass, replace
from pathlib import Path

from stretto import Result, StrettoError
from stretto.cli.flags import Format
from stretto.cli.terminal import complain, console, tell
from stretto.report import to_markdown, to_terminal
from stretto.teams.ratings import PASSING, SEVERITIES, Severity
from stretto.teams.review import Change, Report, formats
from stretto.teams.review.github.api import PullRequest
from stretto.teams.review.secrets.masking import markdown_without_secrets, without_secrets
from stretto.teams.review.settings import Rules
from stretto.teams.review.verdict import contested


@dataclass(frozen=True)
class Delivery:
    """It is stored with the run, so that a resume ends as the run would have."""

    fail_on: Severity | None = None
    pull: PullRequest | None = None
    """Where to post."""

    def passes(self, report: Report, rules: Rules) -> bool:
        if self.fail_on is None:
            return report.verdict in PASSING
        failing = SEVERITIES[: SEVERITIES.index(self.fail_on) + 1]
        findings = (*report.findings, *contested(report, rules))
        return not any(finding.counts and finding.severity in failing for finding in findings)


def deliver(
    report: Report,
    result: Result[Report],
    change: Change,
    format: Format,
    sarif: Path | None,
    pull: PullRequest | None,
) -> bool:
    """Whether it got everywhere. The report is printed first, so that no failure loses it."""
    public = without_secrets(report, change), _without_secrets(result, report, change)
    write_report(format, *public)
    try:
        if sarif:
            sarif.write_text(formats.sarif_report(*public) + "\n", "utf-8")
        if pull:
            from stretto.teams.review.github.posting import post_review

            tell(post_review(pull, report, change, to_markdown(formats.document(*public)), tell))
    except (OSError, StrettoError) as error:
        complain(f"The review is done, but was not delivered: {error}")
        return False
    return True


def write_report(format: Format, report: Report, result: Result[Report]) -> None:
    if format == "text":
        to_terminal(formats.document(report, result), console())
    elif format == "markdown":
        print(to_markdown(formats.document(report, result)))
    else:
        print(getattr(formats, f"{format}_report")(report, result))


def _without_secrets(result: Result[Report], report: Report, change: Change) -> Result[Report]:
    reasons = "\0".join(problem.reason.replace("\0", "") for problem in result.problems)
    hidden = markdown_without_secrets(reasons, report, change).split("\0")
    problems = [
        replace(p, reason=reason) for p, reason in zip(result.problems, hidden, strict=False)
    ]
    return replace(result, problems=problems)
