"""Deals the trials of a seed, and adds up what they find."""

import itertools
import json
import math
import threading
import time
import traceback
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from random import Random

from faults import desk
from faults.audit import Count, Reference, Violation, audit
from faults.command import HANG_SECONDS, Child
from faults.scenarios import KINDS, Outcome
from faults.soak import judge_growth, soak
from faults.subjects import SUBJECTS, Generated, Subject
from faults.trial import Trial

SOAK = "soak"
FEWEST_SOAK_RUNS = 100
# So that a fault that never strikes ends the campaign too.
MOST_TRIALS_A_FAULT = 10


@dataclass
class Record:
    """A finished trial, as a line of the log."""

    seed: int
    kind: str
    number: int
    seconds: float
    faults: int
    kills: int
    in_flight: int
    notes: dict[str, int]
    counts: dict[str, int]
    failure: str
    """If anything was counted: the command that repeats it, and what went wrong."""


@dataclass
class Tally:
    """Of one kind of fault."""

    trials: int = 0
    faults: int = 0
    kills: int = 0
    in_flight: int = 0
    seconds: float = 0.0
    counts: Counter[str] = field(default_factory=Counter)
    notes: Counter[str] = field(default_factory=Counter)
    failures: list[str] = field(default_factory=list)

    def add(self, record: Record) -> None:
        self.trials += 1
        self.faults += record.faults
        self.kills += record.kills
        self.in_flight += record.in_flight
        self.seconds += record.seconds
        self.notes += record.notes
        self.counts += record.counts
        self.failures += filter(None, [record.failure])


def quotas_of(faults: int, kinds: Sequence[str]) -> dict[str, int]:
    """Shares out the faults. The soak gets as many runs."""
    whole = sum(KINDS[kind].share for kind in kinds if kind != SOAK)
    return {
        kind: max(faults, FEWEST_SOAK_RUNS)
        if kind == SOAK
        else math.ceil(faults * KINDS[kind].share / whole)
        for kind in kinds
    }


class Campaign:
    def __init__(
        self,
        seed: int,
        scratch: Path,
        *,
        subjects: Sequence[str] = (),
        jobs: int = 1,
        log: Path | None = None,
        sabotage: Sequence[Callable[[], None]] = (),
    ) -> None:
        """The trials of this seed that are in the `log` count, and are not run again."""
        self.seed, self._scratch, self._jobs, self._sabotage = seed, scratch, jobs, sabotage
        self.tallies: defaultdict[str, Tally] = defaultdict(Tally)
        self.is_stopped = False
        """Once it is set, no trial starts, and those under way do not count."""
        self._subjects, self._log = subjects, log
        self._dealt: defaultdict[str, set[int]] = defaultdict(set)
        self._under_way = Counter[str]()
        self._references: dict[str, Reference] = {}
        self._lock, self._making = threading.Lock(), {name: threading.Lock() for name in SUBJECTS}
        for record in _read(log) if log else ():
            if record.seed == seed and record.number not in self._dealt[record.kind]:
                self._dealt[record.kind].add(record.number)
                self.tallies[record.kind].add(record)

    def run(self, quotas: Mapping[str, int], seconds: float = math.inf) -> None:
        """Until each kind has had its faults. No trial starts after so many `seconds`."""
        deadline = time.monotonic() + seconds

        def work() -> None:
            while time.monotonic() < deadline and (dealt := self._deal(quotas)):
                kind, number = dealt
                self._keep(self.soak(quotas[kind]) if kind == SOAK else self.try_one(kind, number))

        with ThreadPoolExecutor(self._jobs) as pool:
            for worker in [pool.submit(work) for _ in range(self._jobs)]:
                worker.result()

    def missing(self, quotas: Mapping[str, int]) -> list[str]:
        return [kind for kind in quotas if self._progress(kind, quotas) < 1]

    def try_one(self, kind: str, number: int) -> Record:
        began, chance = time.monotonic(), Random(f"{self.seed} {kind} {number}")
        scenarios, subject = KINDS[kind].scenarios, self._subject(kind, number, chance)
        scenario = scenarios[number % len(scenarios)]
        with Trial(subject, self._scratch / f"{kind}-{number}", self._sabotage) as trial:
            try:
                outcome = scenario(trial, self._reference(subject), chance)
            except Exception:  # noqa: BLE001 - it is reported, and the other trials go on.
                broken = f"the trial cannot be judged: {traceback.format_exc()}"
                outcome = Outcome([Violation(Count.UNCLEAR, broken)])
        chosen = f" --subject {subject.name}" * (subject.name in SUBJECTS)
        account = (
            f"python -m faults --seed {self.seed} --only {kind}{chosen} --trial {number}\n"
            f"  {getattr(scenario, 'keywords', '')!s:.100} {[a.faults for a in trial.attempts]}"
        )
        return self._record(kind, number, began, outcome, account)

    def soak(self, runs: int) -> Record:
        began = time.monotonic()
        with Trial(SUBJECTS["pipeline"], self._scratch / SOAK) as trial:
            work = partial(soak, runs, trial.store, trial.environment, self._sabotage)
            with Child(work) as child:
                while not child.ends_within(0.2):
                    if self.is_stopped:
                        return self._record(SOAK, 0, began, Outcome([]), "")
                    if time.monotonic() > began + HANG_SECONDS + runs:
                        raise TimeoutError("the soak hangs")
                before, after = child.result()
        notes = Counter({f"runs: from {before} to {after}": runs})
        outcome = Outcome(judge_growth(before, after, runs), notes=notes)
        return self._record(SOAK, 0, began, outcome, f"python -m faults --only {SOAK}")

    def _record(
        self, kind: str, number: int, began: float, outcome: Outcome, account: str
    ) -> Record:
        found = [f"  {each.count}: {each.detail}" for each in outcome.violations[:4]]
        return Record(
            *(self.seed, kind, number, round(time.monotonic() - began, 2)),
            *(outcome.faults, outcome.kills, outcome.in_flight, dict(+outcome.notes)),
            dict(Counter(violation.count for violation in outcome.violations)),
            "\n".join([account, *found]) if found else "",
        )

    def _progress(self, kind: str, quotas: Mapping[str, int], under_way: int = 0) -> float:
        tally = self.tallies[kind]
        if kind == SOAK:
            return tally.trials + under_way
        return (tally.faults + under_way) / quotas[kind]

    def _deal(self, quotas: Mapping[str, int]) -> tuple[str, int] | None:
        """The kind that is furthest behind, so that a campaign that stops early has its mix."""
        with self._lock:
            behind = {
                kind: progress
                for kind, quota in quotas.items()
                if (progress := self._progress(kind, quotas, self._under_way[kind])) < 1
                and len(self._dealt[kind]) < MOST_TRIALS_A_FAULT * quota
            }
            if self.is_stopped or not behind:
                return None
            kind = min(behind, key=behind.__getitem__)
            number = next(n for n in itertools.count() if n not in self._dealt[kind])
            self._dealt[kind].add(number)
            self._under_way[kind] += 1
            return kind, number

    def _keep(self, record: Record) -> None:
        with self._lock:
            self._under_way[record.kind] -= 1
            if self.is_stopped:  # The signal may have reached the trial's process too.
                return
            self.tallies[record.kind].add(record)
            if self._log:
                with self._log.open("a") as log:
                    # The line break comes first, in case that a kill cut the last line short.
                    log.write(f"\n{json.dumps(asdict(record))}")

    def _subject(self, kind: str, number: int, chance: Random) -> Subject:
        if callable(generate := KINDS[kind].subjects):
            return generate(chance)
        # From a shuffled deck, so that each subject comes as often as it should.
        deck = self._subjects or KINDS[kind].subjects
        decks, place = divmod(number, len(deck))
        return SUBJECTS[Random(f"{self.seed} {kind} deck {decks}").sample(deck, len(deck))[place]]

    def _reference(self, subject: Subject) -> Reference:
        if isinstance(subject, Generated):
            return Reference.of_shape(subject.shape)
        if subject.program:
            return Reference({"status": "ok", "exit code": 0}, 4 * desk.MESSAGES)
        with self._making[subject.name]:
            if subject.name not in self._references:
                with Trial(subject, self._scratch / f"reference-{subject.name}") as trial:
                    trial.finish()
                self._references[subject.name] = _sound_reference(trial)
        return self._references[subject.name]


def _read(log: Path) -> Iterator[Record]:
    lines: Iterable[str] = log.read_text().split("\n") if log.exists() else ()
    for line in lines:
        try:
            yield Record(**json.loads(line))
        except (ValueError, TypeError):
            if line and not '{"seed": '.startswith(line[:9]):
                raise ValueError(f"{log} is not a campaign's log. Name another file.") from None


def _sound_reference(trial: Trial) -> Reference:
    reference, subject = Reference.of_trial(trial), trial.subject
    flaws: list[object] = list(audit(trial, reference))
    if trial.last.status != subject.status:
        flaws += trial.last.report.get("problems"), trial.last.exit.err
    if not any(call.uses for call in trial.calls):
        flaws.append("no call carries the mark of an earlier result")
    if flaws:
        raise RuntimeError(f"{subject.name} goes wrong with no fault at all: {flaws}")
    return reference
