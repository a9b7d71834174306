"""The kinds of trial. Each draws its faults from a seeded generator, and judges what follows."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from random import Random

from faults.audit import (
    Count,
    Reference,
    Violation,
    audit,
    judge_calls,
    judge_endings,
    judge_result,
    repeated_in_flight,
)
from faults.command import Progress
from faults.damage import HARMS, fold_in_log
from faults.evidence import ENDED, Call, Sitting, Stored
from faults.subjects import RUN
from faults.trial import UNDISTURBED, Trial
from faults.troubles import (
    FINAL,
    MANNERS,
    ClockJump,
    FullDisk,
    KillAtCall,
    KillAtMoment,
    KillAtStatement,
    KillInCommit,
    Lock,
    Outage,
    SmallScratch,
    Trouble,
)

MOST_KILLS_IN_A_TRIAL = 6
LONGEST_COMMIT_SECONDS = 0.0005
SHORT_LOCK_SECONDS = 0.3
BUILD_PAGES = 50
"""About what a build needs of the temporary folder."""
HOUR, YEAR = 3600, 365 * 86_400


@dataclass
class Outcome:
    violations: list[Violation]
    struck: int
    """How many of its faults met a run that was under way."""
    in_flight: int = 0
    notes: Counter[str] = field(default_factory=Counter)


Case = Callable[[Trial, Reference, Random], Outcome]


def kills(trial: Trial, reference: Reference, chance: Random) -> Outcome:
    """Kill the run, and then its resumes, until one of them is let through."""
    struck, notes, before = 0, Counter[str](), Stored()
    while struck < MOST_KILLS_IN_A_TRIAL and before.status not in ENDED:
        kill = _draw_kill(reference, chance, share=0.4 if struck else 1)
        sitting = trial.go_on(kill, by_resume=chance.random() < 0.5)
        if sitting.ending.was_killed and sitting.stored.status not in ENDED:
            notes[kill.where] += 1
            notes["during a resume"] += before.status is not None
            notes["at start-up"] += sitting.stored.events == before.events
            struck += 1
        elif not (sitting.ending.was_killed or sitting.report.get("status") == "waiting"):
            break
        before = sitting.stored
    # One that is done is sometimes asked again, for it must give the same and call nothing.
    if trial.sittings[-1].report.get("status") not in ENDED or chance.random() < 0.2:
        trial.finish()
    return Outcome(audit(trial, reference), struck, repeated_in_flight(trial), notes)


def _draw_kill(reference: Reference, chance: Random, share: float) -> Trouble:
    """`share` is how much of a whole run this process may have left to do."""
    whole, point = _progress(reference), share * chance.random()
    return chance.choice(
        [
            KillAtMoment(point * whole.seconds),
            KillAtStatement(1 + int(point * whole.statements)),
            KillInCommit(1 + int(point * whole.commits), chance.uniform(0, LONGEST_COMMIT_SECONDS)),
            KillAtCall(1 + int(point * len(_first_calls(reference)))),
        ]
    )


def full_disk(trial: Trial, reference: Reference, chance: Random, *, largest: int) -> Outcome:
    disk = FullDisk(chance.randint(1, _progress(reference).statements), chance.randint(0, largest))
    sitting = trial.go_on(disk)
    return _conclude(trial, reference, struck=not _went_as_usual(sitting, reference))


def full_scratch(trial: Trial, reference: Reference, chance: Random) -> Outcome:
    pages = chance.randint(1, BUILD_PAGES)
    sitting = trial.go_on(SmallScratch(trial.environment["TMPDIR"], pages))
    return _conclude(trial, reference, struck=not _went_as_usual(sitting, reference))


def lock(trial: Trial, reference: Reference, chance: Random, *, seconds: float | None) -> Outcome:
    call = chance.randint(1, len(_first_calls(reference)))
    trial.go_on(Lock(call, seconds))
    return _conclude(trial, reference, struck=len(trial.calls) >= call, harmless=bool(seconds))


def clock_jump(
    trial: Trial, reference: Reference, chance: Random, *, way: int, and_kill: bool
) -> Outcome:
    last, seconds = _progress(reference).statements, way * chance.choice([HOUR, YEAR])
    statement = chance.randint(1, last)
    sitting = trial.go_on(ClockJump(statement, seconds, chance.randint(statement, last) * and_kill))
    struck = sitting.stored.skew > abs(seconds) / 2
    outcome = _conclude(trial, reference, struck=struck, harmless=not and_kill)
    outcome.violations += _judge_readers(trial)
    return outcome


def outage(
    trial: Trial, reference: Reference, chance: Random, *, manner: str, for_good: bool
) -> Outcome:
    model_calls = sum(not call.key for call in _first_calls(reference))
    lasts = None if for_good else chance.randint(1, 2)
    trial.go_on(Outage(manner, chance.randint(1, model_calls), lasts))
    struck = any(call.is_spoiled for call in trial.calls)
    return _conclude(trial, reference, struck=struck, harmless=not (for_good or manner in FINAL))


def damaged_store(trial: Trial, reference: Reference, chance: Random, *, harm: str) -> Outcome:
    """The damage must be reported and left as it is, or else cost nothing."""
    calls, needs_log = len(_first_calls(reference)), HARMS[harm].needs_log
    is_killed = needs_log or chance.random() < 0.7
    trial.go_on(KillAtCall(chance.randint(calls // 2 + 1, calls)) if is_killed else UNDISTURBED)
    if not needs_log:
        fold_in_log(trial.store)
    if not (is_still_there := HARMS[harm].inflict(trial.store, chance)):
        return Outcome([], 0)
    trial.finish()
    ending = trial.sittings[-1].ending
    violations = [
        *judge_endings(trial.sittings, reference),
        *judge_calls(trial.sittings, trial.calls, reference),
    ]
    said = ending.out + ending.err
    is_reported = ending.code in (2, 3) and trial.store.name in said and "is damaged" in said
    if not is_reported:
        violations += judge_result(trial.sittings[-1], reference)
    elif not is_still_there():
        violations.append(Violation(Count.OVERWRITTEN, "the damage was written over"))
    violations += _judge_readers(trial)
    return Outcome(violations, 1, notes=Counter(["reported" if is_reported else "not noticed"]))


def _judge_readers(trial: Trial) -> Iterator[Violation]:
    for arguments in (("show", RUN), ("runs",)):
        ending = trial.sit(arguments).ending
        if ending.code is None or "Traceback" in ending.err:
            yield Violation(Count.UNCLEAR, f"{arguments[0]} ends with: {ending.err[-300:]}")


def _conclude(
    trial: Trial, reference: Reference, *, struck: bool, harmless: bool = False
) -> Outcome:
    """Lift the fault, and let the run finish. A `harmless` one must not have stopped it."""
    rode_out = _went_as_usual(trial.sittings[-1], reference)
    if not (rode_out and len(reference.sittings) == 1):
        trial.finish()
    violations = audit(trial, reference)
    if harmless and not rode_out:
        violations.append(Violation(Count.LOST, "a fault that it should ride out stopped it"))
    notes = Counter({"ridden out" if rode_out else "stopped, then resumed": struck})
    return Outcome(violations, int(struck), repeated_in_flight(trial), notes)


def _went_as_usual(sitting: Sitting, reference: Reference) -> bool:
    usual = reference.sittings[0].report
    if usual["status"] == "waiting":
        return all(sitting.report.get(part) == usual[part] for part in ("status", "problems"))
    return sitting.report == usual


def _progress(reference: Reference) -> Progress:
    return reference.sittings[0].ending.progress


def _first_calls(reference: Reference) -> list[Call]:
    return [call for call in reference.calls if call.sitting == 0]


KINDS: dict[str, Sequence[Case]] = {
    "kill": [kills],
    "disk": [partial(full_disk, largest=size) for size in (0, 100_000, 600_000)],
    "scratch": [full_scratch],
    "lock": [partial(lock, seconds=seconds) for seconds in (SHORT_LOCK_SECONDS, None)],
    "clock": [partial(clock_jump, way=way, and_kill=k) for k in (True, False) for way in (1, -1)],
    "server": [partial(outage, manner=m, for_good=g) for m in MANNERS for g in (False, True)],
    "damage": [partial(damaged_store, harm=harm) for harm in HARMS],
}
"""The variants of each kind, which its trials take in turn."""
