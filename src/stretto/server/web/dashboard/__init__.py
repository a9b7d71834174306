"""The dashboard's pages. They only read: whatever a page does, it does through the API."""

from fastapi import APIRouter, Depends

from stretto.server.web.dashboard import assets, pulse
from stretto.server.web.dashboard.rendering import error_page

__all__ = ["error_page", "router"]

router = APIRouter(include_in_schema=False)
router.include_router(assets.router)
for pages in (pulse,):
    router.include_router(pages.router, dependencies=[Depends(pulse.take_pulse)])
