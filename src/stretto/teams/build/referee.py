"""Settles disputes between a task's code and the tests that were generated for it."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from stretto import Arbitration, Dispute, Position, Rule
from stretto.teams.build.assignment import FRESH_TRY_TEMPERATURE, Assignment
from stretto.teams.build.briefing import Role
from stretto.teams.build.coder import NoUsableEdits
from stretto.teams.build.report import (
    Failure,
    Overruled,
)
from stretto.teams.build.tester import Tests
from stretto.teams.build.verifier import TaskAttempt
from stretto.workspace.edits import Draft, is_test
from stretto.workspace.snapshot import Files

_TOPIC = "generated test"
_RIVAL_TEMPERATURE = 0.4
_MAX_RIVALS = 2
_STANDS, _IS_WRONG = "the test stands", "the test is wrong"
_ARBITRATION = Arbitration(
    Rule("the user's own tests and examples outrank it", "user", _TOPIC),
    Rule("no independent implementation passes it", "implementations", _TOPIC),
    Rule("otherwise a test stands", "tester", _TOPIC),
)


@dataclass
class Referee:
    """Decides which is wrong when code meets the requirement but fails a generated test."""

    assignment: Assignment
    tests: Tests
    reviewer: Role
    overruled: tuple[Overruled, ...] = ()
    _history: list[TaskAttempt] = field(default_factory=list)
    _rechecked: set[str] = field(default_factory=set)
    _objections: set[str] = field(default_factory=set)
    _rivals: list[Draft] = field(default_factory=list)
    """The independent implementations, other than the one that is being worked on."""
    _rivals_left: int = _MAX_RIVALS
    _has_rivals: bool = False

    async def verify(self, draft: Draft) -> TaskAttempt:
        self.tests = self.assignment.tester.moved_aside(self.tests, draft.files)
        # A draft with other tests of its own need not run those of an earlier one.
        alike = [each for each in self._history if _own_tests(each.draft) == _own_tests(draft)]
        attempt = await self.assignment.verifier.verify(draft, self.tests.files, alike)
        self._history.append(attempt)
        return attempt

    async def settle(self, attempt: TaskAttempt) -> TaskAttempt:
        """The attempt, or a better one, with its results on the tests that are kept."""
        attempt = await self._hear_objections(attempt)
        if not (attempt.failures and attempt.meets_requirement):
            return attempt
        tester, conceded = self.assignment.tester, set[str]()
        if self._distrusts_the_tester:
            attempt = await self._best_of_rivals(attempt)
        elif unread := [
            failure for failure in attempt.failures if failure.name not in self._rechecked
        ]:
            self._rechecked.update(failure.name for failure in unread)
            conceded = await tester.concede(self.tests, unread)
        rulings = {failure: await self._overrule(failure, conceded) for failure in attempt.failures}
        if not (lost := {failure: ruling for failure, ruling in rulings.items() if ruling}):
            return attempt
        self.overruled += tuple(lost.values())
        self.tests = await tester.withdraw(self.tests, lost)
        return await self.verify(attempt.draft)

    async def compare(self, attempt: TaskAttempt) -> TaskAttempt:
        """With what other implementations that pass the same tests do differently.

        If two of them agree against it, one of those takes its place. That is still no pass.
        """
        comparison, verifier = self.assignment.comparison, self.assignment.verifier
        if attempt.failures or not self._distrusts_the_tester or verifier.is_vouched_for(attempt):
            return attempt
        if not comparison.is_possible(attempt.draft.files):
            return attempt
        others: list[TaskAttempt] = []
        found: list[list[str]] = []
        waiting, may_replace = list(self._rivals), bool(self._rivals_left)
        while waiting or (self._rivals_left and all(found)):
            rival = waiting.pop() if waiting else await self._rival(FRESH_TRY_TEMPERATURE)
            if rival and not (other := await verifier.verify(rival, self.tests.files, [])).failures:
                others.append(other)
                found.append(await comparison.disagreements(attempt.files, other.files))
        if may_replace and len(others) > 1 and all(found):
            first, second, *_ = others
            if not await comparison.disagreements(first.files, second.files):
                self._rivals = [attempt.draft, second.draft]
                against = await comparison.disagreements(first.files, attempt.files)
                return replace(first, disagreements=tuple(against))
        return replace(attempt, disagreements=tuple(next(filter(None, found), ())))

    async def _rival(self, temperature: float) -> Draft | None:
        """Written without sight of the other implementations, or of the tests."""
        self._rivals_left -= 1
        try:
            self._rivals.append(await self.assignment.code(temperature))
        except NoUsableEdits:
            return None
        return self._rivals[-1]

    def reconsider(self, assignment: Assignment) -> None:
        """A person's advice may show a test to be wrong, so each is open to dispute again."""
        self.assignment = assignment
        self._rechecked.clear()
        self._objections.clear()

    async def _hear_objections(self, attempt: TaskAttempt) -> TaskAttempt:
        """The reviewer rules on what the fixer says against the tester's file, once."""
        names = [*self.tests.files, *(f.name for f in attempt.failures if f.owner == "tester")]
        objections = [
            text
            for text in attempt.draft.wrong_tests
            if text not in self._objections and any(_mentions(text, name) for name in names)
        ]
        if not (objections and attempt.failures) or self.reviewer.profile.small:
            return attempt
        self._objections.update(objections)
        tester, said = self.assignment.tester, (f"The fixer says: {text}" for text in objections)
        wrong = await tester.judge(self.reviewer, "dispute", self.tests, attempt.failures, *said)
        if not (lost := [failure for failure in attempt.failures if failure.name in wrong]):
            return attempt
        rule = "the reviewer agreed with the fixer"
        # A file that does not compile takes the project's own tests down with it.
        own = [f for f in lost if f.owner == "tester"] or [
            replace(lost[0], name=next(iter(self.tests.files)))
        ]
        self.overruled += tuple(Overruled(f.name, f.headline, rule) for f in own)
        self.tests = await tester.withdraw(self.tests, lost)
        return await self.verify(attempt.draft)

    @property
    def _distrusts_the_tester(self) -> bool:
        """A small model's second opinion is near chance. What its other code does is evidence."""
        return self.assignment.tester.role.profile.small

    async def _best_of_rivals(self, attempt: TaskAttempt) -> TaskAttempt:
        best = attempt
        while self._rivals_left and not self._has_rivals:
            if not (draft := await self._rival(_RIVAL_TEMPERATURE)):
                continue
            if (rival := await self.verify(draft)).rank < best.rank:
                self._rivals[-1], best = best.draft, rival
            if not rival.failures or _messages(rival) == _messages(attempt):
                break
        self._has_rivals = True
        return best

    async def _overrule(self, failure: Failure, conceded: Collection[str]) -> Overruled | None:
        positions = [
            Position("coder", _IS_WRONG),
            Position("tester", _IS_WRONG if failure.name in conceded else _STANDS),
        ]
        passing = [attempt for attempt in self._history if attempt.passes(failure)]
        if passing and all(attempt.fails_a_users_test for attempt in passing):
            positions.append(Position("user", _IS_WRONG))
        if self._distrusts_the_tester and not passing:
            positions.append(Position("implementations", _IS_WRONG))
        ruling = await _ARBITRATION(Dispute(_TOPIC, failure.name, positions))
        if ruling.winner.value == _STANDS:
            return None
        rule = "the tester withdrew it" if failure.name in conceded else ruling.rule
        return Overruled(failure.name, failure.headline, rule)


def _messages(attempt: TaskAttempt) -> list[tuple[str, str]]:
    return [(failure.name, failure.message) for failure in attempt.failures]


def _own_tests(draft: Draft) -> Files:
    return {path: text for path, text in draft.files.items() if is_test(path)}


def _mentions(text: str, name: str) -> bool:
    """Whether it has a file's or a test's own name, without what that is in."""
    return re.split(r"::| > |/", name.partition("[")[0])[-1] in text
