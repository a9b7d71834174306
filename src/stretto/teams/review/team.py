"""The review team: analysers and specialists read, code decides, and a writer sums up."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from stretto import Profile, Step, context, each, model_profile, step
from stretto.report.translation import N_, gettext
from stretto.teams import versioned
from stretto.teams.review.agents import prompt
from stretto.teams.review.analysers import Analyser, analysis, imported_findings
from stretto.teams.review.change import Change
from stretto.teams.review.fixes import MAX_PATCHES, with_patches
from stretto.teams.review.language import in_language
from stretto.teams.review.proof import ProofResult, Proving
from stretto.teams.review.report import Report
from stretto.teams.review.secrets.masking import finding_of, masked, without_secrets
from stretto.teams.review.settings import Settings
from stretto.teams.review.specialists import is_by_checklist, max_calls, read_change
from stretto.teams.review.summary import summarise
from stretto.teams.review.verdict import build_report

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
    analyse = each(analysis(rules, analysers, language))

    async def review(change: Change) -> Report:
        profile = settings.weakest(model_profile)
        await prompt.declare(repr(settings.agents))
        # For a change that was built by hand. One that Stretto has read is masked already.
        change = await asyncio.to_thread(masked, change)
        secrets = rules.rate(map(finding_of, change.secrets))
        if profile.small:
            # Analysers are quicker than one of its calls, and it need not verify what they find.
            analysed = await analyse(change.files, branch=1)
            known = [*secrets, *(finding for result in analysed for finding in result.findings)]
            read = await read_change(change, settings, known)
        else:
            reading = read_change(change, settings, secrets)
            read, analysed = await asyncio.gather(reading, analyse(change.files, branch=1))
        results = [*read, *analysed]
        found = [finding for result in results for finding in result.findings]
        found += [*secrets, *rules.rate(imported_findings(change))]
        proved = ProofResult()
        if proving:
            from stretto.teams.review.proof.reproducer import Reproducer

            proved = await Reproducer(change, proving, settings).prove(found)

        for entry in change.unread:
            if entry.state == "failed":
                unread = N_("{file} was not read: {reason}")
                reason = gettext(language, entry.reason or "")
                context().degrade(gettext(language, unread, file=entry.file, reason=reason))
        failures = proved.failures | {r.path: r.failures[0] for r in results[::-1] if r.failures}
        found += proved.findings
        report = build_report(
            change, found, failures, rules, by_checklist=is_by_checklist(settings)
        )
        report = replace(report, trials=tuple(proved.trials))
        if patches:
            report = await with_patches(report, change, settings.agents.fixer)
        if summary:
            report = replace(report, summary=await summarise(report, profile, settings))
        return in_language(without_secrets(report, change), language)

    return versioned(step(review).named("review", DESCRIPTION))


review = review_team(Settings())


def calls_needed(change: Change, profile: Profile) -> int:
    """A budget of model calls that no sound review of this change reaches."""
    return _CALL_HEADROOM * (max_calls(change, profile) + MAX_PATCHES + 1)
