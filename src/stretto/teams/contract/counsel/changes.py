"""A capable model's judgement of what the other side changed. Code has found the changes."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pydantic import BaseModel

from stretto import Failed, tokens_in
from stretto.teams.contract.counsel.briefing import Briefing
from stretto.teams.contract.report import Change, Finding, Point, Round
from stretto.teams.contract.rounds.views import marked_text
from stretto.teams.contract.search import locate_quote
from stretto.teams.contract.settlement import finding_of
from stretto.teams.ratings import Severity

CHANGES_AT_ONCE = 30
ROOM_SHARE = 4
"""The changes of one request take at most one part in this many of the contract's room."""


class Judgement(BaseModel):
    change: int
    title: str
    why: str
    severity: Severity
    ask: str
    fallback: str


class Judgements(BaseModel):
    judgements: list[Judgement]


async def judge(briefings: Sequence[Briefing], round: Round) -> tuple[Round, list[Finding]]:
    """The changes with their ratings, and a finding for each that needs an answer."""
    changes, findings = list(round.changes), []
    batches = list(_batches(briefings, changes))
    replies = await asyncio.gather(
        *(
            briefing.ask("changes", Judgements, "\n".join(lines.values()))
            for briefing, lines in batches
        )
    )
    for (briefing, lines), reply in zip(batches, replies, strict=True):
        said = {} if isinstance(reply, Failed) else {j.change: j for j in reply.judgements}
        for number in sorted(lines.keys() & said.keys()):
            judgement, change = said[number], changes[number - 1]
            why = briefing.for_people(judgement.why)
            changes[number - 1] = replace(change, severity=judgement.severity, assessment=why)
            if judgement.severity != "low":
                findings.append(_finding(briefing, change, judgement))
    return replace(round, changes=tuple(changes)), findings


def _batches(
    briefings: Sequence[Briefing], changes: Sequence[Change]
) -> Iterator[tuple[Briefing, dict[int, str]]]:
    """Each change goes with the part that has its clause. One that cannot fit is not judged."""
    part_of = {id: part for part, briefing in enumerate(briefings) for id in briefing.clauses}
    room = briefings[0].room // ROOM_SHARE
    batches: dict[int, list[dict[int, str]]] = defaultdict(lambda: [{}])
    for number, change in enumerate(changes, 1):
        if change.needs_judging and tokens_in(line := _listed(number, change)) <= room:
            own = batches[part_of.get(change.clause or 0, 0)]
            is_full = sum(map(tokens_in, [*own[-1].values(), line])) > room
            own += [{}] * (is_full or len(own[-1]) == CHANGES_AT_ONCE)
            own[-1][number] = line
    return ((briefings[part], lines) for part, own in batches.items() for lines in own)


def _listed(number: int, change: Change) -> str:
    notes = [
        "untracked" * change.untracked,
        f"moved from {change.sent_as}" * change.moved,
        f"the client's request, {change.outcome}" * bool(change.outcome),
    ]
    place = f"¶{change.clause}" if change.clause else "In a header or footer"
    text = marked_text(change.difference or change.concealed) or change.returned
    line = f"{number}. {place} ({'; '.join(filter(None, notes)) or 'new'}): {text}"
    if change.outcome == "changed":
        line += f"\n The client had asked for: {marked_text(change.request)}"
    return line


def _finding(briefing: Briefing, change: Change, judgement: Judgement) -> Finding:
    # A finding with no clause is a missing clause, so a header's goes with the first.
    clause = briefing.case.document.clause(change.clause or 1)
    point = Point(
        specialist="comparison",
        topic="change",
        title=briefing.for_people(judgement.title).rstrip(".。"),
        severity=judgement.severity,
        message=briefing.for_people(judgement.why),
        quote=locate_quote(change.returned, clause.text) or "",
        burdens="you" if briefing.case.parties else "unknown",
        ask=briefing.for_people(judgement.ask),
        fallback=briefing.for_people(judgement.fallback),
    )
    return finding_of(briefing.case, clause, point, briefing.cited_in(judgement.why))
