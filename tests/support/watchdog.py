"""A caller waits for its fleet without end, so a test whose worker has died has to be stopped."""

import signal

import pytest

SECONDS = 120


def watched():
    previous = signal.signal(signal.SIGALRM, lambda *_: pytest.fail(f"It hung for {SECONDS} s."))
    # Repeated, because an event loop swallows what is raised inside one of its callbacks.
    signal.setitimer(signal.ITIMER_REAL, SECONDS, 5)
    yield
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, previous)
