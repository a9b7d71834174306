"""What a trial leaves to be judged: the calls that arrived, and what was printed and stored."""

import asyncio
import shutil
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from faults.command import Ending
from faults.ledger import EFFECTS
from faults.marks import marks_in
from faults.subjects import RUN
from faults.troubles import Trouble
from stretto import Status, StoreError
from stretto.store.store import Store

ENDED = (Status.OK, Status.DEGRADED, Status.FAILED)
_CALLERS = ("turn", "tool", "question")
_MORE_THAN_ANY_TRIAL = 1000


@dataclass(frozen=True)
class Call:
    """A model call, an effect, or a question that a person answered."""

    sitting: int
    mark: str
    uses: frozenset[str]
    """The marks of the results that it was given."""
    key: str = ""
    """An effect's idempotency key."""
    is_spoiled: bool = False


@dataclass
class Stored:
    status: Status | None = None
    """None if the store has no such run."""
    events: int = 0
    results: Counter[str] = field(default_factory=Counter)
    failures: Counter[str] = field(default_factory=Counter)
    """These two count marks."""
    skew: float = 0.0
    """How many seconds from now the farthest event is dated."""
    error: str = ""


@dataclass(frozen=True)
class Sitting:
    """One process."""

    trouble: Trouble
    ending: Ending
    report: dict
    """What it printed, without what may differ from run to run. Empty if that was no JSON."""
    stored: Stored
    """Once it had gone."""


def files_of(store: Path) -> list[Path]:
    return [file for file in (store, Path(f"{store}-wal")) if file.exists()]


def look_into(store: Path) -> Stored:
    """Reads a copy, because opening the store would do the recovery that the resume should face."""
    with tempfile.TemporaryDirectory(dir=store.parent.parent) as copies:
        for file in files_of(store):
            shutil.copy(file, copies)
        try:
            return asyncio.run(_read(Path(copies, store.name)))
        except (StoreError, LookupError) as error:
            return Stored(error=repr(error))


async def _read(place: Path) -> Stored:
    stored = Stored()
    async with Store(place) as store:
        runs = [*await store.runs(1), *await store.shadows(_MORE_THAN_ANY_TRIAL)]
        for run in runs:
            for record in (await store.history(run.id)).steps.values():
                start, end = record.start, record.end
                if end and (start.kind in _CALLERS or start.name in EFFECTS):
                    stored.results.update(marks_in(end.value or ""))
                    stored.failures.update(marks_in(end.failed.reason if end.failed else ""))
            if run.id == RUN:
                times = [event.at for _, event in await store.events(RUN, values=False)]
                stored.status, stored.events = run.status, len(times)
                stored.skew = max((abs(at - time.time()) for at in times), default=0)
    return stored
