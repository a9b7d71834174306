"""No live update moves a control that has an effect, and an answer can be taken back."""

import asyncio

import pytest
from playwright.async_api import expect

from stretto import ask, step
from tests.support import desk
from tests.support.browser import refresh, visit
from tests.support.reports import REPORT
from tests.support.site import Site

pytestmark = pytest.mark.asyncio(loop_scope="session")


@step
async def deploy(version: str) -> bool:
    return await ask(f"Deploy {version}?", bool)


def answer(site, run, value=True):
    site.post(f"/api/v1/runs/{run}/questions/q1/answer", json={"value": value}).raise_for_status()


def waiting(site, team, *inputs):
    return [site.until(site.start(team, each), "waiting")["run"] for each in inputs]


@pytest.mark.parametrize("width", [1280, 360])
async def test_no_card_moves_when_another_is_answered_or_asked(tab, width):
    with Site(deploy) as site:
        first, *_ = waiting(site, "deploy", "A", "B", "C")
        await tab.set_viewport_size({"width": width, "height": 1000})
        await visit(tab, site, "/inbox")
        a, b, c = (tab.get_by_role("article", name=f"Deploy {name}?") for name in "ABC")
        await expect(c).to_have_attribute("data-local", "")
        place = await c.get_by_role("button", name="Approve").bounding_box()

        answer(site, first)
        waiting(site, "deploy", "D")
        await refresh(tab)
        await expect(a).to_contain_text("Someone else answered first")
        await expect(tab.get_by_role("article").last).to_contain_text("Deploy D?")
        assert await c.get_by_role("button", name="Approve").bounding_box() == place

        await tab.clock.install()
        await b.get_by_role("button", name="Reject").click()
        await tab.clock.fast_forward(5000)
        await expect(b).to_contain_text("The answer: no")
        assert await c.get_by_role("button", name="Approve").bounding_box() == place


@pytest.mark.parametrize("width", [1280, 360])
async def test_a_runs_buttons_keep_their_places_as_its_status_changes(tab, width):
    with Site(deploy) as site:
        (run,) = waiting(site, "deploy", "A")
        await tab.set_viewport_size({"width": width, "height": 800})
        await visit(tab, site, f"/runs/{run}")
        buttons = await tab.locator("#actions > *").all()
        places = [await button.bounding_box() for button in buttons]

        async def stay_when(status):
            await asyncio.to_thread(site.until, run, status.lower())
            await refresh(tab)
            await expect(tab.locator("#run-head .badge")).to_have_text(status)
            assert [await button.bounding_box() for button in buttons] == places

        site.post(f"/api/v1/runs/{run}/cancel")
        await stay_when("Cancelled")
        site.post(f"/api/v1/runs/{run}/resume")
        await stay_when("Waiting")
        answer(site, run)
        await stay_when("OK")


async def test_a_colleagues_long_note_moves_no_finding_until_it_is_asked_for(tab):
    await asyncio.to_thread(desk.stored, "r", REPORT)
    with Site() as site:
        await tab.set_viewport_size({"width": 1280, "height": 3000})
        await visit(tab, site, "/runs/r/report")
        forms = tab.locator("form[data-finding]")
        below = forms.nth(1).get_by_role("button", name="Accept")
        await refresh(tab)
        place = await below.bounding_box()
        url = await forms.first.get_attribute("data-finding")
        site.client.patch(url, json={"answer": "rejected", "note": "One\nTwo\nThree"})
        await refresh(tab)
        await expect(forms.first.get_by_role("status")).to_have_text("Rejected, with a note")
        assert await below.bounding_box() == place
        await tab.get_by_role("button", name="Show changes").press("Enter")
        assert (await below.bounding_box())["y"] > place["y"]


async def test_any_update_that_would_move_a_button_is_held_back_until_it_is_asked_for(tab):
    with Site(deploy) as site:
        (run,) = waiting(site, "deploy", "A")
        await visit(tab, site, f"/runs/{run}")
        button = tab.get_by_role("button", name="Approve")
        place = await button.bounding_box()

        async def with_news(route):
            page = await (await route.fetch()).text()
            news = page.replace('<div class="page-head">', '<p>News</p><div class="page-head">')
            await route.fulfill(body=news, content_type="text/html")

        await tab.route(f"**/runs/{run}", with_news)
        await refresh(tab)
        assert await button.bounding_box() == place
        assert await tab.get_by_text("News").count() == 0
        # A regular refresh overtakes the one that was asked for.
        await tab.evaluate(
            "import('/static/app.js').then((app) => {"
            " document.getElementById('catch-up').click(); return app.refresh(); })"
        )
        assert await tab.get_by_text("News").is_visible()
        await tab.unroute_all(behavior="wait")


async def test_a_press_can_be_undone_and_an_answer_taken_back_until_the_run_has_read_it(tab):
    await asyncio.to_thread(desk.parked, deploy, "A", "r")
    with Site(deploy) as site:
        await tab.clock.install()
        await visit(tab, site, "/inbox")
        approve = tab.get_by_role("button", name="Approve")
        await approve.press("Enter")
        await expect(tab.get_by_role("button", name="Undo")).to_be_focused()
        await tab.keyboard.press("Enter")
        await tab.clock.fast_forward(5000)
        await refresh(tab)
        assert site.read("r")["questions"]

        await approve.click()
        await tab.clock.fast_forward(5000)
        await expect(tab.get_by_role("article")).to_contain_text("The answer: yes")
        await tab.get_by_role("button", name="Take back").click()
        await expect(approve).to_be_visible()
        assert site.read("r")["questions"]

        # Leaving the page sends it, and this server's own run goes on with it at once.
        (served,) = waiting(site, "deploy", "B")
        await tab.goto(f"{site.url}/runs/{served}")
        await approve.click()
        await tab.get_by_role("link", name="Trends").click()
        assert (await asyncio.to_thread(site.until, served, "ok"))["output"] is True
        late = site.post(f"/api/v1/runs/{served}/questions/q1/take-back", json={})
        assert late.status_code == 409 and "has gone on" in late.text
