"""A run's report. Its words are those that the command line prints."""

from asyncio import to_thread
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from urllib.parse import quote

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from stretto.core import Status
from stretto.server.dashboard import rendering
from stretto.server.dashboard.rendering import page_of
from stretto.server.dashboard.view import Frame, frame
from stretto.server.feedback import findings_in
from stretto.server.reports import stored_report
from stretto.server.routing import RunId, Serving
from stretto.store.feedback import FeedbackRecord
from stretto.teams import build, contract, review
from stretto.teams.build import wording as build_wording
from stretto.teams.contract.views import coverage, findings, highlights, overview, words
from stretto.teams.review.language import say
from stretto.teams.review.views import accounts, wording

FINDINGS_IN_A_PAGE = 25

_REVIEW_WORDS = {"say": say, "wording": wording, "accounts": accounts}
_BUILD_WORDS = {"build": build_wording, **_REVIEW_WORDS}
_CONTRACT_WORDS = {
    "words": words,
    "overview": overview,
    "findings": findings,
    "highlights": highlights,
    "accounts": coverage.accounts,
    "problem_lines": accounts.problem_lines,
}

router = APIRouter(prefix="/runs/{run}")

AnyFinding = review.Finding | contract.Finding


@dataclass(frozen=True, eq=False)
class Entry:
    """A finding, with what is needed to accept or reject it."""

    finding: AnyFinding
    id: str
    place: str
    url: str
    feedback: FeedbackRecord | None


@dataclass(frozen=True)
class Group:
    title: str
    entries: list[Entry]
    shown: list[Entry]
    """Those that are on this page."""


@router.get("/report")
async def report_page(
    request: Request, service: Serving, run: RunId, page: int = 1
) -> HTMLResponse:
    store = service.store
    around = await frame(service, run, "report")
    is_ok = around.run.status is Status.OK
    # A degraded run that is resumed has no report until it ends again.
    has_ended = is_ok or around.run.status is Status.DEGRADED
    report = await stored_report(store, run) if has_ended else None
    if report is None:
        return await rendering.page(request, "reports/page.html", frame=around)
    if isinstance(report, build.Report):
        context = {"frame": around, "report": report, **_BUILD_WORDS}
        return await rendering.page(request, "reports/build.html", **context)

    sections: Iterable[tuple[str, Sequence[AnyFinding]]]
    if isinstance(report, review.Report):
        template, said, sections = "review", _REVIEW_WORDS, wording.finding_sections(report)
        is_whole = all(entry.state != "failed" for entry in report.coverage)
    else:
        template, said, sections = "contract", _CONTRACT_WORDS, findings.all_sections(report)
        is_whole = overview.is_whole(report)
    given = await store.call(store.feedback.of_run, run)
    entries = await to_thread(_entries, around, report, given)
    titled = [(title, [entries[id(finding)] for finding in found]) for title, found in sections]
    listed = page_of([entry for _, found in titled for entry in found], page, FINDINGS_IN_A_PAGE)
    groups = (
        Group(title, found, [e for e in listed.items if e in found]) for title, found in titled
    )
    return await rendering.page(
        request,
        f"reports/{template}.html",
        frame=around,
        report=report,
        is_complete=is_ok and is_whole,
        listed=listed,
        groups=[group for group in groups if group.shown],
        **said,
    )


def _entries(
    around: Frame, report: review.Report | contract.Report, given: dict[str, FeedbackRecord]
) -> dict[int, Entry]:
    """By each finding's identity, since two with different ids can compare as equal."""
    found: Sequence[AnyFinding] = report.findings
    entries = {}
    for finding, named in zip(found, findings_in(report) or (), strict=True):
        url = f"{around.api}/findings/{quote(named.id, safe='')}"
        entries[id(finding)] = Entry(finding, named.id, named.place, url, given.get(named.id))
    return entries
