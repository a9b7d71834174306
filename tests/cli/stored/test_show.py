import time

import pytest

pytestmark = pytest.mark.usefixtures("flows")
JSON = "--format=json"


@pytest.mark.parametrize("flow", ["greeter", "partial", "broken", "deploy", "undefined"])
def test_show_repeats_the_json_of_the_run(stretto, flow):
    ran = stretto("run", f"flows.py:{flow}", "x", "--id", "r", JSON).json
    shown = stretto("show", "r", JSON).json
    assert {field: shown[field] for field in ran} == ran


def test_show_says_how_to_answer_until_it_is_done(stretto):
    stretto("run", "flows.py:deploy", "x", "--id", "r")
    assert "Deploy?\nAnswer (yes or no) with: stretto answer r q1" in stretto("show", "r").out
    stretto("answer", "r", "q1", "yes")
    assert "stretto answer" not in stretto("show", "r").out


def test_show_gives_the_share_of_routes_decided_without_a_model(stretto):
    tickets = '["invoice 1", "invoice 2", "invoice 3", "charged twice"]'
    stretto("run", "flows.py:triage", tickets, "--id", "r")
    assert stretto("show", "r", JSON).json["routes"] == {"rule": 3, "model": 1}
    assert "4 routes, 75% decided without a model" in stretto("show", "r").out


def test_a_traceback_is_shown_on_request(stretto):
    stretto("run", "flows.py:broken", "x", "--id", "r")
    assert "raise ValueError" not in stretto("show", "r").out
    assert "raise ValueError" in stretto("show", "r", "--prompts").out


def test_past_its_deadline_a_question_points_to_resume(stretto, monkeypatch):
    assert "(yes or no) within " in stretto("run", "flows.py:hurried", "x", "--id", "r").err
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 7200)
    assert "Go on without it: stretto resume r" in stretto("show", "r").out
    assert stretto("answer", "r", "q1", "yes").code == 2
    assert stretto("resume", "r").out == "false\n"
