"""What one run of three model calls costs in CPU and in bytes, for the sizing estimate."""

import sqlite3
from contextlib import closing, suppress

import psutil
import psycopg

from benchmarks.fleet.audit import require_ok
from benchmarks.fleet.rig import Rig, rig
from benchmarks.fleet.teams import chain
from tests.support.servers import Server

# A million runs a day. What the processes spend on polling is thus shared as it would be there.
RUNS_A_SECOND = 1_000_000 / 86_400


async def costs(runs: int) -> str:
    async with rig(workers=1, model_seconds=0.1) as fleet:
        before = _meters(fleet)
        require_ok(await fleet.run_all(chain, runs, per_second=RUNS_A_SECOND))
        spent = [
            f"{name} {(total - before[name]) / runs:.1f}" for name, total in _meters(fleet).items()
        ]
        memory = sum(process.memory_info().rss for process in _family(fleet.workers[0]))
        return f"For each run: {'; '.join(spent)}. The worker's memory: {memory / 1e6:.0f} MB."


def _meters(fleet: Rig) -> dict[str, float]:
    with psycopg.connect(fleet.postgres.url) as connection:
        stored, logged = connection.execute(
            "SELECT pg_database_size(current_database()), pg_current_wal_lsn() - '0/0'"
        ).fetchone()
    with closing(sqlite3.connect(fleet.temporal.folder / "temporal.db")) as connection:
        (history,) = connection.execute(
            "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        ).fetchone()
    return {
        "worker CPU (ms)": 1000 * _cpu_seconds(fleet.workers[0]),
        "PostgreSQL CPU (ms)": 1000 * _cpu_seconds(fleet.postgres),
        "Temporal CPU (ms)": 1000 * _cpu_seconds(fleet.temporal),
        "store (kB)": stored / 1000,
        "write-ahead log (kB)": int(logged) / 1000,
        "Temporal's database (kB)": history / 1000,
    }


def _family(server: Server) -> list[psutil.Process]:
    parent = psutil.Process(server.process.pid)
    return [parent, *parent.children(recursive=True)]


def _cpu_seconds(server: Server) -> float:
    seconds = 0.0
    for process in _family(server):
        with suppress(psutil.NoSuchProcess):
            used = process.cpu_times()
            seconds += used.user + used.system + used.children_user + used.children_system
    return seconds
