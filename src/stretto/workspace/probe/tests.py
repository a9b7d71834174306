"""Runs the project's tests, as a plugin of pytest."""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Generator
from typing import Any

from . import calls
from .calls import JOB, add_roots, failure, record, start
from .recorder import Recorder


class Tests:
    def __init__(self) -> None:
        self.results: dict[str, dict[str, Any]] = {}
        self.recorder = Recorder(str(calls.PROJECT), JOB["watched"])

    def run(self) -> None:
        for file in JOB["files"]:
            add_roots(calls.PROJECT / file)
        sys.path.append(JOB["kit"])
        pytest = importlib.import_module("pytest")
        pytest.hookimpl(tryfirst=True)(Tests.pytest_cmdline_main)
        pytest.hookimpl(hookwrapper=True)(Tests.pytest_load_initial_conftests)
        pytest.hookimpl(hookwrapper=True)(Tests.pytest_runtest_call)
        options = ["--continue-on-collection-errors", f"--rootdir={calls.PROJECT}", *JOB["files"]]
        # The project's own options may need a plugin that is not installed.
        for extra in ([], ["--override-ini=addopts="]):
            if (
                pytest.main([*extra, *JOB["options"], *options], [self])
                != pytest.ExitCode.USAGE_ERROR
            ):
                for key, inputs in self.recorder.inputs.items():
                    record(key, {"kind": "returned", "data": {"recorded": list(inputs)}})
                return
        sys.exit("pytest cannot use its configuration")

    def pytest_load_initial_conftests(self) -> Generator[None, Any, None]:
        if excinfo := (yield).excinfo:
            record("", failure(excinfo[1].__cause__ or excinfo[1]))
            os._exit(0)

    def pytest_cmdline_main(self, config: Any) -> None:
        vars(config.option).update(numprocesses=0, dist="no", maxfail=0)

    def pytest_exception_interact(self, node: Any, call: Any) -> None:
        error = call.excinfo.value
        if call.when == "collect":
            record(node.nodeid, failure(error.__cause__ or error))
        else:
            self.results[node.nodeid] = failure(error)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        start(JOB["tests"].get(nodeid, JOB["seconds"]))

    def pytest_runtest_call(self) -> Generator[None, Any, None]:
        """Records only while a test or a fixture runs, since tracing pytest itself is slow."""
        earlier = sys.gettrace()
        sys.settrace(self.recorder.trace if self.recorder.wants_more else earlier)
        yield
        sys.settrace(earlier)

    pytest_fixture_setup = pytest_runtest_call

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.when == "call" and report.passed:
            self.results.setdefault(report.nodeid, {"kind": "returned", "meets": True})

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self.recorder.forget_objects()
        record(nodeid, self.results.pop(nodeid, {"kind": "unfit", "text": "skipped"}))
