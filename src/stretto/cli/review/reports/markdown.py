"""A review's report, as Markdown."""

from collections.abc import Iterable, Iterator
from textwrap import indent

from stretto import Result
from stretto.documents.markdown import code_block, code_span, escaped, escaped_line
from stretto.teams.review import Finding, Report
from stretto.teams.review.findings import Proof
from stretto.teams.review.language import Language, say
from stretto.teams.review.report import Suppression, Trial
from stretto.teams.review.views import accounts, wording


def markdown_report(report: Report, result: Result[Report]) -> str:
    return "\n\n".join(filter(None, _blocks(report, result)))


def _blocks(report: Report, result: Result[Report]) -> Iterator[str]:
    language = report.language
    yield "# " + say(language, "Review: {verdict}", verdict=say(language, report.verdict))
    yield wording.score_line(report)
    if report.scores:
        yield wording.score_details(report)
    yield escaped(report.summary)
    for title, findings in wording.finding_sections(report):
        yield f"## {title}"
        yield from (_finding(finding, language) for finding in findings)
    for title, suppressions in wording.suppression_sections(report):
        yield f"## {title}"
        yield _list(_suppression(suppression, language) for suppression in suppressions)
    if report.baselined:
        yield wording.baseline_line(report)
    if report.trials:
        yield f"## {accounts.trials_title(report)}"
        yield _list(_trial(trial, language) for trial in accounts.trials_shown(report))
    yield f"## {accounts.coverage_title(report)}"
    yield _list(
        f"{escaped_line(group.title)}: {', '.join(map(code_span, group.names))}"
        for group in accounts.coverage_groups(report)
    )
    if problems := accounts.problem_lines(result.problems, language):
        yield "## " + say(language, "Problems")
        yield _list(map(escaped_line, problems))
    yield escaped_line(accounts.run_line(result, language))


def _list(items: Iterable[str]) -> str:
    return "\n".join("- " + indent(item, "  ").lstrip(" ") for item in items)


def _finding(finding: Finding, language: Language) -> str:
    place = code_span(f"{finding.file}:{finding.line}")
    labels = escaped_line(wording.labels(finding, language))
    heading = f"**{say(language, finding.severity)}** {place} ({labels})"
    lines = [
        f"{heading} {code_span(finding.fingerprint)}" if finding.fingerprint else heading,
        escaped_line(finding.message),
        *map(escaped_line, wording.further_claims(finding, language)),
        finding.quote and code_span(finding.quote),
        finding.suggestion and escaped_line(wording.suggestion_line(finding, language)),
    ]
    blocks = ["\\\n".join(filter(None, lines))]
    if finding.proof:
        blocks += _proof(finding.proof, language)
    if finding.fix:
        blocks += [
            wording.patch_title(finding.fix, language),
            code_block(finding.fix.patch, "diff"),
        ]
    return _list(["\n\n".join(blocks)])


def _proof(proof: Proof, language: Language) -> list[str]:
    rows = (
        f"{label}:\n{code_block(value)}" if "\n" in value else f"{label}: {code_span(value or ' ')}"
        for label, value in wording.proof_rows(proof, language)
    )
    return [wording.proof_title(proof, language), _list(rows)]


def _suppression(suppression: Suppression, language: Language) -> str:
    place = code_span(f"{suppression.file}:{suppression.line}")
    hidden = _list(map(escaped_line, wording.hidden_lines(suppression, language)))
    return f"{place} {code_span(suppression.comment)}\n{hidden}"


def _trial(trial: Trial, language: Language) -> str:
    detail = f" ({escaped_line(trial.detail)})" if trial.detail else ""
    subject = f"{code_span(trial.file)} {code_span(trial.subject)}"
    return f"{say(language, trial.outcome)}: {subject}{detail}"
