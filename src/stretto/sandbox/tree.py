"""Finding, measuring and ending every process that a command has started."""

import os
import time
from collections import defaultdict
from contextlib import suppress
from itertools import product

import psutil

from stretto.sandbox.limits import MB, Limits, Stopped

MARK = "STRETTO_SANDBOX"
PATIENCE = 5.0  # A process that is stuck in the kernel cannot be ended.


class Tree:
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
        # The quick count has shared pages once for each process, so it can only acquit.
        if sum(map(_resident, members)) > most and sum(map(_own_share, members)) > most:
            return "memory"
        return None

    def end(self) -> None:
        deadline = time.monotonic() + PATIENCE
        clear = 0
        # Twice, because one look can miss a daemon in the middle of a fork or an exec.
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
        return is_new and process.environ().get(MARK) == self._mark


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
