"""The session key stays with the dashboard's own origin, and browsing works as on any site."""

import asyncio
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx2
import pytest
from playwright.async_api import expect

from stretto import step
from tests.support.browser import hurry, visit
from tests.support.site import Site

pytestmark = pytest.mark.asyncio(loop_scope="session")

LONG = "<img src=x>机密\n" * 2000


@step
def echo(text: str) -> str:
    return text


@contextmanager
def neighbour(page):
    """Another server on loopback. Gives its address, and the headers of each request to it."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(dict(self.headers))
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(page.encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", seen
        finally:
            server.shutdown()


def replayed(site, headers, run):
    """The replies to another server that poses as the browser."""
    headers = {name: value for name, value in headers.items() if name != "Host"}
    headers |= {"Origin": site.url, "Sec-Fetch-Site": "same-origin"}
    paths = ["/", "/pulse", "/metrics", f"/runs/{run}", "/api/v1/runs", f"/api/v1/runs/{run}"]
    with httpx2.Client(base_url=site.url, headers=headers, trust_env=False, verify=False) as client:
        start = client.post("/api/v1/runs", json={"team": "echo", "input": "again"})
        return [start, *map(client.get, paths)]


async def finished(site, text):
    await asyncio.to_thread(site.until, run := site.start("echo", text), "ok")
    return run


async def test_another_server_on_loopback_gets_nothing_to_replay_but_its_links_work(tab):
    with Site(echo) as site:
        run = await finished(site, "confidential")
        await visit(tab, site)
        with neighbour(f'<a href="{site.url}/runs/{run}">The run</a>') as (address, seen):
            await tab.goto(address)
            assert await tab.evaluate("[document.cookie, localStorage.length]") == ["", 0]
            await tab.get_by_role("link").click()
            await expect(tab.locator("#output")).to_contain_text("confidential")
        assert await tab.context.cookies() == []
        for reply in await asyncio.to_thread(replayed, site, seen[0], run):
            assert reply.status_code == 401 and "confidential" not in reply.text


async def test_an_address_needs_the_link_once_and_then_opens_in_any_tab(tab):
    await hurry(tab)
    with Site(echo) as site:
        run = await finished(site, "confidential")
        await tab.goto(page := f"{site.url}/runs/{run}")
        await expect(tab.get_by_role("heading")).to_have_text("This dashboard needs its token")

        await tab.goto(f"{site.url}/?q=confidential&token={site.token}")
        assert tab.url == f"{site.url}/?q=confidential"
        other = await tab.context.new_page()
        await other.goto(page)
        await expect(other.locator("#output")).to_contain_text("confidential")
        await other.goto(f"{site.url}/runs/none")
        await expect(other.locator("main")).to_contain_text("none")

        await tab.bring_to_front()
        await tab.evaluate("localStorage.setItem('stretto-session', 'from before a restart')")
        await expect(tab.get_by_text("The server has restarted")).to_be_visible()
        await other.goto(site.link)
        await expect(tab.get_by_role("button", name="Live")).to_be_visible()


async def test_fragments_and_scrolling_survive_reload_and_back(tab):
    with Site(echo) as site:
        run = await finished(site, LONG)
        await tab.set_viewport_size({"width": 800, "height": 300})
        await tab.goto(f"{site.url}/runs/{run}?token={site.token}#timeline")
        await expect(tab.locator("#timeline")).to_be_in_viewport()

        await tab.goto(f"{site.url}/runs/{run}")
        await tab.evaluate("scrollTo(0, 250)")
        await tab.reload()
        assert await tab.evaluate("scrollY") == 250
        await tab.goto(f"{site.url}/agents")
        await tab.go_back()
        assert await tab.evaluate("scrollY") == 250


async def test_a_whole_value_is_downloaded_and_its_address_shows_it_as_text(tab):
    with Site(echo) as site:
        await visit(tab, site, f"/runs/{await finished(site, LONG)}")
        link = tab.get_by_role("link", name="Download the whole value").first
        async with tab.expect_download() as started:
            await link.click()
        download = await started.value
        assert download.suggested_filename.endswith(".json")
        saved = await asyncio.to_thread(Path(await download.path()).read_bytes)
        assert json.loads(saved) == LONG

        await tab.goto(site.url + await link.get_attribute("href"))
        assert json.loads(await tab.locator("pre").text_content()) == LONG
        assert await tab.locator("img").count() == 0
