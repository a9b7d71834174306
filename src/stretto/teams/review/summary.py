"""The summary of a review. A model words it, but code states every gap and warning."""

from dataclasses import dataclass

from stretto import Failed, Profile
from stretto.report.translation import N_, Language, gettext, labelled, with_aside
from stretto.teams.review.agents import agent, prompt
from stretto.teams.review.findings import Finding
from stretto.teams.review.language import finding_in_language
from stretto.teams.review.report import Report
from stretto.teams.review.settings import Settings
from stretto.teams.review.verdict import contested

TOP_PROBLEMS = 5
SMALL_MODEL_TOKENS = 350
# Given fewer serious findings than this, a small model fills its paragraph with invented ones.
SMALL_MODEL_NEEDS = 2
_SILENCED = N_("This change silences a serious finding of its own, so a person has to accept it.")


@dataclass(frozen=True)
class _SummaryInput:
    verdict: str
    problems: list[str]
    missing: str | None


async def summarise(report: Report, profile: Profile, settings: Settings) -> str:
    language = settings.lang
    gap, confirmed = _gap(report, language), [f for f in report.findings if f.counts]
    serious = [f for f in confirmed[:TOP_PROBLEMS] if f.severity in ("critical", "high")]
    if not confirmed:  # A model could only invent findings.
        summary = gettext(language, _no_findings(report, is_complete=not gap))
    elif profile.small and len(serious) < SMALL_MODEL_NEEDS:
        summary = _without_a_model(serious, len(confirmed) - len(serious), language)
    else:
        adjustment, problems = settings.agents.writer, confirmed[:TOP_PROBLEMS]
        role = adjustment.brief(prompt("writer"))
        task = prompt("brief") + (prompt("chinese") if language == "zh" else "")
        limit = SMALL_MODEL_TOKENS if profile.small else None
        writer = agent("writer", adjustment, role, task, input=_SummaryInput, max_tokens=limit)
        # With no line numbers, so that moved code gives the same prompt.
        briefly = [f"{f.file} ({f.severity}): {f.message}" for f in problems]
        words = await writer.optional()(_SummaryInput(report.verdict, briefly, gap))
        summary = _listed(problems, language) if isinstance(words, Failed) else words
    # Code states these itself, so that they do not depend on the writer's passing them on.
    warning = gettext(language, _SILENCED) if contested(report, settings.rules) else None
    return "\n\n".join(filter(None, [gap, warning, _scope(report, language), summary]))


def _no_findings(report: Report, *, is_complete: bool) -> str:
    if any(suppression.hides for suppression in report.suppressions) or report.baselined:
        return N_("No problem stands, apart from those that are suppressed or in the baseline.")
    if any(entry.state == "reviewed" for entry in report.coverage):
        return N_("No problem was confirmed in what was read.")
    if report.coverage:
        return N_("There is nothing to review: every file was skipped.") if is_complete else ""
    return N_("There is nothing to review: the change is empty.")


def _scope(report: Report, language: Language) -> str | None:
    if report.verdict != "CHECKS_PASSED":
        return None
    if all(entry.state == "skipped" for entry in report.coverage):
        return gettext(language, "Checked: secrets. Not checked: what the skipped files do.")
    return gettext(
        language,
        "Checked: secrets, the analysers' rules and a checklist of common flaws. Not checked: "
        "whether the logic is right, which takes a capable model or a person.",
    )


def _without_a_model(serious: list[Finding], lesser: int, language: Language) -> str:
    lines = [gettext(language, "Fix before merging: {place}", place=_place(f)) for f in serious]
    rest = gettext(language, "Findings that can wait: {count}.", count=lesser)
    return "\n".join(lines + [rest] * bool(lesser))


def _place(finding: Finding) -> str:
    return f"{finding.file}:{finding.line}"


def _listed(problems: list[Finding], language: Language) -> str:
    lines = []
    for finding in (finding_in_language(problem, language) for problem in problems):
        place = with_aside(language, _place(finding), gettext(language, finding.severity))
        lines.append(labelled(language, place, finding.message))
    return "\n".join(lines)


def _gap(report: Report, language: Language) -> str | None:
    failed = sum(entry.state == "failed" for entry in report.coverage)
    if not failed:
        return None
    return gettext(
        language,
        "This review is incomplete: {failed} of {total} files were not fully read.",
        failed=failed,
        total=len(report.coverage),
    )
