"""A virtual environment that has pytest without a download, and none of Stretto's packages."""

import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path

from stretto import StrettoError
from stretto.sandbox.pytest_kit import link_pytest

_PYTEST_COMMAND = '#!/bin/sh\nexec python -m pytest "$@"\n'


def create_environment(folder: Path, *, with_pip: bool) -> None:
    options = [] if with_pip else ["--without-pip"]
    command = [sys.executable, "-I", "-m", "venv", *options, str(folder)]
    ended = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if ended.returncode:
        raise StrettoError(f"no virtual environment can be made: {ended.stdout}{ended.stderr}")


def lend_pytest(folder: Path) -> None:
    """Named in a .pth file, it comes after any pytest that the project has installed."""
    link_pytest(kit := folder / "kit")
    packages = sysconfig.get_path("purelib", "venv", {"base": str(folder)})
    Path(packages, "kit.pth").write_text(f"{kit}\n")
    if not (launcher := folder / "bin" / "pytest").exists():
        launcher.write_text(_PYTEST_COMMAND)
        launcher.chmod(0o755)


def install_command(requirements: list[str]) -> str:
    options = "--quiet", "--disable-pip-version-check", "--no-input"
    return shlex.join(["python", "-I", "-m", "pip", "install", *options, "--", *requirements])


def pytest_options(report: Path) -> str:
    """Every test runs and is reported, whatever the project's own options say."""
    options = "--continue-on-collection-errors --maxfail=0 -o junit_family=xunit1 --color=no"
    return f"{shlex.quote(f'--junitxml={report}')} {options}"
