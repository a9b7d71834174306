"""Puts a finished report into its language.

Analysers, checklists and the readers of files word their fixed messages before any language is
chosen, so each is looked up whole here. A message with values is translated where it is made.
"""

import re
from collections.abc import Iterable
from dataclasses import replace

from stretto.report.translation import Language, catalogue, gettext
from stretto.teams.review.findings import Finding
from stretto.teams.review.report import Report

_RUFF_ADVICE = re.compile(r"[;,.] (?:[Cc]onsider|use|Ensure) ")


def in_language(report: Report, language: Language) -> Report:
    """Only Stretto's own sentences change. Code, names and a model's words stay as they are."""

    def findings(group: Iterable[Finding]) -> tuple[Finding, ...]:
        return tuple(finding_in_language(finding, language) for finding in group)

    return replace(
        report,
        language=language,
        summary=gettext(language, report.summary),
        findings=findings(report.findings),
        baselined=findings(report.baselined),
        dismissed=findings(report.dismissed),
        rejected=findings(report.rejected),
        suppressions=tuple(replace(s, hides=findings(s.hides)) for s in report.suppressions),
        coverage=tuple(
            replace(entry, reason=entry.reason and gettext(language, entry.reason))
            for entry in report.coverage
        ),
    )


def finding_in_language(finding: Finding, language: Language) -> Finding:
    tool, _, code = (finding.rule or "").partition("/")
    is_ruff = tool.lower() == "ruff"
    message = ruff_message(language, code, finding.message) if is_ruff else finding.message
    return replace(
        finding,
        message=gettext(language, message),
        also=tuple(gettext(language, claim) for claim in finding.also),
        suggestion=gettext(language, finding.suggestion),
    )


def ruff_message(language: Language, code: str, message: str) -> str:
    """Ruff speaks only English, so the rule is described, with the names that ruff quotes."""
    description = catalogue(language).get(("ruff", code))
    if description is None or message.startswith(description):
        return message
    english = message.removesuffix(f" (ruff {code}).")
    quoted = re.findall(r'`[^`]+`|"[^"]+"', _RUFF_ADVICE.split(english)[0])
    names = "、".join(name for name in dict.fromkeys(quoted) if name not in description)
    detail = english if code == "invalid-syntax" else names
    return f"{description}{'：' * bool(detail)}{detail}（ruff {code}）。"
