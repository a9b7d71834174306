"""Judges a trial against an undisturbed one. docs/faults.md defines each count."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from faults.evidence import ENDED, Call, Sitting, Stored
from faults.trial import Trial
from stretto import Status

SUCCESS = (0, 1)
"""The exit codes of a run that is done, whether its answer is yes or no."""
_MOST_SHOWN = 300


class Count(StrEnum):
    LOST = "lost"
    REPEATED = "repeated"
    FALSE_SUCCESS = "false success"
    EARLY = "begun early"
    UNCLEAR = "unclear"
    OVERWRITTEN = "overwritten"
    LEAKED = "leaked"


@dataclass(frozen=True)
class Violation:
    count: Count
    detail: str


@dataclass(frozen=True)
class Reference:
    """What an undisturbed run does."""

    sittings: Sequence[Sitting]
    calls: Sequence[Call]

    @property
    def last(self) -> Sitting:
        return self.sittings[-1]


def audit(trial: Trial, reference: Reference) -> list[Violation]:
    """Of a trial that has been left to finish."""
    return [
        *judge_endings(trial.sittings, reference),
        *judge_result(trial.sittings[-1], reference),
        *_judge_store(trial.sittings, trial.calls),
        *judge_calls(trial.sittings, trial.calls, reference),
    ]


def judge_endings(sittings: Sequence[Sitting], reference: Reference) -> Iterator[Violation]:
    for number, sitting in enumerate(sittings, 1):
        ending, report = sitting.ending, sitting.report
        if ending.was_killed:
            continue
        if ending.code is None or "Traceback" in ending.err:
            yield Violation(Count.UNCLEAR, f"process {number}: {ending.err[-_MOST_SHOWN:]}")
        elif ending.code in SUCCESS or report.get("status") == Status.OK:
            if difference := _difference(sitting, reference.last):
                yield Violation(Count.FALSE_SUCCESS, f"process {number}: {difference}")
        elif not (report.get("problems") or report.get("questions") or ending.err.strip()):
            yield Violation(Count.UNCLEAR, f"process {number} exited {ending.code}, with no reason")


def judge_result(last: Sitting, reference: Reference) -> Iterator[Violation]:
    if difference := _difference(last, reference.last):
        yield Violation(Count.LOST, f"in the end, {difference}")


def _difference(sitting: Sitting, expected: Sitting) -> str | None:
    if not sitting.report:
        return f"it exited {sitting.ending.code}: {sitting.ending.err[-_MOST_SHOWN:]}"
    found, wanted = (s.report | {"exit code": s.ending.code} for s in (sitting, expected))
    differences = [
        f"{name} is {found.get(name)!r:.{_MOST_SHOWN}}, not {wanted.get(name)!r:.{_MOST_SHOWN}}"
        for name in found | wanted
        if found.get(name) != wanted.get(name)
    ]
    return "; ".join(differences[:2]) or None


def _judge_store(sittings: Sequence[Sitting], calls: Sequence[Call]) -> Iterator[Violation]:
    before = Stored()
    for index, sitting in enumerate(sittings):
        stored, after = sitting.stored, f"after process {index + 1}"
        if stored.error:
            yield Violation(Count.LOST, f"{after}, the store cannot be read: {stored.error}")
            return
        for mark in before.results - stored.results:
            yield Violation(Count.LOST, f"{after}, {mark} is no longer in the store")
        if (told := sitting.report.get("status")) in ENDED and stored.status != told:
            yield Violation(Count.LOST, f"{after} said {told}, the store says {stored.status}")
        used = {mark for call in calls if call.sitting == index for mark in call.uses}
        for mark in used - {*stored.results, *stored.failures, *before.failures}:
            yield Violation(Count.EARLY, f"{after}, {mark} has been used and is not on disk")
        before = stored


def judge_calls(
    sittings: Sequence[Sitting], calls: Sequence[Call], reference: Reference
) -> Iterator[Violation]:
    usual = Counter(call.mark for call in reference.calls)
    for index, earlier, made, finished in _rounds(sittings, calls):
        for mark, times in Counter(call.mark for call in made).items():
            # A mark that the reference never met comes of other timing, or of a failure.
            for _ in range(finished[mark] + times - max(usual[mark], 1)):
                yield Violation(Count.REPEATED, f"process {index + 1} asked for {mark} again")
        keys = {call.mark: call.key for call in earlier}
        for call in made:
            if keys.get(call.mark, call.key) != call.key:
                yield Violation(Count.REPEATED, f"the effect {call.mark} came with a new key")


def repeated_in_flight(trial: Trial) -> int:
    """The calls that were made again because a fault left them unfinished."""
    return sum(
        ((Counter(c.mark for c in earlier) - finished) & Counter(c.mark for c in made)).total()
        for _, earlier, made, finished in _rounds(trial.sittings, trial.calls)
    )


def _rounds(
    sittings: Sequence[Sitting], calls: Sequence[Call]
) -> Iterator[tuple[int, list[Call], list[Call], Counter[str]]]:
    """For each process: the calls before it, its own, and those that had finished before it."""
    earlier: list[Call] = []
    for index, before in enumerate([Stored(), *(sitting.stored for sitting in sittings[:-1])]):
        made = [call for call in calls if call.sitting == index and not call.is_spoiled]
        # Whatever the store says, a result that something has used was finished.
        used = Counter({mark for call in earlier for mark in call.uses})
        finished = (before.results + before.failures) | used
        if before.status in ENDED:
            # Such a resume is asked to retry what failed, and to recompute what depended on it.
            keys = {call.key for call in made if call.key} - {call.key for call in earlier}
            recomputed = {call.mark for call in made if call.key in keys}
            earlier = [call for call in earlier if call.mark not in recomputed]
            for mark in (*before.failures, *recomputed):
                del finished[mark]
        yield index, earlier, made, finished
        earlier = earlier + made
