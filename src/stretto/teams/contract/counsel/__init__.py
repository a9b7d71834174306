"""How a capable model reviews a contract: it reads it whole, and drafts for all of it at once."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from stretto import Failed, Profile, tokens_in
from stretto.report.translation import gettext
from stretto.teams.contract.counsel import changes, specialists
from stretto.teams.contract.counsel.briefing import MAX_TURNS, Briefing, briefings_of, room_in
from stretto.teams.contract.counsel.drafting import (
    ISSUES_AT_ONCE,
    ROUNDS,
    Drafting,
    Proposal,
    docket,
)
from stretto.teams.contract.matter import CaseFile, Matter
from stretto.teams.contract.report import Finding
from stretto.teams.contract.settlement import Review, by_severity, failure_of

_READERS = specialists.risk, specialists.compliance, specialists.comparison


async def review(case: CaseFile, profile: Profile) -> Review:
    briefings, review = briefings_of(case, profile), Review()
    # A provider caches a prefix only once it has read it, so one short call goes ahead.
    if isinstance(summary := await specialists.summary(briefings[0]), Failed):
        review.gaps.append(failure_of(case, "summary", summary.reason))
    else:
        review.deal, side = summary
        if side:
            case.take_side(side)
    await _apply_playbook(briefings, review)
    if case.round:
        review.round, findings = await changes.judge(briefings, case.round)
        review.findings = [*findings, *review.findings]
    if not review.failures:
        await _read_whole(briefings, review)
    if review.failures:
        provisional = gettext(
            case.language,
            "This conclusion is provisional, and no amendment was drafted, because {failure}",
            failure=next(iter(review.failures.values())),
        )
        review.findings = [
            finding if finding.severity == "low" else replace(finding, unfinished=provisional)
            for finding in review.findings
        ]
    else:
        await _amend(briefings, review)
    return review


def max_calls(matter: Matter, profile: Profile) -> int:
    """Every agent of every part, with all of its turns, if each clause had an issue."""
    clauses = [*matter.document.clauses, *(matter.template.clauses if matter.template else ())]
    parts = 1 + 3 * sum(tokens_in(clause.text) + 10 for clause in clauses) // room_in(profile)
    checks = len(matter.playbook.topics) + len(matter.playbook.compliance)
    batches = parts + (len(clauses) + checks) // ISSUES_AT_ONCE
    if matter.previous:
        # A change is some words long, and a full request holds more than half of its room.
        size = sum(tokens_in(c.text) for c in (*matter.previous.clauses, *matter.document.clauses))
        batches += parts + size // (10 * changes.CHANGES_AT_ONCE)
        batches += 4 * changes.ROOM_SHARE * size // room_in(profile)
    return (1 + parts * (len(_READERS) + 1) + batches * 2 * ROUNDS) * (MAX_TURNS + 1)


async def _apply_playbook(briefings: Sequence[Briefing], review: Review) -> None:
    case = briefings[0].case
    work = [(reader, briefing) for briefing in briefings for reader in _READERS]
    readings = await asyncio.gather(*(reader(briefing) for reader, briefing in work))
    absent: list[Finding] = []
    for (reader, briefing), reading in zip(work, readings, strict=True):
        if isinstance(reading, Failed):
            failure = failure_of(case, reader.__name__, reading.reason)
            review.failures |= dict.fromkeys(briefing.clauses, failure)
            continue
        review.findings += reading.findings
        review.advantages += reading.advantages
        review.present |= reading.present
        absent += reading.absent.values()
    judged: dict[str, Finding] = {}
    for finding in by_severity(absent):
        judged.setdefault(finding.points[0].topic, finding)
    if len(briefings) == 1:
        # One who read it all may fault a topic for what it lacks, although a clause touches on it.
        faulted = (judged.pop(name) for name in sorted(review.present & judged.keys()))
        review.findings += [finding for finding in faulted if finding.severity != "low"]
    review.add_missing(case, judged)
    review.findings = list(dict.fromkeys(review.findings))


async def _read_whole(briefings: Sequence[Briefing], review: Review) -> None:
    case = briefings[0].case
    known = (docket(case, each) for each in _issues_by_part(briefings, review.findings))
    readings = await asyncio.gather(*map(specialists.whole, briefings, known))
    for briefing, reading in zip(briefings, readings, strict=True):
        if isinstance(reading, Failed):
            failure = failure_of(case, "whole", reading.reason)
            review.failures |= dict.fromkeys(briefing.clauses, failure)
        else:
            review.findings = list(dict.fromkeys([*review.findings, *reading]))


async def _amend(briefings: Sequence[Briefing], review: Review) -> None:
    """One batch after another, so that each is checked against the amendments before it."""
    agreed: list[Proposal] = []
    amended: dict[Finding, Finding] = {}
    for briefing, issues in zip(
        briefings, _issues_by_part(briefings, review.findings), strict=True
    ):
        for start in range(0, len(issues), ISSUES_AT_ONCE):
            batch = issues[start : start + ISSUES_AT_ONCE]
            amended.update(
                zip(batch, await Drafting(briefing, batch, agreed).amended(), strict=True)
            )
    review.findings = [amended.get(finding, finding) for finding in review.findings]


def _issues_by_part(
    briefings: Sequence[Briefing], findings: Sequence[Finding]
) -> list[list[Finding]]:
    """The findings above low. Missing clauses go with the first part."""
    part_of = {id: part for part, briefing in enumerate(briefings) for id in briefing.clauses}
    issues: list[list[Finding]] = [[] for _ in briefings]
    for finding in findings:
        if finding.severity != "low":
            issues[part_of[finding.clause] if finding.clause else 0].append(finding)
    return issues
