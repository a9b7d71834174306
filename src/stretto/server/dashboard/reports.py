"""A run's report, with Accept and Reject on each finding."""

from asyncio import to_thread
from collections import Counter
from collections.abc import Mapping, Sequence
from urllib.parse import quote

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse
from markupsafe import Markup

from stretto.report import Document, Finding, Section, to_html_fragment
from stretto.report.document import findings_in
from stretto.server.dashboard import rendering
from stretto.server.dashboard.rendering import page_of
from stretto.server.dashboard.view import frame
from stretto.server.routing import RunId, Serving
from stretto.store.feedback import FeedbackRecord
from stretto.teams.stored import stored_report

FINDINGS_IN_A_PAGE = 25
MAX_ITEMS_IN_A_LIST = 200

router = APIRouter(prefix="/runs/{run}")


@router.get("/report")
async def report_page(
    request: Request, service: Serving, run: RunId, page: int = 1
) -> HTMLResponse:
    store = service.store
    around = await frame(service, run, "report")
    if not (found := await stored_report(store, around.run, service.teams.values())):
        return await rendering.page(request, "report.html", frame=around, report=None)
    (_, document), given = found, await store.call(store.feedback.of_run, run)
    listed = page_of(list(findings_in(document.blocks)), page, FINDINGS_IN_A_PAGE)
    report = await to_thread(_with_feedback, document, listed.items, given, around.api)
    return await rendering.page(request, "report.html", frame=around, report=report, listed=listed)


def _with_feedback(
    document: Document, shown: Sequence[Finding], given: Mapping[str, FeedbackRecord], api: str
) -> Markup:
    macros = vars(rendering.templates.get_template("feedback.html").module)
    # A section's tally is of all its findings, and not only of those on this page.
    tallies: dict[str, Counter[str | None]] = {}
    for block in document.blocks:
        ids = [finding.id for finding in findings_in([block])]
        answers: Counter[str | None] = Counter(
            given[id].answer if id in given else None for id in ids
        )
        tallies |= dict.fromkeys(ids, answers)

    def controls(block: Section | Finding) -> Markup:
        if isinstance(block, Section):
            first = next(findings_in(block.blocks), None)
            return Markup(macros["tally"](tallies[first.id]) if first else "")
        url = f"{api}/findings/{quote(block.id, safe='')}"
        return Markup(macros["form"](url, block.full_place, given.get(block.id)))

    return to_html_fragment(document.showing(shown), controls, MAX_ITEMS_IN_A_LIST)
