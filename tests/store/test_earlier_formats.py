import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import stretto
from stretto import Agent, dag
from stretto.testing import ScriptedModel, fail
from tests.support.reviewer import ServedReviewer, command


@pytest.fixture
def resume(store, server, capsys):
    store.parent.mkdir()
    with closing(sqlite3.connect(store)) as db:
        db.executescript(Path(__file__).with_name("format_3.sql").read_text("utf-8"))
    return lambda run: command(capsys)("resume", run, "--base-url", server.url, "--format=json")


@pytest.mark.parametrize(("run", "asked"), [("whole", set()), ("partial", {"quality"})])
def test_a_review_of_format_3_resumes_and_repeats_no_reading(resume, server, run, asked):
    reviewer = ServedReviewer(server)
    report = resume(run).json
    assert (report["status"], report["verdict"]) == ("ok", "REQUEST_CHANGES")
    assert [finding["evidence"] for finding in report["findings"]] == ["analyser", "verified"]
    assert set(reviewer.calls) - ({"fixer", "writer"} if asked else set()) == asked


def test_a_graph_that_journaled_no_needs_resumes_and_repeats_no_answer(monkeypatch):
    flow = dag({name: Agent(name, "Write.") for name in "ab"}, {"b": "a"})
    with ScriptedModel({"a": ["first"], "b": [fail(), "second"]}) as model:
        with monkeypatch.context() as as_in_format_4:
            as_in_format_4.setattr("stretto.patterns.graph.annotate", lambda *_: None)
            assert stretto.run(flow, "x", model=model, id="r").status == "failed"
        result = stretto.run(flow, "x", model=model, id="r")
    assert (result.output, result.problems) == ({"a": "first", "b": "second"}, [])
