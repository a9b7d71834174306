"""The user's repository: checked before a build, then given one commit on one new branch."""

import os
import re
import textwrap
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from stretto import UsageError
from stretto.documents.printing import printable
from stretto.teams.build.development import BuildContext, Progress
from stretto.teams.build.environment import additions
from stretto.teams.build.expectations import Expectations, TestRun
from stretto.teams.build.integrator import Trunk
from stretto.teams.build.report import FileChange, Report, TaskReport, TestSummary
from stretto.teams.review.filetypes import kind_of
from stretto.workspace.edits import is_test
from stretto.workspace.git import Git, GitError
from stretto.workspace.installers import is_manifest
from stretto.workspace.snapshot import Clone, Files, Snapshot

_STATUS = ("status", "--porcelain", "-unormal", "--ignore-submodules=dirty")
_TRAILER = "Stretto-Run"
_NOBODY = "Stretto", "stretto@localhost"

_SUBJECT_WIDTH = 72
_VARIABLE = re.compile(
    r"""(?:environ(?:\.get)?|[gG]etenv|process\.env|env::var)[(\[.]["']?([A-Z][A-Z0-9_]+)"""
)


@dataclass(frozen=True, kw_only=True)
class Target:
    """The repository as the run found it."""

    root: str
    base: str | None = None
    """The commit to start from. None if there is none yet."""
    object_format: str = "sha1"
    has_uncommitted_changes: bool = False
    branch: str
    author: tuple[str, str]
    time: int
    """The commit's date. It is fixed at the start, so that a resume makes the same commit."""

    def clone(self, folder: Path) -> Clone:
        return Clone(folder, Path(self.root), self.base, self.object_format)


def inspect_repository(repository: str, branch: str | None, run_id: str) -> Target:
    """Raises `UsageError` unless the run could deliver to this folder and branch."""
    root, branch = root_of(repository), branch or f"stretto/{run_id}"
    git = Git(root)
    if git.query("check-ref-format", "--branch", branch) != branch:
        raise UsageError(f"{branch!r} cannot be a branch's name. Choose one with --branch.")
    author, now = _author(git), int(time.time())
    if _is_empty(root):
        return Target(root=str(root), branch=branch, author=author, time=now)
    _own_tip(git, branch, run_id)
    return Target(
        root=str(root),
        base=git.commit_id("HEAD"),
        object_format=git.query("rev-parse", "--show-object-format") or "sha1",
        has_uncommitted_changes=bool(git.without_filters(git.filters()).run(*_STATUS)),
        branch=branch,
        author=author,
        time=now,
    )


def root_of(repository: str) -> Path:
    folder = Path(repository).resolve()
    if not os.path.isdir(folder):  # noqa: PTH112 - `Path.is_dir` raises on a long name.
        raise UsageError(f"{repository} is not a folder. For a new project, make an empty one.")
    if _is_empty(folder):
        return folder
    try:
        return Git(folder).root()
    except GitError as error:
        raise UsageError(
            f"{folder} is neither empty nor a repository that can be used ({error})\n"
            "Commit its files first, so that the team has a version to start from."
        ) from None


@dataclass(frozen=True)
class Delivery:
    """Makes the commit and the report from what was run. Its methods block."""

    build: BuildContext
    target: Target
    baseline: TestRun
    trunk: Trunk
    results: Sequence[Progress]

    @property
    def tasks(self) -> list[TaskReport]:
        return [each.report for each in self.results]

    def report(self, run_id: str, *, dry_run: bool) -> Report:
        # With the best attempts of the tasks that failed.
        unmerged = {path: text for each in self.results for path, text in each.files.items()}
        base, files = self.build.base, self.trunk.files | unmerged
        blocking = list(self._blocking_problems())
        report = Report(
            passed=not blocking,
            summary="",
            base=self.target.base,
            changes=tuple(_changes(base, files)),
            tests=self._tests(),
            tasks=tuple(self.tasks),
            decisions=self.build.plan.decisions,
            open_problems=(*blocking, *self._other_problems()),
            deployment_notes=tuple(self._deployment_notes(base.plus(files))),
        )
        state = "The tests ran and passed" if report.passed else "The work has open problems"
        if (done := sum(task.is_done for task in self.tasks)) < len(self.tasks):
            summary = f"{done} of {len(self.tasks)} task(s) were done, so no branch was made."
        elif dry_run:
            summary = f"{state}. This was a dry run, so no branch was made."
        else:
            message = _message(self.build.order.requirement, report, run_id)
            commit = _commit_to_branch(self.target, base.plus(files), message, run_id)
            summary = f"{state}. It is commit {commit[:10]}, on the branch {self.target.branch}."
            return replace(report, summary=summary, branch=self.target.branch, commit=commit)
        return replace(report, summary=summary, diff=base.clone.patch(files))

    def _blocking_problems(self) -> Iterator[str]:
        """Each is a reason not to call the work passed."""
        for each in self.tasks:
            if not each.is_done:
                yield f"Task {each.task.id} {each.state}: {each.reason}"
            elif each.state == "accepted":
                yield f"Task {each.task.id} was accepted by a person, with its problems open."
            elif each.tested is False:
                yield f"No test is known to have run the code of task {each.task.id}."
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


def _commit_to_branch(target: Target, project: Snapshot, message: str, run_id: str) -> str:
    """Safe to repeat. It moves no branch but this run's own, and none that is checked out."""
    root, ref = Path(target.root), f"refs/heads/{target.branch}"
    git = Git(root)
    if target.base is None and not any(map(Path.is_file, [root / ".git", root / ".git" / "HEAD"])):
        usual = git.query("config", "init.defaultBranch") or "master"
        # If the new branch were the current one, its files would look deleted.
        first = f"--initial-branch={'start' if usual == target.branch else usual}"
        git.run("init", "--quiet", first, f"--object-format={target.object_format}")
    commit = project.clone.commit(project.files, message, root, target.author, target.time)
    if git.query("rev-parse", "--verify", ref) == commit:
        return commit
    tip = _own_tip(git, target.branch, run_id)
    if tip and _is_checked_out(git, ref):
        raise UsageError(f"{target.branch} is checked out. Switch to another branch, then resume.")
    git.run("update-ref", "--no-deref", "-m", "stretto build", ref, commit, tip or "")
    return commit


def _own_tip(git: Git, branch: str, run_id: str) -> str | None:
    """The commit that this run has put on the branch before, if any."""
    ref = f"refs/heads/{branch}"
    tip = git.query("rev-parse", "--verify", ref)
    if tip and f"{_TRAILER}: {run_id}" in (git.query("cat-file", "commit", tip) or "").split("\n"):
        return tip
    for other in (git.query("for-each-ref", "--format=%(refname)", "refs/heads") or "").split():
        if f"{other}/".startswith(f"{ref}/") or ref.startswith(f"{other}/"):
            name = other.removeprefix("refs/heads/")
            raise UsageError(f"The branch {name} exists already. Choose another with --branch.")
    if _is_checked_out(git, ref):
        raise UsageError(f"{branch} is the current branch. Choose another with --branch.")
    return None


def _is_checked_out(git: Git, ref: str) -> bool:
    return f"branch {ref}" in (git.query("worktree", "list", "--porcelain") or "").split("\n")


def _is_empty(folder: Path) -> bool:
    try:
        return all(entry.name == ".DS_Store" for entry in folder.iterdir())
    except OSError as error:
        raise UsageError(f"{folder} cannot be read: {error.strerror}.") from None


def _author(git: Git) -> tuple[str, str]:
    name, email = (
        os.environ.get(f"GIT_AUTHOR_{part.upper()}") or git.query("config", f"user.{part}")
        for part in ("name", "email")
    )
    return (name, email) if name and email else _NOBODY


def _changes(base: Snapshot, files: Files) -> Iterator[FileChange]:
    for row in filter(None, base.clone.diff(files, "--numstat", "-z").split("\0")):
        *counts, path = row.split("\t", 2)
        yield FileChange(path, *(int(count) if count.isdigit() else 0 for count in counts))


def _message(requirement: str, report: Report, run_id: str) -> str:
    """The user's words and the run's facts. Nothing that a model wrote, such as its reasoning."""
    lines = (line.strip("#*` \t") for line in requirement.split("\n"))
    title = printable(next((line for line in lines if re.search(r"\w", line)), "Change"))
    sentence = re.split(r"(?<=[a-z)`])\. |。", title)[0].rstrip(".:： ")
    subject = sentence
    if len(sentence) > _SUBJECT_WIDTH:
        subject = textwrap.wrap(sentence, _SUBJECT_WIDTH - 3)[0] + "..."
    files = "\n".join(f"- {change.file}" for change in report.changes)
    verdict = "The tests ran and passed." if report.passed else "It has open problems."
    return f"{subject}\n\n{files}\n\n{verdict}\n\n{_TRAILER}: {run_id}\n"
