"""A log that a crash or a rollback leaves must never be taken for a damaged one."""

import sqlite3
from contextlib import closing
from pathlib import Path
from random import Random

import pytest

from stretto.store.sqlite import is_log_broken

FRAME = 24 + 4096


@pytest.fixture
def db(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db", isolation_level=None)) as db:
        db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; PRAGMA wal_autocheckpoint = 40;"
            "PRAGMA cache_size = 2; CREATE TABLE notes (text)"
        )
        yield db


@pytest.fixture
def log(tmp_path):
    return Path(f"{tmp_path / 'a.db'}-wal")


def write(db, size, end="COMMIT"):
    db.executescript(f"BEGIN; INSERT INTO notes VALUES (randomblob({size})); {end}")


def test_rollbacks_and_restarts_leave_a_sound_log(db, log):
    chance = Random(0)
    for _ in range(60):
        write(db, chance.choice([10, 5000, 80_000]), chance.choice(["COMMIT", "ROLLBACK"]))
        assert not is_log_broken(log)


def test_only_a_bad_frame_that_later_commits_built_on_is_damage(db, log, tmp_path):
    write(db, 10)
    write(db, 10)
    last_commit = log.stat().st_size
    write(db, 20_000)
    sound, copy = log.read_bytes(), tmp_path / "copy"

    def is_log_broken_at(place):
        copy.write_bytes(sound[:place] + bytes([sound[place] ^ 1]) + sound[place + 1 :])
        return is_log_broken(copy)

    assert all(is_log_broken_at(place) for place in range(100, last_commit, FRAME))
    assert not any(is_log_broken_at(place) for place in range(last_commit + 100, len(sound), FRAME))
    for size in range(0, len(sound), 3001):
        copy.write_bytes(sound[:size])
        assert not is_log_broken(copy)
