"""The integrator: the only one to run a change, and the only one to add it to the trunk."""

import asyncio
from dataclasses import dataclass, field, replace

from stretto import Conflict, Key, StrettoError, ask, context, step
from stretto.teams.build.order import Order
from stretto.teams.build.trials.bench import Bench, Trial
from stretto.teams.build.trials.dependencies import additions, name_of
from stretto.teams.build.trials.failures import Demands, Failure, last_words
from stretto.workspace.snapshot import Files, Snapshot


@dataclass(frozen=True)
class Trunk:
    """All that is merged, and how it fared. The board keeps every version, as a snapshot."""

    files: Files
    trial: Trial


@dataclass(frozen=True)
class Candidate:
    files: Files
    mend: list[str] = field(default_factory=list)
    only: str | None = None


_NOT_FOUND = 127
_TRUNK = Key("trunk", Trunk)
_APPROVALS: Key[dict[str, bool]] = Key("approvals", dict[str, bool])


class Integrator:
    def __init__(self, order: Order, base: Snapshot, bench: Bench) -> None:
        self._order, self._base, self._bench = order, base, bench
        self._merging = asyncio.Lock()
        self.try_out = step(self._try_out, name="run tests")

    async def open_trunk(self) -> Trial:
        """Record how the project fares before anything is changed, or paid for."""
        trial = await step(self._baseline, name="baseline")(None)
        await context().board.update(_TRUNK, lambda trunk: trunk, default=Trunk({}, trial))
        return trial

    async def trunk(self) -> Trunk:
        trunk = await context().board.get(_TRUNK)
        assert trunk is not None
        return trunk

    async def unapproved(self, before: Snapshot, after: Snapshot) -> list[Failure]:
        """What set-up would newly fetch, and may not. A person is asked about each once."""
        has_command = bool(self._order.commands.setup)
        allowed = {*self._order.allow, *map(name_of, self._order.allow)}
        refused = []
        for item in additions(before, after, has_setup_command=has_command):
            question = f"May {item} be installed? It is a new dependency."
            if has_command:
                diff = self._base.clone.diff({item: after.text(item)}, "--patch")
                question = f"May set-up run, with the network, on this change?\n{diff}"
            if item not in allowed and (self._order.yes or not await _approves(question)):
                reason = f"{item} is not approved (--allow {item}). Do without that change."
                refused.append(Failure("approval", "project", reason, reason))
        return refused

    async def merge(self, start: Trunk, changes: Files, trial: Trial) -> Trunk | None:
        """`trial` is that of `changes` on `start`. On a later trunk the whole suite runs again.

        After a conflict or a new failure the trunk stays as it was, and is given for another try.
        """
        board = context().board
        async with self._merging:
            while True:
                entry = await board.entry(_TRUNK)
                assert entry is not None
                outcome = await self._merged(start, changes, trial, entry.value)
                if outcome is None:
                    return entry.value
                try:
                    await board.set(_TRUNK, outcome, version=entry.version)
                except Conflict:  # A resume replays the read, after others may have merged.
                    continue
                return None

    async def _merged(
        self, start: Trunk, changes: Files, trial: Trial, trunk: Trunk
    ) -> Trunk | None:
        if trunk.files == start.files:
            return Trunk(trunk.files | changes, trial)
        then, now = self._base.plus(start.files), self._base.plus(trunk.files)
        rebased = await asyncio.to_thread(now.merged, then, changes)
        if rebased is None:
            return None
        together = await self.try_out(Candidate(trunk.files | rebased))
        sides = trunk.trial, trial
        known = {name for side in sides for name in side.all_that_failed}
        broken = (fault for side in sides for fault in Demands(before=side).unmet_in(together))
        passed = {name for side in sides for name in side.named("passed")}
        if any(fault.name in passed or fault.name not in known for fault in broken):
            return None
        return Trunk(trunk.files | rebased, together)

    async def _try_out(self, candidate: Candidate) -> Trial:
        return await self._bench.try_out(candidate.files, candidate.mend, candidate.only)

    async def _baseline(self, _: None) -> Trial:
        trial = await self._bench.try_out({}, [])
        if not self._base.paths:  # With nothing to set up, lint or build, a failure says nothing.
            return replace(trial, faults={n: out for n, out in trial.faults.items() if n == "test"})
        if output := trial.faults.get("set-up"):
            raise StrettoError(
                f"set-up fails before any change. See --setup-cmd.\n{last_words(output)}"
            )
        if (output := trial.faults.get("test", "")).endswith(f"exited with {_NOT_FOUND}."):
            raise StrettoError(
                "the test command is not found in the sandbox. Install it with --setup-cmd, or "
                f"show its folder with --expose.\n{last_words(output)}"
            )
        return trial


async def _approves(question: str) -> bool:
    board = context().board
    answers = await board.get(_APPROVALS) or {}
    if (answer := answers.get(question)) is None:
        answer = await ask(question, bool)
        await board.update(_APPROVALS, lambda known: known | {question: answer}, default={})
    return answer
