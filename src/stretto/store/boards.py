"""The SQL of boards: every version of every key, and compare-and-set."""

import time
from dataclasses import astuple, dataclass

from stretto.store.database import CONTENTS, SHORT_CHARACTERS, Database, Row
from stretto.store.records import Lease

SHARED = 0
_LATEST = (
    "version = (SELECT max(version) FROM board_writes AS later "
    "WHERE later.owner = w.owner AND short(later.board) = short(w.board) "
    "AND short(later.key) = short(w.key))"
)
_COLUMNS = (
    "owner, board, key, version, value, at, expires, run, author, step, writer, confinement, effect"
)
_ON_BOARD = "owner = ? AND short(board) = short(?)"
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
            if place.owner == SHARED:
                self._db.lock("board", place.board, write.key)
            if made := self.made_by(write.origin.effect):
                return made
            latest = self._latest(place, write.key)
            as_expected = latest.number == write.replaces if latest else False
            if not as_expected and (write.replaces or (latest and latest.is_live)):
                return latest
            now = time.time()
            self._db.execute(
                f"INSERT INTO board_writes ({_COLUMNS}) "
                "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                *(*astuple(place), write.key, latest.number + 1 if latest else 1),
                write.value and self._db.pack(write.value),
                *(now, write.ttl_seconds and now + write.ttl_seconds, *astuple(write.origin)),
            )
            return self.made_by(write.origin.effect)

    def copy(self, lease: Lease, source: Place, target: Place) -> None:
        """Fill an empty board with the latest versions of another."""
        with self._db.fenced(lease):
            if not self._on(target, "true LIMIT 1"):
                self._db.lock(CONTENTS, shared=True)
                self._db.execute(
                    f"INSERT INTO board_writes ({_COLUMNS}) SELECT ?, ?, key, version, value, at, "
                    "expires, run, author, step, writer, '', effect || ? FROM board_writes AS w "
                    f"WHERE {_ON_BOARD} AND {_LATEST}",
                    *(*astuple(target), str(target.owner), *astuple(source)),
                )

    def owner_number(self, run_id: str) -> int:
        return int(self._db.run(run_id)["number"])

    def made_by(self, effect: str) -> Version | None:
        return next(iter(self._select("effect = ?", effect)), None)

    def read(self, place: Place, key: str) -> Version | None:
        latest = self._latest(place, key)
        return latest if latest and latest.is_live else None

    def history(self, place: Place, key: str) -> list[Version]:
        return self._on(place, "short(key) = short(?) ORDER BY version", key)

    def starting_with(self, place: Place, prefix: str) -> list[Version]:
        where = f"short(key) >= ? AND short(key) < ? AND {_LATEST} ORDER BY key"
        found = self._on(place, where, *_around(prefix))
        return [v for v in found if v.is_live and v.key.startswith(prefix)]

    def made_within(self, place: Place, confinement: str) -> list[Version]:
        # Adding nothing to the name keeps SQLite from scanning the whole board by its other index.
        found = self._select(
            "owner = ? AND board || '' = ? AND confinement != '' AND short(confinement) >= ? "
            "AND short(confinement) < ? ORDER BY position",
            *(*astuple(place), *_around(confinement)),
        )
        return [v for v in found if v.origin.confinement.startswith(confinement)]

    def _latest(self, place: Place, key: str) -> Version | None:
        latest = "short(key) = short(?) ORDER BY version DESC LIMIT 1"
        return next(iter(self._on(place, latest, key)), None)

    def _on(self, place: Place, where: str, *parameters: object) -> list[Version]:
        return self._select(f"{_ON_BOARD} AND {where}", *astuple(place), *parameters)

    def _select(self, where: str, *parameters: object) -> list[Version]:
        rows = self._db.execute(f"SELECT * FROM board_writes AS w WHERE {where}", *parameters)
        return [self._version(row) for row in rows.fetchall()]

    def _version(self, row: Row) -> Version:
        origin = Origin(*(row[name] for name in Origin.__dataclass_fields__))
        value = row["value"] and self._db.unpack(row["value"])
        return Version(row["key"], row["version"], value, row["at"], row["expires"], origin)


def _around(prefix: str) -> tuple[str, str]:
    """The bounds in an index of whatever may start so."""
    start = prefix[: SHORT_CHARACTERS // 2]  # PostgreSQL may keep one character as two.
    return start, start + _AFTER_ANY_TEXT
