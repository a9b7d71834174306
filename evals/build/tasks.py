"""Scores the development team on real commits, against one plain agent with the same tools.

    python evals/build/tasks.py FOLDER [--task NAME] [--arm team|plain] [MODEL OPTIONS]

README.md gives the method. Every run is kept, so it can be stopped and started again.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import tomllib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from stretto import Runtime, Status, UsageError
from stretto.sandbox.folders import scratch_folder
from stretto.teams.build import Order
from stretto.teams.build.expectations import TestRun
from stretto.teams.build.runner import TestRequest, TestRunner
from stretto.workspace.git import Git
from stretto.workspace.guarded import configures_tests, is_test_file
from stretto.workspace.snapshot import Clone, Files, Snapshot, plain_text

ARMS = {"team": "The team", "plain": "One plain agent"}
PLAIN = f"{Path(__file__).absolute().with_name('plain.py')}:plain"


@dataclass(frozen=True)
class Task:
    folder: Path
    repository: Path
    commit: str
    parent: str

    @classmethod
    def read(cls, folder: Path) -> "Task":
        given = tomllib.loads((folder / "task.toml").read_text("utf-8-sig"))
        if not (given.keys() == {"repository", "commit"} and (folder / "requirement.md").exists()):
            raise UsageError(f"{folder} needs requirement.md, and repository and commit alone.")
        git = Git(repository := (folder / given["repository"]).resolve())
        commit, parent = (git.commit_id(f"{given['commit']}{up}") for up in ("", "^"))
        if not (commit and parent):
            raise UsageError(f"{repository} has no commit {given['commit']} with a parent.")
        return cls(folder, repository, commit, parent)

    def changes(self, git: Git, tree: str) -> Files:
        """How a commit or a tree differs from the parent."""
        rows = git.text("diff-tree", "-r", "-z", "--name-status", self.parent, tree).split("\0")
        return {
            path: None
            if status == "D"
            else plain_text(git.run("cat-file", "blob", f"{tree}:{path}"))
            for status, path in zip(rows[::2], rows[1::2], strict=False)
        }


@dataclass(frozen=True)
class Reference:
    """What the commit's own tests demand."""

    passing: list[str]
    """On the commit."""
    telling: list[str]
    """Those of them that do not pass on its parent."""


@dataclass(frozen=True)
class Outcome:
    said_passed: bool
    failing: list[str]
    """The reference's tests that it does not pass."""
    calls: int
    tokens: int


def is_of_the_tests(path: str, text: str | None) -> bool:
    return is_test_file(path) or configures_tests(path, text or "")


async def passed_by(task: Task, solution: Files) -> set[str]:
    """The tests that pass with the solution's code, and the commit's tests in place of its own."""
    commits = task.changes(Git(task.repository), task.commit)
    files = {path: text for path, text in solution.items() if not is_of_the_tests(path, text)}
    files |= {path: text for path, text in commits.items() if is_of_the_tests(path, text)}
    order = Order(requirement="", repository=str(task.repository))
    with scratch_folder() as folder:
        kind = Git(task.repository).text("rev-parse", "--show-object-format")
        base = Snapshot(Clone(folder / "clone", task.repository, task.parent, kind), {})
        with TestRunner(order, base) as runner:
            test_run: TestRun = await runner.run(TestRequest(files))
    if failure := test_run.errors.get("set-up"):
        print(f"{task.folder.name}: set-up failed.\n{failure}", file=sys.stderr)
    return set(test_run.named("passed"))


async def reference_of(task: Task, results: Path) -> Reference:
    if not (record := results / "reference.json").exists():
        passing = await passed_by(task, task.changes(Git(task.repository), task.commit))
        telling = passing - await passed_by(task, {})
        if not telling:
            raise UsageError(
                f"{task.folder.name}: no test fails before the commit and passes on it."
            )
        save(record, Reference(sorted(passing), sorted(telling)))
    return Reference(**json.loads(record.read_bytes()))


async def outcome_of(task: Task, arm: str, results: Path, options: list[str]) -> Outcome | None:
    """None if the run is unfinished. One that gave up is scored by its diff, and not retried."""
    reference, folder = await reference_of(task, results), results / arm
    if not (stored := await stored_run(folder)) or is_unfinished(stored):
        await start(task, arm, folder, stored and stored.id, options)
        stored = await stored_run(folder)
    if not stored or is_unfinished(stored):
        return None
    report = stored.output or {}
    solution = solution_in(task, folder / "repository", report)
    failing = set(reference.passing) - await passed_by(task, solution)
    if failing:  # A test may have failed by chance.
        failing -= await passed_by(task, solution)
    usage = stored.usage
    outcome = Outcome(report.get("passed", False), sorted(failing), usage.calls, usage.tokens)
    save(folder / "outcome.json", outcome)
    return outcome


def is_unfinished(stored: Any) -> bool:
    """One that failed before any reply came says nothing of its arm."""
    is_stopped = stored.status in (Status.INTERRUPTED, Status.CANCELLED, Status.RUNNING)
    return is_stopped or not stored.usage.output_tokens


async def start(task: Task, arm: str, folder: Path, run: str | None, options: list[str]) -> None:
    """On a checkout of the parent. No ref leads to the commit, and no tool reads a later one."""
    (checkout := folder / "repository").mkdir(parents=True, exist_ok=True)
    git, requirement = Git(checkout), task.folder / "requirement.md"
    if not run:
        source = Git(task.repository)
        kind = source.text("rev-parse", "--show-object-format")
        git.run("init", "--quiet", f"--object-format={kind}")
        objects = task.repository / source.text("rev-parse", "--git-path", "objects")
        (checkout / ".git/objects/info/alternates").write_text(f"{objects}\n")
        git.run("checkout", "--quiet", "--force", "-B", "main", task.parent)
    command = ["build", str(requirement), "--yes"]
    if arm == "plain":
        text = requirement.read_text("utf-8-sig").strip()
        order = {"requirement": text, "repository": str(checkout), "yes": True}
        command = ["run", PLAIN, json.dumps(order)]
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "stretto", *(["resume", run] if run else command), *options),
        cwd=checkout,
        env=os.environ | {"STRETTO_STORE": str(folder / "runs.db")},
        stdin=subprocess.DEVNULL,
        stdout=sys.__stderr__,
    )
    await process.wait()


async def stored_run(folder: Path) -> Any:
    if not (store := folder / "runs.db").exists():
        return None
    async with Runtime(store=store) as runtime:
        runs = await runtime.runs()
        return await runtime.get(runs[0].id) if runs else None


def solution_in(task: Task, checkout: Path, report: dict[str, Any]) -> Files:
    git = Git(checkout, {"GIT_INDEX_FILE": str(checkout / ".git" / "solution")})
    git.run("read-tree", report.get("commit") or task.parent)
    if diff := report.get("diff"):
        git.run("apply", "--cached", "--whitespace=nowarn", input=diff.encode())
    return task.changes(git, git.text("write-tree"))


def save(record: Path, value: Reference | Outcome) -> None:
    record.parent.mkdir(parents=True, exist_ok=True)
    (draft := record.with_suffix(f".{os.getpid()}")).write_text(json.dumps(asdict(value), indent=1))
    draft.replace(record)


def figures(outcomes: dict[str, dict[str, Outcome]]) -> str:
    lines = ["| Task | Arm | The commit's tests | It said | Calls | Tokens |", "|---" * 6 + "|"]
    for arm, tasks in outcomes.items():
        for name, each in tasks.items():
            tests = f"{len(each.failing)} fail" if each.failing else "pass"
            said = "passed" if each.said_passed else "not passed"
            lines.append(f"| {name} | {arm} | {tests} | {said} | {each.calls} | {each.tokens:,} |")
    lines += ["", "| | Pass | Pass, and said so | Said passed, wrongly | Calls | Tokens |"]
    lines.append("|---" * 6 + "|")
    for arm, tasks in outcomes.items():
        every = tasks.values()
        right = sum(not each.failing for each in every)
        rightly = sum(each.said_passed and not each.failing for each in every)
        wrongly = sum(each.said_passed for each in every) - rightly
        cost = f"{sum(each.calls for each in every)} | {sum(each.tokens for each in every):,}"
        lines.append(f"| {ARMS[arm]} | {right} of {len(every)} | {rightly} | {wrongly} | {cost} |")
    return "\n".join(lines)


async def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0], allow_abbrev=False)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--task", action="append", help="only this one")
    parser.add_argument("--arm", choices=ARMS, help="only this one")
    parser.add_argument("--results", type=Path, help="default: results, in the folder")
    parser.add_argument("--check", action="store_true", help="only run the commits' tests")
    parser.add_argument("--report", action="store_true", help="only print what is scored so far")
    given, model_options = parser.parse_known_args(arguments)
    known = {file.parent.name: file.parent for file in given.folder.absolute().glob("*/task.toml")}
    if not known or set(given.task or ()) - known.keys():
        raise UsageError(f"The tasks in {given.folder} are: {', '.join(sorted(known)) or 'none'}.")
    outcomes: dict[str, dict[str, Outcome]] = {a: {} for a in ARMS if given.arm in (a, None)}
    for name in given.task or sorted(known):
        task = Task.read(known[name])
        results = (given.results or given.folder / "results").absolute() / name
        if given.check:
            found = await reference_of(task, results)
            print(
                f"{name}: {len(found.passing)} pass, and {len(found.telling)} only with the commit"
            )
            continue
        for arm, scored in outcomes.items():
            if (record := results / arm / "outcome.json").exists():
                scored[name] = Outcome(**json.loads(record.read_bytes()))
            elif not given.report:
                if not (outcome := await outcome_of(task, arm, results, model_options)):
                    raise UsageError(f"The {arm} run of {name} did not finish. Start this again.")
                scored[name] = outcome
    if not given.check:
        print(figures(outcomes))


if __name__ == "__main__":
    try:
        asyncio.run(main(sys.argv[1:]))
    except UsageError as error:
        sys.exit(str(error))
