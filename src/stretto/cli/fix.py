"""`stretto fix`."""

import asyncio
import sys
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from stretto import Schema, UsageError
from stretto.cli.feedback import chosen_finding, review_findings
from stretto.cli.options import RunArgument, StoreOption
from stretto.cli.terminal import count, tell
from stretto.documents.printing import printable
from stretto.report import Finding
from stretto.store.store import Store
from stretto.teams.review import Change, Report
from stretto.teams.review.findings import Fix
from stretto.teams.review.fixes.checkout import plan, write


def fix(
    run: RunArgument, /, *findings: str, dry_run: bool = False, store: StoreOption = None
) -> None:
    """Apply a review's patches to the project that you are in: all of the chosen ones, or none.

    Parameters
    ----------
    findings
        Each by its fingerprint, the start of that, or its position among the report's findings,
        from 1. Default: all that have a patch and were not rejected.
    dry_run
        Print the diff, and change nothing.
    """
    listed, rejected, report, change = asyncio.run(_load(store, run))
    fixes = {finding.fingerprint: finding.fix for finding in report.findings if finding.fix}
    if findings:
        chosen = {f.id: f for f in (chosen_finding(listed, named, run) for named in findings)}
    else:
        chosen = {f.id: f for f in listed if f.id in fixes and f.id not in rejected}
    if not chosen:
        tell(f"Run {run} has no patches{' but for rejected findings' if fixes else ''}.")
        return
    patches = [(finding, _patch_of(finding, fixes)) for finding in chosen.values()]
    rewrites = plan([patch for _, patch in patches], list(fixes.values()), change, Path.cwd())

    if dry_run:
        _print_diff("".join(rewrite.diff for rewrite in rewrites))
    else:
        write(rewrites)
    left = {edit for rewrite in rewrites for edit in rewrite.edits}
    for finding, patch in patches:
        line = f"[{finding.id}] {finding.full_place}"
        if left.isdisjoint(patch.edits):
            tell(f"Applied already: {line}")
        elif not dry_run:
            print(printable(f"Applied: {line}"))
    if rewrites and not dry_run:
        names = ", ".join(rewrite.name for rewrite in rewrites)
        print(printable(f"Changed {count(len(rewrites), 'file')}: {names}"))


async def _load(place: str | None, run_id: str) -> tuple[list[Finding], set[str], Report, Change]:
    async with Store(place, create=False) as store:
        findings = await review_findings(store, run_id, place)
        answers = await store.call(store.feedback.of_run, run_id)
        output, given = await store.call(store.overview.output, run_id), await store.input(run_id)
    try:
        report = Schema[Report](Report).read(output or "")
    except ValidationError:
        raise UsageError(f"Run {run_id} is not a code review, so it has no patches.") from None
    change = Change()
    with suppress(ValidationError):  # A user's own flow may give a review's report.
        change = Schema[Change](Change).read(given)
    rejected = {finding for finding, said in answers.items() if said.answer == "rejected"}
    return findings, rejected, report, change


def _patch_of(finding: Finding, fixes: dict[str, Fix]) -> Fix:
    if not (patch := fixes.get(finding.id)):
        raise UsageError(f"The finding at {finding.full_place} has no patch. Nothing was changed.")
    if not patch.edits:
        raise UsageError(
            "This review is from an earlier release, which kept too little to tell whether a file "
            "has changed. Review again, or give the report's patches to git apply."
        )
    return patch


def _print_diff(diff: str) -> None:
    """A pipe gets the exact bytes, for `git apply`."""
    if sys.stdout.isatty():
        print(printable(diff.replace("\r\n", "\n")), end="")
    else:
        sys.stdout.buffer.write(diff.encode())
