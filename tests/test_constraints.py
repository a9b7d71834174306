from importlib.metadata import distributions, metadata
from pathlib import Path

from packaging.specifiers import SpecifierSet

CONSTRAINTS = Path(__file__).parents[1] / "constraints.txt"


def test_every_pin_installs_on_the_oldest_python_that_is_promised():
    """A pin may ask for a late patch release, and Debian 12 has 3.11.2."""
    (oldest,) = SpecifierSet(metadata("stretto")["Requires-Python"])
    pins = CONSTRAINTS.read_text().lower().split()
    needs = {
        package.name: SpecifierSet(package.metadata.get("Requires-Python", ""))
        for package in distributions()
        if f"{package.name}=={package.version}".lower() in pins
    }

    assert "pydantic" in needs
    assert [name for name, pythons in needs.items() if oldest.version not in pythons] == []
