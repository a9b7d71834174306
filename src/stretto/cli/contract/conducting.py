"""Starts or resumes a contract review, and writes its report."""

import sys

from stretto import Result, Status
from stretto.cli.contract.delivery import Delivery
from stretto.cli.exit_codes import Exit
from stretto.cli.flags import (
    Format,
)
from stretto.cli.running.launch import Invocation, Launch
from stretto.cli.terminal import console
from stretto.core import Schema
from stretto.report import to_markdown, to_terminal
from stretto.teams.contract import Matter, Report, calls_needed, contract, formats
from stretto.teams.contract.team import unfinished
from stretto.teams.ratings import PASSING

TARGET = "contract"


def conduct(
    invocation: Invocation, matter: Matter, exit_zero: bool, original: bytes | None = None
) -> Exit:
    """`original` is the Word file that a redline marks up, if it is at hand."""
    launch = invocation.launch
    budget = launch.budget.build(calls_needed(matter, launch.build_model().profile))
    with invocation.execute(contract, matter, budget, calls_model=True) as result:
        return conclude(invocation, matter, exit_zero, original, result)


def conclude(
    invocation: Invocation,
    matter: Matter,
    exit_zero: bool,
    original: bytes | None,
    result: Result[Report],
) -> Exit:
    if result.status in (Status.OK, Status.DEGRADED):
        report = result.output
    else:
        report = unfinished(matter, result.problems[-1].reason)

    # Printed first, so that no failure to write a file loses the report.
    _print(report, result, invocation.format)
    delivery, written = delivery_of(invocation.launch), []
    if delivery.html:
        page = formats.html_page(report, result)
        written.append(delivery.write_page(page, report.language))
    if delivery.redline:
        written.append(delivery.write_redline(report, result, original))
    # A scanned page degrades a run too, and no resume can read it.
    if any(problem.kind not in ("degraded", "warning") for problem in result.problems):
        invocation.advise(result)
    if result.status is not Status.OK or not all(written):
        return Exit.INCOMPLETE
    return Exit.YES if exit_zero or report.verdict in PASSING else Exit.NO


def delivery_of(launch: Launch) -> Delivery:
    return Schema[Delivery](Delivery).check(launch.delivery)


def _print(report: Report, result: Result[Report], format: Format) -> None:
    match format:
        case "text":
            to_terminal(formats.document(report, result), console())
        case "json":
            print(formats.json_report(report, result))
        case "markdown":
            print(to_markdown(formats.document(report, result)))
        case "html":  # The page says that it is UTF-8, whatever the terminal's encoding is.
            sys.stdout.buffer.write(formats.html_page(report, result).encode())
