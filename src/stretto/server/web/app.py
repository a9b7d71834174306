"""Joins the routes, and puts the guard in front of them all."""

from importlib.metadata import version

from fastapi import FastAPI
from starlette.types import ASGIApp, Receive, Scope, Send

from stretto.server.service import Service
from stretto.server.web import api, dashboard, metrics
from stretto.server.web.api.openapi import describe
from stretto.server.web.api.streams import Streams
from stretto.server.web.errors import explain_errors
from stretto.server.web.guard import Guard


def create_app(service: Service, token: str, streams: Streams | None = None) -> ASGIApp:
    """`service` must be open for as long as the app is served."""
    app = FastAPI(
        title="Stretto",
        version=version("stretto"),
        openapi_url=f"{api.PREFIX}/openapi.json",
        # These pages load their scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        # Traces are for runs. An open dashboard would bury them under its own requests.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service, app.state.streams = service, streams or Streams()
    explain_errors(app)
    dashboard.show_errors_as_pages(app)
    app.include_router(api.router)
    app.include_router(dashboard.router)
    app.include_router(metrics.router)
    describe(app, service.offers.values())
    # Outside the app, so that the reply to an unforeseen error is guarded too.
    return Guard(_routed_as_sent(app), token)


def _routed_as_sent(app: ASGIApp) -> ASGIApp:
    """Route before decoding, or the run `a/events` would pass for the events of `a`."""

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        await app({**scope, "path": scope["raw_path"].decode()}, receive, send)

    return route
