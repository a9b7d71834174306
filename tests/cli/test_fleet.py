"""The commands against one worker, which has a folder of its own."""

import asyncio
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import docx
import httpx2
import psycopg
import pytest
from temporalio.client import Client

from tests.cli.contract.test_contract import FILES, OURS, markup
from tests.support.chat_server import ChatServer, tool_calls
from tests.support.reviewer import ServedReviewer
from tests.support.served_counsel import PARAGRAPHS, PLAYBOOK, ServedCounsel
from tests.support.watchdog import watched

STEPS = [f"flows.py:{name}" for name in ("order", "deploy", "partial", "until_there_is")]
TEAM = "budget: {calls: 0}\nagents: {poet: {instructions: Rhyme.}}\nflow: poet\n"
FLAWED = "def f():\n    return 1  # FLAG security high\n"
PASSWORD = "hunter2"

watchdog = pytest.fixture(watched, autouse=True)


@contextmanager
def working(folder, *arguments):
    shutil.copy(Path(__file__).with_name("flows.py"), folder)
    environment = {k: v for k, v in os.environ.items() if not k.startswith("STRETTO_")}
    command, log = [sys.executable, "-m", "stretto", "worker", *arguments], folder / "worker.log"
    with (
        log.open("w") as errors,
        subprocess.Popen(command, cwd=folder, env=environment, stderr=errors) as process,
    ):
        try:
            deadline = time.monotonic() + 60
            while "Working on" not in log.read_text():
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.05)
            yield process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def worker(tmp_path_factory, temporal_server, postgres_server):
    """It has to drain with code 0 at the end, having logged no password."""
    folder = tmp_path_factory.mktemp("worker")
    url = postgres_server.new_database().replace("@", f":{PASSWORD}@")
    (folder / "poem.yaml").write_text(TEAM)
    with ChatServer() as server:
        ServedReviewer(server)
        places = "--temporal", temporal_server.address, "--store", url
        model = "--base-url", server.url, "--model", "stand-in", "--max-calls", "500"
        teams = *STEPS, "poem.yaml", "review", "contract"
        with working(folder, *teams, *places, *model, "--grace", "1") as process:
            yield SimpleNamespace(folder=folder, url=url, server=server)
            process.terminate()
            assert process.wait(60) == 0
    log = (folder / "worker.log").read_text()
    assert "has drained" in log and PASSWORD not in log


@pytest.fixture
def stretto(stretto):
    def discreet(*arguments):
        printed = stretto(*arguments)
        assert PASSWORD not in printed.out + printed.err
        return printed

    return discreet


async def history(address, workflow):
    handle = (await Client.connect(address)).get_workflow_handle(workflow)
    return b"".join(event.SerializeToString() for event in (await handle.fetch_history()).events)


@pytest.fixture
def fleet(worker, temporal_address, monkeypatch, folder):
    monkeypatch.setenv("STRETTO_STORE", worker.url)
    monkeypatch.setenv("STRETTO_TEMPORAL", temporal_address)
    return worker


def test_a_team_runs_from_its_file_or_by_its_name_alone(fleet, stretto, flows):
    assert stretto("run", "flows.py:order", '{"item": "茶"}').out == "Order(item='茶', number=1)\n"
    flows.unlink()
    partly = stretto("run", "partial", "hi", "--format", "json")
    assert (partly.code, partly.json["status"], partly.json["output"][0]) == (3, "degraded", "hi")
    unfit = stretto("run", "order", "5")
    assert unfit.code == 2 and "does not fit order" in unfit.err


def test_a_detached_run_is_answered_and_reported_with_only_the_store(fleet, stretto, monkeypatch):
    run = stretto("run", "deploy", "x", "--detach", "--store", fleet.url).out.strip()
    address = os.environ["STRETTO_TEMPORAL"]
    monkeypatch.delenv("STRETTO_TEMPORAL")
    waiting = stretto("wait", run, "--store", fleet.url)
    assert waiting.code == 4 and f"stretto answer {run} q1" in waiting.err
    assert stretto("show", run, "--format", "json").json["queue"] == "default"
    answered = stretto("answer", run, "q1", "yes")
    assert (answered.code, answered.out) == (0, "deployed\n")
    assert stretto("wait", run).out == "deployed\n"

    with psycopg.connect(fleet.url) as db:
        stored = "SELECT runs::text, store_identity.id FROM runs, store_identity WHERE runs.id = %s"
        row, identity = db.execute(stored, [run]).fetchone()
    told = asyncio.run(history(address, f"default@{identity}/{run}"))
    assert "target" in row and PASSWORD not in row
    assert run.encode() in told and PASSWORD.encode() not in told


def test_ctrl_c_cancels_the_run_and_resume_goes_on(fleet, stretto, spawn):
    submitter = spawn("run", "until_there_is", "gate", "--id", "stopped")
    assert any(line.startswith("Run stopped") for line in submitter.stderr)
    submitter.send_signal(signal.SIGINT)
    assert submitter.wait(60) == 3
    assert stretto("show", "stopped", "--format", "json").json["status"] == "cancelled"
    (fleet.folder / "gate").touch()
    assert stretto("resume", "stopped").out == "gate\n"


def test_a_review_has_the_projects_settings_and_needs_no_file_on_the_worker(fleet, stretto, folder):
    (folder / "app.py").write_text(FLAWED)
    (folder / "lenient.yaml").write_text("review: {rules: {severity: {security: low}}}")
    words = "review", "app.py", "--config", "lenient.yaml", "--format", "json"
    printed = stretto(*words, "--sarif", "out.sarif", "--fail-on", "low", "--id", "reviewed")
    assert printed.code == 1 and (folder / "out.sarif").exists()
    assert [finding["severity"] for finding in printed.json["findings"]] == ["low"]
    again = stretto("wait", "reviewed", "--format", "json")
    assert (again.code, again.json) == (1, printed.json)


def test_a_worker_searches_the_repository_without_a_checkout(
    fleet, stretto, repository, monkeypatch
):
    repository.commit({"app.py": "", "caller.py": "from app import f\n"})
    repository.write("app.py", FLAWED)
    usual = fleet.server.respond

    def respond(seen):
        is_first = seen.body.get("tools") and seen.body["messages"][-1]["role"] != "tool"
        return tool_calls(("uses", '{"name": "f"}')) if is_first else usual(seen)

    monkeypatch.setattr(fleet.server, "respond", respond)
    assert stretto("review").code == 1
    assert any("1 from app import f" in seen.text for seen in fleet.server.seen)


def test_a_contracts_files_are_written_by_its_command_but_never_from_the_store(
    fleet, stretto, folder, monkeypatch
):
    monkeypatch.setattr(fleet.server, "respond", ServedCounsel(SimpleNamespace()).respond)
    (folder / "ours.yaml").write_text(PLAYBOOK)
    deal = docx.Document()
    for paragraph in PARAGRAPHS:
        deal.add_paragraph(paragraph)
    deal.save("deal.docx")
    printed = stretto("contract", "deal.docx", *OURS, *FILES, "--id", "deal")
    assert printed.code == 1 and "A bad liability" in (folder / "page.html").read_text()
    assert "up to the fees" in markup("marked.docx")
    (folder / "page.html").unlink()
    assert "not written here" in stretto("wait", "deal").err
    assert not (folder / "page.html").exists()


def test_a_worker_loads_no_analyser_that_a_run_names(fleet, stretto, folder, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (folder / "app.py").write_text(FLAWED)
    (folder / "own_rules.py").write_text("def find(source):\n    return []\n")
    (folder / "own.yaml").write_text("review: {analysers: ['own_rules.py:find']}")
    refused = stretto("review", "app.py", "--config", "own.yaml")
    assert refused.code == 2 and "'own_rules.py:find', which its worker was not" in refused.err


def test_a_resume_calls_no_model_server_that_only_the_database_names(fleet, stretto, folder):
    (folder / "app.py").write_text(FLAWED)
    own = "--base-url", fleet.server.url
    here = "--temporal", "", "--model", "stand-in", "--id", "here"
    assert stretto("review", "app.py", *here, *own, "--max-calls", 0).code == 3
    refused = stretto("resume", "here")
    assert refused.code == 2 and "is not called" in refused.err
    assert stretto("resume", "here", *own, "--max-calls", 50).code == 1


def test_the_teams_budget_holds_and_the_workers_is_the_most(fleet, stretto):
    spent = stretto("run", "poem", "rain", "--id", "poem", "--format", "json")
    assert (spent.code, spent.json["problems"][0]["kind"]) == (3, "budget")
    greedy = stretto("run", "poem", "rain", "--max-calls", 501)
    assert greedy.code == 2 and "its worker allows 500" in greedy.err
    assert stretto("resume", "poem", "--max-calls", 1).out == "In sum.\n"


def test_a_queue_without_workers_is_said_to_have_none(fleet, stretto):
    left = stretto("run", "order", "{}", "--queue", "nobody", "--detach", "--id", "left")
    assert left.code == 0 and "No worker of this store polls the queue nobody" in left.err
    assert "Waiting for a worker on the queue nobody" in stretto("show", "left").out
    assert stretto("show", "left", "--format", "json").json["status"] == "running"
    assert "is cancelled" in stretto("cancel", "left").err
    assert (
        "No worker" not in stretto("run", "order", '{"item": "a"}', "--detach", "--priority", 1).err
    )


def test_a_server_hands_its_runs_to_the_fleet(fleet, flows, spawn, stretto, monkeypatch):
    monkeypatch.setenv("STRETTO_TOKEN", "token")
    server = spawn("serve", "flows.py:deploy", "--port", "0")
    address = server.stdout.readline().partition("/?")[0]
    stretto("run", "order", "{}", "--queue", "nobody", "--detach", "--id", "unheld")
    headers = {"Authorization": "Bearer token", "Idempotency-Key": "once"}
    with httpx2.Client(base_url=f"{address}/api/v1", headers=headers, timeout=60) as api:
        unheld = api.get("/runs/unheld").json()
        assert (unheld["status"], unheld["queued"]) == ("running", True)
        assert "one of the fleet" in api.get(f"{address}/runs/unheld").text
        first, again = (api.post("/runs", json={"team": "deploy", "input": 1}) for _ in "12")
        run = first.raise_for_status().json()["run"]
        assert again.json()["run"] == run
        assert api.post("/runs", json={"team": "deploy", "input": 2}).status_code == 409
        assert stretto("wait", run).code == 4
        assert api.post(f"/runs/{run}/cancel").json()["status"] == "cancelled"
        api.post(f"/runs/{run}/resume").raise_for_status()
        assert stretto("wait", run).code == 4
        api.post(f"/runs/{run}/questions/q1/answer", json={"value": True}).raise_for_status()
    assert stretto("wait", run).out == "deployed\n"
    assert not flows.with_name("log").exists()


def test_a_signal_drains_a_worker_and_a_second_stops_it(
    temporal_address, store, folder, stretto, wait_until
):
    places = "--temporal", temporal_address, "--store", str(store)
    log = folder / "worker.log"
    options = "--grace", "600", "--log-format", "json"
    with working(folder, "flows.py:held_up", *places, *options) as process:
        for gate in ("first", "second"):
            stretto("run", "held_up", gate, *places, "--detach", "--id", gate)
        wait_until(lambda: (folder / "log").exists() and len((folder / "log").read_text()) > 12)
        process.terminate()
        wait_until(lambda: "Draining" in log.read_text())
        (folder / "first").touch()
        assert stretto("wait", "first").out == "first\n"
        process.terminate()
        assert process.wait(60) == 3
    assert "Waiting for a worker" in stretto("show", "second").out
    assert all(json.loads(line) for line in log.read_text().splitlines())


@pytest.mark.parametrize(
    ("words", "says"),
    [
        ("run team x --detach", "--detach is for a fleet"),
        ("run team x --temporal ADDRESS --model big", "uses its workers' model"),
        ("run team x --temporal ADDRESS --priority 9", "from 1 (first) to 5"),
        ("review --temporal ADDRESS --prove", "which a worker never does"),
        ("review --temporal ADDRESS --detach --sarif a", "a result for --sarif"),
        ("serve --temporal ADDRESS --max-runs 2", "give --max-runs to stretto worker"),
        ("worker review", "needs Temporal's address"),
        ("worker build --temporal ADDRESS", "build is not served"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(stretto, temporal_address, words, says):
    refused = stretto(*words.replace("ADDRESS", temporal_address).split())
    assert refused.code == 2 and says in refused.err
