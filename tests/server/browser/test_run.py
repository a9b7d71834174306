import asyncio
import re

import pytest
from playwright.async_api import expect

from stretto import step
from tests.server import troubles
from tests.server.troubles import MARKUP, approve, broken, fetch, hang, writer
from tests.support.browser import hurry, scrolls_sideways, visit
from tests.support.site import Site

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def press(control):
    await control.focus()
    await control.press("Enter")


async def test_a_failure_leads_by_keyboard_to_its_step_and_its_graph_on_a_narrow_window(tab):
    with Site(broken, model=troubles.model()) as site:
        await asyncio.to_thread(site.until, run := site.start("broken", MARKUP * 40), "failed")
        await tab.set_viewport_size({"width": 360, "height": 700})
        await visit(tab, site, f"/runs/{run}")
        await expect(tab.locator("#cause")).to_contain_text("raise ValueError")
        assert not await scrolls_sideways(tab)

        await tab.keyboard.press("/")
        await tab.keyboard.type("draft")
        await expect(tab.locator(".timeline tbody tr")).to_have_text([re.compile("draft")])

        await press(tab.locator("#cause").get_by_role("link", name="broken/parse"))
        await expect(tab.locator("#input")).to_contain_text(MARKUP)
        assert await tab.locator("main img").count() == 0
        assert not await scrolls_sideways(tab)

        await press(tab.get_by_role("link", name="Graph", exact=True))
        await expect(tab.locator(".edge")).to_have_count(5)
        assert not await scrolls_sideways(tab)
        await press(tab.get_by_role("link", name="Needs draft, fetch, parse"))
        await expect(tab.locator("#about")).to_contain_text("it needs parse, which failed")


async def test_a_run_is_followed_answered_cancelled_resumed_and_run_again(tab):
    hangs = iter([True])
    await hurry(tab)

    @step
    async def publish(yes: bool) -> str:
        return await (hang(yes) if next(hangs, False) else fetch("published"))

    with Site((writer >> approve >> publish).named("team"), model=troubles.model()) as site:
        await visit(tab, site, f"/runs/{(run := site.start('team', 'x'))}")
        await tab.get_by_role("button", name="Approve").click()
        await expect(tab.locator("#waits")).to_contain_text("team/publish/hang")

        await tab.get_by_role("button", name="Cancel run").click()
        await tab.locator("#confirm-yes").click()
        await expect(tab.locator("#cause")).to_contain_text("The run was stopped")

        await tab.get_by_role("button", name="Resume", exact=True).click()
        await expect(tab.locator("#output")).to_contain_text("published")
        await expect(tab.locator("#cause")).to_have_count(0)

        await tab.get_by_role("button", name="Re-run with reuse").click()
        await tab.locator("#confirm-yes").click()
        await expect(tab.locator("#facts")).to_contain_text("Reused answers")
        assert run not in tab.url
