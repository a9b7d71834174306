"""Each symptom in docs/troubleshooting.md is made to happen, and read off the page."""

import asyncio
import base64
import html
import re
import time
from pathlib import Path

import pytest

import stretto
from stretto import Agent, Registry, Status, context, each, parallel, race, step
from stretto.core.journal import RunStarted, StepEnded, StepStarted
from stretto.store.overview import Overview
from stretto.store.records import NewRun
from stretto.store.store import Store
from stretto.testing import ScriptedModel, call
from tests.server import troubles
from tests.server.troubles import MARKUP, TEAMS, Verdict, approve, fetch, hang, parse
from tests.support.site import Site, eventually

GUIDE = (Path(__file__).parents[2] / "docs" / "troubleshooting.md").read_text()


@pytest.fixture
def site(quick_backoff):
    with Site(*TEAMS, model=troubles.model()) as site:
        yield site


def source(site, address):
    return site.get(address).raise_for_status().text


def words(site, address):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", source(site, address))).split())


def link(site, address, text):
    found = re.search(rf'href="([^"]*)"[^>]*>{re.escape(text)}<', source(site, address))
    return html.unescape(found[1])


def ended(site, team, value="x"):
    site.until(run := site.start(team, value), "ok", "failed")
    return f"/runs/{run}"


def shows(site, address, *sayings):
    """In each saying, the part in backquotes is the guide's own wording."""
    for saying in sayings:
        assert all(f"`{quoted}`" in GUIDE for quoted in re.findall("`(.*?)`", saying))
    eventually(lambda: all(s.replace("`", "") in words(site, address) for s in sayings))


def test_a_stuck_run_says_what_each_step_waits_on(site):
    shows(
        site,
        f"/runs/{site.start('backlog', ['a', 'b'])}",
        "wait_for_ever `Running a tool`",
        "clerk[1] `Queued behind the agent's other tasks`",
        "backlog/parse `Pausing before it tries again`",
    )
    shows(
        site,
        f"/runs/{site.start('stuck', 'x')}",
        "stuck/hang `Running its own code`",
        "stuck/mute `Waiting for the model's reply`",
        "stuck/next `Queued for the model`",
        "stuck/approve `Waiting for a person`",
        "receives a message `Waiting for a message`",
        "Publish it?",
    )


def test_waits_for_the_board_for_a_free_agent_and_for_the_server_are_named():
    @step
    async def watch(_: object) -> object:
        return await context().board.wait("price")

    registry = Registry()
    registry.register(hang, role="idler", max_concurrent_tasks=1)
    with Site(parallel(watch, each(registry.role("idler"))), max_runs=1) as site:
        first, second = (f"/runs/{site.start('parallel', [n, 0])}" for n in (1, 2))
        shows(site, first, "`Waiting for a value on the board`", "`Queued for a free agent`")
        shows(site, second, "`Queued` This server is carrying out as many runs as it may")


def test_an_answered_run_of_another_program_says_how_to_go_on(site):
    stretto.run(approve, "x", id="nightly/发布 1?")
    address = "/runs/nightly%2F%E5%8F%91%E5%B8%83%201%3F"
    site.post(f"/api/v1{address}/questions/q1/answer", json={"value": True}).raise_for_status()
    shows(site, address, "`The run goes on when it is resumed`", "A program started it")
    assert "data-resume" not in source(site, address)
    shows(site, link(site, address, "question"), "Publish it?")


def test_the_question_before_a_renamed_effect_keeps_its_lines_everywhere(site):
    def shop(name):
        return step(lambda order: order, name=name, effects=True) >> approve

    for name in ("charge", "bill"):
        stretto.run(shop(name), "x", id="renamed")
    lines = "about to start: bill with &#34;x&#34;.\nThe flow has not come back"
    inbox = source(site, "/inbox")
    assert lines in inbox and "Allow this and later calls of bill?</h2>" in inbox
    assert lines in source(site, "/runs/renamed").partition('id="timeline"')[2]
    consent = link(site, "/runs/renamed", "consent")
    assert lines in source(site, consent) and lines in source(site, link(site, consent, "question"))


def test_a_slow_run_shows_its_time_queued_apart(site):
    page = source(site, ended(site, "crowded", list("abc")))
    _, first, _, last = re.findall(r'<tr id="row-.*?</tr>', page, re.S)
    assert "reader[2]" in last and '<path class="queue"' in last and '<path class="work"' in last
    assert "on the critical path" in last and "on the critical path" not in first
    assert "<dt>Queued, over all steps</dt>" in page


def test_a_failed_run_begins_with_its_cause(site):
    broken = ended(site, "broken")
    shows(site, broken, f"First cause broken/parse failed ValueError: no heading in {MARKUP}")
    assert MARKUP not in source(site, broken)
    shows(site, ended(site, "late"), "`it timed out` after 0.05 s `Cut short`: late/hang")
    shows(site, ended(site, "listen"), "`deadlock`: buyer waits for a message")

    picky = Agent("picky", "Decide.", output=Verdict, reasks=0)
    stretto.run(picky, "x", id="unfit", model=ScriptedModel({"picky": [{"go": "perhaps"}]}))
    shows(site, "/runs/unfit", "picky failed `the reply does not fit its schema`")


def test_a_step_shows_each_try_and_what_was_said(site):
    market = ended(site, "market", MARKUP)
    shows(site, market, "judge `retried` 1×")
    shows(
        site,
        link(site, market, "judge"),
        "Instructions Decide. Prompt escape it",
        "Retry 1 The server is overloaded.",
        f"Output escape means {MARKUP}",
        "Model calls 3",
        "Cost $0.0060",
    )
    said = words(site, link(site, market, "judge")).split("Answer rejected")
    assert len(said) == 2 and "perhaps" in said[1] and "perhaps" not in said[0]
    shows(site, f"{market}/messages", "buyer to seller request", MARKUP, "seller to buyer response")
    shows(site, f"{market}/board", "price `Conflict`", "version 1. 99", "shared stock", "Deleted")
    assert "stock" not in words(site, f"{market}/board?key=price")
    shows(site, f"{market}/decisions", "Won writer", "lost the race", "author Dissents keep it")

    stretto.run(parse.timeout(9).retry(1), "x", id="twice")
    shows(site, link(site, "/runs/twice", "parse"), "Tries Failed : ValueError")


def test_a_scored_race_names_its_winner_whatever_the_order_of_finishing(site):
    last_is_done = asyncio.Event()

    @step
    async def tortoise(_: str) -> str:
        await last_is_done.wait()
        return "longest"

    def runner(name, text):
        return step(lambda _: text, name=name)

    @step
    async def hare(_: str) -> str:
        last_is_done.set()
        return "mid"

    flow = race(runner("score", "a"), tortoise, parse, runner("tied", "as long"), hare, score=len)
    stretto.run(flow, "x", id="scored")
    said = re.findall(
        r"(Won|Lost|Failed) (\w+) (scored \d)?", words(site, "/runs/scored/decisions")
    )
    assert [" ".join(each).strip() for each in said] == [
        "Won tortoise scored 7",
        "Lost score scored 1",
        "Failed parse",
        "Lost tied scored 7",
        "Lost hare scored 3",
    ]


def test_a_huge_value_is_clipped_and_can_be_had_whole(site):
    huge = "合同" * 300_000
    stretto.run(fetch, huge, id="huge")
    stretto.run(fetch, "small", id="other")
    page = link(site, "/runs/huge", "fetch")
    for address in ("/runs/huge", page):
        assert len(source(site, address)) < 30_000
        whole = link(site, address, "Download the whole value")
        assert site.get(whole).json() == huge
    for missing in (whole.replace("huge", "other"), f"{page}0", "/runs/none", "/runs/none/graph"):
        assert site.get(missing).status_code == 404


async def test_a_killed_run_of_ten_thousand_steps_is_paged_searched_and_read_once(monkeypatch):
    def begin(key, parent, name):
        return StepStarted(key=key, parent=parent, name=name, title=name, kind="function")

    async with Store() as store, store.own(NewRun("big", "big", "0", "0")) as (journal, _):
        journal.append(RunStarted(at=time.time()))
        journal.append(begin("top", "", "top"))
        for n in range(10_000):
            journal.append(begin(f"k{n}", "top", f"page {n}."))
            if n != 7777:
                journal.append(StepEnded(key=f"k{n}", status=Status.OK))
        await journal.commit()

    read, events = [], Overview.events
    monkeypatch.setattr(Overview, "events", lambda *a: read.extend(got := events(*a)) or got)

    def look():
        with Site() as site:
            shows(site, "/runs/big", "`Its process ended while it was running`")
            for part, text in {
                "": "Cut short: page 7777.",
                "?page=999": "9,951–10,000 of 10,000 steps",
                "?q=PAGE+4242.": "page 4242.",
                "/graph": "9,940 more steps",
            }.items():
                assert text in words(site, f"/runs/big{part}")
            assert len(source(site, "/runs/big")) < 200_000
            assert source(site, "/runs/big?show=unfinished").count('id="row-') == 2

    await asyncio.to_thread(look)
    assert len(read) == 20_001


def test_a_handoff_is_in_the_timeline_and_a_picture_is_never_base64(site):
    png = b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 4
    given = {"file": stretto.File(png, name="receipt.png")}
    triage = stretto.Agent("triage", "Sort.", handoffs=[stretto.Agent("billing", "Do billing.")])
    model = ScriptedModel({"triage": [call("transfer_to_billing")], "billing": ["Paid."]})
    assert stretto.run(triage, given, id="talk", model=model, conversation="c").output == "Paid."
    for address in ("/runs/talk", "/runs/talk/decisions"):
        shows(site, address, "triage hands over to billing")
    stretto.run(troubles.fetch, base64.b64encode(png).decode(), id="raw")
    described = "[File receipt.png, image/png, 1,032 bytes]"
    pages = dict.fromkeys(["/runs/talk", link(site, "/runs/talk", "billing")], described)
    for address, saying in (pages | {"/runs/raw": "[a file of 1,032 bytes]"}).items():
        shows(site, address, saying)
        assert "iVBORw0KGgo" not in source(site, address)
