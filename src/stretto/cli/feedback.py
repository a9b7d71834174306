"""`stretto feedback`."""

import asyncio
from collections.abc import Sequence
from dataclasses import asdict
from typing import Literal

from stretto import UsageError
from stretto.cli.options import FormatOption, RunArgument, StoreOption
from stretto.cli.terminal import command_line, print_json
from stretto.documents.printing import printable
from stretto.report import Finding
from stretto.store.feedback import Adoption, Answer, Part
from stretto.store.store import Store
from stretto.teams.stored import feedback_on, findings_of, takes_feedback

MAX_CHOICES_SHOWN = 50
MAX_RUNS_SEARCHED = 200
# A longer run of digits is the start of a fingerprint.
MAX_POSITION_DIGITS = 4


def feedback(
    run: RunArgument,
    finding: str,
    answer: Literal["accepted", "rejected", "open"],
    /,
    *,
    note: str | None = None,
    format: FormatOption = "text",
    store: StoreOption = None,
) -> None:
    """Record whether a review's finding was taken up. A later answer replaces the earlier.

    Parameters
    ----------
    finding
        Its fingerprint, the start of that, or its position among the report's findings, from 1.
    answer
        What became of it. `open` takes an answer back.
    note
        Why, in your own words. Without it, an earlier note stays.
    """
    given = None if answer == "open" else answer
    chosen, earlier, of_run, of_store = asyncio.run(_record(store, run, finding, given, note))
    if format == "json":
        adoption = {"run": _fields(of_run), "store": _fields(of_store)}
        new = asdict(feedback_on(chosen, given, note))
        print_json({"run": run, **new, "replaces": earlier, "adoption": adoption})
        return
    instead = f" (it was {earlier})" if earlier not in (None, answer) else ""
    print(printable(f"The finding at {chosen.full_place} is {answer}{instead}."))
    print(f"Adoption in this run: {_share(of_run)}. In the store: {_share(of_store)}.")


async def _record(
    place: str | None, run_id: str, named: str, answer: Answer | None, note: str | None
) -> tuple[Finding, Answer | None, Adoption, Adoption]:
    async with Store(place, create=False) as store:
        finding = chosen_finding(await review_findings(store, run_id, place), named, run_id)
        keep: list[Part] = ["note"] if note is None else []
        new = feedback_on(finding, answer, note)
        earlier = await store.call(store.feedback.record, run_id, new, keep)
        of_run = await store.call(store.feedback.adoption, run_id)
        return finding, earlier, of_run, await store.call(store.feedback.adoption, None)


async def review_findings(store: Store, run_id: str, place: str | None) -> list[Finding]:
    try:
        run = await store.run(run_id)
    except UsageError:
        unknown = f"There is no run {run_id!r} in {store.place}."
        raise UsageError(f"{unknown} {await _reviews(store)}") from None
    if (findings := await findings_of(store, run)) is not None:
        return findings
    if takes_feedback(run) and not run.has_output:
        resume = command_line("resume", run_id, store=place)
        raise UsageError(f"Run {run_id} has no report: it is {run.status}. Finish it: {resume}")
    raise UsageError(f"Run {run_id} is not a review. {await _reviews(store)}")


async def _reviews(store: Store) -> str:
    ids = [run.id for run in await store.runs(MAX_RUNS_SEARCHED) if takes_feedback(run)]
    return f"The latest reviews are: {', '.join(ids[:10])}" if ids else "Make one: stretto review"


def chosen_finding(findings: Sequence[Finding], named: str, run_id: str) -> Finding:
    if not findings:
        raise UsageError(f"Run {run_id} has no findings.")
    key, numbered = named.strip(" []#").lower(), dict(enumerate(findings, 1))
    if key.isdecimal() and len(key) <= MAX_POSITION_DIGITS:
        matches = {n: finding for n, finding in numbered.items() if n == int(key)}
    else:
        matches = {n: f for n, f in numbered.items() if key and f.id.startswith(key)}
    if len(matches) == 1:
        return matches.popitem()[1]
    choices = [
        " ".join(f"{n} {f.id} {f.full_place} {f.message[:60]}".split())
        for n, f in (matches or numbered).items()
    ]
    if (left := len(choices) - MAX_CHOICES_SHOWN) > 0:
        choices[-left:] = [f"and {left:,} more"]
    what = "several findings that start with" if matches else "no finding"
    lines = [f"Run {run_id} has {what} {named!r}. Give a position or a fingerprint:", *choices]
    raise UsageError("\n  ".join(lines))


def _fields(adoption: Adoption) -> dict[str, object]:
    return asdict(adoption) | {"rate": adoption.rate}


def _share(adoption: Adoption) -> str:
    answered = adoption.accepted + adoption.rejected
    return f"{adoption.accepted:,} of {answered:,} ({adoption.rate or 0:.0%})"
