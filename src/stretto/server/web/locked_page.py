"""What a browser without the token is shown. It stands alone, since it may load nothing."""

import base64
import hashlib

from starlette.responses import HTMLResponse

_STYLE = """
:root { color-scheme: light dark; font: 16px/1.55 system-ui, sans-serif }
main { max-width: 36rem; margin: 18vh auto 0; padding: 0 1.25rem }
h1 { font-size: 1.4rem }
code { padding: .15em .35em; border-radius: 4px; background: #8882; overflow-wrap: anywhere }
"""
_PAGE = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Token needed · Stretto</title>
<style>{_STYLE}</style>
<main>
<h1>This dashboard needs its token</h1>
<p>Open the link that <code>stretto serve</code> printed in its terminal. After a restart, open the
link again.</p>
<p>If you set <code>STRETTO_TOKEN</code>, add <code>?token=</code> and its value to this
address.</p>
<p>Did a link on another site bring you here, after you had opened the dashboard?
<a href="">Continue</a>.</p>
</main>
</html>
"""
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
_POLICY = (
    f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; base-uri 'none'; frame-ancestors 'none'"
)


def locked_page() -> HTMLResponse:
    headers = {"Content-Security-Policy": _POLICY, "WWW-Authenticate": "Bearer"}
    return HTMLResponse(_PAGE, 401, headers)
