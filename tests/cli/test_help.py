"""The help and the parser agree."""

import json
import re

import pytest

from stretto.cli.main import app

COMMANDS = [name for name in app if not name.startswith("-")]
ROW = re.compile(r"^│ (?:\* +| {3})?((?:--[a-z-]+ )+)([A-Z])?", re.MULTILINE)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_in_the_help_is_taken_as_that_option(stretto, command):
    """Each is given wrongly, so that the parser has to name it and nothing is run."""
    rows = ROW.findall(stretto(command, "--help").out)
    takes_value = {option: bool(value) for names, value in rows for option in names.split()}
    assert "--log-format" in takes_value
    for option in takes_value.keys() - {"--help", "--version"}:
        printed = stretto(command, option if takes_value[option] else f"{option}=perhaps")
        assert printed.code == 2 and option in printed.err, (option, printed.err)
        assert re.search("requires an argument|Invalid value", printed.err), printed.err


@pytest.mark.parametrize("command", ["review", "contract", "run", "check", "show"])
@pytest.mark.parametrize("option", [["--log-format", "json"], ["--log-format=json"]])
def test_the_log_format_may_stand_anywhere(stretto, command, option):
    words = [command, "missing.py", *["input"] * (command == "run")]
    for place in range(len(words) + 1):
        printed = stretto(*words[:place], *option, *words[place:])
        assert "missing.py" in json.loads(printed.err)["message"]


def test_after_two_hyphens_it_is_text(stretto):
    assert "no run '--log-format'" in stretto("show", "--", "--log-format").err
