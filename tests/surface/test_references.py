from collections import defaultdict

import pytest

from tests.surface.commands import commands
from tests.surface.references import cli_page, python_page
from tests.surface.settings import ROOT, variables

# Each of these says what it means in its own command.
WORDED_APART = {
    "--baseline",
    "--config",
    "--detach",
    "--dry-run",
    "--format",
    "--repo",
    "--limit",
    "--timeout",
}


@pytest.mark.parametrize(("name", "page"), [("cli", cli_page), ("python", python_page)])
def test_the_reference_is_current(keep_current, name, page):
    keep_current(ROOT / "docs" / "reference" / f"{name}.md", page())


def test_every_option_has_help_and_a_flag_means_the_same_everywhere():
    meanings = defaultdict(set)
    for command in commands():
        for option in command.options:
            assert option.help, f"{option.names[0]} of {command.name}"
            if option.is_flag:
                meanings[option.names[0]].add((option.help, option.metavar))
    assert {flag for flag, told in meanings.items() if len(told) > 1} == WORDED_APART


def test_every_variable_of_our_own_is_documented():
    page = (ROOT / "docs" / "reference" / "command-line.md").read_text("utf-8")
    own = [name for name in variables() if name.startswith("STRETTO_")]
    assert [name for name in own if f"`{name}`" not in page] == []
