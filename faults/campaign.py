"""Deals the trials of a seed, and adds up what they find."""

import itertools
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from random import Random

from faults.audit import Count, Reference, audit
from faults.cases import KINDS, Outcome
from faults.command import HANG_SECONDS, Child
from faults.soak import judge_growth, soak
from faults.subjects import SUBJECTS, Subject
from faults.trial import Trial

SOAK = "soak"


@dataclass
class Tally:
    """Of one kind of fault."""

    trials: int = 0
    struck: int = 0
    in_flight: int = 0
    counts: Counter[Count] = field(default_factory=Counter)
    notes: Counter[str] = field(default_factory=Counter)
    failures: list[str] = field(default_factory=list)

    def add(self, outcome: Outcome, account: str) -> None:
        self.trials += 1
        self.struck += outcome.struck
        self.in_flight += outcome.in_flight
        self.notes += outcome.notes
        self.counts.update(violation.count for violation in outcome.violations)
        if outcome.violations:
            found = (f"  {each.count}: {each.detail}" for each in outcome.violations[:4])
            self.failures.append("\n".join([account, *found]))


class Campaign:
    def __init__(
        self,
        seed: int,
        scratch: Path,
        *,
        subjects: Iterable[str] = SUBJECTS,
        at_once: int = 1,
        sabotage: Sequence[Callable[[], None]] = (),
    ) -> None:
        self._seed, self._scratch, self._at_once, self._sabotage = seed, scratch, at_once, sabotage
        self._subjects = [SUBJECTS[name] for name in subjects]
        self._references: dict[str, Reference] = {}
        self._making = {name: threading.Lock() for name in SUBJECTS}

    def run(self, kind: str, *, trials: Iterable[int] | None = None, faults: int = 0) -> Tally:
        """The numbered `trials`, or else as many as it takes for so many `faults` to strike."""
        tally, lock = Tally(), threading.Lock()
        # Bounded, so that a fault that never strikes ends the campaign too.
        wanted = itertools.takewhile(lambda _: tally.struck < faults, range(10 * faults))
        numbers = iter(wanted if trials is None else trials)

        def work() -> None:
            while (number := next(numbers, None)) is not None:
                found = self._try(kind, number)
                with lock:
                    tally.add(*found)

        with ThreadPoolExecutor(self._at_once) as pool:
            try:
                for worker in [pool.submit(work) for _ in range(self._at_once)]:
                    worker.result()
            finally:
                numbers = iter(())  # After Ctrl-C, only the trials under way are waited for.
        if tally.struck < faults:
            tally.failures.append(f"Only {tally.struck} of {faults} faults of {kind} struck.")
        return tally

    def soak(self, runs: int) -> Tally:
        with Trial(self._subjects[0], self._scratch / SOAK) as trial:
            work = partial(soak, runs, trial.store, trial.environment, self._sabotage)
            with Child(work) as child:
                if not child.ends_within(HANG_SECONDS + runs):
                    raise TimeoutError("the soak hangs")
                before, after = child.result()
        tally, notes = Tally(), Counter({f"runs: from {before} to {after}": runs})
        outcome = Outcome(judge_growth(before, after, runs), 0, notes=notes)
        tally.add(outcome, f"python -m faults --only {SOAK}")
        return tally

    def _try(self, kind: str, number: int) -> tuple[Outcome, str]:
        subject, case = self._deal(kind, number), KINDS[kind][number % len(KINDS[kind])]
        reference, chance = self._reference(subject), Random(f"{self._seed} {kind} {number}")
        with Trial(subject, self._scratch / f"{kind}-{number}", self._sabotage) as trial:
            outcome = case(trial, reference, chance)
        troubles = [s.trouble for s in trial.sittings if vars(s.trouble)]
        return outcome, (
            f"python -m faults --seed {self._seed} --only {kind} --subject {subject.name} "
            f"--trial {number}\n  {getattr(case, 'keywords', '')} {troubles}"
        )

    def _deal(self, kind: str, number: int) -> Subject:
        """From a shuffled deck, in which each subject comes once before any comes again."""
        if kind == "scratch":  # No other subject has a use for the temporary folder.
            return SUBJECTS["build"]
        again = [subject for subject in self._subjects for _ in range(subject.weight - 1)]
        decks, place = divmod(number, len(self._subjects) + len(again))
        chance = Random(f"{self._seed} {kind} deck {decks}")
        halves = (chance.sample(half, len(half)) for half in (self._subjects, again))
        return list(itertools.chain(*halves))[place]

    def _reference(self, subject: Subject) -> Reference:
        with self._making[subject.name]:
            if subject.name not in self._references:
                with Trial(subject, self._scratch / f"reference-{subject.name}") as trial:
                    trial.finish()
                self._references[subject.name] = _sound_reference(trial)
        return self._references[subject.name]


def _sound_reference(trial: Trial) -> Reference:
    reference, subject = Reference(trial.sittings, trial.calls), trial.subject
    flaws: list[object] = list(audit(trial, reference))
    if reference.last.report.get("status") != subject.status:
        flaws += reference.last.report.get("problems"), reference.last.ending.err
    if not any(call.uses for call in trial.calls):
        flaws.append("no call carries the mark of an earlier result")
    if flaws:
        raise RuntimeError(f"{subject.name} goes wrong with no fault at all: {flaws}")
    return reference
