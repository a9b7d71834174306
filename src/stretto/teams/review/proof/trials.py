"""What an experiment covered, so that what it did not find is not taken for more than it is."""

from collections.abc import Sequence
from functools import partial

from stretto.teams.review.language import Language, say
from stretto.teams.review.proof.contradiction import told
from stretto.teams.review.proof.experiments import IMPORT, Breakage, Experiment, Tests
from stretto.teams.review.proof.workshop import THE_REST, Outcome
from stretto.teams.review.report import Trial

_FAILURES = ("refused", "crashed", "hung")


def trials_of(
    experiment: Experiment, broken: Sequence[Breakage], path: str, subject: str, language: Language
) -> list[Trial]:
    """Empty if nothing could be compared."""
    trial, before, after = (
        partial(Trial, file=path, subject=subject),
        experiment.before,
        experiment.after,
    )
    worked = {n for n, was in before.items() if was.kind == "returned" and n in after}
    met = {name for name, now in after.items() if now.meets}
    count = len((worked | met) - {IMPORT} | {breakage.after.name for breakage in broken})
    trials = []
    if broken:
        detail = say(language, "{some} of {count} failed", some=len(broken), count=count)
        trials.append(trial(outcome="reproduced", detail=detail))
    elif name := next(iter(_differences(experiment)), None):
        was, now = (_told(side.get(name), language) for side in (before, after))
        detail = say(
            language, "{input}: was {before}, now {after}", input=name, before=was, after=now
        )
        trials.append(trial(outcome="differs", detail=detail))
    elif count:
        trials.append(trial(outcome="held", detail=say(language, "{count} run", count=count)))
    if isinstance(experiment, Tests):
        named = {THE_REST, *after}
        unloaded = (o for name, o in before.items() if "::" not in name and name in named)
        trials += [trial(outcome="not run", detail=f"{o.name}: {o.text}") for o in unloaded]
    return trials


def _differences(experiment: Experiment) -> list[str]:
    """Also a test that no longer runs, and a new one that fails."""
    before, after = experiment.before, experiment.after
    altered = [
        name
        for name, was in before.items()
        if was.kind == "returned"
        and (now := after.get(name))
        and not now.meets
        and (was.kind, was.text) != (now.kind, now.text)
    ]
    if isinstance(experiment, Tests):
        altered += [n for n, now in after.items() if n not in before and now.kind in _FAILURES]
        altered += [name for name, was in before.items() if was.meets and name not in after]
    return [name for name in altered if name != IMPORT]


def _told(outcome: Outcome | None, language: Language) -> str:
    return told(outcome, language) if outcome else say(language, "not run")
