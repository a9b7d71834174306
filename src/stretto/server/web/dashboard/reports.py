"""A run's report. Its words are those that the command line prints."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from urllib.parse import quote

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from stretto.core import Status
from stretto.server.feedback import findings_in
from stretto.server.reports import stored_report
from stretto.server.web.dashboard.rendering import page
from stretto.server.web.dashboard.run.frame import Frame, frame
from stretto.server.web.serving import Serving
from stretto.store.feedback import FeedbackRecord
from stretto.teams import build, contract, review
from stretto.teams.build import wording as build_wording
from stretto.teams.contract.views import coverage, findings, highlights, overview, words
from stretto.teams.review.language import say
from stretto.teams.review.views import accounts, wording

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

router = APIRouter()

AnyFinding = review.Finding | contract.Finding


@dataclass(frozen=True)
class Entry:
    """A finding, with what is needed to accept or reject it."""

    finding: AnyFinding
    id: str
    place: str
    url: str
    feedback: FeedbackRecord | None


@router.get("/runs/{run_id:path}/report")
async def report_page(request: Request, service: Serving, run_id: str) -> HTMLResponse:
    store = service.store
    await service.run(run_id)
    around = await frame(service, run_id, "report")
    is_ok = around.run.status is Status.OK
    # A degraded run that is resumed has no report until it ends again.
    has_ended = is_ok or around.run.status is Status.DEGRADED
    report = await stored_report(store, run_id) if has_ended else None
    if report is None:
        return await page(request, "reports/page.html", frame=around)
    if isinstance(report, build.Report):
        context = {"frame": around, "report": report, **_BUILD_WORDS}
        return await page(request, "reports/build.html", **context)

    sections: Iterable[tuple[str, Sequence[AnyFinding]]]
    if isinstance(report, review.Report):
        template, said, sections = "review", _REVIEW_WORDS, wording.finding_sections(report)
        is_whole = all(entry.state != "failed" for entry in report.coverage)
    else:
        minor = words.MINOR(report.language), findings.minor(report)
        template, said, sections = "contract", _CONTRACT_WORDS, [*findings.sections(report), minor]
        is_whole = overview.is_whole(report)
    entries = _entries(around, report, await store.call(store.feedback.of_run, run_id))
    return await page(
        request,
        f"reports/{template}.html",
        frame=around,
        report=report,
        is_complete=is_ok and is_whole,
        groups=[(title, [entries[id(f)] for f in found]) for title, found in sections if found],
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
