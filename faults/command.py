"""One command, in a process of its own."""

import io
import multiprocessing
import os
import signal
import sqlite3
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, Self
from unittest.mock import patch

from stretto.cli.main import run

HANG_SECONDS = 120

_forks = multiprocessing.get_context("forkserver")
# A child imports its parent's main script again, which under pytest imports pytest.
_forks.set_forkserver_preload(["faults.warm_up", *{"pytest"} & sys.modules.keys()])
# Starting a process polls all the others, and two threads must not poll one at once.
_polling = threading.Lock()


class Child:
    """Calls `work` in a fork of a process that has one thread, and has imported everything."""

    def __init__(self, work: Callable[[], Any]) -> None:
        self._results, theirs = _forks.Pipe(duplex=False)
        self._process = _forks.Process(target=_send_back, args=(work, theirs), daemon=True)
        with _polling, theirs:
            self._process.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self._results.close()

    def kill(self) -> None:
        self._process.kill()

    def ends_within(self, seconds: float | None) -> bool:
        return self._results.poll(seconds)

    def result(self) -> Any:
        """None if it was killed first."""
        try:
            result = self._results.recv()
        except (EOFError, OSError):
            result = None
        if not wait([self._process.sentinel], HANG_SECONDS):
            raise TimeoutError("the process did its work, and then did not exit")
        with _polling:
            code = self._process.exitcode
        if result is None and code != -signal.SIGKILL:
            raise ChildProcessError(f"the process died with the code {code}")
        return result


def _send_back(work: Callable[[], Any], results: Connection) -> None:
    results.send(work())


@dataclass(frozen=True)
class Progress:
    """How far a process has come. Faults strike at a point that is given in these."""

    statements: int = 0
    working: int = 0
    """The statements since it first wrote an event. Before that, nothing is at stake."""
    commits: int = 0
    """Since then, too."""


@dataclass(frozen=True)
class Exit:
    code: int | None
    """None if it was killed, or if it crashed or hung, which `err` then says."""
    out: str = ""
    err: str = ""
    progress: Progress = Progress()

    @property
    def was_killed(self) -> bool:
        return self.code is None and not self.err


@dataclass(frozen=True)
class Command:
    arguments: Sequence[str]
    folder: Path
    environment: Mapping[str, str]
    preparations: Sequence[Callable[[], None]] = ()
    watchers: Sequence[Callable[[Progress], None]] = ()
    """They are called before each SQL statement."""
    program: Callable[[Sequence[str]], int] | None = None

    def perform(self) -> Exit:
        """Run it in this process."""
        progress, connect = Progress(), sqlite3.connect

        def count(statement: str) -> None:
            nonlocal progress
            is_working = progress.working > 0 or statement.startswith("INSERT INTO events")
            commits = progress.commits + (is_working and statement.startswith("COMMIT"))
            progress = Progress(progress.statements + 1, progress.working + is_working, commits)
            for watch in self.watchers:
                watch(progress)

        def connect_and_watch(*arguments: Any, **options: Any) -> sqlite3.Connection:
            connection = connect(*arguments, **options)
            connection.set_trace_callback(count)
            return connection

        for prepare in self.preparations:
            prepare()
        # In memory, so that a full disk does not take the report with it.
        out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
        with (
            chdir(self.folder),
            patch.dict(os.environ, self.environment, clear=True),
            patch.object(tempfile, "tempdir", None),
            patch.object(sqlite3, "connect", connect_and_watch),
            redirect_stdout(out),
            redirect_stderr(err),
        ):
            try:
                code = (self.program or run)(self.arguments)
            except Exception:  # noqa: BLE001 - as Python itself would end.
                traceback.print_exc()
                code = 1
        printed = (stream.buffer.getvalue().decode() for stream in (out, err))
        return Exit(code, *printed, progress)
