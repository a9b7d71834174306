"""Real Chromium. A test fails on any script error, blocked resource or request to another host.

Playwright's blocking API keeps an event loop in its thread, which would break every async test
that came after it. So tests use the async API, on the session's loop:

    pytestmark = pytest.mark.asyncio(loop_scope="session")

    async def test_something(tab):
        await visit(tab, site, "/inbox")
"""

import shutil
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import pytest
import pytest_asyncio
from playwright.async_api import async_playwright, expect

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--disable-quic",
    "--disable-gpu",
]
PATIENCE_MS = 60_000
# Chromium logs every 4xx reply, and a refusal by the API is no fault of a page.
REFUSED = "Failed to load resource"

expect.set_options(timeout=PATIENCE_MS)


@asynccontextmanager
async def chromium():
    async with async_playwright() as playwright:
        program = shutil.which("chromium")
        browser = await playwright.chromium.launch(executable_path=program, args=FLAGS)
        try:
            yield browser
        finally:
            await browser.close()


@asynccontextmanager
async def watched(browser, **options):
    """A page in a profile of its own. `options` are those of `Browser.new_context`."""
    context = await browser.new_context(**{"viewport": {"width": 1280, "height": 800}} | options)
    context.set_default_timeout(PATIENCE_MS)
    faults = []

    def logged(message):
        if message.type == "error" and not message.text.startswith(REFUSED):
            faults.append(message.text)

    def requested(request):
        if urlsplit(request.url).hostname not in ("127.0.0.1", "localhost", None):
            faults.append(f"a request for {request.url}")

    def answered(response):
        if response.status >= (404 if "/static/" in response.url else 500):
            faults.append(f"{response.status} for {response.url}")

    context.on("console", logged)
    context.on("weberror", lambda error: faults.append(str(error.error)))
    context.on("request", requested)
    context.on("response", answered)
    try:
        yield await context.new_page()
    finally:
        await context.close()
    assert not faults, faults


async def visit(page, site, path="/"):
    """Signs in on the way."""
    await page.goto(f"{site.url}{path}?token={site.token}")


async def hurry(page):
    """Cuts short the rests between refreshes, which grow long on a busy machine."""
    await page.add_init_script(
        "{ const wait = setTimeout; setTimeout = (f, ms, x) => wait(f, Math.min(ms, 100), x); }"
    )


async def refresh(page):
    await page.evaluate("import('/static/app.js').then((app) => app.refresh())")


async def scrolls_sideways(page):
    root = page.locator("html")
    return await root.evaluate("root => root.scrollWidth > root.clientWidth")


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def browser():
    if not shutil.which("chromium"):
        pytest.skip("chromium is not on PATH")
    async with chromium() as browser:
        yield browser


@pytest_asyncio.fixture(loop_scope="session")
async def tab(browser):
    async with watched(browser) as page:
        yield page
