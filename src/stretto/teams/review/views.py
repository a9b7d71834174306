"""A review's report as people read it, in the report's language."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from stretto import Result, Status
from stretto import report as blocks
from stretto.report import (
    Block,
    Bullets,
    Code,
    Details,
    Document,
    Fields,
    Names,
    Paragraph,
    Quote,
    Scores,
    Section,
    Span,
    Tone,
    Verdict,
    finding_id,
)
from stretto.report.runs import problems_section, run_line
from stretto.report.translation import N_, Language, gettext, ngettext, with_aside
from stretto.teams.ratings import VERDICT_TONES
from stretto.teams.review.findings import Finding, Place, Proof
from stretto.teams.review.report import Report, Suppression
from stretto.teams.review.verdict import doubts

MAX_UNREMARKABLE_SHOWN = 20

# Both in the order in which they are shown.
_STATE_TONES: dict[str, Tone] = {"failed": "bad", "skipped": "muted", "reviewed": "good"}
_OUTCOME_TONES: dict[str, Tone] = {
    "reproduced": "bad",
    "not run": "muted",
    "held": "good",
}


def document(report: Report, result: Result[Any]) -> Document:
    language = report.language
    confirmed = [finding for finding in report.findings if finding.counts]
    unconfirmed = [finding for finding in report.findings if not finding.counts]

    def section(title: str, findings: Iterable[Finding], *, is_folded: bool = False) -> Section:
        cards = [finding_block(finding, language) for finding in findings]
        title = with_aside(language, gettext(language, title), f"{len(cards):,}" * is_folded)
        return Section(title, cards, is_folded=is_folded)

    coverage = [group for state in _STATE_TONES for group in coverage_groups(report, state)]
    body: list[Block] = [
        section(N_("Must be fixed"), (f for f in confirmed if f.is_serious)),
        section(N_("Should be fixed"), (f for f in confirmed if f.severity == "medium")),
        section(N_("Minor"), (f for f in confirmed if f.severity == "low"), is_folded=True),
        section(N_("Unconfirmed"), unconfirmed, is_folded=not doubts(report)),
        *([] if report.findings else [_no_findings(report, result)]),
        _set_aside(N_("Fixed since the last review"), report.fixed, language),
        _set_aside(N_("Dismissed by the verifier"), report.dismissed, language, with_reason=True),
        _set_aside(N_("Rejected before, and so left out"), report.rejected, language),
        _behaviour_changes(report),
        _suppressions(report, is_new=True),
        _suppressions(report, is_new=False),
        *([baseline_line(report)] if report.baselined else []),
        _trials(report),
        Section(coverage_title(report), coverage or [Bullets([])], is_aside=True),
        problems_section(result.problems, language),
    ]
    verdict = Verdict(
        gettext(language, report.verdict),
        VERDICT_TONES[report.verdict],
        score_line(report),
        [*_scores(report), report.summary],
        is_complete=is_complete(report, result),
    )
    title, footer = gettext(language, "Review"), [run_line(result, language)]
    if any(finding.fix and finding.fix.edits for finding in report.findings):
        command = shlex.join(["stretto", "fix", result.id])
        footer.insert(0, gettext(language, "To apply the patches: {command}", command=command))
    return Document(title, body, verdict=verdict, language=language, footer=footer)


def finding_block(finding: Finding, language: Language) -> blocks.Finding:
    place = f"{finding.file}:{finding.line}"
    return blocks.Finding(
        id=finding.fingerprint or finding_id(f"{place} {finding.category} {finding.message}"),
        shows_id=bool(finding.fingerprint),
        severity=finding.severity,
        place=place,
        note=labels(finding, language),
        message=finding.message,
        blocks=list(_evidence_and_fix(finding, language)),
        file=finding.file,
        line=finding.line,
        rule=finding.rule,
        category=finding.category,
        evidence=finding.evidence,
    )


def is_complete(report: Report, result: Result[Any]) -> bool:
    return result.status is Status.OK and all(e.state != "failed" for e in report.coverage)


def score_line(report: Report) -> str:
    language = report.language
    if report.score is not None:
        if report.risk is None:
            return gettext(language, "Score {score}/10, security risk: none", score=report.score)
        risk = gettext(language, report.risk)
        return gettext(
            language, "Score {score}/10, security risk: {risk}", score=report.score, risk=risk
        )
    was_read = any(entry.state != "skipped" for entry in report.coverage)
    if report.verdict == "CHECKS_PASSED" or (report.findings and not was_read):
        return gettext(language, "No score: only checks were run")
    if was_read:
        return gettext(language, "No score: the review is incomplete")
    return gettext(language, "No score: nothing was reviewed")


def labels(finding: Finding, language: Language) -> str:
    category, evidence = gettext(language, finding.category), gettext(language, finding.evidence)
    age = [
        gettext(language, "already there") if finding.is_preexisting else None,
        gettext(language, "reported before") if finding.is_carried_over else None,
    ]
    return ", ".join(filter(None, [category, finding.cwe, evidence, finding.rule, *age]))


def further_claims(finding: Finding, language: Language) -> list[str]:
    return [gettext(language, "Also: {message}", message=message) for message in finding.also]


def suggestion_line(finding: Finding, language: Language) -> str:
    return gettext(language, "Fix: {suggestion}", suggestion=finding.suggestion)


def proof_title(proof: Proof, language: Language) -> str:
    return {
        "example": gettext(language, "Proof: it contradicts a documented example."),
        "test": gettext(language, "Proof: an existing test fails."),
        "new test": gettext(
            language, "Proof: this test passes before the change, and fails after it."
        ),
        "crash": gettext(language, "Proof: it crashes on input that worked before."),
        "hang": gettext(language, "Proof: it hangs on input that worked before."),
    }[proof.contradicts]


def proof_rows(proof: Proof, language: Language) -> list[tuple[str, str]]:
    rows = [
        (gettext(language, "Input"), proof.input),
        (gettext(language, "Before"), proof.before),
        (gettext(language, "After"), proof.after),
        (gettext(language, "Expected"), proof.expected),
    ]
    return [(label, value.rstrip("\n")) for label, value in rows if value is not None]


def hidden_lines(suppression: Suppression, language: Language) -> list[str]:
    return [
        gettext(
            language,
            "Hides ({severity}, line {line}): {message}",
            severity=gettext(language, finding.severity),
            line=finding.line,
            message=finding.message,
        )
        for finding in suppression.hides
    ] or [gettext(language, "Hides no finding in this review.")]


def baseline_line(report: Report) -> str:
    return gettext(
        report.language,
        "Findings that the baseline knows (these decide nothing): {count}",
        count=len(report.baselined),
    )


def coverage_title(report: Report) -> str:
    language, states = report.language, Counter(entry.state for entry in report.coverage)
    counts = {
        "reviewed": ngettext(
            language, "{n} file reviewed", "{n} files reviewed", states["reviewed"]
        ),
        "skipped": ngettext(language, "{n} file skipped", "{n} files skipped", states["skipped"]),
        "failed": ngettext(language, "{n} file failed", "{n} files failed", states["failed"]),
    }
    shown = ", ".join(text for state, text in counts.items() if state in states)
    return gettext(language, "Coverage: {counts}", counts=shown or gettext(language, "no files"))


def coverage_groups(report: Report, state: str) -> list[Names]:
    """The files in that state, by reason. Many that were plainly reviewed are only counted."""
    files: defaultdict[str | None, list[str]] = defaultdict(list)
    for entry in report.coverage:
        if entry.state == state:
            files[entry.reason].append(entry.file)
    title = gettext(report.language, state)
    return [
        Names(f"{title} ({reason})" if reason else title, names, _STATE_TONES[state])
        for reason, names in files.items()
        if (state, reason) != ("reviewed", None) or len(names) <= MAX_UNREMARKABLE_SHOWN
    ]


def _scores(report: Report) -> Iterator[Scores]:
    if report.scores is None:
        return
    language, scores = report.language, vars(report.scores)
    names = "security", "quality", "structure", "complexity", "readability"
    summary = gettext(
        language,
        "Security {security}, quality {quality} (structure {structure}, "
        "complexity {complexity}, readability {readability})",
        **scores,
    )
    yield Scores([(gettext(language, name).capitalize(), scores[name]) for name in names], summary)


def _set_aside(
    title: str, findings: Sequence[Finding], language: Language, *, with_reason: bool = False
) -> Section:
    """Findings that decide nothing and take no feedback."""
    items: list[Paragraph | Bullets] = []
    for finding in findings:
        items.append(
            Paragraph((Span(f"{finding.file}:{finding.line}", "code"), "  ", finding.message))
        )
        if with_reason and finding.reason:
            places = ", ".join(_place(cited, language) for cited in finding.citations)
            items.append(
                Bullets([Paragraph(with_aside(language, finding.reason, places), "muted")])
            )
    title = with_aside(language, gettext(language, title), f"{len(findings):,}")
    return Section(title, [Bullets(items)] if items else [], is_folded=True)


def _lines(places: Sequence[Place], language: Language) -> Bullets:
    return Bullets([(_place(place, language), "  ", Span(place.quote, "code")) for place in places])


def _place(place: Place, language: Language) -> str:
    side = gettext(language, "before the change") if place.in_base else ""
    return with_aside(language, f"{place.file}:{place.line}", side)


def _no_findings(report: Report, result: Result[Any]) -> Block:
    if is_complete(report, result):
        return Details("", [gettext(report.language, "No findings")])
    return Details("", [gettext(report.language, "No findings in the part that was reviewed")])


def _evidence_and_fix(finding: Finding, language: Language) -> Iterator[Block]:
    yield from further_claims(finding, language)
    if finding.quote:
        yield Quote(Span(finding.quote, "code"))
    if finding.places:
        yield Section(gettext(language, "Also at:"), [_lines(finding.places, language)])
    if finding.reason:
        yield gettext(language, "Verifier: {reason}", reason=finding.reason)
    shown = {
        (finding.file, finding.line, False),
        *((p.file, p.line, False) for p in finding.places),
    }
    if cited := [p for p in finding.citations if (p.file, p.line, p.in_base) not in shown]:
        yield Section(gettext(language, "Evidence:"), [_lines(cited, language)])
    if finding.proof:
        rows = [(label, Span(text, "code")) for label, text in proof_rows(finding.proof, language)]
        blocks: list[Code | Fields] = [Fields(rows)]
        if finding.proof.contradicts == "new test":
            blocks = [Code(finding.proof.input), Fields(rows[1:])]
        yield Section(proof_title(finding.proof, language), blocks)
    if finding.suggestion:
        yield suggestion_line(finding, language)
    if finding.fix:
        tested = gettext(language, "Patch (the reproduction passes with it):")
        title = tested if finding.fix.is_tested else gettext(language, "Patch (not tested):")
        yield Section(title, [Code(finding.fix.patch, "diff")])


def _suppressions(report: Report, *, is_new: bool) -> Section:
    language = report.language
    tone: Tone = "warn" if is_new else "muted"
    items: list[Span | Bullets] = []
    for each in report.suppressions:
        if each.is_new == is_new:
            items.append(Span(f"{each.file}:{each.line}  {each.comment}", "code", tone))
            items.append(Bullets(hidden_lines(each, language)))
    added = gettext(language, "Suppressions that this change adds")
    title = added if is_new else gettext(language, "Suppressions that were there already")
    return Section(title, [Bullets(items)] if items else [])


def _behaviour_changes(report: Report) -> Section:
    items = [
        (Span(f"{trial.file}: {trial.subject}", "strong", "warn"), "  ", Span(trial.detail, "code"))
        for trial in report.trials
        if trial.outcome == "differs"
    ]
    title = gettext(report.language, "Behaviour changes (check that they are meant)")
    return Section(title, [Bullets(items)] if items else [])


def _trials(report: Report) -> Section:
    """The most telling first. Many that held are only counted."""
    language, outcomes = report.language, Counter(trial.outcome for trial in report.trials)
    counts = ", ".join(f"{gettext(language, name)} {n:,}" for name, n in outcomes.items())
    items = [
        (
            Span(gettext(language, outcome), "strong", tone),
            "  ",
            Span(f"{trial.file}: {trial.subject}", "code"),
            f" ({trial.detail})" if trial.detail else "",
        )
        for outcome, tone in _OUTCOME_TONES.items()
        if outcome != "held" or outcomes["held"] <= MAX_UNREMARKABLE_SHOWN
        for trial in report.trials
        if trial.outcome == outcome
    ]
    title = gettext(language, "Trials: {counts}", counts=counts)
    has_others = outcomes.keys() - {"differs"}
    return Section(title, [Bullets(items)] if has_others else [], is_aside=True)
