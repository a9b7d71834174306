"""A review's report, as the workflow commands that GitHub Actions shows as annotations."""

from collections.abc import Iterator

from stretto import Result
from stretto.documents.printing import printable
from stretto.teams.review import Finding, Report
from stretto.teams.review.language import Language, say
from stretto.teams.review.views import accounts, wording

_LEVELS = {"critical": "error", "high": "error", "medium": "warning", "low": "notice"}
_VERDICT_LEVELS = {
    "APPROVE": "notice",
    "CHECKS_PASSED": "notice",
    "NEEDS_DISCUSSION": "warning",
    "REQUEST_CHANGES": "error",
}
_DATA = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY = _DATA | str.maketrans({":": "%3A", ",": "%2C"})


def github_report(report: Report, result: Result[Report]) -> str:
    """Every line is a command of ours, so no text in one can be taken for another."""
    return "\n".join(_commands(report, result))


def _commands(report: Report, result: Result[Report]) -> Iterator[str]:
    # GitHub shows only a step's first ten of each level, so what must be seen comes first.
    language = report.language
    title = say(language, "Review: {verdict}", verdict=say(language, report.verdict))
    lines = [wording.score_line(report), report.summary, accounts.coverage_title(report)]
    if report.baselined:
        lines.append(wording.baseline_line(report))
    lines.append(accounts.run_line(result, language))
    yield _command(_VERDICT_LEVELS[report.verdict], "\n".join(lines), title=title)

    groups = [group for group in accounts.coverage_groups(report) if group.state != "reviewed"]
    for state, level in (("failed", "error"), ("skipped", "notice")):
        if unread := [f"{g.title}: {', '.join(g.names)}" for g in groups if g.state == state]:
            yield _command(level, "\n".join(unread), title=say(language, "Files not reviewed"))
    if problems := accounts.problem_lines(result.problems, language):
        yield _command("warning", "\n".join(problems), title=say(language, "Problems"))
    for suppression in report.suppressions:
        if suppression.is_new:
            notice = wording.new_suppression_notice(suppression, language)
            yield _command("warning", notice, file=suppression.file, line=suppression.line)
    yield from (_annotation(finding, language) for finding in report.findings if finding.counts)


def _annotation(finding: Finding, language: Language) -> str:
    title = f"{say(language, finding.severity)}: {wording.labels(finding, language)}"
    return _command(
        _LEVELS[finding.severity],
        wording.explanation(finding, language),
        file=finding.file,
        line=finding.line,
        title=f"{title} [{finding.fingerprint}]" if finding.fingerprint else title,
    )


def _command(level: str, message: str, **properties: object) -> str:
    pairs = (f"{key}={printable(str(v).translate(_PROPERTY))}" for key, v in properties.items())
    return f"::{level} {','.join(pairs)}::{printable(message.translate(_DATA))}"
