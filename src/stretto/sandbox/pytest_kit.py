"""Lends Stretto's pytest to another Python, without the rest of Stretto's packages."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path

_PYTEST_NEEDS = ("pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments")


@cache
def pytest_packages() -> list[Path]:
    specs = filter(None, map(find_spec, _PYTEST_NEEDS))
    files = (Path(spec.origin).resolve() for spec in specs if spec.origin)
    packages = [file.parent if file.name == "__init__.py" else file for file in files]
    # pluggy reads its version from its metadata.
    return packages + [path for p in packages for path in p.parent.glob(f"{p.name}-*.dist-info")]


def link_pytest(kit: Path) -> None:
    """Makes a folder to import it from. A sandbox must be able to read `pytest_packages` too."""
    kit.mkdir()
    for package in pytest_packages():
        (kit / package.name).symlink_to(package)
