"""Each example runs against a stand-in model, as a script and from the command line."""

import json
import runpy
import sys
from pathlib import Path

import pytest

from stretto.cli.main import run
from tests.support.chat_server import completion
from tests.support.samples import sample

EXAMPLES = sorted((Path(__file__).parents[1] / "examples" / "patterns").glob("*.py"))

each_pattern = pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
TEAMS = [
    Path(__file__).parents[1] / "examples/teams" / n for n in ("research", "debate", "support")
]
each_team = pytest.mark.parametrize("team", TEAMS, ids=lambda path: path.name)


@pytest.fixture(autouse=True)
def stand_in(server, monkeypatch):
    def respond(seen):
        schema = seen.body.get("response_format", {}).get("json_schema", {}).get("schema")
        return completion(sample(schema) if schema else "Some text.")

    server.respond = respond
    monkeypatch.setenv("STRETTO_BASE_URL", server.url)
    monkeypatch.setenv("STRETTO_MODEL", "stand-in")
    monkeypatch.setattr(sys, "path", list(sys.path))


def expected_status(example):
    # The stand-in always has something to say, so its swarm reaches the bound.
    return "degraded" if example.stem == "swarm" else "ok"


@each_pattern
def test_the_demo_prints_its_status_and_output(example, capsys):
    runpy.run_path(str(example), run_name="__main__")
    status, *output = capsys.readouterr().out.splitlines()
    assert status == expected_status(example)
    assert output


@each_pattern
def test_the_command_line_runs_its_flow(example, capsys):
    run(["run", f"{example}:flow", "Some words.", "--format", "json"])
    document = json.loads(capsys.readouterr().out)
    assert document["status"] == expected_status(example)
    assert document["output"]


def requests_of(target, server, capsys):
    server.seen.clear()
    run(["run", target, "Why is the battery weak in winter?", "--format", "json"])
    document = json.loads(capsys.readouterr().out)
    assert document["status"] == "ok", document["problems"]
    return sorted(seen.text for seen in server.seen), document["output"]


@each_team
def test_a_teams_two_files_ask_the_model_the_same(team, server, capsys):
    in_yaml = requests_of(f"{team}/team.yaml", server, capsys)
    assert in_yaml == requests_of(f"{team}/team.py:flow", server, capsys)


@each_team
def test_a_teams_python_file_runs_as_a_script(team, capsys):
    sys.path.insert(0, str(team))
    runpy.run_path(str(team / "team.py"), run_name="__main__")
    assert capsys.readouterr().out.startswith("ok\n")


def test_the_searcher_finds_the_notes_from_any_folder(folder):
    search = runpy.run_path(str(TEAMS[0] / "library.py"))["search_notes"]
    assert "11 percent in winter" in search("Fernlamp returns in winter")[0]
    assert search("zebra") == []


def test_the_debate_lasts_three_rounds_while_a_critic_objects(server, capsys):
    agreeable = server.respond
    objection = completion({"objection": "Too dear.", "agree": False})
    server.respond = lambda seen: objection if "agree" in seen.fields else agreeable(seen)
    requests, _ = requests_of(f"{TEAMS[1]}/team.yaml", server, capsys)
    assert len(requests) == 3 * 3 + 1
