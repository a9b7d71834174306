"""The SQL of boards: every version of every key, and compare-and-set."""

import sqlite3
import time
from dataclasses import astuple, dataclass

from stretto.store.database import Database
from stretto.store.records import Lease

SHARED = 0
_LATEST = (
    "version = (SELECT max(version) FROM board_writes AS later "
    "WHERE (later.owner, later.board, later.key) = (w.owner, w.board, w.key))"
)
_AFTER_ANY_TEXT = "\U0010ffff"


@dataclass(frozen=True)
class Place:
    """Which board."""

    owner: int
    """The number of its run, or `SHARED`."""
    board: str


@dataclass(frozen=True)
class Origin:
    """Where a write comes from. The migration explains the fields."""

    run: str
    author: str
    step: str
    writer: str
    confinement: str
    effect: str


@dataclass(frozen=True)
class Version:
    key: str
    number: int
    value: str | None
    at: float
    expires: float | None
    origin: Origin

    @property
    def is_live(self) -> bool:
        return self.value is not None and (self.expires is None or time.time() < self.expires)


@dataclass(frozen=True)
class Write:
    key: str
    value: str | None
    replaces: int
    """The version that it expects to find; 0 for none."""
    ttl_seconds: float | None
    origin: Origin


class Boards:
    def __init__(self, db: Database) -> None:
        self._db = db

    def write(self, lease: Lease, place: Place, write: Write) -> Version | None:
        """The version that this write made, now or before a crash; else the one in its way."""
        with self._db.fenced(lease):
            if made := self.made_by(write.origin.effect):
                return made
            latest = self._latest(place, write.key)
            as_expected = latest.number == write.replaces if latest else False
            if not as_expected and (write.replaces or (latest and latest.is_live)):
                return latest
            now = time.time()
            self._db.execute(
                "INSERT INTO board_writes (owner, board, key, version, value, at, expires, run, "
                "author, step, writer, confinement, effect) "
                "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                *(*astuple(place), write.key, latest.number + 1 if latest else 1),
                write.value and self._db.pack(write.value),
                *(now, write.ttl_seconds and now + write.ttl_seconds, *astuple(write.origin)),
            )
            return self.made_by(write.origin.effect)

    def copy(self, lease: Lease, source: Place, target: Place) -> None:
        """Fill an empty board with the latest versions of another."""
        with self._db.fenced(lease):
            if not self._on(target, "1 LIMIT 1"):
                self._db.execute(
                    "INSERT INTO board_writes SELECT NULL, ?1, ?2, key, version, value, at, "
                    "expires, run, author, step, writer, '', effect || ?1 FROM board_writes AS w "
                    f"WHERE owner = ?3 AND board = ?4 AND {_LATEST}",
                    *(*astuple(target), *astuple(source)),
                )

    def owner_number(self, run_id: str) -> int:
        return int(self._db.run(run_id)["number"])

    def made_by(self, effect: str) -> Version | None:
        return next(iter(self._select("effect = ?", effect)), None)

    def read(self, place: Place, key: str) -> Version | None:
        latest = self._latest(place, key)
        return latest if latest and latest.is_live else None

    def history(self, place: Place, key: str) -> list[Version]:
        return self._on(place, "key = ? ORDER BY version", key)

    def starting_with(self, place: Place, prefix: str) -> list[Version]:
        where = f"key >= ? AND key < ? AND {_LATEST} ORDER BY key"
        return [v for v in self._on(place, where, prefix, prefix + _AFTER_ANY_TEXT) if v.is_live]

    def made_within(self, place: Place, confinement: str) -> list[Version]:
        # The plus sign keeps SQLite from scanning the whole board by its other index.
        return self._select(
            "owner = ? AND +board = ? AND confinement != '' AND confinement >= ? "
            "AND confinement < ? ORDER BY position",
            *(*astuple(place), confinement, confinement + _AFTER_ANY_TEXT),
        )

    def _latest(self, place: Place, key: str) -> Version | None:
        return next(iter(self._on(place, "key = ? ORDER BY version DESC LIMIT 1", key)), None)

    def _on(self, place: Place, where: str, *parameters: object) -> list[Version]:
        return self._select(f"owner = ? AND board = ? AND {where}", *astuple(place), *parameters)

    def _select(self, where: str, *parameters: object) -> list[Version]:
        rows = self._db.execute(f"SELECT * FROM board_writes AS w WHERE {where}", *parameters)
        return [self._version(row) for row in rows.fetchall()]

    def _version(self, row: sqlite3.Row) -> Version:
        origin = Origin(*(row[name] for name in Origin.__dataclass_fields__))
        value = row["value"] and self._db.unpack(row["value"])
        return Version(row["key"], row["version"], value, row["at"], row["expires"], origin)
