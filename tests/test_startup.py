"""What each way in leaves unloaded, and that loading on first use hides no name."""

import ast
import importlib
import subprocess
import sys
from pathlib import Path

import pytest

import stretto

ENGINE = {"pydantic", "asyncio", "sqlite3", "stretto.core"}
ON_DEMAND = {"openai", "anthropic", "pydantic_ai", "httpx2", "xllamacpp", "numpy", "mcp", "jinja2"}
SHOW_MODULES = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"


@pytest.mark.parametrize(
    ("code", "needed", "needless"),
    [
        ("import stretto", "stretto", ENGINE | {"rich"}),
        (
            "sys.argv[1:] = ['--help']; import stretto.__main__ as m; m.main()",
            "cyclopts",
            ENGINE,
        ),
        ("from stretto import step", "stretto.core", {"stretto.agents", "stretto.store"}),
        ("from stretto import Agent, Runtime", "stretto.store", {"stretto.patterns", "rich"}),
    ],
)
def test_only_what_is_used_is_loaded(code, needed, needless):
    command = [sys.executable, "-c", f"{SHOW_MODULES}; {code}"]
    loaded = set(subprocess.run(command, capture_output=True, text=True, check=True).stderr.split())
    assert needed in loaded
    assert not loaded & (needless | ON_DEMAND)


def test_a_type_checker_sees_the_same_names_as_a_program():
    module = ast.parse(Path(stretto.__file__).read_text())
    [for_checkers] = [node.body for node in module.body if isinstance(node, ast.If)]
    declared = {
        alias.asname: getattr(importlib.import_module(line.module), alias.name)
        for line in for_checkers
        for alias in line.names
    }
    assert declared == {name: getattr(stretto, name) for name in stretto.__all__}
    assert [name for name in dir(stretto) if not name.startswith("__")] == stretto.__all__


def test_a_misspelt_name_gets_the_usual_error():
    with pytest.raises(ImportError, match="cannot import name 'Agnet'"):
        from stretto import Agnet  # noqa: F401
