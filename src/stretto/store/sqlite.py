"""The store in a SQLite file: one connection, used by one thread at a time."""

import re
import secrets
import sqlite3
import struct
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout

from stretto.core import StoreError
from stretto.store.database import (
    APPLICATION_ID,
    BUSY_SECONDS,
    LAST_POSITION,
    Database,
    damaged,
    locked,
    pending_migrations,
    unusable,
)
from stretto.store.location import IN_MEMORY

T = TypeVar("T")

# On a disk that takes longer to commit, the event loop leaves its writes to another thread.
QUICK_COMMIT_SECONDS = 0.01
# SQLite's own wait tries ten times a second, and so rarely finds the gap between quick commits.
LOCK_POLL_SECONDS = 0.001
# A commit that lengthens the log takes nearly twice as long as one that writes over it.
LOG_PAGES = 500
# A step's commit writes three pages to add a few hundred bytes. Long values lose nothing by it.
PAGE_BYTES = 1024

_LOG_HEADER = struct.Struct(">I4xI4x8s8s")  # Magic number, page size, salt, checksum.
_FRAME_HEADER = struct.Struct(">4xI8s8s")  # Nonzero for a commit, salt, checksum.
_CHECKSUM = struct.Struct(">II")


class Sqlite(Database):
    is_server = False
    for_update = ""

    def __init__(self, place: str) -> None:
        self.place = place
        self._path = path = None if place == IN_MEMORY else Path(place).resolve()
        if path:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not path.exists():
                path.touch(mode=0o600)  # SQLite gives its side files the same mode.
            _refuse_hidden_damage(path, place)
        self._commit_seconds, self._busy_seconds = 0.0, float(BUSY_SECONDS)
        self.owners = FileOwners(path and path.with_name(f"{path.name}-owners"))
        with self._as_store_errors():
            self._open()

    def execute(self, sql: str, *parameters: object) -> sqlite3.Cursor:
        deadline = None
        while True:
            try:
                return self.connection.execute(_in_dialect(sql), parameters)
            except sqlite3.OperationalError as error:
                deadline = deadline or time.monotonic() + self._busy_seconds
                if _code_of(error) != sqlite3.SQLITE_BUSY or time.monotonic() >= deadline:
                    raise
            time.sleep(LOCK_POLL_SECONDS)

    def execute_many(self, sql: str, rows: Sequence[Sequence[object]]) -> int:
        return self.connection.executemany(_in_dialect(sql), rows).rowcount

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        self.execute("BEGIN")
        with self.connection:
            yield

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.execute("BEGIN IMMEDIATE")
        with self.connection:
            yield
            began = time.perf_counter()
            self.connection.execute("COMMIT")
            self._commit_seconds = time.perf_counter() - began

    def lock(self, *name: object, shared: bool = False) -> None:
        """A transaction holds the whole file."""

    def now(self) -> float:
        return time.time()

    def new_positions(self, count: int) -> range:
        first = self.settled_position() + 1
        return range(first, first + count)

    def settled_position(self) -> int:
        return int(self.one(LAST_POSITION)[0])

    def data_version(self) -> int:
        return int(self.one("PRAGMA data_version")[0])

    def shrink(self) -> None:
        with suppress(sqlite3.OperationalError):  # On a full disk. The space is reused anyway.
            self.execute("VACUUM")
        self.empty_log()

    def empty_log(self) -> None:
        with suppress(sqlite3.OperationalError):
            deadline = time.monotonic() + self._busy_seconds
            # A checkpoint that meets a lock gives 1, and no error.
            while self.one("PRAGMA wal_checkpoint(TRUNCATE)")[0] and time.monotonic() < deadline:
                time.sleep(LOCK_POLL_SECONDS)

    def perform(self, operation: Callable[[], T]) -> T:
        with self._as_store_errors():
            self._busy_seconds = BUSY_SECONDS
            return operation()

    def perform_at_once(self, operation: Callable[[], None]) -> bool:
        if self._commit_seconds > QUICK_COMMIT_SECONDS:
            return False
        with suppress(sqlite3.Error, StoreError, OSError, ValueError, OverflowError):
            self._busy_seconds = 0
            operation()
            return True
        return False

    def close(self) -> None:
        self.owners.leave()
        self.connection.close()

    @contextmanager
    def _as_store_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            code = _code_of(error)
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise damaged(self.place, error) from error
            if str(error).startswith("Could not decode"):  # It has no code, and quotes the text.
                raise damaged(self.place, "stored text cannot be read") from error
            if code == sqlite3.SQLITE_BUSY:
                raise locked(self.place, BUSY_SECONDS) from error
            raise unusable(self.place, error) from error

    def _open(self) -> None:
        self.connection = sqlite3.connect(
            self.place, timeout=0, isolation_level=None, check_same_thread=False
        )
        self.connection.row_factory = sqlite3.Row
        try:
            outdated = pending_migrations(self._format(), self.place)
            self.execute("PRAGMA synchronous = FULL")
            self.one("PRAGMA secure_delete = ON")
            self.execute(f"PRAGMA wal_autocheckpoint = {LOG_PAGES}")
            if outdated:
                self._migrate()
        except BaseException:
            self.connection.close()
            raise

    def _format(self) -> int:
        """Only reads, so that a file that is not ours to change is refused untouched."""
        application, version, tables = self.one(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        )
        if application != APPLICATION_ID and (application or tables):
            raise StoreError(
                f"{self.place} is another program's database. Name another file as the store."
            )
        return int(version)

    def _migrate(self) -> None:
        if self._path:
            # Switching to WAL fails at once, not after the busy timeout, if two processes try it.
            with FileLock(f"{self.place}-setup", timeout=BUSY_SECONDS):
                self.execute(f"PRAGMA page_size = {PAGE_BYTES}")  # Only a new file takes it.
                self.execute("PRAGMA journal_mode = WAL")
        with self.transaction():
            # Another process may have migrated while we waited.
            for number, script in pending_migrations(self._format(), self.place).items():
                for statement in _statements(script):
                    self.execute(statement)
                self.execute(f"PRAGMA user_version = {number}")
            self.execute(f"PRAGMA application_id = {APPLICATION_ID}")


def _code_of(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _refuse_hidden_damage(path: Path, place: str) -> None:
    """SQLite takes a file of one byte for empty, and deletes the log beside an empty one."""
    log = path.with_name(f"{path.name}-wal")
    # In this order: by the time that a new store has a log, its file has a header.
    has_log, size = log.exists(), path.stat().st_size
    if size == 1 or (has_log and not size):
        raise damaged(place, "its file has been cut short")
    if is_log_broken(log):
        raise damaged(place, f"a part of {log.name} has changed")


@lru_cache(512)
def _in_dialect(sql: str) -> str:
    """SQLite indexes text of any length."""
    return re.sub(r"\bshort\(([^()]*)\)", r"\1", sql)


def _statements(script: str) -> Iterator[str]:
    # executescript would commit the transaction that makes a migration all or nothing.
    statement = ""
    for line in script.splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""


class FileOwners:
    """Each owner holds a lock on a file of its own."""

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


def is_log_broken(log: Path) -> bool:
    """Check the write-ahead log: https://sqlite.org/fileformat2.html#walformat

    SQLite takes a bad frame for the point of a crash, and silently drops all that follows. But if
    the log is sound past a later commit, that commit was on disk, and its results were paid for.
    """
    try:
        # A log that another process is writing can look broken, but not twice in the same way.
        return (found := _broken_part(log)) is not None and found == _broken_part(log)
    except FileNotFoundError:
        return False


def _broken_part(log: Path) -> bytes | None:
    with log.open("rb") as file:
        header = file.read(_LOG_HEADER.size)
        if not file.peek(1):
            return None
        magic, page_size, salt, previous = _LOG_HEADER.unpack(header)
        order = ">" if magic & 1 else "<"
        if _checksum(bytes(_CHECKSUM.size), header[: -_CHECKSUM.size], order) != previous:
            return header
        size, broken, follows_a_commit = _FRAME_HEADER.size + page_size, None, False
        while len(frame := file.read(size)) == size:
            commit, its_salt, checksum = _FRAME_HEADER.unpack_from(frame)
            covered = frame[:8] + frame[_FRAME_HEADER.size :]
            if its_salt != salt or _checksum(previous, covered, order) != checksum:
                broken = broken or frame
            elif broken and follows_a_commit:
                return broken
            previous, follows_a_commit = checksum, commit != 0
    return None


def _checksum(previous: bytes, data: bytes, order: str) -> bytes:
    a, b = _CHECKSUM.unpack(previous)
    for x, y in struct.iter_unpack(f"{order}II", data):
        a = (a + x + b) & 0xFFFFFFFF
        b = (b + y + a) & 0xFFFFFFFF
    return _CHECKSUM.pack(a, b)
