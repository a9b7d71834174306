"""What every page shares: live refresh, the keyboard, themes and a narrow window."""

import asyncio
import itertools

import pytest
from playwright.async_api import expect

from stretto import Agent, Runtime, ask, step
from stretto.testing import ScriptedModel, fail
from tests.support.browser import hurry, scrolls_sideways, watched
from tests.support.site import Site

pytestmark = pytest.mark.asyncio(loop_scope="session")

HOSTILE = '<img src=x onerror="alert(1)">' + "合同审查" * 15 + "W" * 80
PAGES = ["/", "/agents", "/agents/shadows", "/trends", "/trends?by=version", f"/?status={'W' * 99}"]
TONES = ["accent", "good", "warn", "bad", "info"]

PATCH = """async ([before, after]) => {
  const { patch } = await import("/static/patch.js");
  const build = (html) => Object.assign(document.createElement("div"), { innerHTML: html });
  const old = document.body.appendChild(build(before));
  patch(old, build(after));
  old.remove();
  return old.innerHTML;
}"""
SPY = """() => {
  Object.assign(window, { asked: 0, isHidden: true, fetch: () => new Promise(() => asked++) });
  Object.defineProperty(document, "hidden", { get: () => isHidden });
}"""
COLOURS = """(names) => Object.fromEntries(names.map((name) => {
  document.body.style.color = `var(--${name})`;
  return [name, getComputedStyle(document.body).color.match(/\\d+/g).map(Number)];
}))"""


@step
def echo(text: str) -> str:
    return text


@step
async def approve(text: str) -> bool:
    return await ask(text, bool)


async def run_elsewhere(flow, value, run_id, model=None):
    async with Runtime(model=model) as runtime:
        await runtime.run(flow, value, id=run_id)


def contrast(one, other):
    """As WCAG 2 defines it."""

    def luminance(colour):
        parts = (part / 255 for part in colour)
        r, g, b = (p / 12.92 if p <= 0.04045 else ((p + 0.055) / 1.055) ** 2.4 for p in parts)
        return 0.2126 * r + 0.7152 * g + 0.0722 * b

    darker, lighter = sorted(map(luminance, (one, other)))
    return (lighter + 0.05) / (darker + 0.05)


async def test_the_run_list_follows_the_store_and_is_worked_by_keyboard(tab):
    await run_elsewhere(echo, "退款 refund", "first")
    await hurry(tab)
    with Site() as site:
        await tab.goto(site.link)
        await tab.keyboard.press("Tab")
        await expect(tab.get_by_text("Skip to the content")).to_be_in_viewport()

        first, rows = tab.get_by_role("link", name="first"), tab.locator("tbody tr")
        await first.focus()
        await run_elsewhere(approve, "Ship it?", "second")
        await expect(rows.first).to_contain_text("Waiting")
        await expect(tab.get_by_role("link", name="Inbox 1")).to_be_visible()
        await expect(tab.get_by_role("option", name="approve")).to_be_attached()
        await expect(first).to_be_focused()

        await tab.keyboard.press("/")
        await tab.keyboard.type("refund")
        await expect(rows).to_have_count(1)
        await expect(tab.get_by_role("searchbox")).to_be_focused()
        await tab.get_by_label("Status").select_option("failed")
        await expect(tab.get_by_text("No run matches")).to_be_visible()
        assert tab.url == f"{site.url}/?q=refund&status=failed"

        await tab.goto(f"{site.url}/trends")
        await tab.keyboard.press("/")
        await expect(tab.get_by_label("Search runs")).to_be_focused()
    await expect(tab.get_by_text("The server is not answering")).to_be_visible()
    await expect(tab.get_by_role("button", name="Offline")).to_be_visible()


async def test_a_page_rests_in_proportion_to_its_cost_and_other_tabs_wait_too(tab):
    with Site() as site:
        await tab.clock.install(time=0)
        await tab.clock.pause_at(60)
        asked = asyncio.Queue()
        await tab.context.route("**/pulse", asked.put)
        await tab.goto(site.link)
        other = await tab.context.new_page()

        async def pending_turns():
            return len((await tab.evaluate("navigator.locks.query()"))["pending"])

        await tab.clock.run_for(1000)
        pulse = await asked.get()
        await other.goto(site.url)
        await tab.clock.run_for(1000)  # The server takes this long over the pulse.
        while not await pending_turns():
            await asyncio.sleep(0.01)
        await pulse.fulfill(json={"stamp": "0-0", "inbox": 7})
        await expect(tab.get_by_role("link", name="Inbox 7")).to_be_visible()

        await tab.clock.run_for(25_000)
        assert await pending_turns() == 1
        assert asked.empty()
        await tab.clock.run_for(10_000)
        pulse = await asked.get()
        assert pulse.request.frame.page is other
        await pulse.abort()


async def test_a_hidden_or_paused_page_asks_nothing(tab):
    with Site() as site:
        await tab.clock.install(time=0)
        await tab.clock.pause_at(60)
        await tab.goto(site.link)
        await tab.evaluate(SPY)
        await tab.clock.run_for(5000)
        await tab.get_by_role("button", name="Live").click()
        await tab.evaluate("window.isHidden = false")
        await tab.clock.run_for(5000)
        assert await tab.evaluate("asked") == 0
        await tab.get_by_role("button", name="Paused").click()
        assert await tab.evaluate("asked") == 1


async def test_a_patch_gives_the_fresh_markup_and_keeps_what_the_reader_did(tab):
    with Site() as site:
        await tab.goto(site.link)
        parts = ['<p id="a">1</p>', " text ", '<b class="x">2</b>', '<p id="b"><i>3</i></p>']
        pages = ["".join(some) for n in (0, 2, 4) for some in itertools.permutations(parts, n)]
        pairs = list(itertools.product(pages, repeat=2))
        patched = await tab.evaluate(f"(pairs) => Promise.all(pairs.map({PATCH}))", pairs)
        assert patched == [after for _, after in pairs]

        touched = '<details open="">{}</details><p data-local="">no</p>'
        fresh = "<details>new</details>"
        assert await tab.evaluate(PATCH, [touched.format("old"), fresh]) == touched.format("new")


async def test_hostile_text_stays_text_in_a_narrow_window_in_both_themes(browser):
    model = ScriptedModel({HOSTILE: [HOSTILE, fail(HOSTILE)], "other": [fail(HOSTILE), HOSTILE]})
    flow = Agent(HOSTILE, "Answer.").shadow(Agent("other", "Answer.")).named(HOSTILE)
    for run_id in ("x" * 60, "y"):
        await run_elsewhere(flow, HOSTILE, run_id, model)
    narrow = {"viewport": {"width": 360, "height": 700}, "color_scheme": "dark"}
    with Site() as site:
        async with watched(browser, **narrow) as tab:
            for path in PAGES:
                await tab.goto(site.link if path == "/" else site.url + path)
                assert not await scrolls_sideways(tab), path
                assert not await tab.locator("main img").count(), path
                assert "?status" in path or HOSTILE[:40] in await tab.inner_text("main"), path

            surfaces = ["page", "surface", "sunken"]
            pairs = [*itertools.product(["text", "muted", *TONES], surfaces)]
            pairs += [(ink, f"{tone}-soft") for tone in TONES for ink in (tone, "text", "muted")]
            pairs += [("on-accent", "accent")]
            for is_dark in (True, False):
                colours = await tab.evaluate(COLOURS, [*itertools.chain(*pairs)])
                assert (max(colours["page"]) < 128) == is_dark
                assert [p for p in pairs if contrast(colours[p[0]], colours[p[1]]) < 4.5] == []
                if is_dark:
                    await tab.get_by_role("button", name="Dark theme", pressed=True).click()
                    await tab.reload()
