"""A store that any release wrote still opens and resumes. See frozen/write.py."""

import sqlite3
import sys
from contextlib import closing

import pytest

from stretto.extras import distribution
from stretto.store.sqlite import Sqlite
from tests.store.frozen.setting import DUMPS, ServedDepot, furnish, thaw
from tests.support.developers import ServedDevelopers
from tests.support.reviewer import ServedReviewer, command
from tests.support.served_counsel import ServedCounsel

STATUSES = {
    "finished": "ok",
    "failed": "failed",
    "degraded": "degraded",
    "waiting": "waiting",
    "killed": "interrupted",
    "reviewed": "ok",
    "review": "interrupted",
    "contract": "interrupted",
    "build": "interrupted",
}


@pytest.fixture(params=DUMPS, ids=lambda dump: dump.stem)
def stretto(request, store, folder, server, capsys, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    furnish(folder)
    thaw(request.param, store, folder, server)
    return lambda *words: command(capsys)(*words, "--format=json")


def effects(folder):
    log = folder / "effects.log"
    return log.read_text().split() if log.exists() else []


def test_there_is_a_frozen_store():
    assert DUMPS


def schema_of(path):
    """Each table's columns and indexes, once it is migrated."""
    with closing(Sqlite(str(path))) as db:
        columns = "SELECT t.name, c.* FROM sqlite_master t, pragma_table_xinfo(t.name) c"
        indexes = (
            'SELECT t.name, t.sql, i.name, i."unique", i.partial, c.* FROM sqlite_master m, '
            "pragma_index_list(m.name) i, pragma_index_xinfo(i.name) c "
            "LEFT JOIN sqlite_master t ON t.name = i.name"
        )
        return {tuple(row) for query in (columns, indexes) for row in db.execute(query)}


def test_a_migrated_store_has_the_schema_of_a_new_one(stretto, store, tmp_path):
    assert schema_of(store) == schema_of(tmp_path / "new.db")


def test_a_run_that_was_migrated_into_format_7_has_no_checksums_and_resumes(stretto, store, server):
    with closing(sqlite3.connect(store)) as db, db:
        db.execute("UPDATE runs SET checksum = NULL, input_checksum = NULL")
    depot = ServedDepot(server)
    assert (stretto("resume", "degraded").json["status"], depot.calls) == ("ok", ["auditor"])


def test_every_run_is_listed_and_shown_as_it_stood(stretto):
    listed = {run["run"]: run for run in stretto("runs").json["runs"]}
    assert {run: listed[run]["status"] for run in STATUSES} == STATUSES
    for run, status in STATUSES.items():
        shown = stretto("show", run, "--prompts").json
        assert (shown["status"], shown["usage"]) == (status, listed[run]["usage"])
        assert shown["steps"][0]["steps"]
    assert [q["text"] for q in stretto("show", "waiting").json["questions"]] == ["Send it?"]


def test_shadows_feedback_and_figures_are_kept(stretto):
    [shadowed] = stretto("shadows").json["comparisons"]
    assert (shadowed["candidate"]["name"], shadowed["trials"]) == ("apprentice", 5)
    assert stretto("feedback", "reviewed", "1", "rejected").json["replaces"] == "accepted"
    assert sum(week["runs"] for week in stretto("stats", "--team=review").json["periods"]) >= 1


@pytest.mark.parametrize(
    ("words", "calls", "done"),
    [
        (["resume", "finished"], [], []),
        (["resume", "degraded"], ["auditor"], []),
        (["resume", "failed"], ["closer", "auditor"], []),
        (["resume", "killed"], ["closer", "auditor"], []),
        (
            ["answer", "waiting", "q1", "yes"],
            ["closer, for its tool", "closer", "auditor"],
            ["weigh"],
        ),
    ],
    ids=["finished", "degraded", "failed", "killed", "waiting"],
)
def test_a_run_over_every_pattern_does_only_what_was_left(
    stretto, server, folder, words, calls, done
):
    depot, whole = ServedDepot(server), stretto("show", "finished").json["output"]

    resumed = stretto(*words).json

    assert (resumed["status"], resumed["problems"]) == ("ok", [])
    assert (depot.calls, effects(folder)) == (calls, done)
    assert resumed["output"]["delivery"] == ["From the closer.", 12]
    # A swarm's messages have ids and times of their own.
    assert resumed["output"] | {"swarm": None} == whole | {"swarm": None}


@pytest.mark.parametrize("stretto", DUMPS[1:], ids=lambda dump: dump.stem, indirect=True)
def test_a_conversation_goes_on_with_its_picture_its_user_and_its_agent(stretto, server, folder):
    depot = ServedDepot(server)
    assert stretto("answer", "refund", "q1", "yes").json["status"] == "ok"
    turn = "--conversation", "chat", "--deps", '{"name": "ann"}'
    model = "--model", "stand-in", "--base-url", server.url
    assert stretto("run", "desk.py:desk", "Thanks.", *turn, *model).json["status"] == "ok"
    assert (depot.calls, effects(folder)) == (["billing", "billing"], ["ann:12.50"])
    assert "data:image/png;base64,iVBOR" in server.seen[-1].text


def test_a_finished_review_gives_its_report_with_no_call(stretto, server):
    reviewer, report = ServedReviewer(server), stretto("resume", "reviewed").json
    assert (report["status"], report["verdict"], reviewer.calls) == ("ok", "REQUEST_CHANGES", [])
    assert "app.py" in {finding["file"] for finding in report["findings"]}


@pytest.mark.parametrize(
    ("run", "agents"),
    [("review", ServedReviewer), ("contract", ServedCounsel), ("build", ServedDevelopers)],
)
def test_an_unfinished_built_in_run_resumes_or_gives_the_command_that_starts_it_again(
    stretto, server, sandbox, run, agents, request
):
    served, resumed = agents(server), stretto("resume", run)
    if request.node.callspec.params["stretto"].stem == distribution().version:
        assert resumed.json["status"] == "ok", "The team has changed, so raise the version."
        return
    assert (resumed.code, served.calls) == (2, [])
    again = stretto(*resumed.err.split("with: stretto")[1].split()[:2]).json
    assert again["status"] == "ok" and again["run"] != run
