"""A command to run: its limits, its result, and the shell line that starts it."""

import os
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Stopped = Literal["time", "memory", "processes", "output"]
MB = 2**20

_FILE_BLOCKS = 4 * 2**30 // 512
_THREADS_A_PROCESS = 8


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Past any of these the command is stopped. Each counts its whole process tree."""

    seconds: float = 300.0
    memory_mb: int = 4096
    processes: int = 512
    output_bytes: int = 10_000_000


@dataclass(frozen=True, kw_only=True)
class Ran:
    code: int | None
    """The exit code, or None if the command was stopped."""
    output: str
    """Standard output and error together. Of a long output, the head and the tail."""
    stopped: Stopped | None = None

    @property
    def ok(self) -> bool:
        return self.code == 0


@dataclass(frozen=True, kw_only=True)
class Job:
    """A command as the caller asks for it."""

    command: str
    folder: Path
    writable: Sequence[Path] = ()
    readable: Sequence[Path] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    first_on_path: Sequence[Path] = ()
    network: bool = False
    limits: Limits


@dataclass(frozen=True, kw_only=True)
class Invocation:
    """The process that runs a job in one kind of sandbox."""

    argv: Sequence[str]
    env: Mapping[str, str]
    folder: Path | None = None
    grace: float = 0
    """Seconds between SIGTERM and SIGKILL."""


def script(job: Job, *, on_this_machine: bool = True) -> str:
    """The job's shell line, after the kernel limits that hold between the watchdog's polls.

    A shell sets them because `preexec_fn` is unsafe in a program with threads.
    """
    # Where the user's own limit is lower, `ulimit` fails and that limit stays.
    limits = ["ulimit -c 0", f"ulimit -f {_FILE_BLOCKS}"]
    if on_this_machine and os.getuid() != 0:
        # The kernel counts threads, and may count all of the user's.
        most = _threads_of_user() + max(job.limits.processes * _THREADS_A_PROCESS, 1024)
        limits.append(f"ulimit -u {most} || ulimit -p {most}")  # bash, then dash
    return f"{{ {'; '.join(limits)}; }} 2>/dev/null; exec /bin/sh -c {shlex.quote(job.command)}"


def _threads_of_user() -> int:
    import psutil

    total = 0
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.uids().real == os.getuid():
                total += process.num_threads()
    return total
