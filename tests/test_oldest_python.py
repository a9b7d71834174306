"""Python 3.11 means each of its patch releases: Debian 12 has 3.11.2."""

import re
from importlib.metadata import distributions, metadata
from pathlib import Path

from packaging.specifiers import SpecifierSet

ROOT = Path(__file__).parents[1]


def test_every_pin_installs_on_it():
    (oldest,) = SpecifierSet(metadata("stretto")["Requires-Python"])
    pins = (ROOT / "constraints.txt").read_text().lower().split()
    needs = {
        package.name: SpecifierSet(package.metadata.get("Requires-Python", ""))
        for package in distributions()
        if f"{package.name}=={package.version}".lower() in pins
    }

    assert "pydantic" in needs
    assert [name for name, pythons in needs.items() if oldest.version not in pythons] == []


def test_no_regular_expression_repeats_a_group_possessively():
    """Before 3.11.5 that matches wrongly (CPython's gh-106052). Write (?>(?:...)*) instead."""
    possessive = re.compile(r"(?<!\\)\)(?:[*+?]|\{[\d,]+\})\+")
    sources = (ROOT / "src").glob("**/*.py")

    assert possessive.search("(?:ab?c)*+")
    assert [path.name for path in sources if possessive.search(path.read_text())] == []
