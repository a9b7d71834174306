"""The review team: analysers and specialists read, code decides, and a writer sums up."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from stretto import Failed, Profile, context, each, model_profile, parallel, step
from stretto.teams.review.analysers import lizard_reads, run_lizard, run_ruff
from stretto.teams.review.change import Change, Coverage, SourceFile
from stretto.teams.review.chunks import Chunk, chunk_size, split
from stretto.teams.review.filetypes import is_python, kind_of
from stretto.teams.review.findings import merge
from stretto.teams.review.guided_reading import GuidedSpecialist
from stretto.teams.review.open_reading import OpenSpecialist
from stretto.teams.review.report import Report
from stretto.teams.review.scoring import decide, risk, score
from stretto.teams.review.specialist import MAX_CLAIMS, SPECIALTIES, Reading, Specialist
from stretto.teams.review.writer import sum_up

CHUNKS_AT_ONCE = 8
ANALYSER_SECONDS = 120
# Room for every call to be asked again.
_CALL_HEADROOM = 3


@step
async def review(change: Change) -> Report:
    """Review a change. Whatever fails, the report has what was found and what was not read."""
    profile = model_profile()
    # A model with one slot keeps a chunk in its cache only if it takes them one by one.
    reading = each(read_chunk, limit=min(CHUNKS_AT_ONCE, profile.concurrency))
    read, analysed = await asyncio.gather(
        reading(_chunks(change, profile), branch=0), each(analyse)(change.files, branch=1)
    )
    readings = [*read, *analysed]

    coverage = _coverage(change, readings)
    for entry in change.unread:
        if entry.state == "failed":
            context().degrade(f"{entry.file} was not read: {entry.reason}")
    complete = all(entry.state != "failed" for entry in coverage)
    findings = merge(finding for reading in readings for finding in reading.findings)
    scores = score(findings, sum(len(file.lines_under_review()) for file in change.files))
    report = Report(
        verdict=decide(findings, scores, complete=complete),
        risk=risk(findings),
        summary="",
        findings=tuple(findings),
        coverage=coverage,
    )
    if complete and change.files:
        report = replace(report, score=scores.overall, scores=scores)
    return replace(report, summary=await sum_up(report, profile))


@step(name="read")
async def read_chunk(chunk: Chunk) -> Reading:
    # Settings and prose have no logic to judge, but they leak secrets as well as code does.
    names = SPECIALTIES if kind_of(chunk.path) == "code" else ["security"]
    specialist: type[Specialist[Any]]
    specialist = GuidedSpecialist if model_profile().small else OpenSpecialist
    readings = await parallel(*(specialist(name) for name in names))(chunk)
    findings = [finding for reading in readings for finding in reading.findings]
    return Reading(chunk.path, findings, [f for reading in readings for f in reading.failures])


@step
async def analyse(file: SourceFile) -> Reading:
    """Analysers need the whole file, which a diff alone does not hold."""
    fits = [(run_ruff, is_python(file.path)), (run_lizard, lizard_reads(file.path))]
    tools = [tool.timeout(ANALYSER_SECONDS).optional() for tool, fit in fits if fit and file.whole]
    results = await parallel(*tools)(file, branch=file.path) if tools else ()
    findings = [finding for r in results if not isinstance(r, Failed) for finding in r]
    failures = [f"an analyser failed: {r.reason}" for r in results if isinstance(r, Failed)]
    return Reading(file.path, findings, failures)


def calls_needed(change: Change, profile: Profile) -> int:
    """A budget of model calls that no sound review of this change reaches."""
    calls_per_chunk = len(SPECIALTIES) * (1 + 2 * MAX_CLAIMS)
    return _CALL_HEADROOM * (len(_chunks(change, profile)) * calls_per_chunk + 1)


def _chunks(change: Change, profile: Profile) -> list[Chunk]:
    return [chunk for file in change.files for chunk in split(file, chunk_size(profile))]


def _coverage(change: Change, readings: Sequence[Reading]) -> tuple[Coverage, ...]:
    failures = {r.path: r.failures[0] for r in reversed(readings) if r.failures}
    read = (
        Coverage(path, "failed" if path in failures else "reviewed", failures.get(path))
        for path in dict.fromkeys(file.path for file in change.files)
    )
    return tuple(sorted([*read, *change.unread], key=lambda entry: entry.file))
