"""Where the prints of a user's code go."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout


@contextmanager
def users_prints(format: str) -> Iterator[None]:
    """Keeps what the user's code and its subprocesses print out of what a program will read."""
    if format in ("text", "markdown"):
        yield
        return
    stdout = sys.stdout
    stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)
