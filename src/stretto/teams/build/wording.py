"""What every format says of a build's report."""

from collections.abc import Iterator, Sequence
from typing import Literal

from stretto import Problem, Status
from stretto.teams.build.report import Report, TaskReport, TestSummary
from stretto.teams.review.views.accounts import problem_lines

MAX_TESTS_NAMED = 10

Standing = Literal["waiting", "incomplete", "passed", "not passed"]


def standing(report: Report, status: Status) -> Standing:
    if status is not Status.OK:
        return "waiting" if status is Status.WAITING else "incomplete"
    return "passed" if report.passed else "not passed"


def effort(task: TaskReport) -> str:
    if task.first_pass:
        return "first pass"
    return f"{task.rounds:,} repair round{'' if task.rounds == 1 else 's'}"


def accounts(report: Report, problems: Sequence[Problem]) -> list[tuple[str, list[str]]]:
    """What follows the tasks and the changes: lines under their titles."""
    decisions = [
        f"{each.question} {'Answered' if each.by == 'person' else 'Assumed'}: {each.answer}"
        for each in report.decisions
    ]
    overruled = [
        f"{lost.test} ({lost.failure}): {lost.rule}"
        for task in report.tasks
        for lost in task.overruled
    ]
    told = {task.reason for task in report.tasks}
    untold = problem_lines([problem for problem in problems if problem.reason not in told])
    titled = [
        ("Tests", list(_test_lines(report.tests)) if report.tests else []),
        ("Generated tests that were overruled", overruled),
        ("Decisions", decisions),
        ("Open problems", [*report.open_problems, *untold]),
        ("Deployment notes", list(report.deployment_notes)),
    ]
    return [(title, lines) for title, lines in titled if lines]


def _test_lines(tests: TestSummary) -> Iterator[str]:
    if tests.passed is not None:
        yield f"{tests.passed:,} passed, {len(tests.failed):,} failed, {tests.skipped:,} skipped"
    elif not tests.failed:
        yield "The test command succeeded, and did not say how many tests it ran."
    for name in tests.failed[:MAX_TESTS_NAMED]:
        yield f"failed{', as before' if name in tests.failed_before else ''}: {name}"
