"""Imported once by the process that forks the commands, which then start with nothing to load."""

import gc
import tempfile
from pathlib import Path

from faults import clock


def _warm_up() -> None:
    clock.install()

    from faults.command import Command
    from faults.subjects import SUBJECTS
    from faults.trial import Trial

    with tempfile.TemporaryDirectory(prefix="stretto-faults-") as scratch:
        for name in ("tools", "ask", "review", "contract"):
            with Trial(SUBJECTS[name], Path(scratch, name)) as trial:
                Command(trial.first_command, trial.work, trial.environment).perform()
        for command in ("build", "resume", "answer", "show"):
            Command((command, "--help"), Path(scratch), {}).perform()
    gc.freeze()  # Else each child's first collection would copy every page.


_warm_up()
