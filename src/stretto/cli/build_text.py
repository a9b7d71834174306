"""A build's report, for a terminal."""

import sys
from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.text import Text

from stretto import Result, Status
from stretto.cli.terminal import console, count, one_line, safe, spend
from stretto.documents.printing import printable
from stretto.teams.build import Report
from stretto.teams.build.report import TaskReport, TestSummary
from stretto.teams.review.views.accounts import problem_lines

MAX_TESTS_NAMED = 10
_STATE_STYLES = {"merged": "green", "accepted": "yellow", "failed": "red", "skipped": "dim"}


def print_report(report: Report, result: Result[Report]) -> None:
    out = console()
    out.print(
        Text.assemble(_badge(report, result.status), "  ", one_line(report.summary)), soft_wrap=True
    )
    changes = (f"{change.file}  +{change.added} -{change.removed}" for change in report.changes)
    decisions = (
        f"{each.question} {'Answered' if each.by == 'person' else 'Assumed'}: {each.answer}"
        for each in report.decisions
    )
    overruled = (
        f"{lost.test} ({lost.failure}): {lost.rule}"
        for task in report.tasks
        for lost in task.overruled
    )
    told = {task.reason for task in report.tasks}
    problems = problem_lines([problem for problem in result.problems if problem.reason not in told])
    _section(out, "Tasks", (line for task in report.tasks for line in _task_lines(task)))
    _section(out, "Changes", changes)
    _section(out, "Tests", _test_lines(report.tests) if report.tests else ())
    _section(out, "Generated tests that were overruled", overruled)
    _section(out, "Decisions", decisions)
    _section(out, "Open problems", [*report.open_problems, *problems])
    _section(out, "Deployment notes", report.deployment_notes)
    out.print(
        Text("\n") + one_line(f"Run {result.id}: {result.status}, {spend(result.usage)}", "dim")
    )
    if report.diff:
        # Last and unwrapped, so that `git apply` can read it from a pipe.
        lines = report.diff.split("\r\n")
        print("\n" + ("\n" if sys.stdout.isatty() else "\r\n").join(map(printable, lines)), end="")


def _badge(report: Report, status: Status) -> Text:
    if status is Status.WAITING:
        return Text(" WAITING ", "bold reverse cyan")
    if status is not Status.OK:
        return Text(" INCOMPLETE ", "bold reverse red")
    if report.passed:
        return Text(" PASSED ", "bold reverse green")
    return Text(" NOT PASSED ", "bold reverse yellow")


def _task_lines(each: TaskReport) -> Iterator[Text]:
    state = Text(f"{each.state:<9}", _STATE_STYLES[each.state])
    effort = "first pass" if each.first_pass else count(each.rounds, "repair round")
    line = state + one_line(f"{each.task.id}: {each.task.description}")
    yield line + Text(f" ({effort})", "dim") if each.tried else line
    if each.state in ("failed", "accepted"):
        yield from (one_line(f"         {tried}", "dim") for tried in each.tried)


def _test_lines(tests: TestSummary) -> Iterator[str]:
    if tests.passed is not None:
        yield f"{tests.passed:,} passed, {len(tests.failed):,} failed, {tests.skipped:,} skipped"
    elif not tests.failed:
        yield "The test command succeeded, and did not say how many tests it ran."
    for name in tests.failed[:MAX_TESTS_NAMED]:
        yield f"failed{', as before' if name in tests.failed_before else ''}: {name}"


def _section(out: Console, title: str, lines: Iterable[str | Text]) -> None:
    for position, line in enumerate(lines):
        if not position:
            out.print(Text(f"\n{title}", "bold"))
        text = line if isinstance(line, Text) else safe(line.replace("\n", "\n    "))
        out.print(Text("  ") + text, soft_wrap=True)
