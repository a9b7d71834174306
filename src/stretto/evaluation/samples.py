"""The model answers that a set of cases has paid for.

No run is ever resumed, since that would replay the outputs of code that may have changed. Each
evaluation starts a new run for each case, and takes from the case's earlier runs the replies to
requests that are still the same. The ids of the runs are the only index.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any, Self

from stretto.agents.reuse import Reuse
from stretto.core import Status, Step
from stretto.core.journal import TURN, Event, History, RunEnded, RunStarted, StepRecord
from stretto.core.scope import current_scope
from stretto.core.values import digest
from stretto.runtime import new_run_id
from stretto.store.records import NewRun, RunRecord
from stretto.store.store import Store

_ALL_RUNS = 2**62
# A run with no steps, which marks where `--fresh` began. It ends when the evaluation does.
_FRESH = "fresh"


class Samples:
    def __init__(self, store: Store, prefix: str, runs: Sequence[RunRecord], mark: str | None):
        self._store, self._prefix, self._open_mark = store, prefix, mark
        self._runs: defaultdict[str, list[RunRecord]] = defaultdict(list)
        for run in runs:
            self._runs[_series_of(run.id)].append(run)

    @classmethod
    async def open(cls, store: Store, suite: Sequence[str], *, fresh: bool) -> Self:
        """Those since the last fresh start. `fresh` makes another, unless that was interrupted."""
        prefix = f"eval-{digest(*suite)[:8]}-"
        runs = [run for run in await store.runs(_ALL_RUNS) if run.id.startswith(prefix)]
        recent = list(takewhile(lambda run: _series_of(run.id) != prefix + _FRESH, runs))
        last_mark = next(iter(runs[len(recent) :]), None)
        if last_mark and last_mark.status is not Status.OK:
            return cls(store, prefix, recent, last_mark.id)
        if not fresh:
            return cls(store, prefix, recent, None)
        mark = f"{prefix}{_FRESH}-{new_run_id()}"
        await _write_mark(store, mark, RunStarted(dry_run=True))
        return cls(store, prefix, (), mark)

    async def finish(self) -> None:
        if self._open_mark:
            await _write_mark(self._store, self._open_mark, RunEnded(status=Status.OK))

    def new_run_id(self, case_id: str) -> str:
        return f"{self._series(case_id)}-{new_run_id()}"

    async def replies_for(self, case_id: str) -> Reuse:
        """For each request, the replies of the run that got furthest with it.

        Replies that the team rejected are among them. Otherwise a failing case would get another
        try at every evaluation, until it passed by luck.
        """
        runs = self._runs[self._series(case_id)]
        longest: dict[str | None, list[StepRecord]] = {}
        # A run that paid for nothing holds only copies, but their originals may have been pruned.
        for run in [*runs[:1], *(run for run in runs[1:] if run.usage.calls)]:
            by_request: defaultdict[str | None, list[StepRecord]] = defaultdict(list)
            for turn in turns_of(await self._store.history(run.id)):
                if turn.succeeded:
                    by_request[turn.start.fingerprint].append(turn)
            for request, turns in by_request.items():
                longest[request] = max(longest.get(request, []), turns, key=len)
        earlier = History()
        # Cut off from the steps around them, which hold the rejections.
        earlier.roots = [replace(turn, parent=None) for turns in longest.values() for turn in turns]
        return Reuse(earlier, History())

    def _series(self, case_id: str) -> str:
        return self._prefix + digest(case_id)[:12]


class Reusing(Step[Any, Any]):
    """Runs a flow over the replies of several runs, where `reuse=` would name only one."""

    def __init__(self, flow: Step[Any, Any], replies: Reuse) -> None:
        super().__init__(flow.name, (flow,))
        self._flow, self._replies = flow, replies

    async def perform(self, value: Any, /) -> Any:
        current_scope().run.services.add(self._replies)
        return await self._flow(value)


def turns_of(history: History) -> list[StepRecord]:
    return [record for record in history.steps.values() if record.start.kind == TURN]


def _series_of(run_id: str) -> str:
    return run_id.rpartition("-")[0]


async def _write_mark(store: Store, run_id: str, event: Event) -> None:
    async with store.own(NewRun(run_id, "eval --fresh", "null", "")) as (journal, lease):
        if lease:
            journal.append(event)
            await journal.commit()
