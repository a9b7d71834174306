"""A build's report, for a terminal."""

import sys
from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.text import Text

from stretto import Result
from stretto.cli.terminal import console, one_line, safe, spend
from stretto.documents.printing import printable
from stretto.teams.build import Report, wording
from stretto.teams.build.report import TaskReport

_COLOURS = {"waiting": "cyan", "incomplete": "red", "passed": "green", "not passed": "yellow"}
_STATE_STYLES = {"merged": "green", "accepted": "yellow", "failed": "red", "skipped": "dim"}


def print_report(report: Report, result: Result[Report]) -> None:
    out = console()
    standing = wording.standing(report, result.status)
    badge = Text(f" {standing.upper()} ", f"bold reverse {_COLOURS[standing]}")
    out.print(Text.assemble(badge, "  ", one_line(report.summary)), soft_wrap=True)
    changes = (f"{change.file}  +{change.added} -{change.removed}" for change in report.changes)
    _section(out, "Tasks", (line for task in report.tasks for line in _task_lines(task)))
    _section(out, "Changes", changes)
    for title, told in wording.accounts(report, result.problems):
        _section(out, title, told)
    out.print(
        Text("\n") + one_line(f"Run {result.id}: {result.status}, {spend(result.usage)}", "dim")
    )
    if report.diff:
        # Last and unwrapped, so that `git apply` can read it from a pipe.
        lines = report.diff.split("\r\n")
        print("\n" + ("\n" if sys.stdout.isatty() else "\r\n").join(map(printable, lines)), end="")


def _task_lines(each: TaskReport) -> Iterator[Text]:
    state = Text(f"{each.state:<9}", _STATE_STYLES[each.state])
    line = state + one_line(f"{each.task.id}: {each.task.description}")
    yield line + Text(f" ({wording.effort(each)})", "dim") if each.tried else line
    if each.state in ("failed", "accepted"):
        yield from (one_line(f"         {tried}", "dim") for tried in each.tried)


def _section(out: Console, title: str, lines: Iterable[str | Text]) -> None:
    for position, line in enumerate(lines):
        if not position:
            out.print(Text(f"\n{title}", "bold"))
        text = line if isinstance(line, Text) else safe(line.replace("\n", "\n    "))
        out.print(Text("  ") + text, soft_wrap=True)
