"""The pages for a browser that has sent no valid key. They hold nothing from the store.

A browser sends a cookie to every port of a host, so the dashboard has none. Its session key is kept
in `localStorage`, which belongs to one origin, port included. A navigation cannot send that key, so
it gets the loader, whose script asks for the same address with the key in a header.
"""

from starlette.responses import HTMLResponse

_CHALLENGE = {"WWW-Authenticate": "Bearer"}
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


def signed_in_page(session: str) -> HTMLResponse:
    """The loader, with the session key for it to keep."""
    return HTMLResponse(_LOADER.format(session=session))


def loader_page() -> HTMLResponse:
    return HTMLResponse(_LOADER.format(session=""), 401, _CHALLENGE)


def locked_page() -> HTMLResponse:
    return HTMLResponse(_LOCKED, 401, _CHALLENGE)
