"""Starting a command and holding it to its limits, from one thread that outlives it."""

import os
import selectors
import subprocess
import threading
import time
import uuid
from contextlib import suppress

from stretto.core import UsageError
from stretto.sandbox.job import Launch
from stretto.sandbox.limits import Limits, Ran, Stopped
from stretto.sandbox.output import Output
from stretto.sandbox.tree import MARK, Tree

BETWEEN_LOOKS = 0.1
BETWEEN_READS = 0.02


def watch(launch: Launch, limits: Limits, cancelled: threading.Event) -> Ran:
    mark = uuid.uuid4().hex
    with _start(launch, mark) as process, selectors.DefaultSelector() as pipe:
        assert process.stdout is not None
        pipe.register(process.stdout, selectors.EVENT_READ)
        output = Output()
        tree = Tree(process.pid, mark)
        try:
            stopped = _follow(process, tree, pipe, output, limits, cancelled)
        finally:
            if launch.grace:
                process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(launch.grace)
            tree.end()
        # Not to the end of the file: a process that got away may still hold the pipe.
        while output.size <= limits.output_bytes and _read(pipe, output, wait=0):
            pass
    if stopped is None and output.size > limits.output_bytes:
        stopped = "output"
    return Ran(code=None if stopped else process.returncode, output=output.text(), stopped=stopped)


def _start(launch: Launch, mark: str) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(
            launch.words,
            cwd=launch.folder,
            env={**launch.env, MARK: mark},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        raise UsageError(f"{launch.words[0]} could not be started: {error}") from error


def _follow(
    process: subprocess.Popen[bytes],
    tree: Tree,
    pipe: selectors.BaseSelector,
    output: Output,
    limits: Limits,
    cancelled: threading.Event,
) -> Stopped | None:
    started = looked = time.monotonic()
    while process.poll() is None and not cancelled.is_set():
        now = time.monotonic()
        if output.size > limits.output_bytes:
            return "output"
        if now - started > limits.seconds:
            return "time"
        if now - looked > BETWEEN_LOOKS:
            if exceeded := tree.exceeded(limits):
                return exceeded
            looked = time.monotonic()
        _read(pipe, output, wait=BETWEEN_READS)
    return None


def _read(pipe: selectors.BaseSelector, output: Output, *, wait: float) -> bool:
    for key, _ in pipe.select(wait):
        if chunk := os.read(key.fd, 65536):
            output.add(chunk)
            return True
        pipe.unregister(key.fd)
    return False
