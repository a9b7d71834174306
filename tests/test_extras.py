"""`.ci/installs` tries the slim install for real. These catch a drift sooner."""

import re
import sys
import tomllib
from pathlib import Path

import pytest

from stretto.__main__ import main
from stretto.extras import EXTRAS, has_extra
from stretto.teams import registry
from tests.support.reviewer import command

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]


def names(requirements):
    return {re.split("[<>=]", each)[0] for each in requirements}


@pytest.mark.parametrize("extra", EXTRAS)
def test_an_extra_names_what_the_project_requires_and_modules_that_exist(extra):
    optional = PROJECT["optional-dependencies"].get(extra, [])
    assert EXTRAS[extra].keys() - names(PROJECT["dependencies"]) == names(optional)
    assert has_extra(extra)


def test_the_slim_install_has_every_extra_of_the_full_one():
    assert PROJECT["optional-dependencies"].keys() - EXTRAS.keys() == {"dev"}


def test_a_package_of_the_full_install_comes_back_with_its_name(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "cyclopts", None)
    with pytest.raises(SystemExit, match="2"):
        main()
    assert re.search(r'pip install.* "stretto==[\d.]+"$', capsys.readouterr().err)


def test_a_team_that_is_not_installed_is_refused_and_troubles_no_other(monkeypatch, capsys, folder):
    monkeypatch.setitem(sys.modules, "docx", None)
    registry.registered.cache_clear()
    printed = command(capsys)("check", "contract")
    assert printed.code == 2 and "The contract team needs" in printed.err
    assert [team.name for team in registry.built_in_teams()] == ["review", "build"]
