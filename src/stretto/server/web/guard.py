"""The one check that every request passes: its host, its origin, its token and its body."""

import re
import secrets
from urllib.parse import urlencode

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stretto.server.web.bodies import read_body
from stretto.server.web.locked_page import locked_page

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
# Any port, so that a tunnel works. A site that rebinds its name to loopback still sends that name.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)
_READING = ("GET", "HEAD")
_NO_TOKEN = (
    "The token is missing or wrong. Open the link that stretto serve printed, or send the header "
    "Authorization: Bearer TOKEN"
)


class Guard:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token
        # A browser sends a cookie to every port of a host. So it is not the token, and it is worth
        # nothing once this server has stopped.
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
            if request.method == "GET" and _is(in_link, self._token):
                app = self._sign_in(request)
            else:
                self._require_token(request)
                receive = _replaying(await read_body(request), receive)
        except HTTPException as refusal:
            app = _refused(request, refusal)
        except ClientDisconnect:
            return
        await app(scope, receive, send_guarded)

    def _sign_in(self, request: Request) -> Response:
        """Trade the link's token for a cookie, and take it out of the address bar."""
        rest = urlencode(
            [pair for pair in request.query_params.multi_items() if pair[0] != "token"]
        )
        # One slash, because two would name another site.
        path = "/" + request.scope["raw_path"].decode().lstrip("/")
        response = RedirectResponse(f"{path}?{rest}" if rest else path, 303)
        response.set_cookie(_cookie_name(request), self._session, httponly=True, samesite="strict")
        return response

    def _require_token(self, request: Request) -> None:
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and _is(bearer.strip(), self._token):
            return
        if not _is(request.cookies.get(_cookie_name(request)), self._session):
            raise HTTPException(401, _NO_TOKEN, {"WWW-Authenticate": "Bearer"})
        if request.method not in _READING and "origin" not in request.headers:
            raise HTTPException(403, "With the cookie alone, a change needs an Origin header.")


def _require_own_site(request: Request) -> None:
    headers = request.headers
    if not _LOOPBACK.fullmatch(host := headers.get("host", "")):
        raise HTTPException(403, "This server answers only as 127.0.0.1 or localhost.")
    own = f"http://{host}".lower()
    # A page on another port counts as the same site, so its images and scripts carry the cookie.
    is_foreign = headers.get("sec-fetch-site") in ("same-site", "cross-site")
    is_a_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
    if headers.get("origin", own).lower() != own or (is_foreign and not is_a_link):
        raise HTTPException(403, "A page of another origin may not call this server.")


def _refused(request: Request, refusal: HTTPException) -> Response:
    if refusal.status_code == 401 and "text/html" in request.headers.get("accept", ""):
        return locked_page()
    return JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)


def _is(given: str | None, secret: str) -> bool:
    return secrets.compare_digest((given or "").encode(errors="replace"), secret.encode())


def _cookie_name(request: Request) -> str:
    """By port, so that two servers do not sign each other's browser out."""
    return f"stretto-{request.scope['server'][1]}"


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body, "more_body": False}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
