"""Starts a command, enforces its limits from a thread, and ends every process that it started."""

import os
import selectors
import subprocess
import threading
import time
import uuid
from collections import defaultdict
from contextlib import suppress
from itertools import product

import psutil

from stretto.core import UsageError
from stretto.sandbox.job import MB, Invocation, Limits, Ran, Stopped

_POLL_SECONDS = 0.1
_READ_SECONDS = 0.02

_MARK = "STRETTO_SANDBOX"
_KILL_SECONDS = 5.0  # A process that is stuck in the kernel cannot be ended.

_HEAD_BYTES = 16_000
_TAIL_BYTES = 48_000  # Test runners and compilers put their verdict last.


class ProcessTree:
    """`leader` leads a new session, has `mark` in its environment, and is not yet waited for."""

    def __init__(self, leader: int, mark: str) -> None:
        self._leader = psutil.Process(leader)
        self._mark = mark
        self._known = {self._leader}
        self._born = 0.0
        with suppress(psutil.Error):
            self._born = self._leader.create_time()

    def exceeded(self, limits: Limits) -> Stopped | None:
        members = self._members()
        if len(members) > limits.processes:
            return "processes"
        most = limits.memory_mb * MB
        # The quick count has shared pages once for each process, so it is only an upper bound.
        if sum(map(_resident, members)) > most and sum(map(_own_share, members)) > most:
            return "memory"
        return None

    def end(self) -> None:
        deadline = time.monotonic() + _KILL_SECONDS
        clear = 0
        # Twice, because one scan can miss a daemon in the middle of a fork or an exec.
        while clear < 2 and time.monotonic() < deadline:
            members = self._members()
            clear = 0 if members else clear + 1
            # All are frozen first, or a shell whose child died would run its next command.
            for stop, process in product((psutil.Process.suspend, psutil.Process.kill), members):
                with suppress(psutil.Error):
                    stop(process)
            time.sleep(0.005)

    def _members(self) -> set[psutil.Process]:
        children: defaultdict[int, list[psutil.Process]] = defaultdict(list)
        found = []
        for pid in psutil.pids():
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                if _is_dead(process):
                    continue
                children[process.ppid()].append(process)
                if process in self._known or self._is_stray(process):
                    found.append(process)
        for process in found:
            found += children.pop(process.pid, [])
        self._known = set(found)
        return self._known

    def _is_stray(self, process: psutil.Process) -> bool:
        """An orphan keeps the session. A daemon leaves that too, but keeps the mark."""
        if os.getsid(process.pid) == self._leader.pid:
            return True
        is_new = process.create_time() >= self._born - 1
        return is_new and process.environ().get(_MARK) == self._mark


class OutputBuffer:
    def __init__(self) -> None:
        self.size = 0
        self._kept = bytearray()

    def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        self._kept += chunk
        del self._kept[_HEAD_BYTES:-_TAIL_BYTES]

    def text(self) -> str:
        left_out = self.size - len(self._kept)
        gap = f"\n[{left_out:,} bytes left out]\n".encode() if left_out else b""
        return (self._kept[:_HEAD_BYTES] + gap + self._kept[_HEAD_BYTES:]).decode(errors="replace")


def watch(invocation: Invocation, limits: Limits, cancelled: threading.Event) -> Ran:
    mark = uuid.uuid4().hex
    with _start(invocation, mark) as process, selectors.DefaultSelector() as pipe:
        assert process.stdout is not None
        pipe.register(process.stdout, selectors.EVENT_READ)
        output = OutputBuffer()
        tree = ProcessTree(process.pid, mark)
        try:
            stopped = _follow(process, tree, pipe, output, limits, cancelled)
        finally:
            if invocation.grace:
                process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(invocation.grace)
            tree.end()
        # Not to the end of the file: a process that got away may still hold the pipe.
        while output.size <= limits.output_bytes and _read(pipe, output, wait=0):
            pass
    if stopped is None and output.size > limits.output_bytes:
        stopped = "output"
    return Ran(code=None if stopped else process.returncode, output=output.text(), stopped=stopped)


def _start(invocation: Invocation, mark: str) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(
            invocation.argv,
            cwd=invocation.folder,
            env={**invocation.env, _MARK: mark},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        raise UsageError(f"{invocation.argv[0]} could not be started: {error}") from error


def _follow(
    process: subprocess.Popen[bytes],
    tree: ProcessTree,
    pipe: selectors.BaseSelector,
    output: OutputBuffer,
    limits: Limits,
    cancelled: threading.Event,
) -> Stopped | None:
    started = polled = time.monotonic()
    while process.poll() is None and not cancelled.is_set():
        now = time.monotonic()
        if output.size > limits.output_bytes:
            return "output"
        if now - started > limits.seconds:
            return "time"
        if now - polled > _POLL_SECONDS:
            if exceeded := tree.exceeded(limits):
                return exceeded
            polled = time.monotonic()
        _read(pipe, output, wait=_READ_SECONDS)
    return None


def _read(pipe: selectors.BaseSelector, output: OutputBuffer, *, wait: float) -> bool:
    for key, _ in pipe.select(wait):
        if chunk := os.read(key.fd, 65536):
            output.add(chunk)
            return True
        pipe.unregister(key.fd)
    return False


def _is_dead(process: psutil.Process) -> bool:
    # A process whose first thread has ended is listed as a zombie while the others run.
    return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1


def _resident(process: psutil.Process) -> int:
    try:
        return int(process.memory_info().rss)
    except psutil.Error:
        return 0


def _own_share(process: psutil.Process) -> int:
    try:
        memory = process.memory_full_info()
    except psutil.Error:
        return _resident(process)
    return int(getattr(memory, "pss", memory.rss))
