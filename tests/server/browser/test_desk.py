"""The inbox and the reports, as a person uses them."""

import asyncio
import json

import pytest
from playwright.async_api import expect

from stretto.testing import ScriptedModel, call
from tests.support import desk
from tests.support.browser import refresh, scrolls_sideways, visit, watched
from tests.support.contract_reports import report_saying
from tests.support.reports import REPORT
from tests.support.site import Site

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def output_of(site, run):
    return (await asyncio.to_thread(site.until, run, "ok"))["output"]


async def test_a_form_keeps_what_was_typed_through_errors_refreshes_and_a_refusal(tab):
    with Site(desk.rollout, desk.translate) as site:
        site.until(run := site.start("rollout", "2.0"), "waiting")
        await tab.set_viewport_size({"width": 360, "height": 740})
        await visit(tab, site, "/inbox")
        card = tab.get_by_role("article", name="How should 2.0 go out?")
        send, error = card.get_by_role("button", name="Send"), card.locator(".refusal")

        await send.click()
        await expect(error).to_have_text("Region: Choose an answer.")
        await card.get_by_label("亚太").check()
        await card.get_by_label("Ticket").fill("9007199254740993")
        await card.get_by_label("Reason").fill("no")
        await card.get_by_label("Limit").fill("")
        await card.get_by_label("Labels").fill("{a: 1}")
        for name in ("李雷", "nobody"):
            await card.get_by_role("button", name="Add an item to Watchers").click()
            await tab.keyboard.type(name)
        await card.get_by_role("button", name="Remove").last.click()
        await card.get_by_label("Replicas").fill("6")
        await tab.keyboard.press("Enter")
        await expect(error).to_have_text("Replicas: Give 5 or less.")
        await tab.keyboard.press("ArrowDown")

        site.until(site.start("translate", "Tack"), "waiting")
        await refresh(tab)
        await expect(tab.get_by_role("article")).to_have_count(2)
        await expect(card.get_by_label("Replicas")).to_be_focused()
        assert not await scrolls_sideways(tab)

        await send.click()
        await expect(error).to_have_text("Reason: Write at least 3 characters.")
        await card.get_by_label("Reason").fill("because")
        await send.click()
        await expect(error).to_contain_text("Labels: That is not JSON")
        await card.get_by_label("Labels").fill('{"a": 1}')
        await send.click()
        await expect(card.get_by_text("that is no reason")).to_be_visible()

        await card.get_by_label("Reason").fill(desk.MARKUP)
        await card.get_by_label("Write it as JSON").check()
        await send.click()
        await expect(card.get_by_role("status")).to_have_text("Your answer is recorded.")
        assert await output_of(site, run) == {
            "region": "亚太",
            "replicas": 5,
            "ticket": 9007199254740993,
            "reason": desk.MARKUP,
            "day": None,
            "limit": None,
            "owner": None,
            "watchers": [{"name": "李雷", "paged": False}],
            "labels": {"a": 1},
        }
        await refresh(tab)
        await expect(card).to_contain_text("The run has ended.")


async def test_approvals_and_conflicts_are_answered_and_a_late_answer_is_told_so(tab):
    await asyncio.to_thread(desk.parked, desk.clerk, "Refund.", "a/退", model=desk.refunding())
    with Site(desk.settle, desk.translate) as site:
        site.until(dispute := site.start("settle", "Use tabs."), "waiting")
        site.until(contested := site.start("translate", "Tack"), "waiting")
        await visit(tab, site, "/inbox")
        await tab.get_by_role("button", name="Live").click()

        approval = tab.get_by_role("article", name="May clerk call refund?")
        await expect(approval).to_contain_text("<img src=x")
        late = tab.get_by_role("article", name="Translate this.")
        await late.get_by_label("Answer").fill("谢谢")
        site.post(f"/api/v1/runs/{contested}/questions/q1/answer", json={"value": "Thanks"})
        await tab.keyboard.press("Control+Enter")
        await expect(late).to_contain_text("Someone else answered first")
        await expect(late).to_contain_text("The answer: Thanks")
        await expect(late.get_by_role("textbox")).to_have_value("谢谢")

        await approval.get_by_role("button", name="Reject").press("Enter")
        await expect(approval).to_contain_text("The answer: no")
        await expect(approval).to_contain_text("A program started it")
        await expect(approval.get_by_role("status")).to_be_focused()

        await tab.goto(f"{site.url}/runs/{dispute}")
        await tab.get_by_label("Use spaces.").check()
        await tab.get_by_role("button", name="Send").click()
        assert await output_of(site, dispute) == "tester"
        await refresh(tab)
        await expect(tab.get_by_role("article")).to_contain_text("Your answer is recorded.")


async def test_a_findings_answer_and_note_survive_a_reload_and_can_be_changed(tab):
    await asyncio.to_thread(desk.stored, "r/一", REPORT)
    await asyncio.to_thread(desk.stored, "..", report_saying(desk.MARKUP * 9, "zh"), "contract")
    with Site() as site:
        await tab.set_viewport_size({"width": 360, "height": 740})
        for run in ("r%2F一", "-.."):
            await visit(tab, site, f"/runs/{run}/report")
            first = tab.locator("article.finding").first
            accept, reject = (first.get_by_role("button", name=n) for n in ("Accept", "Reject"))
            await first.get_by_label("Note").fill(desk.MARKUP)
            await accept.click()
            await expect(tab.get_by_text("1 accepted, 0 rejected")).to_be_visible()

            await tab.reload()
            await expect(accept).to_have_attribute("aria-pressed", "true")
            await expect(first.get_by_label("Note")).to_have_value(desk.MARKUP)
            await reject.press("Enter")
            await expect(first.get_by_role("status")).to_have_text("Rejected, with a note")
            assert await tab.locator("main img").count() == 0
            assert not await scrolls_sideways(tab)


async def test_amounts_times_and_tables_have_controls_and_errors_name_no_schema(browser):
    with Site(desk.book) as site:
        site.until(run := site.start("book", "the hall"), "waiting")
        async with watched(browser, timezone_id="Asia/Shanghai") as tab:
            await visit(tab, site, "/inbox")
            card = tab.get_by_role("article")
            send, error = card.get_by_role("button", name="Send"), card.locator(".refusal")
            await expect(card.get_by_label("Ends")).to_have_value("2027-03-01T18:00")
            assert "JSON" not in (await card.inner_text()).replace("Write it as JSON", "")

            await card.get_by_label("Amount").fill("0")
            await send.click()
            await expect(error).to_have_text("Amount: Give more than 0.")
            await card.get_by_label("Amount").fill("19.90")
            await card.get_by_label("Starts").fill("2027-03-01T09:30")
            await card.get_by_label("Reminder").fill("08:15")
            await card.get_by_role("button", name="Add an item to Seats").click()
            await tab.keyboard.type("front")
            await card.get_by_label("Value").last.fill("5")
            await send.click()
            await expect(error).to_have_text("Seats: Two of these are the same.")
            await card.get_by_role("group", name="Seats").get_by_label("Name").last.fill("back")
            await card.get_by_label("Part 1").fill("1.5")
            await card.get_by_label("Part 2").fill("2")
            await card.get_by_label("Guest: which kind").select_option("Contact")
            await card.get_by_role("group", name="Contact").get_by_label("Name").fill("李雷")
            await send.click()
            assert await output_of(site, run) == {
                "amount": "19.90",
                "starts": "2027-03-01T09:30:00+08:00",
                "ends": "2027-03-01T18:00:00+08:00",
                "reminder": "08:15:00",
                "lasts": "PT2H",
                "seats": {"front": 2, "back": 5},
                "place": [1.5, 2],
                "guest": {"name": "李雷", "paged": False},
            }
        site.until(run := site.start("book", "the hall"), "waiting")
        refusal = site.post(f"/api/v1/runs/{run}/questions/q1/answer", json={"value": {}})
        assert refusal.json()["detail"].endswith("is a required property.")


async def test_feedback_loses_nobodys_note_and_can_be_taken_back(tab):
    await asyncio.to_thread(desk.stored, "r", REPORT)
    with Site() as site:
        await visit(tab, site, "/runs/r/report")
        await tab.get_by_role("button", name="Live").click()
        form = tab.locator("form[data-finding]").first
        url = await form.get_attribute("data-finding")
        note, said = form.get_by_label("Note"), form.get_by_role("status")

        def stored():
            first = site.get("/api/v1/runs/r/findings").json()["findings"][0]
            return first["feedback"] and first["feedback"]["answer"], first["note"]

        await note.fill("Ask Wei.")
        await note.press("Enter")
        await expect(said).to_have_text("Note saved")
        assert stored() == (None, "Ask Wei.")

        site.client.patch(url, json={"note": "Wei agrees."})
        await form.get_by_role("button", name="Accept").click()
        await expect(note).to_have_value("Wei agrees.")
        assert stored() == ("accepted", "Wei agrees.")

        await note.fill("Wei agrees. So do I.")
        site.client.patch(url, json={"note": "Wei has doubts."})
        await note.press("Enter")
        await expect(form.get_by_role("alert")).to_contain_text("both notes were kept")
        await expect(note).to_have_value("Wei has doubts.\nSo do I.")

        await refresh(tab)
        site.client.patch(url, json={"answer": "rejected"})
        await form.get_by_role("button", name="Take back").click()
        await expect(form.get_by_role("alert")).to_contain_text(
            "Someone else has changed the answer"
        )
        await expect(said).to_have_text("Rejected, with a note")
        await form.get_by_role("button", name="Take back").press("Enter")
        await expect(said).to_have_text("Note saved")
        await expect(form.get_by_role("button", name="Accept")).to_be_focused()
        assert stored() == (None, "Wei has doubts.\nSo do I.")


async def test_an_approval_takes_edited_arguments_or_a_reason(tab):
    why = "As\r\nit came\u202e"
    script = [call("refund", order=7, why=why), call("refund", order=9, why=""), "Done."]
    model = ScriptedModel({"clerk": script})
    with Site(desk.clerk, model=model) as site:
        site.until(run := site.start("clerk", "Refund."), "waiting")
        await tab.clock.install()
        await visit(tab, site, f"/runs/{run}")
        first, second = (tab.get_by_role("article").nth(n) for n in (0, 1))
        await first.get_by_text("Change the arguments").press("Enter")
        await first.get_by_label("Order").fill("8")
        await first.get_by_role("button", name="Approve").click()
        await tab.clock.fast_forward(5000)
        await expect(first).to_contain_text("yes, with other arguments")

        await asyncio.to_thread(site.until, run, "waiting")
        await refresh(tab)
        await second.get_by_text("Give a reason").press("Enter")
        await second.get_by_label("Reason").fill("已经退过了")
        await tab.keyboard.press("Control+Enter")
        await tab.clock.fast_forward(5000)
        assert await output_of(site, run) == "Done."
        told = model.requests[-1].text
        assert json.dumps({"order": 8, "why": why}, ensure_ascii=False) in told
        assert "Their reason: 已经退过了" in told
