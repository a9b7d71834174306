"""What another analyser found on the lines under review, from its SARIF log."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from stretto import UsageError
from stretto.teams.review.analysers.sarif_log import Log, Region, Result, Run
from stretto.teams.review.analysers.sarif_paths import Address, address_of, files_meant
from stretto.teams.review.analysers.sarif_results import finding_of, shortened
from stretto.teams.review.change import Change, Row, rows_of
from stretto.teams.review.findings import Finding, quote
from stretto.teams.review.sources.baseline import json_in

MAX_ANALYSIS_BYTES = 50_000_000
_ADVICE = "Have the analyser write SARIF 2.1.0 to a file of its own."


@dataclass(frozen=True)
class Analysis:
    findings: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()
    """What was left out, and why."""
    failure: str | None = None
    """Set if the log says that the analyser did not finish, so that findings may be missing."""


@dataclass(frozen=True)
class _LeftOut:
    why: str
    example: str


def read_analysis(path: Path, change: Change, folder: Path | None) -> Analysis:
    runs = _read(path).runs
    rows = {
        file.path: [
            row for passage in file.passages for row in rows_of(passage) if row.under_review
        ]
        for file in change.files
    }
    unread = [entry.file for entry in change.unread]
    findings: list[Finding] = []
    examples: defaultdict[str, list[str]] = defaultdict(list)
    for run in runs:
        for outcome in _outcomes(run, rows, unread, folder):
            if isinstance(outcome, Finding):
                findings.append(outcome)
            else:
                examples[outcome.why].append(outcome.example)
    notes = [
        f"{path}: left out {len(places):,} result{'s' * (len(places) > 1)} {why}, "
        f"such as {shortened(places[0])}."
        for why, places in examples.items()
    ]
    failures = list(filter(None, map(_failure, runs))) if runs else ["it holds no run"]
    if not failures:
        notes += [f"{path}: {_name(r)} reported: {e[0]}" for r in runs if (e := _errors(r))]
    failure = f"{path} is incomplete: {'; '.join(failures)}" if failures else None
    return Analysis(tuple(findings), tuple(notes), failure)


def _read(path: Path) -> Log:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_ANALYSIS_BYTES + 1)
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from None
    if len(data) > MAX_ANALYSIS_BYTES:
        raise UsageError(
            f"{path} is over the limit of {MAX_ANALYSIS_BYTES // 10**6} MB. "
            "Run the analyser on the changed files only."
        )
    document = json_in(data, str(path), _ADVICE)
    if not isinstance(document, dict) or "runs" not in document:
        raise UsageError(f"{path} is JSON, but not SARIF: it has no `runs`. {_ADVICE}")
    if not (version := str(document.get("version", "2.1"))).startswith("2.1"):
        raise UsageError(f"{path} is SARIF {shortened(version)}. {_ADVICE}")
    try:
        return Log.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise UsageError(f"{path} is not SARIF at {place}: {first['msg']}. {_ADVICE}") from None


def _outcomes(
    run: Run, rows: dict[str, list[Row]], unread: list[str], folder: Path | None
) -> Iterator[Finding | _LeftOut]:
    results = (r for r in run.results or () if r.kind == "fail" and r.baseline_state != "absent")
    placed = [(result, list(_places(result, run))) for result in results]
    addresses = (address for _, places in placed for address, _ in places)
    meant = files_meant(addresses, [*rows, *unread], folder)
    for result, places in placed:
        outcomes = [
            _outcome(result, run, address, region, meant[address], rows)
            for address, region in places
        ] or [_LeftOut("without a file", run.rule_of(result)[1].id or result.message.text)]
        yield next((found for found in outcomes if isinstance(found, Finding)), outcomes[0])


def _places(result: Result, run: Run) -> Iterator[tuple[Address, Region]]:
    for location in result.locations:
        place = location.physical_location
        if place and place.artifact_location and (to := address_of(place.artifact_location, run)):
            yield to, place.region or Region()


def _outcome(
    result: Result,
    run: Run,
    address: Address,
    region: Region,
    files: list[str],
    rows: dict[str, list[Row]],
) -> Finding | _LeftOut:
    if not files:
        return _LeftOut("on files outside the change", address.path)
    if len(files) > 1:
        return _LeftOut("whose path fits several changed files", address.path)
    (file,) = files
    if file not in rows:
        return _LeftOut("on files that the review does not read", file)
    if region.start_line < 1:
        return _LeftOut("without a line", file)
    if (row := _first_row(rows[file], region)) is None:
        return _LeftOut("on lines that are not under review", f"{file}:{region.start_line}")
    if result.suppressions and all(s.status == "accepted" for s in result.suppressions):
        return _LeftOut("that the analyser marks as suppressed", f"{file}:{row.number}")
    return finding_of(result, run, file, row.number, quote(row.text))


def _first_row(rows: list[Row], region: Region) -> Row | None:
    # The end column is not part of the region, so one that ends at column 1 has none of that line.
    last = max(region.start_line, region.end_line - (region.end_column == 1))
    position = bisect_left(rows, region.start_line, key=lambda row: row.number)
    return rows[position] if position < len(rows) and rows[position].number <= last else None


def _failure(run: Run) -> str | None:
    if not all(invocation.execution_successful for invocation in run.invocations):
        return ": ".join([f"{_name(run)} says that its run failed", *_errors(run)[:1]])
    return f"{_name(run)} gave no list of results" if run.results is None else None


def _errors(run: Run) -> list[str]:
    return [
        shortened(notification.message.text)
        for call in run.invocations
        for notification in call.tool_configuration_notifications
        + call.tool_execution_notifications
        if notification.level == "error" and notification.message.text
    ]


def _name(run: Run) -> str:
    return shortened(run.tool.driver.name)
