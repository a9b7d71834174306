"""Finds the flow that `file.py:name` names."""

import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from stretto import Step, StrettoError, UsageError


def load_flow(target: str) -> Step[Any, Any]:
    file, colon, name = target.rpartition(":")
    if not colon or name.lower().endswith(".py"):
        file, name = target, ""
    if not file.lower().endswith(".py"):
        raise UsageError(f"{target} is no target. Name a Python file and a step: team.py:flow")
    module = load_module(Path(file))
    if isinstance(flow := getattr(module, name, None), Step):
        return flow
    if name and hasattr(module, name):
        raise UsageError(f"{target} is not a step. Put @step on a function, or name an Agent.")
    steps = ", ".join(name for name, value in vars(module).items() if isinstance(value, Step))
    fault = f"{file} has no {name!r}." if name else f"Name a step, as {file}:NAME."
    raise UsageError(f"{fault} Its steps: {steps or 'none'}.")


def load_module(file: Path) -> ModuleType:
    """Import a file as Python runs a script: its folder comes first on the path."""
    if not file.is_file():
        raise UsageError(f"{file} is not a file.")
    path = file.resolve()
    # Under a name of its own, so that a file called json.py does not replace the real module.
    name = f"stretto_target_{path.stem.replace('.', '_')}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))
    try:
        # Not through cached bytecode, which misses an edit of the same size in the same second.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except SyntaxError as error:
        where = f"{error.filename or file}, line {error.lineno or 1}"
        misread = "utf-8" in error.msg.lower() or "null bytes" in error.msg
        fix = " Save the file as UTF-8." if misread else ""
        raise UsageError(f"{where}: {error.msg}.{fix}") from None
    except (Exception, SystemExit) as error:  # noqa: BLE001 - the file can raise anything.
        frames = traceback.extract_tb(error.__traceback__)
        line = next((f.lineno for f in reversed(frames) if f.filename == str(path)), 1)
        what = error if isinstance(error, StrettoError) else f"{type(error).__name__}: {error}"
        raise UsageError(f"{file}, line {line}: {what}") from None
    return module
