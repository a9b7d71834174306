"""A finished report, in another language."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache, partial

from stretto.teams.review.findings import Finding
from stretto.teams.review.language import Language, ruff_message, translated
from stretto.teams.review.report import Report


def in_language(report: Report, language: Language) -> Report:
    """Only Stretto's own sentences change. Code, names and a model's words stay as they are."""
    if language == "en":
        return replace(report, language=language)
    words = cache(partial(translated, language))

    def finding(found: Finding) -> Finding:
        tool, _, code = (found.rule or "").partition("/")
        is_ruff = tool.lower() == "ruff"
        message = ruff_message(language, code, found.message) if is_ruff else words(found.message)
        also = tuple(map(words, found.also))
        return replace(found, message=message, also=also, suggestion=words(found.suggestion))

    def findings(group: Iterable[Finding]) -> tuple[Finding, ...]:
        return tuple(map(finding, group))

    return replace(
        report,
        language=language,
        summary="\n".join(map(words, report.summary.split("\n"))),
        findings=findings(report.findings),
        baselined=findings(report.baselined),
        suppressions=tuple(replace(s, hides=findings(s.hides)) for s in report.suppressions),
        coverage=tuple(replace(c, reason=c.reason and words(c.reason)) for c in report.coverage),
        trials=tuple(replace(trial, detail=words(trial.detail)) for trial in report.trials),
    )
