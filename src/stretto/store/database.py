"""What the parts of a store need of SQLite or of PostgreSQL. Every call blocks.

Write SQL once, in what both understand:

- A parameter is `?`, or `?1` and so on. Write `CAST(? AS TEXT)` where nothing else gives its type.
- Truth is stored as 0 or 1, so compare it: `is_work = 1`. Use `CASE`, not `iif` or `max(a, b)`.
- In `ON CONFLICT ... DO UPDATE`, name the table of each old value: `counters.amount + 1`.
- Text may hold any character, and compares by code point. PostgreSQL cannot index long text, so
  a name of any length is indexed as `short(name)`, and found by `short(name) = short(?)`.
- A migration uses the types TEXT, INTEGER and REAL, and runs on both. Its namesake in
  `migrations/postgresql`, if it has one, follows it there.

On PostgreSQL transactions overlap, and each statement sees what was committed before it. So
before a write that depends on a read, take a lock: `fenced`, `run(..., lock=True)` or `lock`.

An operation given to `Store.call` starts again if its transaction was undone by a deadlock or a
lost connection. Whatever it does outside that transaction must be safe to repeat.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from importlib.resources import files
from typing import Any, ClassVar, Protocol, TypeVar

from stretto.core import StoreError, UsageError
from stretto.core.values import digest
from stretto.store.records import Lease

T = TypeVar("T")

APPLICATION_ID = int.from_bytes(b"STRT")
BUSY_SECONDS = 30
SHORT_CHARACTERS = 200
"""How much of the start of a text `short` leaves as it is."""
CONTENTS = "contents"
"""A lock. Share it while adding a reference to stored text, which pruning must then not delete."""
LAST_POSITION = (
    "SELECT coalesce((SELECT position FROM events WHERE position > pruned.position "
    "ORDER BY position DESC LIMIT 1), position) FROM pruned"
)
"""That of the latest event, even if it has been pruned."""

LONG_CHARACTERS = 400
SPLIT_CHARACTERS = 16 * LONG_CHARACTERS
SHORTEST_PIECE = LONG_CHARACTERS // 2

# JSON has no raw control characters, so these marks cannot occur in a value. Only runs that were
# migrated into format 7 have the second.
_MARK, _OLD_MARK = "\x01", "\x02"
_DIGEST_LENGTH = len(digest(""))
_REFERENCE = re.compile(f"[{_MARK}{_OLD_MARK}](.{{{_DIGEST_LENGTH}}})", re.DOTALL)
_JSON_STRING = re.compile(r'"[^"\\]*+(?>(?:\\.[^"\\]*+)*)"')


class Unavailable(StoreError):
    """No run is at fault, so it would not help to try each one's write alone."""


class OutcomeUnknown(Unavailable):
    """A transaction may or may not have been committed, so it must not be made again."""


class Missing(StoreError):
    """There is no store at that place, and none was to be made."""

    def __init__(self, place: str) -> None:
        super().__init__(f"There is no store at {place}. Check the name that --store gives.")


class Damage(ValueError):
    """What was read is not what was written. `Store` reports it, with the store's name."""


def taken_over(lease: Lease) -> StoreError:
    return StoreError(f"Another process has taken over run {lease.run_id}.")


def unusable(place: str, reason: object) -> StoreError:
    return StoreError(f"The store {place} cannot be used: {reason}.")


def locked(place: str, seconds: float) -> StoreError:
    return Unavailable(
        f"The store {place} cannot be used: another program has kept it locked for {seconds:g} s."
    )


def damaged(place: str, reason: object) -> StoreError:
    return StoreError(
        f"The store {place} is damaged: {reason}. Restore it from a copy, or name another store."
    )


class Owners(Protocol):
    """Tells whether the process that owns a run is alive.

    An owner holds a lock, which goes when its process dies. So there is no heartbeat to wait out,
    and neither a clock jump nor a reused process id can mislead.
    """

    me: str

    def enrol(self) -> None: ...
    def is_alive(self, owner: str) -> bool: ...
    def leave(self) -> None: ...


class Row(Protocol):
    """Its columns, by name or by number."""

    def __getitem__(self, column: int | str, /) -> Any: ...
    def __iter__(self) -> Iterator[Any]: ...


class Rows(Protocol):
    @property
    def rowcount(self) -> int: ...
    def __iter__(self) -> Iterator[Any]: ...
    def fetchall(self) -> list[Any]: ...


class Database(ABC):
    place: str
    """Safe to show."""
    owners: Owners
    is_server: ClassVar[bool]
    for_update: ClassVar[str]
    """Ends a SELECT whose rows nobody else may change until the transaction is over."""

    @abstractmethod
    def execute(self, sql: str, *parameters: object) -> Rows: ...

    @abstractmethod
    def execute_many(self, sql: str, rows: Sequence[Sequence[object]]) -> int:
        """Gives the number of rows that it changed."""

    @abstractmethod
    def transaction(self) -> AbstractContextManager[None]:
        """All or nothing, and never twice. They do not nest."""

    @abstractmethod
    def snapshot(self) -> AbstractContextManager[None]:
        """Several reads of one state of the store. It holds up no writer."""

    @abstractmethod
    def lock(self, *name: object, shared: bool = False) -> None:
        """Wait for others that hold this name, and hold it until the transaction is over."""

    @abstractmethod
    def now(self) -> float:
        """The time by a clock that everyone who uses the store has in common."""

    @abstractmethod
    def new_positions(self, count: int) -> Iterable[int]:
        """For events that this transaction adds, in rising order."""

    @abstractmethod
    def settled_position(self) -> int:
        """No event will appear at or before it that cannot be read already."""

    @abstractmethod
    def data_version(self) -> Hashable:
        """Changes whenever another process commits."""

    @abstractmethod
    def shrink(self) -> None:
        """Give back the space of deleted rows, if that takes asking."""

    def empty_log(self) -> None:  # noqa: B027 - a server's log is its own
        """Drop the earlier versions of pages, which hold what has been deleted."""

    @abstractmethod
    def perform(self, operation: Callable[[], T]) -> T:
        """Run one operation of the store, and turn the engine's errors into `StoreError`."""

    def perform_at_once(self, operation: Callable[[], None]) -> bool:
        """Like `perform`, if that holds the caller up for only a moment. False if it is undone."""
        return False

    @abstractmethod
    def close(self) -> None: ...

    def one(self, sql: str, *parameters: object) -> Any:
        """The first row, or None."""
        rows = self.execute(sql, *parameters).fetchall()
        return rows[0] if rows else None

    def distinct(self, column: str, table: str, where: str = "true") -> list[str]:
        """In order. It hops along an index, where SELECT DISTINCT would read every row."""
        among, least = f"SELECT {column} FROM {table} WHERE {where}", f"ORDER BY short({column})"
        rows = self.execute(
            f"WITH RECURSIVE hops (found) AS (SELECT ({among} {least} LIMIT 1) UNION ALL "
            f"SELECT ({among} AND short({column}) > short(found) {least} LIMIT 1) FROM hops "
            "WHERE found IS NOT NULL) SELECT found FROM hops WHERE found IS NOT NULL"
        )
        return sorted(found for (found,) in rows)

    @contextmanager
    def fenced(self, lease: Lease) -> Iterator[None]:
        """A transaction that only the run's present owner may make. It locks the run."""
        with self.transaction():
            self.require_owner(lease)
            yield

    def require_owner(self, lease: Lease) -> None:
        current = f"SELECT 1 FROM runs WHERE number = ? AND fence = ?{self.for_update}"
        if not self.one(current, lease.number, lease.fence):
            raise taken_over(lease)

    def find_run(self, run_id: str, *, lock: bool = False) -> Any:
        """Its row, or None."""
        find = "SELECT * FROM runs WHERE id = ?"
        return self.one(find + self.for_update if lock else find, run_id)

    def run(self, run_id: str, *, lock: bool = False) -> Any:
        if row := self.find_run(run_id, lock=lock):
            return row
        raise UsageError(f"There is no run {run_id!r} in {self.place}. List them: stretto runs")

    def pack(self, value: str) -> str:
        """Store the long parts of a JSON value, and give what remains of it.

        Pruning must know of each column that holds the result.
        """
        if len(value) < LONG_CHARACTERS:
            return value
        contents: dict[str, str] = {}
        packed = pack(value, contents)
        if contents:
            self.lock(CONTENTS, shared=True)
            insert = "INSERT INTO contents VALUES (?, ?) ON CONFLICT DO NOTHING"
            self.execute_many(insert, sorted(contents.items()))
        return packed

    def unpack(self, packed: str) -> str:
        return unpack(packed, self._content)

    def _content(self, key: str) -> str:
        row = self.one("SELECT text FROM contents WHERE digest = ?", key)
        if not (row and isinstance(text := row["text"], str) and digest(text) == key):
            raise Damage("a stored value is missing or has changed")
        return text


def migrations(*folder: str) -> dict[int, str]:
    """The scripts in `migrations`, in order, by the format that each one leads to."""
    found = files("stretto.store").joinpath("migrations", *folder).iterdir()
    return dict(sorted((int(f.name[:4]), f.read_text("utf-8")) for f in found if f.is_file()))


def pending_migrations(version: int, place: str) -> dict[int, str]:
    """Those that a store of this format lacks. An empty store has format 0."""
    scripts = migrations()
    if version > max(scripts):
        raise StoreError(
            f"The store {place} has format {version}, and this Stretto reads up to format "
            f"{max(scripts)}. Upgrade Stretto, or name another store."
        )
    if 0 < version < min(scripts):
        raise StoreError(
            f"The store {place} has format {version}, from before the first release. Open it "
            "once with Stretto 0.1.0, which migrates it, or name another store."
        )
    return {number: script for number, script in scripts.items() if number > version}


def pack(value: str, contents: dict[str, str]) -> str:
    """Move the long parts of the JSON `value` into `contents`, where each is stored once."""

    def moved(text: str) -> str:
        contents[key := digest(text)] = text
        return _MARK + key

    def in_pieces(text: str) -> str:
        """Their lengths are falling powers of two, so texts that start alike share most of them.

        A conversation that is passed on whole after each turn would otherwise grow as a square.
        """
        pieces, start = [], 0
        while (units := (len(text) - start) // SHORTEST_PIECE) > 0:
            end = start + (SHORTEST_PIECE << (units.bit_length() - 1))
            if (mark := text.rfind(_MARK, end - _DIGEST_LENGTH, end)) >= 0:
                end = mark  # A reference stays whole.
            pieces.append(moved(text[start:end]))
            start = end
        return "".join(pieces) + text[start:]

    def string(found: re.Match[str]) -> str:
        if len(text := found[0]) < LONG_CHARACTERS:
            return text
        return moved(text if len(text) < SPLIT_CHARACTERS else in_pieces(text))

    return in_pieces(_JSON_STRING.sub(string, value))


def unpack(packed: str, fetch: Callable[[str], str]) -> str:
    return _REFERENCE.sub(lambda reference: unpack(fetch(reference[1]), fetch), packed)


def references(packed: str) -> list[str]:
    """The contents that it names. Each of them may name others in turn."""
    return _REFERENCE.findall(packed)
