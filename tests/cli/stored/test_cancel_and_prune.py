import json
import sqlite3
from contextlib import closing

import pytest

pytestmark = pytest.mark.usefixtures("flows")
JSON = "--format=json"
DAY = 86_400


def sql(store, statement):
    with closing(sqlite3.connect(store)) as db, db:
        return db.execute(statement).fetchall()


def statuses(stretto):
    return {run["run"]: run["status"] for run in stretto("runs", JSON).json["runs"]}


@pytest.fixture
def running(flows, spawn, stretto, wait_until):
    process = spawn("run", "flows.py:held_up", "go", "--id", "live", JSON)
    wait_until(lambda: "until_there_is" in stretto("show", "live").out)
    return process


def test_a_run_in_another_process_is_cancelled_and_resumes(stretto, running, folder, logged):
    printed = stretto("cancel", "live", JSON)
    assert (printed.code, printed.json["status"]) == (0, "cancelled")
    assert json.loads(running.communicate()[0])["status"] == "cancelled"
    assert running.returncode == 3
    (folder / "go").touch()
    assert (stretto("resume", "live").code, logged()) == (0, ["go"])


def test_a_run_whose_process_died_is_cancelled(stretto, running):
    running.kill()
    running.wait()
    assert statuses(stretto) == {"live": "interrupted"}
    assert stretto("cancel", "live", JSON).json["status"] == "cancelled"


def test_a_cancelled_run_takes_no_answer_until_it_is_resumed(stretto, logged):
    stretto("run", "flows.py:deploy", "x", "--id", "r")
    assert stretto("cancel", "r", JSON).json["status"] == "cancelled"
    assert "waiting" not in stretto("show", "r").out
    assert stretto("answer", "r", "q1", "yes").code == 2
    assert stretto("resume", "r").code == 4
    assert (stretto("answer", "r", "q1", "yes").code, logged()) == (0, ["built", "deployed"])


def test_cancel_leaves_a_finished_run_as_it_is(stretto):
    stretto("run", "flows.py:echo", "x", "--id", "r")
    assert "ended already" in stretto("cancel", "r").err
    assert statuses(stretto) == {"r": "ok"}


def test_prune_deletes_by_age(stretto, store, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))  # Other tests leave folders to prune.
    for days in (1, 10, 40):
        stretto("run", "flows.py:echo", "x", "--id", days)
    sql(store, f"UPDATE runs SET updated = updated - id * {DAY}")
    assert stretto("prune", "--older-than", "1w", "--dry-run").out == "10\n40\n"
    nothing_else = {"conversations": [], "folders": [], "dry_run": False}
    assert stretto("prune", JSON).json == {"runs": ["40"]} | nothing_else
    assert set(statuses(stretto)) == {"1", "10"}


def test_prune_frees_contents_and_keeps_those_that_others_share(stretto, store):
    shared, private = "shared " * 100, "private " * 100_000
    kept = [shared, *range(200)]
    stretto("run", "flows.py:echo", json.dumps([shared, private]), "--id", "old")
    stretto("run", "flows.py:echo", json.dumps(kept), "--id", "kept")
    assert stretto("prune", "old").code == 0
    assert store.stat().st_size < len(private)
    assert stretto("resume", "kept", JSON).json["output"] == kept
    stretto("prune", "kept")
    assert sql(store, "SELECT 1 FROM contents UNION ALL SELECT 1 FROM events") == []


def test_a_shared_board_outlives_the_run_that_wrote_to_it(stretto):
    note = "note " * 200
    stretto("run", "flows.py:shares", note, "--id", "r")
    assert stretto("prune", "r").out == "r\n"
    assert stretto("run", "flows.py:reads_shared", "x", JSON).json["output"] == note


def test_prune_never_deletes_a_run_that_is_running_or_waiting(stretto, running, folder):
    stretto("run", "flows.py:deploy", "x", "--id", "asking")
    stretto("run", "flows.py:echo", "x", "--id", "done")
    for name in ("live", "asking"):
        printed = stretto("prune", "done", name)
        assert (printed.code, f"stretto cancel {name}" in printed.err) == (2, True)
    assert stretto("prune", "--older-than", "0s").out == "done\n"
    assert statuses(stretto) == {"live": "running", "asking": "waiting"}
    (folder / "go").touch()
    assert running.wait(60) == 0


@pytest.mark.parametrize(
    "arguments", ["prune r nothing", "prune --older-than 3mo", "prune r --older-than 1d"]
)
def test_a_mistaken_prune_deletes_nothing(stretto, arguments):
    stretto("run", "flows.py:echo", "x", "--id", "r")
    assert (stretto(*arguments.split()).code, statuses(stretto)) == (2, {"r": "ok"})
