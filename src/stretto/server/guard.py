"""The one check that every request passes: its host, its origin, its token and its body.

A browser sends a cookie to every port of a host, so the dashboard has none. Its session key is kept
in `localStorage`, which belongs to one origin, port included. A navigation cannot send that key, so
it gets the loader page, whose script asks for the same address with the key in a header.
"""

import asyncio
import re
import secrets

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stretto.documents.strict_json import read_json

MAX_FILE_DATA_BYTES = 44_000_000
"""Beside the rest of a run's input: room for the largest `File` in base64."""
MAX_BODY_BYTES = 4_000_000
MAX_DEPTH = 64
BODY_SECONDS = 30
MAX_UPLOAD_BYTES = 100_000_000
UPLOAD_SECONDS = 300

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    # No other site gets a referrer. Under `no-referrer`, our own forms would send `Origin: null`.
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_FILE_DATA = re.compile(rb'"data"\s*:\s*"[A-Za-z0-9+/=\\]{1000,}+"')
# Any port, so that a tunnel works. A site that rebinds its name to loopback still sends that name.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)
# These ship in the package, and a browser loads them without a key.
_ASSET = re.compile(rb"/static/[\w-]+\.\w+")
_UPLOAD = re.compile(rb"/api/v1/teams/[^/]+/(runs|preview)")
_NO_TOKEN = (
    "The token is missing or wrong. Open the link that stretto serve printed, or send the header "
    "Authorization: Bearer TOKEN"
)

_TOO_LARGE = f"The body is over {MAX_BODY_BYTES // 10**6} MB. Send less at a time."
_UPLOAD_TOO_LARGE = f"The upload is over {MAX_UPLOAD_BYTES // 10**6} MB. Send less at a time."
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"

_LOADER = """<!doctype html>
<meta charset="utf-8">
<script src="/static/loader.js" data-session="{session}"></script>
<noscript>The dashboard needs JavaScript.</noscript>
"""
_LOCKED = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Token needed · Stretto</title>
<link rel="icon" href="/static/icon.svg" type="image/svg+xml">
<link rel="stylesheet" href="/static/locked.css">
<main>
<h1>This dashboard needs its token</h1>
<p>Open the link that <code>stretto serve</code> printed in its terminal. After a restart, open the
link again. The browser must let this address store data.</p>
<p>If you set <code>STRETTO_TOKEN</code>, add <code>?token=</code> and its value to this
address.</p>
</main>
"""


class Guard:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token
        # What a browser keeps. It is not the token, so it is worth nothing to the next program that
        # listens on this port.
        self._session = secrets.token_urlsafe(32)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        request, app = Request(scope, receive), self._app
        try:
            _require_own_site(request)
            # A token has no space, so one stands for a plus that was pasted into the address.
            in_link = request.query_params.get("token", "").replace(" ", "+")
            if (
                request.method == "GET"
                and not _is_for_the_api(request)
                and _is(in_link, self._token)
            ):
                app = HTMLResponse(_LOADER.format(session=self._session))
            else:
                self._require_key(request)
                if request.method == "POST" and _UPLOAD.fullmatch(scope["raw_path"]):
                    receive = _bounded_upload(request)
                else:
                    receive = _replaying(await _read_body(request), receive)
        except HTTPException as refusal:
            app = _refused(request, refusal)
        except ClientDisconnect:
            return
        await app(scope, receive, send_guarded)

    def _require_key(self, request: Request) -> None:
        if _ASSET.fullmatch(request.scope["raw_path"]):
            return
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        is_known = any(_is(bearer.strip(), key) for key in (self._token, self._session))
        if scheme.lower() != "bearer" or not is_known:
            raise HTTPException(401, _NO_TOKEN, {"WWW-Authenticate": "Bearer"})


def _require_own_site(request: Request) -> None:
    headers = request.headers
    if not _LOOPBACK.fullmatch(host := headers.get("host", "")):
        raise HTTPException(403, "This server answers only as 127.0.0.1 or localhost.")
    own = f"http://{host}".lower()
    # A page on another port counts as the same site.
    is_foreign = headers.get("sec-fetch-site") in ("same-site", "cross-site")
    is_a_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
    if headers.get("origin", own).lower() != own or (is_foreign and not is_a_link):
        raise HTTPException(403, "A page of another origin may not call this server.")


def _refused(request: Request, refusal: HTTPException) -> Response:
    if refusal.status_code == 401 and _is_for_a_page(request):
        page = _LOCKED if "authorization" in request.headers else _LOADER.format(session="")
        return HTMLResponse(page, 401, refusal.headers)
    return JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)


def _is_for_a_page(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "") and not _is_for_the_api(request)


def _is_for_the_api(request: Request) -> bool:
    """The loader reads a reply to its end, which an event stream does not have."""
    return bool(request.scope["raw_path"].startswith(b"/api/"))


def _is(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body, "more_body": False}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay


def _bounded_upload(request: Request) -> Receive:
    """It is parsed as it comes, so that it is never in memory before its turn."""
    if int(request.headers.get("content-length", 0)) > MAX_UPLOAD_BYTES:
        raise HTTPException(413, _UPLOAD_TOO_LARGE)
    size, deadline = 0, asyncio.get_running_loop().time() + UPLOAD_SECONDS

    async def receive() -> Message:
        nonlocal size
        try:
            async with asyncio.timeout_at(deadline):
                message = await request.receive()
        except TimeoutError:
            raise HTTPException(408, f"The upload took over {UPLOAD_SECONDS} s.") from None
        if message["type"] == "http.disconnect":
            raise HTTPException(400, "The upload was broken off.")
        if (size := size + len(message.get("body", b""))) > MAX_UPLOAD_BYTES:
            raise HTTPException(413, _UPLOAD_TOO_LARGE)
        return message

    return receive


async def _read_body(request: Request) -> bytes:
    limit = MAX_BODY_BYTES + MAX_FILE_DATA_BYTES * (request.url.path == "/api/v1/runs")
    if int(request.headers.get("content-length", 0)) > limit:
        raise HTTPException(413, _TOO_LARGE)
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > limit:  # A chunked body declares no length.
                    raise HTTPException(413, _TOO_LARGE)
    except TimeoutError:
        raise HTTPException(408, f"The body did not arrive within {BODY_SECONDS} s.") from None
    # Base64 is one long string, which costs a parser little.
    if len(body) > MAX_BODY_BYTES and len(_FILE_DATA.sub(b"", body)) > MAX_BODY_BYTES:
        raise HTTPException(413, _TOO_LARGE)
    if not body:
        return b""
    kind = request.headers.get("content-type", "").partition(";")[0]
    if kind.strip().lower() != "application/json":
        raise HTTPException(415, "Send the body as JSON, with Content-Type: application/json")
    if fault := await asyncio.to_thread(json_error, body):
        raise HTTPException(400, f"The body is not usable JSON: {fault:.200}.")
    return bytes(body)


def json_error(body: bytes | bytearray) -> str | None:
    try:
        level = [read_json(body.decode())]
    except UnicodeDecodeError:
        return "it is not UTF-8"
    except RecursionError:
        return _TOO_DEEP
    except ValueError as error:
        return str(error)
    for _ in range(MAX_DEPTH + 1):
        try:
            "".join(value for value in level if isinstance(value, str)).encode()
        except UnicodeEncodeError:
            return "a string holds half of a surrogate pair"
        level = [part for value in level for part in _parts(value)]
    return _TOO_DEEP if level else None


def _parts(value: object) -> list[object]:
    if isinstance(value, dict):
        return [*value, *value.values()]
    return value if isinstance(value, list) else []
