"""Does the job that is described in the file that the command line names."""

from __future__ import annotations

import json
import os
import signal
import sys
from pathlib import Path

from .calls import JOB, Hung, enter, run_calls


def interrupt(*_: object) -> None:
    raise Hung


def main() -> None:
    JOB.update(json.loads(Path(sys.argv[1]).read_text("utf-8")))
    signal.signal(signal.SIGALRM, interrupt)
    # Imported before the project is on the path, where its modules could hide the standard ones.
    if "targets" in JOB:
        from .search import search as job
    elif "module" in JOB:
        job = run_calls
    else:
        from .tests import Tests

        job = Tests().run
    enter(Path.cwd())
    job()
    os._exit(0)  # The code may have left threads running.
