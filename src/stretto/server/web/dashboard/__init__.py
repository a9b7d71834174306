"""The dashboard's pages. They only read: whatever a page does, it does through the API."""

from fastapi import APIRouter, Depends

from stretto.server.web.dashboard import agents, assets, inbox, pulse, reports, run, runs, trends
from stretto.server.web.dashboard.errors import show_errors_as_pages

__all__ = ["router", "show_errors_as_pages"]

router = APIRouter(include_in_schema=False)
router.include_router(assets.router)
for pages in (pulse, runs, run, reports, agents, inbox, trends):
    router.include_router(pages.router, dependencies=[Depends(pulse.take_pulse)])
