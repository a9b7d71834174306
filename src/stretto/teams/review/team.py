"""The review team: analysers and specialists read, a verifier checks, and code decides."""

import asyncio
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cache, partial

from stretto import Profile, Step, context, model_profile, step
from stretto.report.translation import N_, gettext
from stretto.teams import versioned
from stretto.teams.review import checklist, fixes, investigation
from stretto.teams.review.agents import prompt
from stretto.teams.review.analysers import Analyser, analysis, broken_by, imported_findings
from stretto.teams.review.change import Change
from stretto.teams.review.checklist import check_change
from stretto.teams.review.findings import SPECIALTIES
from stretto.teams.review.investigation import Investigation
from stretto.teams.review.investigation.briefing import briefings_of
from stretto.teams.review.language import in_language
from stretto.teams.review.proof import ProofResult, Proving
from stretto.teams.review.report import Report
from stretto.teams.review.secrets.masking import finding_of, masked, without_secrets
from stretto.teams.review.settings import Settings
from stretto.teams.review.summary import summarise
from stretto.teams.review.verdict import build_report
from stretto.teams.review.versions import versions_of

# Room for every call to be retried.
_CALL_HEADROOM = 3
DESCRIPTION = (
    "Review a change. Whatever fails, the report has what was found and what was not read."
)


def review_team(
    settings: Settings,
    analysers: Sequence[Analyser] = (),
    *,
    summary: bool = True,
    patches: bool = False,
    proving: Proving | None = None,
) -> Step[Change, Report]:
    """The review as a project has adjusted it, with any analysers of its own.

    With `patches`, a capable model is asked to fix what is confirmed. Only with `proving` is any
    of the reviewed code run.
    """
    rules, language = settings.rules, settings.lang
    analyse = analysis(rules, analysers, language)

    async def review(change: Change) -> Report:
        await prompt.declare(repr(settings.agents))
        # For a change that was built by hand. One that Stretto has read is masked already.
        change = await asyncio.to_thread(masked, change)
        versions = await asyncio.to_thread(versions_of, change)
        profiles = {
            name: model_profile(getattr(settings.agents, name).model) for name in SPECIALTIES
        }
        small = [name for name, profile in profiles.items() if profile.small]
        capable = {name: profile for name, profile in profiles.items() if not profile.small}
        briefings = cache(partial(briefings_of, change, versions, settings))
        inquiry = await asyncio.to_thread(
            Investigation, change, versions, settings, capable, briefings
        )

        # A provider caches a prefix only once it has read it, so one short call goes ahead.
        if summary:
            await inquiry.write_overview()
        results, broken, _ = await asyncio.gather(
            analyse(list(change.files), branch=1),
            broken_by(versions, rules, language),
            inquiry.read(),
        )
        results += broken
        found = rules.rate([*map(finding_of, change.secrets), *imported_findings(change)])
        found += [finding for result in results for finding in result.findings]
        tests = None
        if proving:
            from stretto.teams.review.proof.written_tests import WrittenTests

            tests = WrittenTests(versions, proving, language)
        with tests or nullcontext():
            outcome = await inquiry.verify(found, tests)
        found = outcome.findings
        if small:
            checked = await check_change(change, settings, small, found)
            found += [finding for result in checked for finding in result.findings]
            results += checked
        proved = ProofResult()
        if proving:
            from stretto.teams.review.proof.reproducer import Reproducer

            proved = await Reproducer(change, proving, settings).prove()

        for entry in change.unread:
            if entry.state == "failed":
                unread = N_("{file} was not read: {reason}")
                reason = gettext(language, entry.reason or "")
                context().degrade(gettext(language, unread, file=entry.file, reason=reason))
        failures = {result.path: result.failures[0] for result in results if result.failures}
        failures = failures | outcome.failures
        report = replace(
            build_report(change, found + proved.findings, failures, rules, by_checklist=small),
            trials=(*proved.trials, *(await tests.trials(found) if tests else ())),
            overview=inquiry.overview,
            dismissed=tuple(outcome.dismissed),
            has_repository=versions.has_repository,
        )
        report = await fixes.with_patches(
            report, change, versions, settings, briefings if patches else None
        )
        if summary:
            report = replace(report, summary=summarise(report, settings))
        return in_language(without_secrets(report, change), language)

    return versioned(step(review).named("review", DESCRIPTION))


review = review_team(Settings())


def calls_needed(change: Change, profile: Profile) -> int:
    """A budget of model calls that no sound review of this change reaches."""
    # A specialist may have a capable model of its own beside a small one.
    calls = investigation.max_calls(change, profile) + fixes.MAX_CALLS
    return _CALL_HEADROOM * (calls + (checklist.max_calls(change, profile) if profile.small else 0))
