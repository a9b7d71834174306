"""The summary: a writer's words on what code has settled."""

from dataclasses import dataclass

from stretto import Agent, Failed, Profile
from stretto.teams.review.findings import Finding
from stretto.teams.review.language import Language, say
from stretto.teams.review.prompts import prompt
from stretto.teams.review.report import Report
from stretto.teams.review.settings import Settings
from stretto.teams.review.verdict import contested

TOP_PROBLEMS = 5
SMALL_MODEL_TOKENS = 350
# Given fewer serious findings than this, a small model fills its paragraph with invented ones.
SMALL_MODEL_NEEDS = 2


@dataclass(frozen=True)
class Brief:
    verdict: str
    problems: list[str]
    missing: str | None
    language: Language = "en"


async def sum_up(report: Report, profile: Profile, settings: Settings) -> str:
    """With nothing to sum up no model is asked, since it could only invent."""
    confirmed = [finding for finding in report.findings if finding.counts]
    problems, adjustment, gap = confirmed[:TOP_PROBLEMS], settings.agents.writer, _gap(report)
    serious = [finding for finding in problems if finding.severity in ("critical", "high")]
    if problems and profile.small and len(serious) < SMALL_MODEL_NEEDS:
        summary = _plainly(serious, len(confirmed) - len(serious), settings.lang)
    elif problems:
        writer = Agent(
            "writer",
            adjustment.brief(prompt("writer")),
            input=Brief,
            prompt=prompt("brief") + (prompt("chinese") if settings.lang == "zh" else ""),
            temperature=0,
            max_tokens=SMALL_MODEL_TOKENS if profile.small else None,
            **adjustment.options,
        )
        # With no line numbers, so that moved code gives the same prompt.
        briefly = [f"{f.file} ({f.severity}): {f.message}" for f in problems]
        brief = Brief(report.verdict, briefly, gap, settings.lang)
        words = await writer.within_budget().optional()(brief)
        summary = "\n".join(map(_line, problems)) if isinstance(words, Failed) else words
    elif any(suppression.hides for suppression in report.suppressions) or report.baselined:
        summary = "No problem stands, apart from those that are suppressed or in the baseline."
    elif any(entry.state == "reviewed" for entry in report.coverage):
        summary = "No problem was confirmed in what was read."
    elif report.coverage:
        summary = "" if gap else "There is nothing to review: every file was skipped."
    else:
        summary = "There is nothing to review: the change is empty."
    # Code states these itself, so that they do not depend on the writer's passing them on.
    silenced = contested(report, settings.rules)
    warning = "This change silences a serious finding of its own, so a person has to accept it."
    return "\n\n".join(filter(None, [gap, warning if silenced else None, _scope(report), summary]))


def _scope(report: Report) -> str | None:
    if report.verdict != "CHECKS_PASSED":
        return None
    if all(entry.state == "skipped" for entry in report.coverage):
        return "Checked: secrets. Not checked: what the skipped files do."
    return (
        "Checked: secrets, the analysers' rules and a checklist of common flaws. Not checked: "
        "whether the logic is right, which takes a capable model or a person."
    )


def _plainly(serious: list[Finding], lesser: int, language: Language) -> str:
    lines = [say(language, "Fix before merging: {place}", place=_place(f)) for f in serious]
    rest = say(language, "Findings that can wait: {count}.", count=lesser)
    return "\n".join(lines + [rest] * bool(lesser))


def _place(finding: Finding) -> str:
    return f"{finding.file}:{finding.line}"


def _line(finding: Finding) -> str:
    return f"{_place(finding)} ({finding.severity}): {finding.message}"


def _gap(report: Report) -> str | None:
    failed = sum(entry.state == "failed" for entry in report.coverage)
    if not failed:
        return None
    return (
        f"This review is incomplete: {failed} of {len(report.coverage)} files were not fully read."
    )
