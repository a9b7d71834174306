"""The commands against one worker, which has a folder of its own."""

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

import httpx2
import pytest

from tests.support.chat_server import ChatServer
from tests.support.reviewer import ServedReviewer

STEPS = [f"flows.py:{name}" for name in ("order", "deploy", "partial", "until_there_is")]
TEAM = "budget: {calls: 0}\nagents: {poet: {instructions: Rhyme.}}\nflow: poet\n"
FLAWED = "def f():\n    return 1  # FLAG security high\n"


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
    folder, url = tmp_path_factory.mktemp("worker"), postgres_server.new_database()
    (folder / "poem.yaml").write_text(TEAM)
    with ChatServer() as server:
        reviewer = ServedReviewer(server)
        places = "--temporal", temporal_server.address, "--store", url
        model = "--base-url", server.url, "--model", "stand-in", "--max-calls", "500"
        with working(folder, *STEPS, "poem.yaml", "review", "contract", *places, *model):
            yield SimpleNamespace(folder=folder, url=url, reviewer=reviewer)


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
    run = stretto("run", "deploy", "x", "--detach", "--priority", 1).out.strip()
    monkeypatch.delenv("STRETTO_TEMPORAL")
    waiting = stretto("wait", run)
    assert waiting.code == 4 and f"stretto answer {run} q1" in waiting.err
    assert stretto("show", run, "--format", "json").json["queue"] == "default"
    answered = stretto("answer", run, "q1", "yes")
    assert (answered.code, answered.out) == (0, "deployed\n")
    assert stretto("wait", run).out == "deployed\n"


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


def test_a_contracts_page_is_written_by_its_command_but_never_from_the_store(
    fleet, stretto, folder
):
    (folder / "deal.md").write_text("1. Payment\n\nThe buyer pays within 30 days.\n")
    printed = stretto(
        "contract", "deal.md", "--html", "page.html", "--max-calls", 0, "--id", "deal"
    )
    assert printed.code == 3 and "30 days" in (folder / "page.html").read_text()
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
    assert "is cancelled" in stretto("cancel", "left").err
    assert "No worker" not in stretto("run", "order", '{"item": "a"}', "--detach").err


def test_a_server_hands_its_runs_to_the_fleet(fleet, flows, spawn, stretto, monkeypatch):
    monkeypatch.setenv("STRETTO_TOKEN", "token")
    server = spawn("serve", "flows.py:deploy", "--port", "0")
    address = server.stdout.readline().partition("/?")[0]
    headers = {"Authorization": "Bearer token", "Idempotency-Key": "once"}
    with httpx2.Client(base_url=f"{address}/api/v1", headers=headers, timeout=60) as api:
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
    with working(folder, "flows.py:held_up", *places, "--log-format", "json") as process:
        for gate in ("first", "second"):
            stretto("run", "held_up", gate, *places, "--detach", "--id", gate)
        wait_until(lambda: (folder / "log").exists() and len((folder / "log").read_text()) > 12)
        process.terminate()
        wait_until(lambda: "Draining" in log.read_text())
        (folder / "first").touch()
        assert stretto("wait", "first").out == "first\n"
        process.terminate()
        assert process.wait(60) == 3
    assert stretto("show", "second", "--format", "json").json["status"] == "interrupted"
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
