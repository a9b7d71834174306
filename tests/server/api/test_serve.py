"""The command, in a process of its own."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.server.api.flows import held
from tests.support.site import Client, Site, eventually

TEAMS = ["served.py:held", "served.py:echo"]


@contextmanager
def serving(teams=TEAMS, **environment):
    command = [sys.executable, "-m", "stretto", "serve", *teams, "--port", "0", "--max-runs", "1"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | environment, **pipes) as process:
        try:
            yield process, *process.stdout.readline().strip().split("/?token=")
        finally:
            process.kill()


def test_a_restarted_server_finishes_its_own_runs_and_no_others(offered, logged):
    start = {"json": {"team": "held", "input": "b"}, "headers": {"Idempotency-Key": "k"}}
    with Site(held) as another:
        foreign = another.start("held", "foreign")
        eventually(logged)

    with serving() as (process, url, token):
        api = Client(url, token)
        working, queued = api.start("held", "a"), api.post("/api/v1/runs", **start).json()["run"]
        # The step that logs has ended, and so is on disk.
        with api.client.stream("GET", f"/api/v1/runs/{working}/events") as stream:
            next(line for line in stream.iter_lines() if "step_ended" in line)

    with serving(STRETTO_TOKEN="my-own-token") as (process, url, shown):
        api = Client(url, "my-own-token")
        assert [api.read(run)["queued"] for run in (working, queued)] == [False, True]
        repeated = api.post("/api/v1/runs", **start)
        assert (repeated.status_code, repeated.json()["run"]) == (200, queued)
        api.get("/?token=my-own-token")
        last = api.start("held", "c")
        with api.client.stream("GET", "/api/v1/events") as stream:
            process.terminate()
            stream.read()
        printed = "".join([shown, *process.communicate()])
        assert process.returncode == 0
        assert "my-own-token" not in printed and "Traceback" not in printed

    Path("go").touch()
    with Site(*offered(*TEAMS)) as site:
        assert [site.until(run, "ok")["output"] for run in (working, queued, last)] == list("abc")
        assert site.read(foreign)["status"] == "interrupted"
    assert sorted(logged()) == ["a", "b", "c", "foreign"]


def test_a_plain_server_offers_review_and_contract_and_a_build_in_a_named_repository(folder):
    Path("project").mkdir()
    with serving(["--repo", "project", "--no-sandbox"]) as (_, url, token):
        teams = Client(url, token).get("/api/v1/teams").json()["teams"]
    assert [team["name"] for team in teams] == ["review", "contract", "build"]
    assert "repository" not in teams[2]["input"]["properties"]


def test_no_team_inherits_the_token_or_the_webhook(stretto, folder, monkeypatch):
    monkeypatch.setenv("STRETTO_TOKEN", "mine")
    monkeypatch.setenv("STRETTO_WEBHOOK", "http://127.0.0.1/hook")
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("nosy.py").write_text("import os\nopen('seen', 'w').write(' '.join(os.environ))")
    assert stretto("serve", "nosy.py:none", "--port", "0").code == 2
    assert not {"STRETTO_TOKEN", "STRETTO_WEBHOOK"} & set(Path("seen").read_text().split())


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["build"], "build is not served"),
        (["builder.py:build"], "build is not served"),
        (["served.py:opener"], "its input holds a path"),
        (["served.py:echo", "builder.py:echo"], "both called echo"),
        (["review", "--playbook", "nda"], "takes --playbook"),
        (["--test-cmd", "make"], "Add: --repo"),
        (["--repo", "nowhere"], "nowhere is not a folder"),
        (["--repo", ".", "--temporal", "127.0.0.1:1"], "a worker never does"),
        (["--webhook", "hooks.example/secret"], "must be an address"),
        (["--store", ":memory:"], "on disk"),
        (["--store", "."], "cannot be used"),
        (["--mcp"], "do nothing"),
    ],
)
def test_what_cannot_be_served_is_refused_at_start_up(stretto, flows_file, arguments, reason):
    Path("builder.py").write_text("from stretto.teams.build import build\nfrom served import echo")
    printed = stretto("serve", "--port", "0", *arguments)
    assert (printed.code, printed.out) == (2, "")
    assert reason in printed.err and "secret" not in printed.err


def test_a_port_in_use_is_explained(stretto):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        printed = stretto("serve", "--port", port := taken.getsockname()[1])
    assert printed.code == 2 and f"Port {port} is in use" in printed.err
