"""When code meets all that the user wrote and fails a generated test, which of them is wrong?"""

from collections.abc import Collection
from dataclasses import dataclass, field

from stretto import Arbitration, Dispute, Position, Rule
from stretto.teams.build.agents.edits import Draft
from stretto.teams.build.agents.tester import Tests
from stretto.teams.build.agents.writers import Unwritten
from stretto.teams.build.assignment import Assignment
from stretto.teams.build.attempts import Attempt
from stretto.teams.build.report import Overruled
from stretto.teams.build.trials.failures import Failure

TOPIC = "generated test"
RIVAL_TEMPERATURE = 0.4
MAX_RIVALS = 2
_STANDS, _IS_WRONG = "the test stands", "the test is wrong"
_TABLE = Arbitration(
    Rule("the user's own tests and examples outrank it", "user", TOPIC),
    Rule("no independent implementation passes it", "implementations", TOPIC),
    Rule("otherwise a test stands", "tester", TOPIC),
)


@dataclass
class Referee:
    """Keeps a task's generated tests, and every attempt that was held against them."""

    assignment: Assignment
    tests: Tests
    overruled: tuple[Overruled, ...] = ()
    _history: list[Attempt] = field(default_factory=list)
    _rechecked: set[str] = field(default_factory=set)
    _has_rivals: bool = False

    async def examine(self, draft: Draft) -> Attempt:
        attempt = await self.assignment.examiner.examine(draft, self.tests.files, self._history)
        self._history.append(attempt)
        return attempt

    async def settle(self, attempt: Attempt) -> Attempt:
        """The attempt, or a better one, as it fares against the tests that stand."""
        if not (attempt.failures and attempt.is_sound):
            return attempt
        tester, conceded = self.assignment.tester, set[str]()
        if self._distrusts_the_tester:
            attempt = await self._best_of_rivals(attempt)
        elif unread := [fault for fault in attempt.failures if fault.name not in self._rechecked]:
            self._rechecked.update(fault.name for fault in unread)
            conceded = await tester.concede(self.tests, unread)
        rulings = {fault: await self._overrule(fault, conceded) for fault in attempt.failures}
        if not (lost := {fault: ruling for fault, ruling in rulings.items() if ruling}):
            return attempt
        self.overruled += tuple(lost.values())
        self.tests = await tester.withdraw(self.tests, lost)
        return await self.examine(attempt.draft)

    @property
    def _distrusts_the_tester(self) -> bool:
        """A small model's second opinion is near chance. What its other code does is evidence."""
        return self.assignment.tester.role.profile.small

    async def _best_of_rivals(self, attempt: Attempt) -> Attempt:
        """Further implementations, written without sight of the first or of the tests."""
        best = attempt
        for _ in range(0 if self._has_rivals else MAX_RIVALS):
            try:
                rival = await self.examine(await self.assignment.code(RIVAL_TEMPERATURE))
            except Unwritten:
                continue
            best = min(best, rival, key=lambda each: each.shortfall)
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
        ruling = await _TABLE(Dispute(TOPIC, failure.name, positions))
        if ruling.winner.value == _STANDS:
            return None
        rule = "the tester withdrew it" if failure.name in conceded else ruling.rule
        return Overruled(failure.name, failure.headline, rule)


def _messages(attempt: Attempt) -> list[tuple[str, str]]:
    return [(failure.name, failure.message) for failure in attempt.failures]
