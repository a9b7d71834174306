"""Where a run's pages are. As in the API, its id is one segment, whatever text it is."""

from urllib.parse import quote

from fastapi import APIRouter
from fastapi.routing import APIRoute
from starlette.routing import Match
from starlette.types import Scope


def run_url(run_id: str) -> str:
    """Its address in the API is this, after the API's prefix."""
    return f"/runs/{'-' * (run_id in ('.', '..'))}{quote(run_id, safe='')}"


def run_router() -> APIRouter:
    """Its routes take `run: RunId`."""
    return APIRouter(prefix="/runs/{run}", route_class=_AsSent)


class _AsSent(APIRoute):
    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        """Before decoding, or the run `a/graph` would pass for the graph of `a`."""
        return super().matches({**scope, "path": scope["raw_path"].decode()})
