"""Makes the report and the commit from what was run."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from stretto.documents.printing import printable
from stretto.teams.build.assignment import BuildContext
from stretto.teams.build.development import Progress
from stretto.teams.build.environment import additions
from stretto.teams.build.expectations import Expectations, TestRun
from stretto.teams.build.integrator import Trunk
from stretto.teams.build.report import (
    Decision,
    FileChange,
    Report,
    TaskReport,
    TestEdit,
    TestSummary,
)
from stretto.teams.build.target import TRAILER, Target
from stretto.teams.review.filetypes import kind_of
from stretto.workspace.edits import is_test
from stretto.workspace.installers import is_manifest
from stretto.workspace.snapshot import Files, Snapshot

_MAX_BODY_CHARACTERS = 2000
_SUBJECT_WIDTH = 72
_VARIABLE = re.compile(
    r"""(?:environ(?:\.get)?|[gG]etenv|process\.env|env::var)[(\[.]["']?([A-Z][A-Z0-9_]+)"""
)


@dataclass(frozen=True)
class Delivery:
    """Its methods block."""

    build: BuildContext
    target: Target
    baseline: TestRun
    trunk: Trunk
    results: Sequence[Progress]
    """Each task's and then, if several were reviewed as a whole, that review's."""

    @property
    def tasks(self) -> list[TaskReport]:
        return [each.report for each in self.results]

    def report(self, run_id: str, *, dry_run: bool) -> Report:
        # With the best attempts of the tasks that failed.
        unmerged = (each.files for each in self.results if not each.report.is_done)
        base = self.build.base
        files = self.trunk.files | {p: text for each in unmerged for p, text in each.items()}
        test_edits = self._test_edits(base.plus(files))
        blocking = [*self._blocking_problems(), *self._unapproved(test_edits)]
        tasks, review = self._tasks_and_review()
        advice = dict.fromkeys(text for each in self.tasks for text in each.advice)
        report = Report(
            passed=not blocking,
            summary="",
            base=self.target.base,
            changes=tuple(_changes(base, files)),
            tests=self._tests(),
            tasks=tasks,
            review=review,
            test_edits=test_edits,
            decisions=(*self.build.plan.decisions, *map(Decision.of_advice, advice)),
            open_problems=(*blocking, *self._other_problems()),
            deployment_notes=tuple(self._deployment_notes(base.plus(files))),
        )
        state = "The tests ran and passed" if report.passed else "The work has open problems"
        if (done := sum(task.is_done for task in tasks)) < len(tasks):
            summary = f"{done} of {len(tasks)} task(s) were done, so no branch was made."
        elif review and not review.is_done:
            summary = "The work did not get through its review, so no branch was made."
        elif dry_run:
            summary = f"{state}. This was a dry run, so no branch was made."
        else:
            message = self._message(report, run_id)
            branch, commit = self.target.deliver(base.plus(files), message, run_id)
            summary = f"{state}. It is commit {commit[:10]}, on the branch {branch}."
            if branch != self.target.branch:
                summary += f" {self.target.branch} is checked out or has moved, so it was left."
            return replace(report, summary=summary, branch=branch, commit=commit)
        return replace(report, summary=summary, diff=base.clone.patch(files))

    def _tasks_and_review(self) -> tuple[tuple[TaskReport, ...], TaskReport | None]:
        """Each finding of a review of the whole goes to the last task that has its file."""
        count = len(self.build.plan.tasks)
        tasks, review = self.tasks[:count], next(iter(self.tasks[count:]), None)
        homes = {path: n for n, each in enumerate(self.results[:count]) for path in each.files}
        for finding in review.findings if review else ():
            home = homes.get(finding.file, -1)
            tasks[home] = replace(tasks[home], findings=(*tasks[home].findings, finding))
        return tuple(tasks), review and replace(review, findings=())

    def _test_edits(self, after: Snapshot) -> tuple[TestEdit, ...]:
        """They are found anew in the final diff, so that none gets by unlisted."""
        approved = {(e.file, e.diff): e for each in self.results for e in each.test_edits}
        edits = self.build.reviewer.test_edits(self.build.base, after)
        return tuple(approved.get((edit.file, edit.diff), edit) for edit in edits)

    def _unapproved(self, test_edits: Sequence[TestEdit]) -> Iterator[str]:
        for edit in test_edits:
            if not edit.approved_by:
                yield f"The edit of the tests in {edit.file} is not approved."

    def _message(self, report: Report, run_id: str) -> str:
        """In the reviewer's words, if it is a capable model. Code writes the verdict."""
        subject, _, body = self.results[-1].message.strip().partition("\n")
        if not subject:
            subject, body = _first_sentence(self.build.order.requirement), self._outline(report)
        if len(subject := printable(subject.strip())) > _SUBJECT_WIDTH:
            subject = textwrap.wrap(subject, _SUBJECT_WIDTH - 3)[0] + "..."
        lines = (
            textwrap.fill(printable(line), _SUBJECT_WIDTH, break_long_words=False)
            for line in body[:_MAX_BODY_CHARACTERS].splitlines()
            if TRAILER not in line
        )
        edited = ", ".join(edit.file for edit in report.test_edits)
        facts = [f"It changes existing tests or their settings, in: {edited}"] if edited else []
        facts.append("The tests ran and passed." if report.passed else "It has open problems.")
        parts = [subject, "\n".join(lines).strip(), "\n".join(facts), f"{TRAILER}: {run_id}\n"]
        return "\n\n".join(filter(None, parts))

    def _outline(self, report: Report) -> str:
        names = {task.files[0]: ", ".join(task.defines) for task in self.build.plan.tasks}
        return "\n".join(
            f"- {change.file}: {names.get(change.file, '')}".removesuffix(": ")
            for change in report.changes
        )

    def _blocking_problems(self) -> Iterator[str]:
        """Each is a reason not to call the work passed."""
        for each in self.tasks:
            if not each.is_done:
                yield f"{each.task.title} {each.state}: {each.reason}"
            elif each.state == "accepted":
                yield f"{each.task.title} was accepted by a person, with its problems open."
            elif each.tested is False:
                yield f"No test is known to have run the code of task {each.task.id}."
            for found in each.disagreements:
                yield f"The tests leave this open: {found}. Give the right result as an example."
        if all(each.is_done for each in self.tasks):
            test_run = self.trunk.test_run
            expected = Expectations(before=self.baseline, names=self.build.plan.names)
            for failure in expected.failures_in(test_run):
                yield f"{failure.name} fails: {failure.headline}"
            yield from test_run.doubts
            if test_run.failed and not self.build.order.commands.tests_with_pytest_alone:
                yield "The test command fails, and the old failures may hide a new one in it."
            if not (
                test_run.named("passed") or test_run.counted or any(t.tested for t in self.tasks)
            ):
                yield "No test ran, and that is not a pass."

    def _other_problems(self) -> Iterator[str]:
        test_run = self.trunk.test_run
        if still := set(self.baseline.failed) & set(test_run.failed):
            yield f"{len(still)} test(s) failed before the change, and still do."
        for name in test_run.unreliable:
            yield f"{name} is unreliable: it failed by chance, or fails without the change too."
        now = {test.name for test in test_run.tests or ()}
        if gone := sorted(set(self.baseline.named("passed")) - now):
            yield f"{len(gone)} test(s) that passed before are gone, such as {gone[0]}."
        if "lint" in test_run.errors and "lint" in self.baseline.errors:
            yield "The lint command failed before the change, and still does."
        for each in self.tasks:
            for found in (finding for finding in each.findings if finding.counts):
                kind = f"{found.severity}, {found.category}"
                yield f"{found.file}:{found.line} ({kind}): {found.message}"

    def _tests(self) -> TestSummary:
        test_run, before = self.trunk.test_run, self.baseline
        return TestSummary(
            passed=test_run.counted if test_run.tests is None else len(test_run.named("passed")),
            skipped=len(test_run.named("skipped")),
            failed=tuple(test_run.all_that_failed),
            failed_before=tuple(before.all_that_failed),
        )

    def _deployment_notes(self, after: Snapshot) -> Iterator[str]:
        before = self.build.base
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


def _first_sentence(requirement: str) -> str:
    lines = (line.strip("#*` \t") for line in requirement.split("\n"))
    title = next((line for line in lines if re.search(r"\w", line)), "Change")
    return re.split(r"(?<=[a-z)`])\. |。", title)[0].rstrip(".:： ")
