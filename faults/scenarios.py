"""The kinds of trial. Each draws its faults from a seeded generator, and judges what follows."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from random import Random

from faults import shapes
from faults.audit import (
    Count,
    Reference,
    Violation,
    audit,
    judge_approvals,
    judge_approved_effects,
    judge_budget,
    judge_calls,
    judge_changes,
    judge_conversations,
    judge_effects,
    judge_exits,
    judge_readers,
    judge_result,
    judge_successes,
    judge_windows,
    repeated_in_flight,
)
from faults.changes import EDITS, Change, draw_change
from faults.damage import DAMAGE, fold_in_log
from faults.evidence import ENDED, RUN, Attempt
from faults.flows import FLOWS
from faults.injection import (
    FINAL,
    MODES,
    BadReplies,
    BrokenStream,
    ClockJump,
    Fault,
    FullDisk,
    KillAfterCall,
    KillAtStartUp,
    KillAtStatement,
    KillInCall,
    KillInCommit,
    Lock,
    LostReceipt,
    Outage,
    SmallerContext,
    SmallScratch,
)
from faults.person import Person
from faults.shapes import FUNCTIONS, MODIFIERS, NESTED_RUNS, PATTERNS, PRICE, REPLY_TOKENS, Node
from faults.streams import BREAKS
from faults.subjects import Generated, Subject, support_desk, watched
from faults.trial import MOST_ATTEMPTS, RESUME, Trial

KILLS_IN_A_TRIAL = 8
STATEMENTS_A_CALL, COMMITS_A_CALL = 10, 2
STATEMENTS_AT_START_UP = 80
LONGEST_COMMIT_SECONDS = 0.0005
SHORT_LOCK_SECONDS = 0.3
BUILD_PAGES = 50
"""About what a build needs of the temporary folder."""
HOUR, YEAR = 3600, 365 * 86_400
SMALL_CONTEXT = 3000


@dataclass
class Outcome:
    violations: list[Violation]
    faults: int = 0
    """How many met a run that was under way."""
    kills: int = 0
    """How many of those were kills."""
    in_flight: int = 0
    notes: Counter[str] = field(default_factory=Counter)


def outcome_of(trial: Trial, violations: Iterable[Violation], others: Counter[str]) -> Outcome:
    """`others` counts, by name, the faults that were no kills."""
    kills, notes = 0, +others
    for index, attempt in enumerate(trial.attempts):
        if not attempt.exit.was_killed or attempt.stored.status in ENDED:
            continue
        kills += 1
        notes.update(f"kills {fault.where}" for fault in attempt.faults if hasattr(fault, "where"))
        calls = [call for call in trial.calls if call.attempt == index]
        is_in_call = any(isinstance(fault, KillInCall) for fault in attempt.faults)
        notes["kills in a tool loop"] += bool(calls) and calls[-1].is_in_tool_loop
        notes["kills in an approved effect"] += is_in_call and "approved" in calls[-1].body
    return Outcome(
        list(violations), kills + others.total(), kills, repeated_in_flight(trial), notes
    )


def draw_kill(trial: Trial, calls: int, chance: Random, among: str = "all") -> Fault:
    """It strikes so soon that a trial's kills spread over the run's `calls`."""
    ahead = chance.uniform(0, 1 + 2 * calls / KILLS_IN_A_TRIAL)
    seconds = trial.subject.pause * chance.random() ** 2
    at_calls = [KillInCall(1 + int(ahead), among), KillAfterCall(1 + int(ahead), seconds, among)]
    if among != "all":
        return chance.choice(at_calls)
    if chance.random() < 0.04:
        return KillAtStartUp(chance.randint(1, STATEMENTS_AT_START_UP))
    in_commit = 1 + int(ahead * COMMITS_A_CALL), chance.uniform(0, LONGEST_COMMIT_SECONDS)
    in_store = [KillAtStatement(1 + int(ahead * STATEMENTS_A_CALL)), KillInCommit(*in_commit)]
    return chance.choice(at_calls + in_store)


def disturb(
    trial: Trial,
    draw: Callable[[], Sequence[Fault]],
    by_resume: Callable[[], bool] = lambda: True,
    kills: int = KILLS_IN_A_TRIAL,
) -> None:
    """Inject faults into the run and then into its resumes, until it ends or has had its kills."""
    for _ in range(MOST_ATTEMPTS):
        kills -= (was_killed := trial.advance(*draw(), by_resume=by_resume()).exit.was_killed)
        if not (kills and (was_killed or trial.needs_its_user)):
            return


def _finish(trial: Trial, chance: Random) -> None:
    """One that is done is sometimes asked again, for it must give the same and call nothing."""
    if trial.last.status != "ok" or chance.random() < 0.1:
        trial.finish()


def _spoiled(trial: Trial, name: str) -> Counter[str]:
    return Counter({name: sum(call.is_spoiled for call in trial.calls)})


# Kills


def kills(trial: Trial, reference: Reference, chance: Random, *, among: str = "all") -> Outcome:
    disturb(
        trial,
        lambda: [draw_kill(trial, reference.calls, chance, among)],
        by_resume=lambda: chance.random() < 0.7,
    )
    _finish(trial, chance)
    outcome = outcome_of(trial, audit(trial, reference), Counter())
    outcome.notes["values passed on"] = len(trial.observed("value"))
    outcome.notes["values refused"] = len(trial.observed("refused value"))
    return outcome


# Effects


def effects(trial: Trial, reference: Reference, chance: Random) -> Outcome:
    def draw() -> list[Fault]:
        if chance.random() < 0.15:
            return [LostReceipt(chance.randint(1, 2))]
        if chance.random() < 0.4:
            return [draw_kill(trial, 0, chance, "effects")]
        return [draw_kill(trial, reference.calls, chance)]

    trial.person = Person(chance.random())
    for _ in range(3):
        if not trial.attempts or trial.last.status != "ok":
            disturb(trial, draw, kills=KILLS_IN_A_TRIAL // 2)
    _finish(trial, chance)
    # A failure is replayed until the run has ended with it. Only the next resume retries it.
    if "the receipt was lost" in str(trial.last.report.get("problems")):
        trial.finish()
    violations = [*audit(trial, reference), *judge_effects(trial.calls, [trial.subject.shape])]
    violations += judge_approved_effects(trial.calls)
    outcome = outcome_of(trial, violations, _spoiled(trial, "effects that worked and then raised"))
    outcome.notes += _answers(trial)
    return outcome


def _answers(trial: Trial) -> Counter[str]:
    notes = Counter[str]()
    for answer in {
        c.body["id"]: c.body["answer"] for c in trial.calls if c.kind == "answer"
    }.values():
        match answer:
            case bool():
                notes["consents given" if answer else "consents refused"] += 1
            case {"arguments": _}:
                notes["approvals edited"] += 1
            case {"approved": approved}:
                notes["approvals given" if approved else "approvals refused"] += 1
    return notes


def dry_run(trial: Trial, reference: Reference, chance: Random) -> Outcome:
    trial.first_command += ("--dry-run",)
    disturb(trial, lambda: [draw_kill(trial, reference.calls // 2, chance)])
    _finish(trial, chance)
    happened = {call.name for call in trial.calls if call.kind == "effect"}
    violations = [Violation(Count.UNAUTHORIZED, f"{name} ran in a dry run") for name in happened]
    if trial.last.status != "ok":
        violations.append(Violation(Count.LOST, f"the dry run ends with {trial.last.report}"))
    return outcome_of(trial, [*violations, *judge_exits(trial.attempts)], Counter())


def turned_dry(trial: Trial, reference: Reference, chance: Random) -> Outcome:
    """A real run that was killed is given `--dry-run`. It must not end with placeholders."""
    trial.advance(KillInCall(1, "effects"))
    trial.run((*trial.first_command, "--dry-run"))
    return kills(trial, reference, chance)


def reused(trial: Trial, reference: Reference, chance: Random) -> Outcome:
    """A run is killed, and a new one takes its place. That asks and reads again, as it may."""
    trial.person, command = Person(chance.random()), trial.first_command
    earlier = ["earlier" if word == RUN else word for word in command]
    trial.run(earlier, KillAfterCall(chance.randint(1, 3), 0.01 * chance.random(), "effects"))
    trial.first_command = (*command, "--reuse", "earlier")
    trial.run(trial.first_command, KillInCall(1))
    disturb(trial, lambda: [draw_kill(trial, reference.calls, chance)], by_resume=lambda: False)
    if trial.last.exit.was_killed:
        trial.advance(by_resume=False)
    _finish(trial, chance)
    happened = [call for call in trial.calls if call.kind == "effect"]
    violations = [
        *judge_exits(trial.attempts),
        *judge_result(trial.last, reference),
        *judge_calls(trial.attempts, happened, reference),
        *judge_approvals(trial.calls),
    ]
    return outcome_of(trial, violations, Counter())


# Changed code


def changes(trial: Trial, reference: Reference, chance: Random, *, edits: list[str]) -> Outcome:
    """Each time that the run parks or is killed, other code may be deployed."""
    original, made = trial.subject, list[Change]()
    trial.person = Person(chance.random(), consents=0.7)
    while len(made) < KILLS_IN_A_TRIAL // 2 and len(trial.attempts) < MOST_ATTEMPTS:
        trial.advance(*[draw_kill(trial, reference.calls, chance)] * (chance.random() < 0.8))
        if trial.last.stored.status in ENDED:
            break
        if trial.last.stored.status and (trial.last.exit.was_killed or trial.last.report):
            made.append(draw_change(trial.subject.shape, 100 + 2 * len(made), chance, edits))
            trial.deploy(Generated(shape=made[-1].shape))
    _finish(trial, chance)
    # After a refusal or a failed check, the change is undone, as the error advises.
    trial.person = replace(trial.person, consents=1)
    for _ in range(4):
        if trial.last.status == "failed":
            trial.deploy(original)
        if trial.last.status != "ok":
            trial.finish()
    violations = judge_changes(trial, original.shape, made)
    outcome = outcome_of(trial, violations, Counter(f"times {change.name}" for change in made))
    outcome.notes += _answers(trial)
    return outcome


# Budgets


def budgets(
    trial: Trial, reference: Reference, chance: Random, *, unit: str, of_a_part: bool
) -> Outcome:
    """The budget is too small, twice. Meanwhile the run is killed, and loses replies."""
    shape, limits, stops = trial.subject.shape, {}, 0
    call = {"calls": 1, "tokens": REPLY_TOKENS + 20, "cost": REPLY_TOKENS * PRICE[1] / 1e6}[unit]
    price = "--price", ",".join(map(str, PRICE))

    def set_limit(calls: int) -> tuple[str, ...]:
        limits[len(trial.attempts)] = limit = calls * call
        if not of_a_part:
            return f"--max-{unit}", str(limit)
        trial.deploy(Generated(shape=Node("budget", 100, (shape,), ((unit, limit),))))
        return ()

    def draw() -> list[Fault]:
        mode = chance.choice(["cuts off the connection"] * 4 + ["hangs"])
        lost = Outage(mode, chance.randint(1, 4), 1)
        return [draw_kill(trial, reference.calls // 2, chance), *[lost] * (chance.random() < 0.3)]

    first = chance.randint(1, max(reference.calls // 2, 1))
    trial.first_command += (*set_limit(first), *price)
    for limit in (first + chance.randint(2, 8), 1000):
        disturb(trial, draw, kills=KILLS_IN_A_TRIAL // 2)
        _finish(trial, chance)  # If it has run out, this resume must spend nothing.
        if trial.last.status == "ok":
            break
        stops += "ran out" in str(trial.last.report.get("problems"))
        trial.run((*RESUME, *set_limit(limit)), KillInCall(chance.randint(1, 3)))
    _finish(trial, chance)
    violations = [*audit(trial, reference), *judge_budget(trial, unit, limits)]
    others = _spoiled(trial, "replies lost") + Counter({f"budgets of {unit} ran out": stops})
    return outcome_of(trial, violations, others)


# An agent's window


def windows(trial: Trial, reference: Reference, chance: Random) -> Outcome:
    trial.first_command += ("--context-tokens", str(SMALL_CONTEXT), "--no-small")

    def draw() -> list[Fault]:
        smaller = [SmallerContext(chance.randint(1300, 2000))] * (chance.random() < 0.5)
        return [draw_kill(trial, reference.calls, chance), *smaller]

    disturb(trial, draw)
    _finish(trial, chance)
    violations = [*audit(trial, reference), *judge_windows(trial.calls, SMALL_CONTEXT)]
    outcome = outcome_of(trial, violations, _spoiled(trial, "requests refused as too long"))
    outcome.notes["compacted requests"] = sum("[Set aside" in str(c.body) for c in trial.calls)
    return outcome


# Streams and conversations


def _draw_breaks(calls: int, chance: Random) -> list[Fault]:
    """Two at most, which a call must ride out."""
    return [
        BrokenStream(chance.choice(list(BREAKS)), chance.randint(1, calls), chance.random())
        for _ in range(chance.randint(0, 2))
    ]


def streams(trial: Trial, reference: Reference, chance: Random) -> Outcome:
    def draw() -> list[Fault]:
        kill = draw_kill(trial, 3 * reference.calls, chance)
        return [*_draw_breaks(5, chance), kill]

    disturb(trial, draw, kills=chance.randint(1, KILLS_IN_A_TRIAL // 2))
    if trial.last.exit.was_killed:
        trial.advance(*_draw_breaks(3, chance))
    violations = [*audit(trial, reference), *judge_readers(trial)]
    return outcome_of(trial, violations, _spoiled(trial, "broken streams"))


def conversations(trial: Trial, reference: Reference, chance: Random) -> Outcome:
    def draw() -> list[Fault]:
        among = "effects" if chance.random() < 0.15 else "all"
        kill = draw_kill(trial, reference.calls * (among == "all"), chance, among)
        return [*_draw_breaks(6, chance)[:1], kill]

    trial.person = Person(chance.random())
    disturb(trial, draw)
    _finish(trial, chance)
    violations = [*audit(trial, reference), *judge_conversations(trial)]
    violations += judge_approved_effects(trial.calls)
    outcome = outcome_of(trial, violations, _spoiled(trial, "broken streams"))
    summaries = {call.mark for call in trial.calls if call.kind == "model" and not call.name}
    outcome.notes += _answers(trial) + Counter(summaries=len(summaries))
    return outcome


# The machine, the store and the model's server


def full_disk(trial: Trial, reference: Reference, chance: Random, *, largest: int) -> Outcome:
    statement = chance.randint(1, reference.first.exit.progress.statements)
    attempt = trial.advance(FullDisk(statement, chance.randint(0, largest)))
    return _conclude(trial, reference, struck=not _went_as_usual(attempt, reference))


def full_scratch(trial: Trial, reference: Reference, chance: Random) -> Outcome:
    pages = chance.randint(1, BUILD_PAGES)
    attempt = trial.advance(SmallScratch(trial.environment["TMPDIR"], pages))
    return _conclude(trial, reference, struck=not _went_as_usual(attempt, reference))


def lock(trial: Trial, reference: Reference, chance: Random, *, seconds: float | None) -> Outcome:
    call = chance.randint(1, len(reference.first_calls))
    trial.advance(Lock(call, seconds))
    return _conclude(trial, reference, struck=len(trial.calls) >= call, harmless=bool(seconds))


def clock_jump(
    trial: Trial, reference: Reference, chance: Random, *, way: int, and_kill: bool
) -> Outcome:
    last, seconds = reference.first.exit.progress.statements, way * chance.choice([HOUR, YEAR])
    statement = chance.randint(1, last)
    jump = ClockJump(statement, seconds, chance.randint(statement, last) * and_kill)
    struck = trial.advance(jump).stored.skew > abs(seconds) / 2
    outcome = _conclude(trial, reference, struck=struck, harmless=not and_kill)
    outcome.violations += _judge_inspection(trial)
    return outcome


def outage(
    trial: Trial, reference: Reference, chance: Random, *, mode: str, for_good: bool
) -> Outcome:
    model_calls = sum(call.kind == "model" for call in reference.first_calls)
    lasts = None if for_good else chance.randint(1, 2)
    trial.advance(Outage(mode, chance.randint(1, model_calls), lasts))
    struck = any(call.is_spoiled for call in trial.calls)
    return _conclude(trial, reference, struck=struck, harmless=not (for_good or mode in FINAL))


def bad_replies(trial: Trial, reference: Reference, chance: Random) -> Outcome:
    trial.advance(BadReplies(chance.random()), draw_kill(trial, 6 * reference.calls, chance))
    if trial.last.exit.was_killed:
        trial.advance(BadReplies(chance.random()))
    return outcome_of(trial, audit(trial, reference), _spoiled(trial, "bad replies"))


def damaged_store(trial: Trial, reference: Reference, chance: Random, *, damage: str) -> Outcome:
    """The damage must be reported and left as it is, or else cost nothing."""
    calls, needs_log = len(reference.first_calls), DAMAGE[damage].needs_log
    is_killed = needs_log or chance.random() < 0.7
    trial.advance(*[KillInCall(chance.randint(calls // 2 + 1, calls))] * is_killed)
    if not needs_log:
        fold_in_log(trial.store)
    if not (is_still_there := DAMAGE[damage].inflict(trial.store, chance)):
        return Outcome([])
    trial.finish()
    exit = trial.last.exit
    violations = [
        *judge_exits(trial.attempts),
        *judge_successes(trial.attempts, reference),
        *judge_calls(trial.attempts, trial.calls, reference),
    ]
    said = exit.out + exit.err
    is_reported = exit.code in (2, 3) and trial.store.name in said and "is damaged" in said
    if not is_reported:
        violations += judge_result(trial.last, reference)
    elif not is_still_there():
        violations.append(Violation(Count.OVERWRITTEN, "the damage was written over"))
    violations += _judge_inspection(trial)
    return Outcome(violations, 1, notes=Counter(["reported" if is_reported else "not noticed"]))


def _judge_inspection(trial: Trial) -> Iterator[Violation]:
    for arguments in (("show", RUN), ("runs",)):
        exit = trial.run(arguments).exit
        if exit.code is None or "Traceback" in exit.err:
            yield Violation(Count.UNCLEAR, f"{arguments[0]} ends with: {exit.err[-300:]}")


def _conclude(
    trial: Trial, reference: Reference, *, struck: bool, harmless: bool = False
) -> Outcome:
    """Lift the fault, and let the run finish. A `harmless` one must not have stopped it."""
    rode_out = _went_as_usual(trial.last, reference)
    if not rode_out or trial.needs_its_user:
        trial.finish()
    violations = audit(trial, reference)
    if harmless and not rode_out:
        violations.append(Violation(Count.LOST, "a fault that it should ride out stopped it"))
    name = "ridden out" if rode_out else "stopped, then resumed"
    return outcome_of(trial, violations, Counter({name: int(struck)}))


def _went_as_usual(attempt: Attempt, reference: Reference) -> bool:
    usual = reference.first.report
    if usual["status"] == "waiting":
        return all(attempt.report.get(part) == usual[part] for part in ("status", "problems"))
    return attempt.report == usual


# The campaign's mix

Scenario = Callable[[Trial, Reference, Random], Outcome]


@dataclass(frozen=True)
class Kind:
    share: int
    """Of every 1,000 faults."""
    scenarios: Sequence[Scenario]
    """Its trials take these in turn."""
    subjects: Sequence[str] | Callable[[Random], Subject] = (
        *FLOWS,
        "review",
        "contract",
        "contract",
    )
    """Their names, or how they are generated."""


def _flows(
    leaves: str,
    *branches: Sequence[str],
    size: int = 7,
    make: Callable[[Node], Subject] = lambda shape: Generated(shape=shape),
) -> Callable[[Random], Subject]:
    every = [branch for some in (PATTERNS, FUNCTIONS, *branches) for branch in some]
    return lambda chance: make(shapes.draw(chance, leaves.split(), every, size))


_GENTLE_EDITS = [name for name, edit in EDITS.items() if edit.keeps_steps]
_WITH_A_BUILD = (*Kind.subjects, *Kind.subjects, "build")

KINDS = {
    "kill": Kind(160, [kills], _WITH_A_BUILD),
    "tools": Kind(40, [partial(kills, among="tool loops")], ["review"] * 3 + ["build"]),
    "effects": Kind(
        140,
        [effects, effects, dry_run, effects, reused, effects, turned_dry, effects, effects],
        _flows("agent effect effect order teller teller question", NESTED_RUNS, size=5),
    ),
    "values": Kind(80, [kills], _flows("value value value value agent", NESTED_RUNS)),
    "change": Kind(
        120,
        [partial(changes, edits=edits) for edits in (list(EDITS), list(EDITS), _GENTLE_EDITS)],
        _flows("agent agent code code effect effect order teller question shaky", MODIFIERS),
    ),
    "budget": Kind(
        80,
        [
            partial(budgets, unit=unit, of_a_part=of_a_part)
            for of_a_part in (False, False, True)
            for unit in ("tokens", "calls", "cost")
        ],
        _flows("agent " * 12 + "scribe question", NESTED_RUNS, ["each"] * 2, size=10),
    ),
    "window": Kind(40, [windows], _flows("reader reader agent", size=2)),
    "stream": Kind(
        60, [streams], _flows("agent agent agent scribe", NESTED_RUNS, size=6, make=watched)
    ),
    "conversation": Kind(70, [conversations], lambda chance: support_desk(str(chance.random()))),
    "replies": Kind(120, [bad_replies], _flows("agent agent scribe effect", NESTED_RUNS, size=8)),
    "server": Kind(40, [partial(outage, mode=m, for_good=g) for m in MODES for g in (False, True)]),
    "disk": Kind(12, [partial(full_disk, largest=n) for n in (0, 100_000, 600_000)], _WITH_A_BUILD),
    "scratch": Kind(1, [full_scratch], ["build"]),
    "lock": Kind(8, [partial(lock, seconds=seconds) for seconds in (SHORT_LOCK_SECONDS, None)]),
    "clock": Kind(
        12, [partial(clock_jump, way=way, and_kill=k) for k in (True, False) for way in (1, -1)]
    ),
    "damage": Kind(17, [partial(damaged_store, damage=damage) for damage in DAMAGE]),
}
