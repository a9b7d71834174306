"""What a trial leaves to be judged: the calls that arrived, and what was printed and stored."""

import asyncio
import shutil
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from faults.command import Exit
from faults.marks import marks_in
from stretto import Status, StoreError
from stretto.store.store import Store

RUN = "trial"
ENDED = (Status.OK, Status.DEGRADED, Status.FAILED)
_CALLERS = ("turn", "tool", "question")
_MORE_THAN_ANY_TRIAL = 1000


@dataclass
class Call:
    """A model call, an effect, a tool's read, or a question that a person answered."""

    attempt: int
    kind: Literal["model", "effect", "read", "answer"]
    name: str
    mark: str
    uses: frozenset[str]
    """The marks of the results that it was given."""
    body: dict
    """All that arrived."""
    tokens: tuple[int, int] = (0, 0)
    """What the server billed, for input and for output."""
    text: str = ""
    """For an agent's answer, all that the agent has written by then."""
    is_in_tool_loop: bool = False
    is_spoiled: bool = False

    @property
    def key(self) -> str:
        """An effect's idempotency key."""
        return self.body.get("key", "")

    @property
    def words(self) -> int:
        return sum(len(str(message["content"]).split()) for message in self.body["messages"])


@dataclass
class Stored:
    status: Status | None = None
    """That of the trial's run, or else of one that is not ok. None if the store has no run."""
    results: Counter[str] = field(default_factory=Counter)
    failures: Counter[str] = field(default_factory=Counter)
    """These two count marks."""
    skew: float = 0.0
    """How many seconds from now the farthest step is dated."""
    error: str = ""


@dataclass(frozen=True)
class Attempt:
    """One process."""

    subject: Any
    """As it was deployed then."""
    faults: tuple
    exit: Exit
    report: dict
    """What it printed, without what may differ from run to run. Empty if that was no JSON."""
    stored: Stored
    """Once it had gone."""

    @property
    def status(self) -> str | None:
        return self.report.get("status")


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
    stored, most = Stored(), _MORE_THAN_ANY_TRIAL
    async with Store(place) as store:
        runs = await store.runs(most)
        if runs:
            stored.status = min(runs, key=lambda r: (r.id != RUN, r.status is Status.OK)).status
        for run in [*runs, *await store.shadows(most)]:
            for record in (await store.history(run.id)).steps.values():
                start, end = record.start, record.end
                stored.skew = max(stored.skew, abs((end or start).at - time.time()))
                if end and (start.kind in _CALLERS or start.effect):
                    stored.results.update(marks_in(end.value or ""))
                    stored.failures.update(marks_in(end.failed.reason if end.failed else ""))
    return stored
