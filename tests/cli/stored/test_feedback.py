import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from stretto import run, step
from stretto.core.values import plain
from tests.support.reports import KNOWN, REPORT


def stored(run_id, output, name="review"):
    run(step(lambda _: plain(output)).named(name), None, id=run_id)


def rows(store, query):
    with closing(sqlite3.connect(store)) as db:
        return db.execute(query).fetchall()


@pytest.fixture(autouse=True)
def reviewed(isolated):
    stored("r", replace(REPORT, findings=(*REPORT.findings, KNOWN)))


@pytest.mark.parametrize(
    ("named", "fingerprint"),
    [
        ("aaaaaaaaaaa2", "aaaaaaaaaaa2"),
        ("DD", "ddddddddddd3"),
        ("1", "aaaaaaaaaaa1"),
        ("12345", "123456789012"),
    ],
)
def test_a_finding_is_named_by_fingerprint_prefix_or_position(stretto, named, fingerprint):
    assert (
        stretto("feedback", "r", named, "accepted", "--format=json").json["finding"] == fingerprint
    )


def test_a_later_answer_replaces_the_earlier(stretto, store):
    stretto("feedback", "r", 1, "accepted", "--note", "at first")
    assert (
        "it was accepted" in stretto("feedback", "r", "aaaaaaaaaaa1", "rejected", "--note=误报").out
    )
    kept = rows(store, "SELECT answer, note, rule, category, evidence, at > 0 FROM feedback")
    assert kept == [("rejected", "误报", "ruff/S608", "security", "analyser", 1)]


def test_adoption_is_given_for_the_run_and_the_store_and_goes_with_its_run(stretto):
    stored("s", REPORT)
    stretto("feedback", "s", 1, "rejected")
    said = stretto("feedback", "r", 1, "accepted").out
    assert "this run: 1 of 1 (100%). In the store: 1 of 2 (50%)" in said
    stretto("prune", "s")
    adoption = stretto("feedback", "r", 2, "accepted", "--format=json").json["adoption"]
    assert adoption["store"] == adoption["run"] == {"accepted": 2, "rejected": 0, "rate": 1.0}


def test_a_real_review_takes_feedback(stretto, reviewer, folder):
    (folder / "a.js").write_text("run(); // FLAG logic high\n")
    stretto("review", "a.js", "--id", "real")
    assert "a.js:1 is accepted" in stretto("feedback", "real", 1, "accepted").out


def test_findings_without_fingerprints_are_told_apart(stretto):
    old = {key: plain(REPORT)[key] for key in ("verdict", "summary", "findings", "coverage")}
    for finding in old["findings"]:
        for key in ("fingerprint", "rule", "proof", "fix"):
            del finding[key]
    stored("old", old)
    stretto("feedback", "old", 1, "accepted")
    assert "this run: 1 of 2" in stretto("feedback", "old", 2, "rejected").out


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["nothing", 1, "accepted"], "reviews are: r"),
        (["other", 1, "accepted"], "not a review. The latest reviews are: r"),
        (["r", 0, "accepted"], "2 aaaaaaaaaaa2 sums.py:2"),
        (["r", "", "accepted"], "no finding"),
        (["r", "aaa", "accepted"], "several findings"),
        (["r", 1, "maybe"], "rejected"),
    ],
)
def test_what_is_unknown_exits_2_with_the_choices(stretto, store, arguments, said):
    stored("other", 1, name="count")
    printed = stretto("feedback", *arguments)
    assert (printed.code, printed.out, rows(store, "SELECT * FROM feedback")) == (2, "", [])
    assert said in printed.err


def test_a_review_without_a_report_says_how_to_finish_it(stretto):
    run(step(lambda _: 1 / 0).named("review"), None, id="broken")
    assert "stretto resume broken" in stretto("feedback", "broken", 1, "accepted").err
