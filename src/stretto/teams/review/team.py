"""The review team: analysers and specialists read, code decides, and a writer sums up."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from stretto import Failed, Profile, Step, context, each, model_profile, parallel, step
from stretto.teams.review.analysers import lizard_reads, run_lizard, run_ruff
from stretto.teams.review.change import Change, Coverage, SourceFile
from stretto.teams.review.chunks import Chunk, chunk_size, split
from stretto.teams.review.filetypes import is_python, kind_of
from stretto.teams.review.findings import Finding, merge
from stretto.teams.review.guided_reading import GuidedSpecialist
from stretto.teams.review.open_reading import OpenSpecialist
from stretto.teams.review.report import Report
from stretto.teams.review.scoring import decide, risk, score
from stretto.teams.review.settings import Settings
from stretto.teams.review.specialist import MAX_CLAIMS, SPECIALTIES, Reading, Specialist
from stretto.teams.review.writer import sum_up

CHUNKS_AT_ONCE = 8
ANALYSER_SECONDS = 120
# Room for every call to be asked again.
_CALL_HEADROOM = 3
DESCRIPTION = (
    "Review a change. Whatever fails, the report has what was found and what was not read."
)


Analyser = Step[SourceFile, list[Finding]]


class _Team:
    def __init__(self, settings: Settings, analysers: Sequence[Analyser], summary: bool) -> None:
        self._settings, self._analysers, self._summary = settings, analysers, summary
        self._ruff = step(partial(run_ruff, settings.rules), name="ruff")
        self._lizard = step(partial(run_lizard, settings.rules), name="lizard")
        self._reading = step(self._read, name="read")
        self._analysing = step(self._analyse, name="analyse")
        self.flow = step(self._review).named("review", DESCRIPTION)

    async def _review(self, change: Change) -> Report:
        profile = self._settings.weakest(model_profile)
        # A model with one slot keeps a chunk in its cache only if it takes them one by one.
        reading = each(self._reading, limit=min(CHUNKS_AT_ONCE, profile.concurrency))
        read, analysed = await asyncio.gather(
            reading(_chunks(change, profile), branch=0),
            each(self._analysing)(change.files, branch=1),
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
            verdict=decide(
                findings, scores, complete=complete, pass_mark=self._settings.rules.pass_mark
            ),
            risk=risk(findings),
            summary="",
            findings=tuple(findings),
            coverage=coverage,
        )
        if complete and change.files:
            report = replace(report, score=scores.overall, scores=scores)
        if not self._summary:
            return report
        return replace(report, summary=await sum_up(report, profile, self._settings.agents.writer))

    async def _read(self, chunk: Chunk) -> Reading:
        # Settings and prose have no logic to judge, but they leak secrets as well as code does.
        names = SPECIALTIES if kind_of(chunk.path) == "code" else ["security"]
        readings = await parallel(*map(self._specialist, names))(chunk)
        findings = [finding for reading in readings for finding in reading.findings]
        return Reading(chunk.path, findings, [f for reading in readings for f in reading.failures])

    async def _analyse(self, file: SourceFile) -> Reading:
        """Analysers need the whole file, which a diff alone does not hold."""
        fits = [(self._ruff, is_python(file.path)), (self._lizard, lizard_reads(file.path))]
        fits += [(analyser, True) for analyser in self._analysers]
        tools = [
            tool.timeout(ANALYSER_SECONDS).optional() for tool, fit in fits if fit and file.whole
        ]
        results = await parallel(*tools)(file, branch=file.path) if tools else ()
        findings = [finding for r in results if not isinstance(r, Failed) for finding in r]
        failures = [f"an analyser failed: {r.reason}" for r in results if isinstance(r, Failed)]
        return Reading(file.path, findings, failures)

    def _specialist(self, name: str) -> Specialist[Any]:
        own: str | None = getattr(self._settings.agents, name).model
        is_small = model_profile(own).small
        return (GuidedSpecialist if is_small else OpenSpecialist)(name, self._settings)


def review_team(
    settings: Settings, analysers: Sequence[Analyser] = (), *, summary: bool = True
) -> Step[Change, Report]:
    """The review as a project has adjusted it, with any analysers of its own."""
    return _Team(settings, analysers, summary).flow


review = review_team(Settings())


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
