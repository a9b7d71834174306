"""Each pattern's example runs against a stand-in model, as a script and from the command line."""

import json
import runpy
import sys
from pathlib import Path

import pytest

from stretto.cli.main import run
from tests.support.chat_server import completion
from tests.support.samples import sample

EXAMPLES = sorted((Path(__file__).parents[1] / "examples" / "patterns").glob("*.py"))

pytestmark = pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)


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


def test_the_demo_prints_its_status_and_output(example, capsys):
    runpy.run_path(str(example), run_name="__main__")
    status, *output = capsys.readouterr().out.splitlines()
    assert status == expected_status(example)
    assert output


def test_the_command_line_runs_its_flow(example, capsys):
    run(["run", f"{example}:flow", "Some words.", "--format", "json"])
    document = json.loads(capsys.readouterr().out)
    assert document["status"] == expected_status(example)
    assert document["output"]
