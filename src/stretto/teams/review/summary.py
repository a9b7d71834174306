"""The summary of a review. A model says what the change does, and code states all the rest."""

from stretto.report.translation import N_, Language, gettext
from stretto.teams.review.findings import Finding
from stretto.teams.review.report import Report
from stretto.teams.review.settings import Settings
from stretto.teams.review.verdict import contested, doubts

MAX_PLACES_NAMED = 5
_SILENCED = N_("This change silences a serious finding of its own, so a person has to accept it.")
_DOUBTED = N_("A serious claim was neither confirmed nor refuted, so a person has to judge it.")
_NO_REPOSITORY = N_(
    "There was no repository, so nothing outside the change was checked, such as callers and tests."
)


def summarise(report: Report, settings: Settings) -> str:
    language = settings.lang
    gap, confirmed = _gap(report, language), [f for f in report.findings if f.counts]
    was_read = any(entry.state == "reviewed" for entry in report.coverage)
    if confirmed:
        findings = _to_fix(confirmed, language)
    else:
        findings = gettext(language, _no_findings(report, is_complete=not gap))
    warnings = {
        _SILENCED: contested(report, settings.rules),
        _DOUBTED: doubts(report),
        _NO_REPOSITORY: was_read and not report.has_repository,
    }
    given = [gettext(language, warning) for warning, applies in warnings.items() if applies]
    return "\n\n".join(
        filter(None, [report.overview, gap, findings, *given, _scope(report, language)])
    )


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


def _to_fix(confirmed: list[Finding], language: Language) -> str:
    serious = [f"{f.file}:{f.line}" for f in confirmed if f.is_serious]
    lines = []
    if places := list(dict.fromkeys(serious)):
        named = ", ".join(places[:MAX_PLACES_NAMED] + ["…"] * (len(places) > MAX_PLACES_NAMED))
        lines.append(gettext(language, "Fix before merging: {place}", place=named))
    if lesser := len(confirmed) - len(serious):
        lines.append(gettext(language, "Findings that can wait: {count}.", count=lesser))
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
