"""Runs calls or tests inside the sandbox, and writes a line of JSON for each.

It runs on the project's Python, which may be as old as 3.9 and has no Stretto.
"""

from __future__ import annotations

import ast
import asyncio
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
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

PROJECT = Path.cwd()
JOB: dict[str, Any] = {}
MAX_TEXT = 300
MAX_ITEMS = 1000
MAX_HANGS = 2
# Below the sandbox's own limit, so that a loop that fills the memory ends only its own call.
CALL_MEMORY = 2**31


class Hung(BaseException):
    pass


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


def evaluate(space: dict[str, Any], example: dict[str, Any]) -> dict[str, Any]:
    random.seed(0)
    for earlier in example["history"]:
        with contextlib.suppress(Exception), contextlib.redirect_stdout(io.StringIO()):
            exec(earlier, space)
    *setup, last = ast.parse(example["source"]).body
    assert isinstance(last, ast.Expr)
    expected = example["expected"]
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            exec(
                compile(ast.Module([] if example["history"] else setup, []), "<in>", "exec"), space
            )
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            value = eval(compile(ast.Expression(last.value), "<in>", "eval"), space)
            if inspect.iscoroutine(value):
                value = asyncio.run(value)
            if isinstance(value, Iterator):
                value = list(itertools.islice(value, MAX_ITEMS))
    except BaseException as error:  # noqa: BLE001 - whatever it is, it is the result.
        return failure(error) | {"meets": any(c.__name__ == expected for c in type(error).__mro__)}
    text, meets = "", False
    with contextlib.suppress(Exception):  # The code's own `__repr__` and `__eq__` may fail.
        text = printed.getvalue().strip() if value is None and printed.tell() else repr(value)
        meets = expected is not None and is_expected(value, printed.getvalue(), expected)
    return {"kind": "returned", "text": shorten(text), "meets": meets}


def run_in_child(space: dict[str, Any], example: dict[str, Any], seconds: float) -> Any:
    """In a process of its own, so that no call sees another's state, and any can be stopped."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            with contextlib.suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_DATA, (CALL_MEMORY, CALL_MEMORY))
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


class Probe:
    def __init__(self) -> None:
        self.started = time.monotonic()
        self.results: dict[str, dict[str, Any]] = {}

    def start(self, seconds: float) -> None:
        self.started = time.monotonic()
        signal.setitimer(signal.ITIMER_REAL, seconds)

    def record(self, name: str, result: dict[str, Any]) -> None:
        signal.setitimer(signal.ITIMER_REAL, 0)
        line = result | {"name": name, "seconds": time.monotonic() - self.started}
        with Path(JOB["results"]).open("a", encoding="utf-8") as results:
            results.write(json.dumps(line) + "\n")

    def run_calls(self) -> None:
        self.start(JOB["import_seconds"])
        try:
            space = vars(load(PROJECT / JOB["module"]))
        except BaseException as error:  # noqa: BLE001
            self.record("", failure(error))
            return
        self.record("", {"kind": "returned"})
        hangs = 0
        for example in JOB["calls"]:
            self.start(0)
            result = run_in_child(space, example | {"history": []}, JOB["seconds"])
            if example["history"] and result["kind"] != "hung" and not result.get("meets"):
                in_turn = run_in_child(space, example, JOB["seconds"])
                result = result if in_turn["kind"] == "hung" else in_turn
            self.record(example["source"], result)
            if (hangs := hangs + (result["kind"] == "hung")) == MAX_HANGS:
                return

    def run_tests(self) -> None:
        for file in JOB["files"]:
            add_roots(PROJECT / file)
        sys.path.append(JOB["kit"])
        pytest = importlib.import_module("pytest")
        pytest.hookimpl(tryfirst=True)(Probe.pytest_cmdline_main)
        pytest.hookimpl(hookwrapper=True)(Probe.pytest_load_initial_conftests)
        options = ["--continue-on-collection-errors", f"--rootdir={PROJECT}", *JOB["files"]]
        # The project's own options may need a plugin that is not installed.
        for extra in ([], ["--override-ini=addopts="]):
            if pytest.main([*extra, *options], [self]) != pytest.ExitCode.USAGE_ERROR:
                return
        sys.exit("pytest cannot use its configuration")

    def pytest_load_initial_conftests(self) -> Generator[None, Any, None]:
        if excinfo := (yield).excinfo:
            self.record("", failure(excinfo[1].__cause__ or excinfo[1]))
            os._exit(0)

    def pytest_cmdline_main(self, config: Any) -> None:
        vars(config.option).update(numprocesses=0, dist="no", maxfail=0)

    def pytest_exception_interact(self, node: Any, call: Any) -> None:
        error = call.excinfo.value
        if call.when == "collect":
            self.record(node.nodeid, failure(error.__cause__ or error))
        else:
            self.results[node.nodeid] = failure(error)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.start(JOB["tests"].get(nodeid, JOB["seconds"]))

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.when == "call" and report.passed:
            self.results.setdefault(report.nodeid, {"kind": "returned", "meets": True})

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self.record(nodeid, self.results.pop(nodeid, {"kind": "unfit", "text": "skipped"}))


def interrupt(*_: object) -> None:
    raise Hung


if __name__ == "__main__":
    sys.path[:1] = [str(PROJECT), str(PROJECT / "src")]
    signal.signal(signal.SIGALRM, interrupt)
    JOB.update(json.loads(Path(sys.argv[1]).read_text("utf-8")))
    (Probe().run_calls if "module" in JOB else Probe().run_tests)()
    os._exit(0)  # The code may have left threads running.
