"""A run's id as one segment of an address. An id is any printable text."""

from urllib.parse import unquote

from starlette.types import ASGIApp, Receive, Scope, Send

PREFIX = "/api/v1"
# Clients drop `.` and `..` from a path, even when encoded. No id starts with a hyphen.
_DOTS = {"-.": ".", "-..": ".."}


def run_id_in(segment: str) -> str:
    return _DOTS.get(segment) or unquote(segment)


def routed_as_sent(app: ASGIApp) -> ASGIApp:
    """Route before decoding, or the run `a/events` would pass for the events of `a`."""

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        await app({**scope, "path": scope["raw_path"].decode()}, receive, send)

    return route
