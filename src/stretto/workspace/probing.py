"""Starts the probe, which runs a project's Python functions on examples and generated inputs."""

import ast
import json
import shlex
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from stretto.sandbox.files import link_pytest, regular_file

MAX_RESULT_BYTES = 50_000_000
MAX_CONSTANTS = 60
MAX_CONSTANT_CHARACTERS = 30
OTHER = "other"
"""The folder, among the tools, of the second version that a search compares."""
_START = (
    "import sys; sys.path[0] = sys.argv.pop(); from stretto_probe.main import main; "
    "del sys.path[0]; main()"
)


def command(python: str, tools: Path, job: Mapping[str, object]) -> str:
    """A shell line for the project's root. It reads and writes `tools`, which is filled here."""
    link_pytest(tools / "kit")
    places = {name: str(tools / name) for name in ("results", "kit", OTHER)}
    (tools / "job").write_text(json.dumps({**job, **places}), "utf-8")
    shutil.copytree(Path(__file__).with_name("probe"), tools / "stretto_probe")
    return shlex.join([python, "-B", "-c", _START, str(tools / "job"), str(tools)])


def results(tools: Path) -> list[bytes]:
    """A line of JSON for each. They are untrusted: the project's code could have written them."""
    return (regular_file(tools / "results", MAX_RESULT_BYTES) or b"").splitlines()


def constants_in(nodes: Iterable[ast.AST]) -> list[int | float | str]:
    """They mark the boundaries between a function's cases."""
    values = (node.value for node in nodes if isinstance(node, ast.Constant))
    usable = (
        value
        for value in values
        if (isinstance(value, str) and len(value) <= MAX_CONSTANT_CHARACTERS)
        or (isinstance(value, int | float) and abs(value) < 2**64)
    )
    return list(dict.fromkeys(usable))[:MAX_CONSTANTS]
