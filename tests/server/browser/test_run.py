import asyncio
import re
import threading
import time
from dataclasses import replace
from pathlib import Path

import pytest
from playwright.async_api import expect

import stretto
from stretto import Agent, each, stats, step
from stretto.cli.options import ModelOptions
from stretto.cli.serve import load_teams
from stretto.server.dashboard.trace import Trace
from stretto.testing import ScriptedModel, call, streamed
from tests.server import troubles
from tests.server.troubles import MARKUP, Verdict, approve, broken, fetch, hang, writer
from tests.support.browser import hurry, scrolls_sideways, visit
from tests.support.site import Site, eventually

pytestmark = pytest.mark.asyncio(loop_scope="session")

DEMO = Path(__file__).parents[3] / "examples" / "dashboard"
DAY = 86_400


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
        await tab.keyboard.press("Enter")
        await expect(tab.locator("#output")).to_contain_text("published")
        await expect(tab.locator("#cause")).to_have_count(0)

        await tab.get_by_role("button", name="Re-run with reuse").click()
        await tab.locator("#confirm-yes").click()
        await expect(tab.locator("#facts")).to_contain_text("Reused answers")
        assert run not in tab.url


async def test_a_resume_raises_a_spent_budget_for_good_and_can_accept_a_changed_agent(tab):
    def site(instructions):
        author = Agent("author", instructions)
        team = (author >> writer >> writer >> approve >> writer).named("team")
        model = ScriptedModel({"author": lambda _: "A.", "writer": lambda _: "B."})
        return Site(team, model=model, limits={"calls": 2})

    with site("Be brief.") as first:
        await asyncio.to_thread(first.until, run := first.start("team", "x"), "failed")
    with site("Be bold.") as second:
        await visit(tab, second, f"/runs/{run}")
        await press(tab.get_by_role("button", name="Resume"))
        dialog = tab.get_by_role("dialog")
        await expect(dialog.get_by_label("Model calls")).to_have_value("4")
        await dialog.get_by_label("Model calls").fill("5")
        await tab.keyboard.press("Enter")
        await expect(dialog.get_by_role("alert")).to_contain_text("to 4 at most")
        await dialog.get_by_label("Model calls").fill("4")
        await tab.keyboard.press("Enter")
        await expect(dialog.get_by_role("alert")).to_contain_text("choose Accept changes")
        await dialog.get_by_label("Accept changes").check()
        await tab.keyboard.press("Enter")
        await asyncio.to_thread(second.until, run, "waiting")
        # The server continues it after the answer, and must not put its own limit back.
        second.post(f"/api/v1/runs/{run}/questions/q1/answer", json={"value": True})
        ended = await asyncio.to_thread(second.until, run, "ok", "degraded", "failed")
        assert (ended["output"], ended["usage"]["calls"]) == ("B.", 4)


async def test_a_resumed_steps_page_has_every_reply_in_order_and_no_stopped_time(tab, monkeypatch):
    replies = iter(["one", "two", "three", {"go": True}])
    model = ScriptedModel({"judge": lambda _: next(replies)})
    with Site(Agent("judge", "Decide.", output=Verdict), model=model) as site:
        await asyncio.to_thread(site.until, run := site.start("judge", "x"), "failed")
        resumed, apply = time.time(), Trace.apply

        def failed_yesterday(trace, position, event):
            apply(trace, position, replace(event, at=event.at - DAY * (event.at < resumed)))

        monkeypatch.setattr(Trace, "apply", failed_yesterday)
        site.post(f"/api/v1/runs/{run}/resume").raise_for_status()
        await asyncio.to_thread(site.until, run, "ok")
        await visit(tab, site, "/agents")
        await press(tab.get_by_role("link", name="50%"))
        await expect(tab.locator("tbody tr")).to_have_text([re.compile("Failed")])
        await press(tab.get_by_role("link", name=run))

        calls = tab.locator("#conversation article")
        await expect(calls.locator(".reply")).to_contain_text(["one", "two", "three", "true"])
        rejected = ["Answer rejected" in text for text in await calls.all_inner_texts()]
        assert rejected == [True, True, True, False]
        await expect(tab.locator(".resumed + article")).to_contain_text("true")
        await expect(tab.locator("#about .facts")).to_contain_text(re.compile(r"Working[\d.]+ m?s"))


async def test_the_demos_failed_run_is_resumed(tab, monkeypatch):
    monkeypatch.setenv("DEMO_PACE", "0")
    monkeypatch.setenv("DEMO_OUTAGE", "1")
    with Site(*load_teams([f"{DEMO}/demo_teams.py:invoices"], ModelOptions())) as site:
        (team,) = site.service.teams
        await asyncio.to_thread(site.until, run := site.start(team, "scan.pdf"), "failed")
        monkeypatch.delenv("DEMO_OUTAGE")
        await visit(tab, site, f"/runs/{run}")
        await press(tab.get_by_role("button", name="Resume"))
        await tab.keyboard.press("Enter")
        await expect(tab.locator("#run-head .badge")).to_have_text("OK")


async def test_a_queued_run_says_so_and_a_crowded_agent_leads_to_its_tasks(tab, monkeypatch):
    monkeypatch.setattr(stats, "BOTTLENECK_SECONDS", 0)  # So its queue has long stopped growing.
    crowd = each(Agent("mute", "Think.", max_concurrent_tasks=1), limit=9).named("crowd")
    with Site(crowd, model=troubles.model(), max_runs=1) as site:
        first, second = (site.start("crowd", list("abcde")) for _ in range(2))
        await asyncio.to_thread(eventually, lambda: "4 tasks" in site.get("/agents").text)
        await visit(tab, site)
        await expect(tab.locator("tbody .badge")).to_have_text(["Queued", "Running"])
        await press(tab.get_by_role("link", name=second))
        await expect(tab.locator("#run-head .badge")).to_have_text("Queued")

        await press(tab.get_by_role("link", name="Agents"))
        await expect(tab.get_by_role("row", name="mute")).to_contain_text("Bottleneck")
        await press(tab.get_by_role("link", name="mute"))
        await expect(tab.locator("tbody .badge")).to_have_text(["Running", *["Queued"] * 4])
        await tab.goto(f"{site.url}/runs/{first}")
        await expect(tab.locator("#facts")).to_contain_text("Along the critical path")
        await expect(tab.locator("#facts")).to_contain_text("Queued, over all steps")


@pytest.mark.parametrize(("price", "spend"), [(0.25, "$0.5000"), (None, "price unknown")])
async def test_spend_has_the_shadows_in_it_and_names_an_unknown_price(tab, price, spend):
    model = ScriptedModel({"writer": ["A."], "rival": ["B."]}, cost_per_call=price)
    flow = writer.shadow(Agent("rival", "Write."))
    await asyncio.to_thread(stretto.run, flow, "x", id="r", model=model)
    with Site() as site:
        await visit(tab, site, "/trends")
        await expect(tab.locator("#chart-spend .headline")).to_have_text(spend)
        await tab.goto(f"{site.url}/runs/r")
        await expect(tab.locator("#facts")).to_contain_text("Its shadows, besides1 call")


async def test_text_and_tool_calls_show_as_they_come(tab):
    go_on, end = threading.Event(), threading.Event()

    def reply(request):
        if len(request.messages) == 2:
            return call("look_up", word="escape")
        return streamed("First", Gate(go_on), f" then {MARKUP}", Gate(end))

    agent = Agent("author", "Write.", tools=[troubles.look_up])
    with Site(agent, model=ScriptedModel({"author": reply})) as site:
        await visit(tab, site, f"/runs/{site.start('author', 'x')}")
        lines = tab.locator("#activity li")
        await expect(lines).to_contain_text(["escape means", "First"])
        await expect(lines.first).to_contain_text("Calls look_up")
        go_on.set()
        await expect(lines.last).to_contain_text(f"First then {MARKUP}")
        end.set()
        await expect(tab.locator("#activity")).to_be_hidden()


class Gate(asyncio.Event):
    """For the server's loop to wait on, and this one to open."""

    def __init__(self, event):
        self._event = event

    async def wait(self):
        await asyncio.to_thread(self._event.wait, 60)
