"""Imported once by the process that forks the commands, which then start with nothing to load."""

import gc
import sys
import tempfile
from pathlib import Path

from faults import clock


def _remember_parsed_commands() -> None:
    """Parsing a command line takes as long as a small run, and most trials type the same."""
    from cyclopts import App

    parse, parsed = App.parse_args, {}

    def parse_once(app: App, tokens: list[str], **options: object) -> object:
        if (key := (id(app), *tokens)) not in parsed:
            parsed[key] = parse(app, tokens, **options)
        return parsed[key]

    App.parse_args = parse_once


def _shorten_waits() -> None:
    from stretto.core import scope
    from stretto.models import discovery, endpoint

    discovery._ask_server = lambda _: {}  # The trials' servers say nothing of themselves.
    endpoint.FIRST_BACKOFF = 0.002
    scope.UNSEEN_WORK_SECONDS[scope.Activity.ASKING] = 0.1


def _warm_up() -> None:
    clock.install()
    _remember_parsed_commands()
    _shorten_waits()

    from faults.command import Command
    from faults.subjects import SUBJECTS
    from faults.trial import ACCEPT, RESUME, Trial

    with tempfile.TemporaryDirectory(prefix="stretto-faults-") as scratch:
        for name in ("tools", "ask", "review", "contract"):
            with Trial(SUBJECTS[name], Path(scratch, name)) as trial:
                again = [RESUME, (*RESUME, ACCEPT), ("show", "trial"), ("runs",)] * (name == "ask")
                for arguments in (trial.first_command, *again):
                    Command(arguments, trial.work, trial.environment).perform()
        for command in ("build", "answer"):
            Command((command, "--help"), Path(scratch), {}).perform()
    # Python takes a file of the same size that was written in the same second for unchanged.
    sys.dont_write_bytecode = True
    gc.set_threshold(50_000)  # As the `stretto` command does.
    gc.freeze()  # Else each child's first collection would copy every page.


_warm_up()
