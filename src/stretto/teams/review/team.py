"""The review team: analysers and specialists read, code decides, and a writer sums up."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from stretto import Failed, Profile, Step, context, each, model_profile, parallel, step
from stretto.teams.review.agents import prompt
from stretto.teams.review.analysers import lizard_reads, run_lizard, run_ruff, taken_in
from stretto.teams.review.change import Change, SourceFile
from stretto.teams.review.filetypes import is_python, kind_of
from stretto.teams.review.findings import Finding
from stretto.teams.review.fixes import wants_a_patch, with_patch
from stretto.teams.review.proof import ProofResult, Proving
from stretto.teams.review.report import Report
from stretto.teams.review.secrets.masking import finding_of, masked, without_secrets
from stretto.teams.review.settings import Settings
from stretto.teams.review.specialists.base import (
    MAX_CLAIMS,
    SPECIALTIES,
    BackgroundBuilder,
    FileResult,
    Specialist,
)
from stretto.teams.review.specialists.capable import CapableSpecialist
from stretto.teams.review.specialists.checklist import ChecklistSpecialist
from stretto.teams.review.specialists.chunks import Chunk, chunk_size, split
from stretto.teams.review.summary import summarise
from stretto.teams.review.verdict import settle
from stretto.teams.review.views.translation import in_language

CHUNKS_AT_ONCE = 8
ANALYSER_SECONDS = 120
MAX_PATCHES = 20
# Room for every call to be asked again.
_CALL_HEADROOM = 3
DESCRIPTION = (
    "Review a change. Whatever fails, the report has what was found and what was not read."
)


Analyser = Step[SourceFile, list[Finding]]


@dataclass(frozen=True)
class _Team:
    settings: Settings
    analysers: Sequence[Analyser] = ()
    summary: bool = True
    patches: bool = False
    proving: Proving | None = None

    async def review(self, change: Change) -> Report:
        settings, profile = self.settings, self.settings.weakest(model_profile)
        await prompt.declare(repr(settings.agents))
        # For a change that was built by hand. One that Stretto has read is masked already.
        change = await asyncio.to_thread(masked, change)
        readings = await self._readings(change, profile)
        found = [finding for reading in readings for finding in reading.findings]
        found += [*self._secrets(change), *taken_in(change, settings.rules)]
        proved = ProofResult()
        if self.proving:
            from stretto.teams.review.proof.reproducer import Reproducer

            proved = await Reproducer(change, self.proving, settings).prove(found)

        for entry in change.unread:
            if entry.state == "failed":
                context().degrade(f"{entry.file} was not read: {entry.reason}")
        failures = proved.failures | {r.path: r.failures[0] for r in readings[::-1] if r.failures}
        by_checklist = ChecklistSpecialist in map(self._kind, ("security", "correctness"))
        found += proved.findings
        report = settle(change, found, failures, settings.rules, by_checklist=by_checklist)
        report = replace(report, trials=tuple(proved.trials))
        if self.patches:
            report = await self._with_patches(report, change)
        if self.summary:
            report = replace(report, summary=await summarise(report, profile, settings))
        return in_language(without_secrets(report, change), settings.lang)

    def _secrets(self, change: Change) -> list[Finding]:
        return list(filter(None, map(self.settings.rules.apply, map(finding_of, change.secrets))))

    async def _readings(self, change: Change, profile: Profile) -> list[FileResult]:
        analyse = partial(each(step(self._analyse, name="analyse")), change.files, branch=1)
        if profile.small:
            # Analysers take less time than one of its calls, and spare it the check of their finds.
            analysed = await analyse()
            read = await self._read(change, profile, analysed)
        else:
            read, analysed = await asyncio.gather(self._read(change, profile, []), analyse())
        return [*read, *analysed]

    async def _read(
        self, change: Change, profile: Profile, analysed: Sequence[FileResult]
    ) -> list[FileResult]:
        backgrounds = BackgroundBuilder(change, profile, self.settings.lang)
        backgrounds.warn_of_cuts()
        known: defaultdict[str, list[Finding]] = defaultdict(list)
        for finding in (*self._secrets(change), *(f for r in analysed for f in r.findings)):
            known[finding.file].append(finding)

        async def read(chunk: Chunk) -> FileResult:
            # Settings and prose have no logic to judge, but they leak secrets as well as code does.
            names = SPECIALTIES if kind_of(chunk.path) == "code" else ["security"]
            given = self.settings, backgrounds.for_chunk(chunk), known.get(chunk.path, [])
            readings = await parallel(*(self._kind(name)(name, *given) for name in names))(chunk)
            findings = [finding for reading in readings for finding in reading.findings]
            return FileResult(chunk.path, findings, [f for r in readings for f in r.failures])

        # A model with one slot keeps a chunk in its cache only if it takes them one by one.
        reading = each(step(read), limit=min(CHUNKS_AT_ONCE, profile.concurrency))
        return await reading(_chunks(change, profile), branch=0)

    async def _analyse(self, file: SourceFile) -> FileResult:
        """Analysers need the whole file, which a diff alone does not hold."""
        fits = [(self._ruff, is_python(file.path)), (self._lizard, lizard_reads(file.path))]
        fits += [(analyser, True) for analyser in self.analysers]
        tools = [
            tool.timeout(ANALYSER_SECONDS).optional() for tool, fit in fits if fit and file.whole
        ]
        results = await parallel(*tools)(file, branch=file.path) if tools else ()
        findings = [finding for r in results if not isinstance(r, Failed) for finding in r]
        failures = [f"an analyser failed: {r.reason}" for r in results if isinstance(r, Failed)]
        return FileResult(file.path, findings, failures)

    @cached_property
    def _ruff(self) -> Analyser:
        return step(partial(run_ruff, self.settings.rules), name="ruff")

    @cached_property
    def _lizard(self) -> Analyser:
        return step(partial(run_lizard, self.settings.rules), name="lizard")

    def _kind(self, name: str) -> type[Specialist]:
        own: str | None = getattr(self.settings.agents, name).model
        return ChecklistSpecialist if model_profile(own).small else CapableSpecialist

    async def _with_patches(self, report: Report, change: Change) -> Report:
        files, fixer = {file.path: file for file in change.files}, self.settings.agents.fixer
        wanted = [f for f in report.findings if wants_a_patch(f) and f.file in files][:MAX_PATCHES]
        mended = await asyncio.gather(*(with_patch(f, files[f.file], fixer) for f in wanted))
        by_id = {finding.fingerprint: finding for finding in mended}
        return replace(report, findings=tuple(by_id.get(f.fingerprint, f) for f in report.findings))


def review_team(
    settings: Settings,
    analysers: Sequence[Analyser] = (),
    *,
    summary: bool = True,
    patches: bool = False,
    proving: Proving | None = None,
) -> Step[Change, Report]:
    """The review as a project has adjusted it, with any analysers of its own.

    With `patches`, a capable model is asked to mend what is confirmed. Only with `proving` is any
    of the reviewed code run.
    """
    team = _Team(settings, analysers, summary, patches, proving)
    return step(team.review).named("review", DESCRIPTION)


review = review_team(Settings())


def calls_needed(change: Change, profile: Profile) -> int:
    """A budget of model calls that no sound review of this change reaches."""
    calls_per_chunk = len(SPECIALTIES) * (1 + 2 * MAX_CLAIMS)
    return _CALL_HEADROOM * (len(_chunks(change, profile)) * calls_per_chunk + MAX_PATCHES + 1)


def _chunks(change: Change, profile: Profile) -> list[Chunk]:
    written = (file for file in change.files if not file.is_generated)
    return [chunk for file in written for chunk in split(file, chunk_size(profile))]
