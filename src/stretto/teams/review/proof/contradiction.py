"""When two runs prove a bug. A difference alone never does."""

from typing import Literal

from stretto.teams.review.language import Language, say
from stretto.teams.review.proof.workshop import Outcome

CALL_SECONDS = 5
TEST_SECONDS = 60
# So that code that is only somewhat slower is not called hung.
SLOWDOWN = 10

Kind = Literal["example", "test", "crash", "hang"]


def of_example(before: Outcome | None, after: Outcome, *, is_new: bool) -> Kind | None:
    """An example that failed already is no news of this change, unless the change wrote it."""
    if after.meets or after.kind == "unfit":
        return None
    if after.kind == "hung":
        return breakdown(before, after)
    return "example" if is_new or (before and before.meets) else None


def of_test(before: Outcome | None, after: Outcome) -> Kind | None:
    has_broken = before and before.meets and not after.meets
    return "test" if has_broken and after.kind != "unfit" else None


def breakdown(before: Outcome | None, after: Outcome) -> Kind | None:
    if before is None or before.kind != "returned":
        return None
    if after.kind == "hung" and before.seconds * SLOWDOWN <= after.seconds:
        return "hang"
    return "crash" if after.kind == "crashed" else None


def told(outcome: Outcome, language: Language) -> str:
    if outcome.kind == "hung":
        return say(language, "no result after {seconds} s", seconds=int(outcome.seconds))
    if outcome.kind == "returned":
        return outcome.text or say(language, "passes")
    return say(language, "raises {error}", error=outcome.text)


def message(kind: Kind, subject: str, language: Language) -> str:
    match kind:
        case "example":
            return say(language, "`{input}` contradicts its documented example.", input=subject)
        case "test":
            return say(language, "The change breaks the test `{input}`.", input=subject)
        case "crash":
            return say(language, "`{input}` worked before the change, and crashes.", input=subject)
        case "hang":
            return say(language, "`{input}` worked before the change, and hangs.", input=subject)
