"""A run's report, with Accept and Reject on each finding."""

from asyncio import to_thread
from collections import Counter
from collections.abc import Mapping
from urllib.parse import quote

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse
from markupsafe import Markup

from stretto.report import Document, Finding, Section, to_html_fragment
from stretto.report.document import findings_in
from stretto.report.html import Controls, Renderer
from stretto.runtime import Deliverable
from stretto.server.dashboard import rendering
from stretto.server.dashboard.listings import lay_out
from stretto.server.dashboard.rendering import page_of
from stretto.server.dashboard.view import frame
from stretto.server.downloads import Finished, finished
from stretto.server.routing import RunId, Serving
from stretto.store.feedback import FeedbackRecord

FINDINGS_IN_A_PAGE = 25
MAX_ITEMS_IN_A_LIST = 200

router = APIRouter(prefix="/runs/{run}")


@router.get("/report")
async def report_page(
    request: Request, service: Serving, run: RunId, page: int = 1
) -> HTMLResponse:
    store = service.store
    around = await frame(service, run, "report")
    done = await finished(service, around.run) if around.run.has_output else None
    given = await store.call(store.feedback.of_run, run)
    shown = await to_thread(_shown, done, given, around.api, page) if done else {}
    context = {"report": None, "layout": None} | shown
    return await rendering.page(request, "report.html", frame=around, given=given, **context)


def _shown(
    done: Finished, given: Mapping[str, FeedbackRecord], api: str, page: int
) -> dict[str, object]:
    if not (done.team and (document := done.team.report(done.output, done.result))):
        return {}
    files = done.deliverables(given)
    controls = _with_inclusion(_controls(document, given, api), files)
    if done.value is not None and (listings := done.team.listings(done.value, done.output)):
        render = Renderer(document.language, controls, MAX_ITEMS_IN_A_LIST)
        return {"files": files, "render": render, "layout": lay_out(document, listings, page)}
    listed = page_of(list(findings_in(document.blocks)), page, FINDINGS_IN_A_PAGE)
    report = to_html_fragment(document.showing(listed.items), controls, MAX_ITEMS_IN_A_LIST)
    return {"files": files, "report": report, "listed": listed}


def _with_inclusion(controls: Controls, files: Mapping[str, Deliverable]) -> Controls:
    """Each finding also says whether it goes into the main file."""
    name, file = next(iter(files.items()), ("", None))
    if not (file and file.includes):
        return controls
    inclusion = vars(rendering.templates.get_template("downloads.html").module)["inclusion"]
    return lambda block: Markup(inclusion(name, file, getattr(block, "id", ""))) + controls(block)


def _controls(document: Document, given: Mapping[str, FeedbackRecord], api: str) -> Controls:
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

    return controls
