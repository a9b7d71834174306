"""A stored run's report, and what people make of its findings."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic import ValidationError

from stretto import Result, Team, UsageError
from stretto.report import Document, Finding
from stretto.store.feedback import OPEN, Answer, NewFeedback
from stretto.store.records import RunRecord
from stretto.store.store import Store
from stretto.teams.registry import built_in_teams, registered

MAX_NOTE_LENGTH = 10_000


class StoredReport(NamedTuple):
    team: Team
    document: Document
    output: Any


def team_of(run: RunRecord, served: Iterable[Team] = ()) -> Team | None:
    """The served or installed team that a run is of, going by its name."""
    return next(_namesakes(run, served), None)


def reporting_team(run: RunRecord, served: Iterable[Team] = ()) -> Team | None:
    """The team that would report on a run, going by its name."""
    return next((team for team in _namesakes(run, served) if team.has_report), None)


def _namesakes(run: RunRecord, served: Iterable[Team]) -> Iterator[Team]:
    origin, own = run.spec.origin, None
    with suppress(UsageError):  # A broken package must not take the page of its runs with it.
        own = registered(origin.target) if origin else None
    teams = (*served, *filter(None, [own]), *built_in_teams())
    return (team for team in teams if team.flow.name == run.flow)


async def stored_report(
    store: Store, run: RunRecord, served: Iterable[Team] = ()
) -> StoredReport | None:
    """A built-in team's output is known by its shape, since a user's flow may give it."""
    if not (run.has_output and (stored := await store.call(store.overview.output, run.id))):
        return None
    result: Result[Any] = Result(run.id, run.status, list(run.problems), run.usage)

    def read() -> StoredReport | None:
        for team in filter(None, (reporting_team(run, served), *built_in_teams())):
            with suppress(ValidationError):
                output = team.read_output(stored)
                if output is not NotImplemented and (report := team.report(output, result)):
                    return StoredReport(team, report, output)
        return None

    return await asyncio.to_thread(read)


async def findings_of(
    store: Store, run: RunRecord, served: Iterable[Team] = ()
) -> list[Finding] | None:
    """In the report's order. None if it has no report that takes feedback."""
    found = await stored_report(store, run, served)
    return found.document.findings() if found and found.team.takes_feedback else None


def takes_feedback(run: RunRecord, served: Iterable[Team] = ()) -> bool:
    """Going by its name, for a run that has no report to go by."""
    return bool((team := reporting_team(run, served)) and team.takes_feedback)


def feedback_on(finding: Finding, answer: Answer | None, note: str | None) -> NewFeedback:
    if note and len(note) > MAX_NOTE_LENGTH:
        raise UsageError(f"The note is over the limit of {MAX_NOTE_LENGTH:,} characters.")
    from stretto.teams.review.secrets.masking import Masker

    return NewFeedback(
        finding=finding.id,
        file=finding.file,
        line=finding.line,
        rule=finding.rule,
        category=finding.category,
        severity=finding.severity,
        evidence=finding.evidence,
        answer=answer or OPEN,
        note=note and Masker().prose(note),
        message=finding.message,
    )
