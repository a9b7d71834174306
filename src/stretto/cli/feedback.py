"""`stretto feedback`."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Literal

from pydantic import ValidationError

from stretto import UsageError
from stretto.cli.options import StoreOption
from stretto.cli.terminal import command_line, print_json
from stretto.core import Schema
from stretto.core.values import digest
from stretto.documents.printing import printable
from stretto.store.feedback import Adoption, Answer, NewFeedback
from stretto.store.store import Store
from stretto.teams.review import Finding, Report, review

MAX_CHOICES_SHOWN = 50
MAX_RUNS_SEARCHED = 200
MAX_NOTE_LENGTH = 10_000
# A longer run of digits is the start of a fingerprint.
MAX_POSITION_DIGITS = 4


def feedback(
    run: str,
    finding: str,
    answer: Answer,
    /,
    *,
    note: str | None = None,
    format: Literal["text", "json"] = "text",
    store: StoreOption = None,
) -> None:
    """Record whether a review's finding was taken up. A later answer replaces the earlier.

    Parameters
    ----------
    run
        The review's run id.
    finding
        Its fingerprint, the start of that, or its position among the report's findings, from 1.
    answer
        What became of it.
    note
        Why, in your own words.
    format
        How to write the result.
    """
    if note and len(note) > MAX_NOTE_LENGTH:
        raise UsageError(f"The note is over the limit of {MAX_NOTE_LENGTH:,} characters.")
    new, earlier, of_run, of_store = asyncio.run(_record(store, run, finding, answer, note))
    if format == "json":
        adoption = {"run": _fields(of_run), "store": _fields(of_store)}
        print_json({"run": run, **asdict(new), "replaces": earlier, "adoption": adoption})
        return
    instead = f" (it was {earlier})" if earlier not in (None, answer) else ""
    print(printable(f"The finding at {new.file}:{new.line} is {answer}{instead}."))
    print(f"Adoption in this run: {_share(of_run)}. In the store: {_share(of_store)}.")


async def _record(
    place: str | None, run_id: str, named: str, answer: Answer, note: str | None
) -> tuple[NewFeedback, Answer | None, Adoption, Adoption]:
    async with Store(place) as store:
        finding = _chosen((await _report(store, run_id, place)).findings, named, run_id)
        new = NewFeedback(
            # Not its position, which can change when a degraded run is resumed.
            finding=finding.fingerprint or _stand_in(finding),
            file=finding.file,
            line=finding.line,
            rule=finding.rule,
            category=finding.category,
            severity=finding.severity,
            evidence=finding.evidence,
            answer=answer,
            note=note,
        )
        earlier = await store.call(store.feedback.record, run_id, new)
        of_run = await store.call(store.feedback.adoption, run_id)
        return new, earlier, of_run, await store.call(store.feedback.adoption, None)


async def _report(store: Store, run_id: str, place: str | None) -> Report:
    try:
        record = await store.run(run_id)
    except UsageError:
        unknown = f"There is no run {run_id!r} in {store.place}."
        raise UsageError(f"{unknown} {await _reviews(store)}") from None
    end = (await store.history(run_id)).end
    if end and end.value:
        with suppress(ValidationError):
            return Schema[Report](Report).read(end.value)
    elif record.flow == review.name:
        resume = command_line("resume", run_id, store=place)
        raise UsageError(f"Run {run_id} has no report: it is {record.status}. Finish it: {resume}")
    raise UsageError(f"Run {run_id} is not a review. {await _reviews(store)}")


async def _reviews(store: Store) -> str:
    ids = [run.id for run in await store.runs(MAX_RUNS_SEARCHED) if run.flow == review.name]
    return f"The latest reviews are: {', '.join(ids[:10])}" if ids else "Make one: stretto review"


def _chosen(findings: Sequence[Finding], named: str, run_id: str) -> Finding:
    if not findings:
        raise UsageError(f"Run {run_id} has no findings.")
    key, numbered = named.strip(" []#").lower(), dict(enumerate(findings, 1))
    if key.isdecimal() and len(key) <= MAX_POSITION_DIGITS:
        matches = {n: finding for n, finding in numbered.items() if n == int(key)}
    else:
        matches = {n: f for n, f in numbered.items() if key and f.fingerprint.startswith(key)}
    if len(matches) == 1:
        return matches.popitem()[1]
    choices = [
        " ".join(f"{n} {f.fingerprint} {f.file}:{f.line} {f.message[:60]}".split())
        for n, f in (matches or numbered).items()
    ]
    if (left := len(choices) - MAX_CHOICES_SHOWN) > 0:
        choices[-left:] = [f"and {left:,} more"]
    what = "several findings that start with" if matches else "no finding"
    lines = [f"Run {run_id} has {what} {named!r}. Give a position or a fingerprint:", *choices]
    raise UsageError("\n  ".join(lines))


def _stand_in(finding: Finding) -> str:
    return digest(f"{finding.file}:{finding.line} {finding.category} {finding.message}")[:12]


def _fields(adoption: Adoption) -> dict[str, object]:
    return asdict(adoption) | {"rate": adoption.rate}


def _share(adoption: Adoption) -> str:
    answered = adoption.accepted + adoption.rejected
    return f"{adoption.accepted:,} of {answered:,} ({adoption.rate or 0:.0%})"
