"""Which failures of PostgreSQL pass, and how long to wait for that."""

import time
from collections.abc import Callable
from typing import TypeVar

import psycopg
from psycopg import errors

from stretto.store.database import BUSY_SECONDS

T = TypeVar("T")

PAUSE_SECONDS = 0.1
_CONTENDED = (errors.LockNotAvailable, errors.DeadlockDetected, errors.SerializationFailure)
_DISCONNECTED = ("08", "57P", "25P03")


class Undone(Exception):
    """Its cause has passed or may pass, and the operation has changed nothing."""


def may_pass(error: psycopg.Error) -> bool:
    return isinstance(error, _CONTENDED) or is_disconnection(error)


def is_disconnection(error: BaseException | None) -> bool:
    if isinstance(error, psycopg.Error) and error.sqlstate:
        return error.sqlstate.startswith(_DISCONNECTED)
    return isinstance(error, psycopg.OperationalError)


class Retries:
    def __init__(self) -> None:
        self._down_since: float | None = None

    def repeat(self, attempt: Callable[[], T]) -> T:
        """Again while it is `Undone`, and at last raise the cause of that.

        The wait for a server that is down is shared, so that work does not queue up behind it.
        """
        began = time.monotonic()
        while True:
            try:
                return attempt()
            except Undone as undone:
                cause, now = undone.__cause__, time.monotonic()
                if is_disconnection(cause) and self._down_since is None:
                    self._down_since = now
                if cause and now - min(began, self._down_since or now) > BUSY_SECONDS:
                    raise cause from None
            time.sleep(PAUSE_SECONDS)

    def server_answered(self) -> None:
        self._down_since = None
