"""What the formats say of the scores and the findings, in the report's language."""

from stretto.teams.review import Finding, Report
from stretto.teams.review.findings import Fix, Proof
from stretto.teams.review.language import Language, say
from stretto.teams.review.report import Suppression


def score_line(report: Report) -> str:
    language = report.language
    if report.score is not None:
        if report.risk is None:
            return say(language, "Score {score}/10, security risk: none", score=report.score)
        risk = say(language, report.risk)
        return say(
            language, "Score {score}/10, security risk: {risk}", score=report.score, risk=risk
        )
    if report.verdict == "CHECKS_PASSED":
        return say(language, "No score: only checks were run")
    if report.findings or any(entry.state != "skipped" for entry in report.coverage):
        return say(language, "No score: the review is incomplete")
    return say(language, "No score: nothing was reviewed")


def score_details(report: Report) -> str:
    assert report.scores is not None
    return say(
        report.language,
        "Security {security}, quality {quality} (structure {structure}, "
        "complexity {complexity}, readability {readability})",
        **vars(report.scores),
    )


def finding_sections(report: Report) -> list[tuple[str, list[Finding]]]:
    confirmed = [finding for finding in report.findings if finding.counts]
    unconfirmed = [finding for finding in report.findings if not finding.counts]
    sections = [
        (say(report.language, "Findings"), confirmed),
        (say(report.language, "Unconfirmed (these decide nothing)"), unconfirmed),
    ]
    return [(title, findings) for title, findings in sections if findings]


def labels(finding: Finding, language: Language) -> str:
    category, evidence = say(language, finding.category), say(language, finding.evidence)
    return ", ".join(filter(None, [category, finding.cwe, evidence, finding.rule]))


def further_claims(finding: Finding, language: Language) -> list[str]:
    return [say(language, "Also: {message}", message=message) for message in finding.also]


def suggestion_line(finding: Finding, language: Language) -> str:
    return say(language, "Fix: {suggestion}", suggestion=finding.suggestion)


def proof_title(proof: Proof, language: Language) -> str:
    return {
        "example": say(language, "Proof: it contradicts a documented example."),
        "test": say(language, "Proof: an existing test fails."),
        "crash": say(language, "Proof: it crashes on input that worked before."),
        "hang": say(language, "Proof: it hangs on input that worked before."),
    }[proof.contradicts]


def proof_rows(proof: Proof, language: Language) -> list[tuple[str, str]]:
    rows = [
        (say(language, "Input"), proof.input),
        (say(language, "Before"), proof.before),
        (say(language, "After"), proof.after),
        (say(language, "Expected"), proof.expected),
    ]
    return [(label, value.rstrip("\n")) for label, value in rows if value is not None]


def patch_title(fix: Fix, language: Language) -> str:
    if fix.is_tested:
        return say(language, "Patch (the reproduction passes with it):")
    return say(language, "Patch (not tested):")


def explanation(finding: Finding, language: Language) -> str:
    """A finding in plain text, for a service that shows it beside its line."""
    lines = [finding.message, *further_claims(finding, language)]
    if finding.proof:
        lines.append(proof_title(finding.proof, language))
        lines += [f"{label}: {value}" for label, value in proof_rows(finding.proof, language)]
    if finding.suggestion:
        lines.append(suggestion_line(finding, language))
    return "\n".join(lines)


def rule_id(finding: Finding) -> str:
    return finding.rule or "/".join(filter(None, ["stretto", finding.category, finding.cwe]))


def suppression_sections(report: Report) -> list[tuple[str, list[Suppression]]]:
    new = [suppression for suppression in report.suppressions if suppression.is_new]
    old = [suppression for suppression in report.suppressions if not suppression.is_new]
    sections = [
        (say(report.language, "Suppressions that this change adds"), new),
        (say(report.language, "Suppressions that were there already"), old),
    ]
    return [(title, suppressions) for title, suppressions in sections if suppressions]


def hidden_lines(suppression: Suppression, language: Language) -> list[str]:
    return [
        say(
            language,
            "Hides ({severity}, line {line}): {message}",
            severity=say(language, finding.severity),
            line=finding.line,
            message=finding.message,
        )
        for finding in suppression.hides
    ] or [say(language, "Hides no finding in this review.")]


def new_suppression_notice(suppression: Suppression, language: Language) -> str:
    added = say(language, "This change adds a suppression: {comment}", comment=suppression.comment)
    return "\n".join([added, *hidden_lines(suppression, language)])


def baseline_line(report: Report) -> str:
    return say(
        report.language,
        "Findings that the baseline knows (these decide nothing): {count}",
        count=len(report.baselined),
    )
