"""Tells whether the owner of a run is alive.

An owner's lease is a lock, on a file or in PostgreSQL. It goes when the process dies, so there is
no heartbeat to wait out, and neither a clock jump nor a reused process id can mislead.
"""

import secrets
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from filelock import FileLock, Timeout


class Owners(Protocol):
    me: str

    def enrol(self) -> None: ...
    def is_alive(self, owner: str) -> bool: ...
    def leave(self) -> None: ...


class FileOwners:
    def __init__(self, folder: Path | None) -> None:
        """`folder` is None for a store in memory, which no other process can see."""
        self.me = secrets.token_hex(8)
        self._folder = folder
        self._lease: FileLock | None = None

    def enrol(self) -> None:
        if self._folder and not self._lease:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            lease = FileLock(self._folder / self.me, thread_local=False)
            lease.acquire()
            self._lease = lease

    def is_alive(self, owner: str) -> bool:
        if not self._folder or not (lease := self._folder / owner).exists():
            return False
        try:
            with FileLock(lease, blocking=False):
                pass
        except Timeout:
            return True
        lease.unlink(missing_ok=True)
        return False

    def leave(self) -> None:
        if self._folder and self._lease:
            self._lease.release()
            self._lease = None
            with suppress(OSError):
                (self._folder / self.me).unlink()
