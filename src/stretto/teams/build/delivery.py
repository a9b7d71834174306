"""The commit and the report, both made from what was run."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from stretto.documents.printing import printable
from stretto.teams.build.crew import Crew
from stretto.teams.build.integrator import Trunk
from stretto.teams.build.report import FileChange, Report, TaskReport, TestSummary
from stretto.teams.build.repository.origin import TRAILER, Origin, commit_to_branch
from stretto.teams.build.repository.paths import is_test
from stretto.teams.build.trials.bench import Trial
from stretto.teams.build.trials.dependencies import additions, is_manifest
from stretto.teams.build.trials.failures import Demands
from stretto.teams.review.filetypes import kind_of
from stretto.workspace.snapshot import Files, Snapshot

SUBJECT_WIDTH = 72
_VARIABLE = re.compile(
    r"""(?:environ(?:\.get)?|[gG]etenv|process\.env|env::var)[(\[.]["']?([A-Z][A-Z0-9_]+)"""
)


@dataclass(frozen=True, kw_only=True)
class Delivery:
    """Its methods block."""

    crew: Crew
    origin: Origin
    baseline: Trial
    trunk: Trunk
    tasks: Sequence[TaskReport]
    unmerged: Files
    """The best attempts of the tasks that failed."""

    def report(self, run_id: str, *, dry_run: bool) -> Report:
        base, files = self.crew.base, self.trunk.files | self.unmerged
        objections = list(self._objections())
        report = Report(
            passed=not objections,
            summary="",
            base=self.origin.base,
            changes=tuple(_changes(base, files)),
            tests=self._tests(),
            tasks=tuple(self.tasks),
            decisions=self.crew.plan.decisions,
            open_problems=(*objections, *self._reservations()),
            deployment_notes=tuple(self._deployment_notes(base.plus(files))),
        )
        state = "The tests ran and passed" if report.passed else "The work has open problems"
        if (done := sum(task.is_done for task in self.tasks)) < len(self.tasks):
            summary = f"{done} of {len(self.tasks)} task(s) were done, so no branch was made."
        elif dry_run:
            summary = f"{state}. This was a dry run, so no branch was made."
        else:
            message = _message(self.crew.order.requirement, report, run_id)
            commit = commit_to_branch(self.origin, base.plus(files), message, run_id)
            summary = f"{state}. It is commit {commit[:10]}, on the branch {self.origin.branch}."
            return replace(report, summary=summary, branch=self.origin.branch, commit=commit)
        return replace(report, summary=summary, diff=base.clone.patch(files))

    def _objections(self) -> Iterator[str]:
        """Each is a reason not to call the work passed."""
        for each in self.tasks:
            if not each.is_done:
                yield f"Task {each.task.id} {each.state}: {each.reason}"
            elif each.state == "accepted":
                yield f"Task {each.task.id} was accepted by a person, with its problems open."
            elif each.tested is False:
                yield f"No test is known to have run the code of task {each.task.id}."
        if all(each.is_done for each in self.tasks):
            trial = self.trunk.trial
            for failure in Demands(before=self.baseline, names=self.crew.plan.names).unmet_in(
                trial
            ):
                yield f"{failure.name} fails: {failure.headline}"
            if trial.named("failed") and not self.crew.order.commands.tests_with_pytest_alone:
                yield "The test command fails, and the old failures may hide a new one in it."
            if not (trial.named("passed") or trial.counted or any(t.tested for t in self.tasks)):
                yield "No test ran, and that is not a pass."

    def _reservations(self) -> Iterator[str]:
        trial = self.trunk.trial
        if still := set(self.baseline.named("failed")) & set(trial.named("failed")):
            yield f"{len(still)} test(s) failed before the change, and still do."
        now = {test.name for test in trial.tests or ()}
        if gone := sorted(set(self.baseline.named("passed")) - now):
            yield f"{len(gone)} test(s) that passed before are gone, such as {gone[0]}."
        if "lint" in trial.faults and "lint" in self.baseline.faults:
            yield "The lint command failed before the change, and still does."
        for each in self.tasks:
            for found in (finding for finding in each.findings if finding.counts):
                kind = f"{found.severity}, {found.category}"
                yield f"{found.file}:{found.line} ({kind}): {found.message}"

    def _tests(self) -> TestSummary:
        trial, before = self.trunk.trial, self.baseline
        return TestSummary(
            passed=trial.counted if trial.tests is None else len(trial.named("passed")),
            skipped=len(trial.named("skipped")),
            failed=tuple(trial.all_that_failed),
            failed_before=tuple(before.all_that_failed),
        )

    def _deployment_notes(self, after: Snapshot) -> Iterator[str]:
        before = self.crew.base
        for package in additions(before, after, has_setup_command=False):
            yield f"Install the new dependency {package}."
        for path, text in after.changes_since(before).items():
            if is_manifest(path):
                yield f"{path} changed. Install from it again, and update any lock file."
            elif kind_of(path) == "settings" or path.startswith("."):
                yield f"Configuration changed: {path}."
            elif not is_test(path):
                known = _VARIABLE.findall(before.text(path) or "")
                for name in sorted(set(_VARIABLE.findall(text or "")) - set(known)):
                    yield f"{path} now reads the environment variable {name}."
        for each in self.tasks:
            yield from (f"The coder of task {each.task.id} says: {note}" for note in each.notes)


def _changes(base: Snapshot, files: Files) -> Iterator[FileChange]:
    for row in filter(None, base.clone.diff(files, "--numstat", "-z").split("\0")):
        *counts, path = row.split("\t", 2)
        yield FileChange(path, *(int(count) if count.isdigit() else 0 for count in counts))


def _message(requirement: str, report: Report, run_id: str) -> str:
    """The user's words and the run's facts. Nothing that a model wrote, such as its reasoning."""
    lines = (line.strip("#*` \t") for line in requirement.split("\n"))
    title = printable(next((line for line in lines if re.search(r"\w", line)), "Change"))
    sentence = re.split(r"(?<=[a-z)`])\. |。", title)[0].rstrip(".:： ")
    subject = (
        textwrap.wrap(sentence, SUBJECT_WIDTH - 3)[0] + "..."
        if len(sentence) > SUBJECT_WIDTH
        else sentence
    )
    files = "\n".join(f"- {change.file}" for change in report.changes)
    verdict = "The tests ran and passed." if report.passed else "It has open problems."
    return f"{subject}\n\n{files}\n\n{verdict}\n\n{TRAILER}: {run_id}\n"
