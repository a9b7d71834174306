"""A team from another package runs everywhere, with no change to Stretto."""

import asyncio
import os
import sys
import tomllib
from pathlib import Path

import pytest

from stretto import Runtime
from stretto.cli.serve import load_teams
from stretto.cluster import Fleet, Worker
from stretto.teams import registry
from tests.support.chat_server import completion
from tests.support.reviewer import command
from tests.support.site import Site
from tests.support.watchdog import watched

PACKAGE = Path(__file__).parents[2] / "examples" / "expenses"
CLAIMS = f"@{PACKAGE / 'claims.csv'}"
DINNER = {"person": "Sales", "amount": "612", "purpose": "Dinner"}

watchdog = pytest.fixture(watched, autouse=True)


@pytest.fixture(autouse=True)
def installed(tmp_path, server, monkeypatch):
    """As pip would leave it. `.ci/installs` installs it for real."""
    project = tomllib.loads((PACKAGE / "pyproject.toml").read_text())["project"]
    points = (f"{name} = {to}" for name, to in project["entry-points"]["stretto.teams"].items())
    (info := tmp_path / "site" / "stretto_expenses-0.1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: stretto-expenses\nVersion: 0.1.0\n")
    (info / "entry_points.txt").write_text(
        "\n".join(["[stretto.teams]", *points, "broken = no:no"])
    )
    monkeypatch.setattr(sys, "path", [str(info.parent), str(PACKAGE), *sys.path])
    monkeypatch.setenv("STRETTO_BASE_URL", server.url)
    monkeypatch.setenv("STRETTO_MODEL", "stand-in")
    server.respond = lambda seen: completion(
        {"reason": "Over the limit for meals.", "allowed": "Dinner" not in seen.text}
    )
    caches = registry.registered, registry._entry_points
    for cache in caches:
        cache.cache_clear()
    yield
    for cache in caches:
        cache.cache_clear()


def test_it_reads_its_files_and_gives_its_report_formats_and_exit_code(capsys):
    stretto = command(capsys)
    done = stretto("run", "expenses", CLAIMS, "--id", "june")
    assert done.code == 1 and "1 of 3 refused" in done.out and "Run june: ok" in done.err
    assert "Over the limit" in stretto("resume", "june", "--format", "markdown").out
    assert stretto("resume", "june", "--format", "purposes").out.startswith("Dinner for two")
    assert "is accepted" in stretto("feedback", "june", "1", "accepted").out


def test_its_own_budget_applies_and_a_stopped_run_is_never_a_yes(capsys, server):
    server.respond = lambda _: completion("not JSON")
    done = command(capsys)("run", "expenses", '{"claims": []}', "--format", "html")
    assert (done.code, done.out.lower().startswith("<!doctype html")) == (0, True)
    done = command(capsys)("run", "expenses", CLAIMS, "--max-calls", "1")
    assert (done.code, done.out) == (3, "") and "budget of 1 model calls" in done.err


@pytest.mark.parametrize(("name", "words"), [("broken", "cannot be loaded"), ("nil", "expenses")])
def test_a_team_that_cannot_be_had_gets_a_message(capsys, name, words):
    done = command(capsys)("run", name, "x")
    assert done.code == 2 and words in done.err


def test_the_server_starts_it_and_the_dashboard_shows_its_report(store):
    with Site(*load_teams(["expenses"], None)) as site:
        run = site.start("expenses", {"claims": [DINNER]})
        site.until(run, "ok")
        assert "Over the limit for meals." in site.get(f"/runs/{run}/report").text
        (finding,) = site.get(f"/api/v1/runs/{run}/findings").json()["findings"]
    assert finding["message"] == "Over the limit for meals."


async def test_a_worker_does_its_runs(capsys, store, temporal_address):
    fleet = Fleet(temporal_address, queue=f"expenses-{os.getpid()}")
    arguments = "run", "expenses", CLAIMS, "--temporal", fleet.address, "--queue", fleet.queue
    async with Worker(fleet, load_teams(["expenses"], None)), Runtime() as runtime:
        done = await asyncio.to_thread(command(capsys), *arguments)
        (run,) = await runtime.runs()
    assert (done.code, run.usage.calls) == (1, 3) and "1 of 3 refused" in done.out
