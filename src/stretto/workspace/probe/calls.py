"""Loads a module of the project, runs calls in it, and says what came of each."""

from __future__ import annotations

import ast
import contextlib
import dis
import doctest
import importlib
import importlib.util
import inspect
import io
import itertools
import json
import math
import os
import random
import re
import resource
import select
import signal
import sys
import time
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .values import COLLECTIONS, bracketed

PROJECT = Path.cwd()
JOB: dict[str, Any] = {}
MAX_TEXT = 300
MAX_ITEMS = 1000
MAX_DEPTH = 5
MAX_HANGS = 2
# Below the sandbox's own limit, so that a loop that fills the memory ends only its own call.
CALL_MEMORY = 2**31


_started = time.monotonic()


class Hung(BaseException):
    pass


def enter(folder: Path) -> None:
    """Makes that copy of the project the one that is imported."""
    global PROJECT
    others = [place for place in sys.path if not Path(place).is_relative_to(PROJECT)]
    os.chdir(PROJECT := folder)
    sys.path[:] = [str(folder), str(folder / "src"), *others]


def shorten(text: str) -> str:
    text = re.sub(r" at 0x[0-9a-f]+", "", text[: 4 * MAX_TEXT].replace(f"{PROJECT}/", ""))
    text = text.encode(errors="backslashreplace").decode()
    return text if len(text) <= MAX_TEXT else text[:MAX_TEXT] + "…"


def failure(error: BaseException) -> dict[str, Any]:
    first_line = str(error).strip().partition("\n")[0]
    text = shorten(": ".join(filter(None, [type(error).__name__, first_line])))
    return {"kind": kind_of(error), "text": text}


def kind_of(error: BaseException) -> str:
    if isinstance(error, Hung):
        return "hung"
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    own = [f for f in frames if f.f_code.co_filename.startswith(f"{PROJECT}/")]
    lacks_a_variable = frames and frames[-1].f_globals.get("__name__") == "os"
    if not own or lacks_a_variable or may_be_caused_by_sandbox(error):
        return "unfit"
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    is_raise = last and dis.opname[frames[-1].f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    is_deliberate = isinstance(error, SystemExit) or (is_raise and frames[-1] is own[-1])
    return "refused" if is_deliberate else "crashed"


def may_be_caused_by_sandbox(error: BaseException) -> bool:
    if isinstance(error, ModuleNotFoundError):
        return error.name not in JOB["modules"] and not is_own_package(error.name or "")
    is_logic = isinstance(error, (FileExistsError, IsADirectoryError, NotADirectoryError))
    return isinstance(error, OSError) and not is_logic


def is_own_package(name: str) -> bool:
    package = sys.modules.get(name.partition(".")[0])
    return any(place.startswith(f"{PROJECT}/") for place in getattr(package, "__path__", ()))


def add_roots(file: Path) -> None:
    """In a repository of several projects, each would be installed."""
    for folder in file.parents:
        has_project = any((folder / name).exists() for name in ("pyproject.toml", "setup.py"))
        if has_project and PROJECT in folder.parents:
            sys.path[:0] = [str(folder), str(folder / "src")]


def load(path: Path) -> Any:
    """Under the name that the project imports it by, so that its own imports work."""
    add_roots(path)
    top = path.parent
    while (top / "__init__.py").exists() and top != PROJECT:
        top = top.parent
    sys.path.append(str(top))
    is_in_src = path.is_relative_to(PROJECT / "src")
    root = top if top != path.parent else PROJECT / "src" if is_in_src else PROJECT
    parts = [part for part in path.relative_to(root).with_suffix("").parts if part != "__init__"]
    if parts and all(map(str.isidentifier, parts)) and parts[0] not in sys.modules:
        return importlib.import_module(".".join(parts))
    spec: Any = importlib.util.spec_from_file_location("reviewed", path)
    sys.modules["reviewed"] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def is_close(value: Any, wanted: Any) -> bool:
    if isinstance(wanted, (list, tuple)) and type(value) is type(wanted):
        return len(value) == len(wanted) and all(map(is_close, value, wanted))
    if isinstance(wanted, float) and isinstance(value, (int, float)):
        digits = len(repr(wanted).partition(".")[2])  # Prose says 3.14 for pi.
        is_rounded = digits > 1 and round(value, digits) == wanted
        return is_rounded or math.isclose(value, wanted, rel_tol=1e-6, abs_tol=1e-12)
    return (value == wanted) is True


def is_expected(value: Any, printed: str, expected: str) -> bool:
    output = printed + ("" if value is None and printed else repr(value))
    leniency = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    if doctest.OutputChecker().check_output(expected, output.strip(), leniency):
        return True
    # Prose may follow an example's result with no blank line between them.
    for text in (expected, expected.partition("\n")[0]):
        with contextlib.suppress(ValueError, SyntaxError):
            return is_close(value, ast.literal_eval(text))
    return False


def comparable(value: Any, depth: int = 0) -> str:
    """As `repr`, without a set's order or a float's last digits, and with an object's fields."""
    kind = type(value)
    if depth > MAX_DEPTH:
        return "..."
    if kind is float:
        return repr(float(f"{value:.10g}") if abs(value) > 1e-12 else 0.0)
    if kind in COLLECTIONS:
        items = [comparable(item, depth + 1) for item in itertools.islice(value, MAX_TEXT)]
        return bracketed(value, items if kind in (list, tuple) else sorted(items))
    if kind is dict:
        pairs = itertools.islice(value.items(), MAX_TEXT)
        return "{" + ", ".join(f"{k!r}: {comparable(v, depth + 1)}" for k, v in pairs) + "}"
    if inspect.getattr_static(kind, "__repr__") is vars(object)["__repr__"]:
        fields = sorted(
            item for item in getattr(value, "__dict__", {}).items() if item[0][0] != "_"
        )
        return f"{kind.__name__}({', '.join(f'{k}={comparable(v, depth + 2)}' for k, v in fields)})"
    return repr(value)


def evaluate(space: dict[str, Any], example: dict[str, Any]) -> dict[str, Any]:
    random.seed(0)
    history, show = example.get("history", ()), comparable if example["is_generated"] else repr
    for earlier in history:
        with contextlib.suppress(Exception), contextlib.redirect_stdout(io.StringIO()):
            exec(earlier, space)
    *setup, last = ast.parse(example["source"]).body
    assert isinstance(last, ast.Expr)
    expected = example.get("expected")
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            exec(compile(ast.Module([] if history else setup, []), "<in>", "exec"), space)
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            value = eval(compile(ast.Expression(last.value), "<in>", "eval"), space)
            if inspect.iscoroutine(value):
                import asyncio

                value = asyncio.run(value)
            if isinstance(value, Iterator):
                value = list(itertools.islice(value, MAX_ITEMS))
    except BaseException as error:  # noqa: BLE001 - whatever it is, it is the result.
        return failure(error) | {"meets": any(c.__name__ == expected for c in type(error).__mro__)}
    text, meets = "", False
    with contextlib.suppress(Exception):  # The code's own `__repr__` and `__eq__` may fail.
        text = printed.getvalue().strip() if value is None and printed.tell() else show(value)
        meets = expected is not None and is_expected(value, printed.getvalue(), expected)
    return {"kind": "returned", "text": shorten(text), "meets": meets}


def limit_memory() -> None:
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, (CALL_MEMORY, CALL_MEMORY))


def run_in_child(space: dict[str, Any], example: dict[str, Any], seconds: float) -> Any:
    """In a process of its own, so that no call sees another's state, and any can be stopped."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            limit_memory()
            os.write(writer, json.dumps(evaluate(space, example)).encode())
        finally:
            os._exit(0)
    os.close(writer)
    reply = os.read(reader, 65536) if select.select([reader], [], [], seconds)[0] else None
    os.close(reader)
    os.kill(child, signal.SIGKILL)
    status = os.waitpid(child, 0)[1]
    if reply is None:
        return {"kind": "hung"}
    if not reply and os.WIFSIGNALED(status) and os.WTERMSIG(status) != signal.SIGKILL:
        return {"kind": "crashed", "text": signal.Signals(os.WTERMSIG(status)).name}
    return json.loads(reply) if reply else {"kind": "unfit", "text": "SystemExit"}


def start(seconds: float) -> None:
    global _started
    _started = time.monotonic()
    signal.setitimer(signal.ITIMER_REAL, seconds)


def record(name: str, result: dict[str, Any]) -> None:
    signal.setitimer(signal.ITIMER_REAL, 0)
    line = result | {"name": name, "seconds": time.monotonic() - _started}
    with Path(JOB["results"]).open("a", encoding="utf-8") as results:
        results.write(json.dumps(line) + "\n")


def run_calls() -> None:
    start(JOB["import_seconds"])
    try:
        space = vars(load(PROJECT / JOB["module"]))
    except BaseException as error:  # noqa: BLE001
        record("", failure(error))
        return
    record("", {"kind": "returned"})
    hangs = 0
    for example in JOB["calls"]:
        start(0)
        result = run_in_child(space, example | {"history": []}, JOB["seconds"])
        if example["history"] and result["kind"] != "hung" and not result.get("meets"):
            in_turn = run_in_child(space, example, JOB["seconds"])
            result = result if in_turn["kind"] == "hung" else in_turn
        record(example["source"], result)
        if (hangs := hangs + (result["kind"] == "hung")) == MAX_HANGS:
            return
