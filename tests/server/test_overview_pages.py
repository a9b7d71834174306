"""The pages about many runs, as the server sends them."""

import asyncio
import runpy
import shlex
import sqlite3
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest
from lxml import html

import stretto
from stretto import Agent, Runtime, each, step
from stretto.cli.options import ModelOptions
from stretto.cli.serve import load_teams
from stretto.server.dashboard import rendering
from stretto.stats import AGENT_STATS, TREND_STATS
from stretto.testing import ScriptedModel, fail
from tests.support.site import Site, eventually

DEMO = Path(__file__).parents[2] / "examples" / "dashboard" / "demo.py"
WEEK = 7 * 86_400


@step
def check(text: str) -> str:
    if text == "bad":
        raise ValueError("it is \u202ebad")
    return text


def opened(site, path, status=200):
    response = site.get(path, headers={"Accept": "text/html"})
    assert response.status_code == status, response.text
    return html.fromstring(response.text)


def words(element):
    return " ".join(element.text_content().split())


def rows(page):
    return [[words(cell) for cell in row] for row in page.xpath("//tbody/tr")]


async def test_paging_keeps_the_filters_and_shows_each_run_once(monkeypatch):
    monkeypatch.setattr("stretto.server.dashboard.pages.PAGE_SIZE", 2)
    async with Runtime() as runtime:
        for number, text in enumerate(["bad", "good", "bad", "bad", "good"]):
            await runtime.run(check, text, id=f"run{number}")
    with Site() as site:
        first = opened(site, "/?q=&team=check&status=failed")
        second = opened(site, *first.xpath("//a[@rel='next']/@href"))
    assert first.xpath("//tbody//a/@href") == ["/runs/run3", "/runs/run2"]
    assert second.xpath("//tbody//a/@href") == ["/runs/run0"]
    assert not second.xpath("//a[@rel='next']")
    assert rows(second)[0][1].startswith(
        r"check run0 bad check failed: ValueError: it is \u202ebad"
    )


def test_every_id_leads_to_its_own_run():
    ids = ["a", "a/graph", "a/report", "a/steps/b", "a%2Fgraph", "a?q=1#b", ".", "..", "../合 同"]
    for run_id in ids:
        stretto.run(check, run_id, id=run_id)
    with Site() as site:
        links = opened(site, "/").xpath("//tbody//a/@href")[::-1]
        for run_id, address in zip(ids, links, strict=True):
            page = opened(site, address)
            assert page.xpath("//*[@id='output']/pre/text()") == [run_id]
            assert page.xpath("//*[@id='timeline']//form/@action") == [address]
            assert site.get(f"/api/v1{address}").json()["run"] == run_id
            for below in (f"{address}/graph", f"{address}/report"):
                assert opened(site, below).xpath("//*[@id='run-head']//code")[0].text == run_id


def test_an_empty_store_and_a_bad_address_are_explained():
    explanations = {
        "/": (200, "No runs yet"),
        "/?team=gone": (200, "No run matches"),
        "/agents": (200, "No agent has worked yet"),
        "/agents/shadows": (200, "No shadow has run"),
        "/trends?by=version": (200, "No trends yet"),
        "/runs/absent": (404, "absent"),
        "/nowhere": (404, "no page at this address"),
        "/static/rendering.py": (404, "no page at this address"),
        "/?status=fine": (422, "status: Input should be 'ok'"),
        f"/?before={10**30}": (422, "before: Input should be less"),
        "/agents?sort=luck": (422, "sorted by queue_length"),
        "/trends?by=moon": (422, "'week' or 'version'"),
    }
    with Site() as site:
        for path, (status, text) in explanations.items():
            assert text in words(opened(site, path, status).find(".//main")), path
        assert site.get("/api/v1/runs/absent", headers={"Accept": "text/html"}).json()["detail"]


def test_a_growing_queue_is_flagged_and_agents_sort_worst_first():
    released = threading.Event()

    async def held(_):
        return await asyncio.to_thread(released.wait)

    model = ScriptedModel({"busy": held, "sound": ["yes"], "weak": [fail()]})
    for name in ("sound", "weak"):
        stretto.run(Agent(name, "Answer."), "?", model=model)
    flow = each(Agent("busy", "Answer.", max_concurrent_tasks=1)).named("batch")
    with Site(flow, model=model) as site:
        try:
            site.start("batch", [1, 2, 3, 4, 5])
            eventually(lambda: "from 0 to 4 tasks, with 1 active" in words(opened(site, "/agents")))
            page, by_success = opened(site, "/agents"), opened(site, "/agents?sort=success_rate")
        finally:
            released.set()
        assert [row[0] for row in rows(opened(site, "/agents?q=WEA"))] == ["weak"]
    assert rows(page)[0][:4] == ["busy Bottleneck", "4", "1", "no data"]
    assert [row[0] for row in rows(by_success)] == ["weak", "sound", "busy Bottleneck"]
    assert all(figure.definition in words(page) for figure in AGENT_STATS)


def test_a_chart_tells_an_idle_week_from_a_rate_of_zero(store):
    stretto.run(check, "bad", id="old")
    stretto.run(check, "good")
    with closing(sqlite3.connect(store)) as db, db:
        db.execute("UPDATE runs SET created = created - ? WHERE id = 'old'", [2 * WEEK])
    with Site() as site:
        page = opened(site, "/trends")
    columns = page.xpath("//*[@id='chart-completion_rate']//g")[-3:]
    assert [words(column).partition(": ")[2] for column in columns] == ["0%", "no data", "100%"]
    assert [c.xpath("rect[@class='column']/@height") for c in columns] == [["2"], [], ["60.0"]]
    assert [row[2] for row in rows(page)] == ["100% of 1", "0% of 1"]
    assert [words(page).count(figure.definition) for figure in TREND_STATS] == [1] * 7


def test_the_demo_fills_every_page(store, monkeypatch, capsys):
    monkeypatch.setenv("DEMO_PACE", "0")
    monkeypatch.syspath_prepend(DEMO.parent)
    monkeypatch.setattr(sys, "argv", ["demo.py", str(store)])
    runpy.run_path(str(DEMO), run_name="__main__")
    *runs, _, command = capsys.readouterr().out.splitlines()
    statuses = [line.split()[1] for line in runs]
    assert sorted(status for status in statuses if status != "ok") == ["failed", *["waiting"] * 2]
    served = [word for word in shlex.split(command) if ".py:" in word]
    with Site(*load_teams(served, ModelOptions())) as site:
        assert len(rows(opened(site, "/"))) == len(statuses)
        failed = runs[statuses.index("failed")].split()[0]
        site.post(f"/api/v1/runs/{failed}/resume").raise_for_status()
        site.until(failed, "ok")
        shadows = words(opened(site, "/agents/shadows"))
        versions = opened(site, "/trends?by=version&team=support")
    assert "urgency and its shadow urgency-short 8 trials Agreement 75%" in shadows
    assert "2 differing cases" in shadows
    assert len(versions.xpath("//*[@id='chart-spend']//g")) == 2


@pytest.mark.parametrize(
    ("write", "value", "text"),
    [
        (rendering.duration, 0.9996, "1.0 s"),
        (rendering.duration, 59.97, "1 min 0 s"),
        (rendering.duration, 90_000, "1 d 1 h"),
        (rendering.percent, 0.999, "99%"),
        (rendering.cost, None, "unknown"),
        (rendering.cost, 0.00001, "<$0.0001"),
        (rendering.moment, 1e300, "in the far future"),
    ],
)
def test_rounding_does_not_mislead(write, value, text):
    assert write(value) == text
