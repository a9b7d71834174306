"""The integrator: the only one to run a change, and the only one to add it to the trunk."""

import asyncio
from dataclasses import dataclass

from stretto import Conflict, Key, ask, context, step
from stretto.teams.build.confirmation import Confirmation
from stretto.teams.build.environment import additions
from stretto.teams.build.expectations import Expectations, TestRun
from stretto.teams.build.order import Order
from stretto.teams.build.report import Failure
from stretto.teams.build.runner import TestRequest, TestRunner
from stretto.workspace.installers import name_of
from stretto.workspace.snapshot import Files, Snapshot

_APPROVALS: Key[dict[str, bool]] = Key("approvals", dict[str, bool])


@dataclass(frozen=True)
class Trunk:
    """All that is merged, and its test results. The board keeps every version, as a snapshot."""

    files: Files
    test_run: TestRun


class Integrator:
    def __init__(self, order: Order, base: Snapshot, runner: TestRunner) -> None:
        self._order, self._base, self._runner = order, base, runner
        self._merging = asyncio.Lock()
        self.run_tests = step(runner.run, name="run tests")
        self.probe = step(runner.probe, name="compare")

    async def open_trunk(self) -> TestRun:
        """Run the project's tests before anything is changed, or paid for."""
        test_run = await step(self._runner.baseline, name="baseline")(None)
        await context().board.update(_TRUNK, lambda trunk: trunk, default=Trunk({}, test_run))
        return test_run

    async def try_out(self, request: TestRequest) -> TestRun:
        """For a tool, whose call is journaled already, and without the files."""
        return await self._runner.run(request)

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

    async def merge(self, start: Trunk, changes: Files, test_run: TestRun) -> Trunk | None:
        """`test_run` is of `changes` on `start`. On a later trunk, the whole suite runs again.

        After a conflict or a new failure the trunk stays as it was, and is given for another try.
        """
        board = context().board
        async with self._merging:
            while True:
                entry = await board.entry(_TRUNK)
                assert entry is not None
                outcome = await self._merged(start, changes, test_run, entry.value)
                if outcome is None:
                    return entry.value
                try:
                    await board.set(_TRUNK, outcome, version=entry.version)
                except Conflict:  # A resume replays the read, after others may have merged.
                    continue
                return None

    async def _merged(
        self, start: Trunk, changes: Files, test_run: TestRun, trunk: Trunk
    ) -> Trunk | None:
        if trunk.files == start.files:
            return Trunk(trunk.files | changes, test_run)
        then, now = self._base.plus(start.files), self._base.plus(trunk.files)
        rebased = await asyncio.to_thread(now.merged, then, changes)
        if rebased is None:
            return None
        confirmation = Confirmation(self.run_tests, trunk.files, trunk.test_run)
        together = await confirmation.run(TestRequest(trunk.files | rebased))
        sides = trunk.test_run, test_run
        known = {name for side in sides for name in side.all_that_failed}
        broken = (
            failure for side in sides for failure in Expectations(before=side).failures_in(together)
        )
        passed = {name for side in sides for name in side.named("passed")}
        if any(failure.name in passed or failure.name not in known for failure in broken):
            return None
        return Trunk(trunk.files | rebased, together)


_TRUNK = Key("trunk", Trunk)


async def _approves(question: str) -> bool:
    board = context().board
    answers = await board.get(_APPROVALS) or {}
    if (answer := answers.get(question)) is None:
        answer = await ask(question, bool)
        await board.update(_APPROVALS, lambda known: known | {question: answer}, default={})
    return answer
