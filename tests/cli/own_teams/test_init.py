import json
import shlex
from pathlib import Path

import pytest
import yaml
from jsonschema import validate

from tests.support.chat_server import completion


def test_the_command_that_it_prints_runs_the_starter(stretto, reviewer, server):
    verdict = {"why": "Rested people.", "go": True}
    server.respond = lambda seen: completion(verdict if seen.fields else "A reason.")
    command = stretto("init", "my teams").out.splitlines()[-1]
    printed = stretto(*shlex.split(command)[1:])
    assert (printed.code, printed.json["judge"]) == (0, verdict)


@pytest.mark.parametrize(
    ("arguments", "path"), [((), "team.yaml"), (["a/b"], "a/b/team.yaml"), (["甲.YML"], "甲.YML")]
)
def test_the_starter_names_a_schema_beside_it_that_it_fits(stretto, arguments, path):
    assert stretto("init", *arguments).code == 0
    text = Path(path).read_text()
    schema = Path(path).with_name(text.splitlines()[0].partition("$schema=")[2])
    validate(yaml.safe_load(text), json.loads(schema.read_text()))


def test_nothing_is_overwritten(stretto):
    for name in ("team.yaml", "team.schema.json"):
        Path(name).write_text("mine")
    printed = stretto("init")
    assert (printed.code, "exists already" in printed.err) == (2, True)
    assert stretto("init", "other.yaml").code == 0
    assert Path("team.yaml").read_text() == Path("team.schema.json").read_text() == "mine"


@pytest.mark.parametrize("place", ["team.py", "file", "file/below/team.yaml"])
def test_a_place_that_cannot_hold_a_team_is_refused(stretto, place):
    Path("file").touch()
    assert stretto("init", place).code == 2
