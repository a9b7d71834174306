"""When code meets all that the user wrote and fails a generated test, which of them is wrong?"""

from collections.abc import Collection, Sequence

from stretto import Arbitration, Dispute, Position, Rule
from stretto.teams.build.attempts import Attempt
from stretto.teams.build.report import Overruled
from stretto.teams.build.trials.failures import Failure

TOPIC = "generated test"
_STANDS, _IS_WRONG = "the test stands", "the test is wrong"
_TABLE = Arbitration(
    Rule("the user's own tests and examples outrank it", "user", TOPIC),
    Rule("no independent implementation passes it", "implementations", TOPIC),
    Rule("otherwise a test stands", "tester", TOPIC),
)


async def overrule(
    failure: Failure,
    history: Sequence[Attempt],
    *,
    conceded: Collection[str],
    by_implementations: bool,
) -> Overruled | None:
    """`by_implementations` is for a tester whose opinion is worth less than a second try."""
    positions = [
        Position("coder", _IS_WRONG),
        Position("tester", _IS_WRONG if failure.name in conceded else _STANDS),
    ]
    passing = [attempt for attempt in history if attempt.passes(failure)]
    if passing and not any(attempt.is_sound for attempt in passing):
        positions.append(Position("user", _IS_WRONG))
    if by_implementations and not passing:
        positions.append(Position("implementations", _IS_WRONG))
    ruling = await _TABLE(Dispute(TOPIC, failure.name, positions))
    if ruling.winner.value == _STANDS:
        return None
    rule = "the tester withdrew it" if failure.name in conceded else ruling.rule
    return Overruled(failure.name, failure.message.partition("\n")[0], rule)
