"""The shell lines that set the kernel's limits, which hold between the watchdog's looks.

A shell sets them because `preexec_fn` is unsafe in a program with threads.
"""

import os
import shlex
from contextlib import suppress

from stretto.sandbox.job import Job

FILE_BLOCKS = 4 * 2**30 // 512
THREADS_A_PROCESS = 8


def script(job: Job, *, on_this_machine: bool = True) -> str:
    # Where the user's own limit is lower, `ulimit` fails and that limit stays.
    limits = ["ulimit -c 0", f"ulimit -f {FILE_BLOCKS}"]
    if on_this_machine and os.getuid() != 0:
        # The kernel counts threads, and may count all of the user's.
        most = _threads_of_user() + max(job.limits.processes * THREADS_A_PROCESS, 1024)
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
