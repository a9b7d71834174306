"""Reads another analyser's findings from its SARIF log, and maps them to the change's lines."""

import os
import posixpath
import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from stretto import UsageError
from stretto.teams.ratings import Severity
from stretto.teams.review.change import Change, Row, rows_of
from stretto.teams.review.findings import Category, Finding, quote
from stretto.teams.review.settings import ruff_rules
from stretto.teams.review.sources.files import json_in

T = TypeVar("T")

MAX_ANALYSIS_BYTES = 50_000_000
MAX_DEPTH = 64
MAX_MESSAGE_LENGTH = 1000

_ADVICE = "Have the analyser write SARIF 2.1.0 to a file of its own."
_DRIVE = re.compile(r"/?([A-Za-z]:/)")
_LEVELS: dict[str, Severity] = {"error": "high", "note": "low", "none": "low"}
_BANDS: tuple[tuple[float, Severity], ...] = ((9, "critical"), (7, "high"), (4, "medium"))
_TAGS: dict[Category, str] = {
    "security": r"secur|vulnerab|secret|owasp",
    "logic": r"logic|correctness|reliability|bug",
    "performance": r"performance|efficiency",
    "complexity": r"complexity",
    "naming": r"naming",
    "structure": r"structure|maintainability|design",
    "readability": r"readability|style|documentation",
}
# Their logs have neither tags nor levels.
_SECRET_SCANNERS = ("gitleaks", "trufflehog")
_CWE = re.compile(r"\bcwe[-/_: ]?0*(\d{1,5})\b")
_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{(\d{1,4})\}")
_LINK_TO_A_LOCATION = re.compile(r"(?<![\w\\])\[((?:[^\\\[\]]|\\.){1,200})\]\(\d+\)")


@dataclass(frozen=True)
class _Analysis:
    findings: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()
    """What was left out, and why."""
    failure: str | None = None
    """Set if the log says that the analyser did not finish, so that findings may be missing."""


@dataclass(frozen=True)
class _Omitted:
    why: str
    example: str


@dataclass(frozen=True)
class _LogPath:
    path: str
    root: str = ""
    """The absolute folder to which the log gave it as relative, if it did."""


class _Object(BaseModel):
    """A part of SARIF 2.1.0. Only the fields that say what was found, and where, are read."""

    model_config = ConfigDict(
        alias_generator=to_camel, coerce_numbers_to_str=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: object) -> object:
        # SARIF has none, but many tools write one for what they leave out.
        return {k: v for k, v in data.items() if v is not None} if isinstance(data, dict) else data


class _Message(_Object):
    text: str = ""
    markdown: str = ""
    id: str = ""
    arguments: tuple[str, ...] = ()


class _Reference(_Object):
    index: int = -1
    id: str = ""
    name: str = ""
    tool_component: "_Reference | None" = None


class _Configuration(_Object):
    level: str = ""


class _Rule(_Object):
    id: str = ""
    short_description: _Message = _Message()
    message_strings: dict[str, _Message] = {}
    default_configuration: _Configuration = _Configuration()
    properties: dict[str, Any] = {}


class _Component(_Object):
    name: str
    rules: tuple[_Rule, ...] = ()
    global_message_strings: dict[str, _Message] = {}

    @cached_property
    def rules_by_id(self) -> dict[str, _Rule]:
        return {rule.id: rule for rule in self.rules}


class _Tool(_Object):
    driver: _Component
    extensions: tuple[_Component, ...] = ()


class _ArtifactLocation(_Object):
    uri: str = ""
    uri_base_id: str = ""
    index: int = -1


class _Artifact(_Object):
    location: _ArtifactLocation | None = None


class _Region(_Object):
    start_line: int = 0
    end_line: int = 0
    end_column: int = 0


class _PhysicalLocation(_Object):
    artifact_location: _ArtifactLocation | None = None
    region: _Region | None = None


class _Location(_Object):
    physical_location: _PhysicalLocation | None = None


class _Suppression(_Object):
    status: str = "accepted"


class _Fix(_Object):
    description: _Message | None = None


class _Result(_Object):
    message: _Message
    rule_id: str = ""
    rule_index: int = -1
    rule: _Reference = _Reference()
    kind: str = "fail"
    level: str = ""
    baseline_state: str = ""
    locations: tuple[_Location, ...] = ()
    suppressions: tuple[_Suppression, ...] = ()
    fixes: tuple[_Fix, ...] = ()
    properties: dict[str, Any] = {}


class _Notification(_Object):
    level: str = "warning"
    message: _Message


class _Invocation(_Object):
    execution_successful: bool = True
    tool_execution_notifications: tuple[_Notification, ...] = ()
    tool_configuration_notifications: tuple[_Notification, ...] = ()


class _Run(_Object):
    tool: _Tool
    results: tuple[_Result, ...] | None = None
    invocations: tuple[_Invocation, ...] = ()
    artifacts: tuple[_Artifact, ...] = ()
    original_uri_base_ids: dict[str, _ArtifactLocation] = {}

    @property
    def name(self) -> str:
        return _shortened(self.tool.driver.name)

    def rule_of(self, result: _Result) -> tuple[_Component, _Rule]:
        """The rule, which is only an id if the log does not describe it, and where it is from."""
        reference = result.rule
        rule_id = result.rule_id or reference.id
        components = [self.tool.driver, *self.tool.extensions]
        if owner := reference.tool_component:
            named = (component for component in components if component.name == owner.name)
            components.insert(
                0, _item(self.tool.extensions, owner.index) or next(named, components[0])
            )
        indexed = _item(components[0].rules, max(result.rule_index, reference.index))
        if indexed and (not rule_id or f"{rule_id}/".startswith(f"{indexed.id}/")):
            return components[0], indexed
        for component in components:
            if rule := component.rules_by_id.get(rule_id):
                return component, rule
        return components[0], _Rule(id=rule_id)


class _Log(_Object):
    runs: tuple[_Run, ...] = ()


def _item(items: Sequence[T], index: int) -> T | None:
    return items[index] if 0 <= index < len(items) else None


def read_analysis(path: Path, change: Change, folder: Path | None) -> _Analysis:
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
        f"such as {_shortened(places[0])}."
        for why, places in examples.items()
    ]
    failures = list(filter(None, map(_failure, runs))) if runs else ["it holds no run"]
    if not failures:
        notes += [f"{path}: {r.name} reported: {e[0]}" for r in runs if (e := _errors(r))]
    failure = f"{path} is incomplete: {'; '.join(failures)}" if failures else None
    return _Analysis(tuple(findings), tuple(notes), failure)


def _read(path: Path) -> _Log:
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
        raise UsageError(f"{path} is SARIF {_shortened(version)}. {_ADVICE}")
    try:
        return _Log.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise UsageError(f"{path} is not SARIF at {place}: {first['msg']}. {_ADVICE}") from None


def _outcomes(
    run: _Run, rows: dict[str, list[Row]], unread: list[str], folder: Path | None
) -> Iterator[Finding | _Omitted]:
    results = (r for r in run.results or () if r.kind == "fail" and r.baseline_state != "absent")
    placed = [(result, list(_places(result, run))) for result in results]
    addresses = (address for _, places in placed for address, _ in places)
    meant = _resolve_paths(addresses, [*rows, *unread], folder)
    for result, places in placed:
        outcomes = [
            _outcome(result, run, address, region, meant[address], rows)
            for address, region in places
        ] or [_Omitted("without a file", run.rule_of(result)[1].id or result.message.text)]
        yield next((found for found in outcomes if isinstance(found, Finding)), outcomes[0])


def _places(result: _Result, run: _Run) -> Iterator[tuple[_LogPath, _Region]]:
    for location in result.locations:
        place = location.physical_location
        if place and place.artifact_location and (to := _log_path(place.artifact_location, run)):
            yield to, place.region or _Region()


def _outcome(
    result: _Result,
    run: _Run,
    address: _LogPath,
    region: _Region,
    files: list[str],
    rows: dict[str, list[Row]],
) -> Finding | _Omitted:
    if not files:
        return _Omitted("on files outside the change", address.path)
    if len(files) > 1:
        return _Omitted("whose path fits several changed files", address.path)
    (file,) = files
    if file not in rows:
        return _Omitted("on files that the review does not read", file)
    if region.start_line < 1:
        return _Omitted("without a line", file)
    if (row := _first_row(rows[file], region)) is None:
        return _Omitted("on lines that are not under review", f"{file}:{region.start_line}")
    if result.suppressions and all(s.status == "accepted" for s in result.suppressions):
        return _Omitted("that the analyser marks as suppressed", f"{file}:{row.number}")
    return _finding_of(result, run, file, row.number, quote(row.text))


def _first_row(rows: list[Row], region: _Region) -> Row | None:
    # The end column is not part of the region, so one that ends at column 1 has none of that line.
    last = max(region.start_line, region.end_line - (region.end_column == 1))
    position = bisect_left(rows, region.start_line, key=lambda row: row.number)
    return rows[position] if position < len(rows) and rows[position].number <= last else None


def _failure(run: _Run) -> str | None:
    if not all(invocation.execution_successful for invocation in run.invocations):
        return ": ".join([f"{run.name} says that its run failed", *_errors(run)[:1]])
    return f"{run.name} gave no list of results" if run.results is None else None


def _errors(run: _Run) -> list[str]:
    return [
        _shortened(notification.message.text)
        for call in run.invocations
        for notification in call.tool_configuration_notifications
        + call.tool_execution_notifications
        if notification.level == "error" and notification.message.text
    ]


def _log_path(location: _ArtifactLocation, run: _Run) -> _LogPath | None:
    if (
        not location.uri
        and (artifact := _item(run.artifacts, location.index))
        and artifact.location
    ):
        location = artifact.location
    if not location.uri:
        return None
    path, root = _path_in(location.uri), ""
    for _ in range(MAX_DEPTH):  # The bases may name each other in a cycle.
        base = run.original_uri_base_ids.get(location.uri_base_id)
        if base is None or path.startswith("/"):
            break
        location, prefix = base, _path_in(base.uri)
        path, root = posixpath.join(prefix, path), prefix
    return _LogPath(
        _normalised(path), _normalised(root).rstrip("/") if root.startswith("/") else ""
    )


def _resolve_paths(
    addresses: Iterable[_LogPath], files: Iterable[str], folder: Path | None
) -> dict[_LogPath, list[str]]:
    """For each address, the files that it may be. More than one means that it is ambiguous."""
    project = _Project(files, folder)
    candidates = {address: project.candidates(address.path) for address in set(addresses)}
    # A log has one root, and the paths that have a single candidate show which.
    roots = {root for found in candidates.values() if len(found) == 1 for root in found}
    meant = {}
    for address, found in candidates.items():
        likely = {root: file for root, file in found.items() if root in roots} or found
        if address.root and address.root in found:
            likely = {address.root: found[address.root]}
        outermost = (file for root, file in likely.items() if not _is_below(root, roots))
        meant[address] = [file for file in outermost if file]
    return meant


class _Project:
    """Matches a log's paths to the change's files. The analyser may have run on another machine."""

    def __init__(self, files: Iterable[str], folder: Path | None) -> None:
        self._folder = folder
        self._files = {_normalised(file): file for file in files}
        roots = (
            [_with_slashes(str(root)) for root in (folder.absolute(), folder.resolve())]
            if folder
            else []
        )
        self._roots = tuple(root.rstrip("/") + "/" for root in roots)
        self._files |= {
            _normalised(posixpath.join(root, path)): file
            for root in roots
            for path, file in self._files.items()
        }
        self._any_case = {path.casefold(): file for path, file in self._files.items()}

    def candidates(self, path: str) -> dict[str | None, str | None]:
        """By the root that each assumes, the changed file, or None for another of the project's."""
        if file := self._file(path, path):
            return {None: file}
        if not path.startswith("/") or (path.startswith(self._roots) and os.path.lexists(path)):
            return {}
        found: dict[str | None, str | None] = {}
        for slash in list(re.finditer("/", path))[-MAX_DEPTH:]:
            root, rest = path[: slash.start()], path[slash.end() :]
            if file := self._file(rest, path):
                found[root] = file
            elif not found and self._folder and _is_file(self._folder / rest):
                return {root: None}
        return found

    def _file(self, path: str, whole: str) -> str | None:
        is_windows = _DRIVE.match(whole)
        return self._files.get(path) or (is_windows and self._any_case.get(path.casefold())) or None


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # Such as a name that is too long.
        return False


def _is_below(root: str | None, roots: set[str | None]) -> bool:
    return root is not None and any(root[: s.start()] in roots for s in re.finditer("/", root))


def _path_in(uri: str) -> str:
    return _with_slashes(unquote(re.sub(r"(?i)^file:(//(?![a-z]:)[^/]*|//)?", "", uri)))


def _with_slashes(path: str) -> str:
    """With forward slashes, and one before a drive, so that every absolute path starts with one."""
    path = path.replace("\\", "/")
    return f"/{path.lstrip('/')}" if _DRIVE.match(path) else path


def _normalised(path: str) -> str:
    return unicodedata.normalize("NFC", posixpath.normpath(_with_slashes(path)))


def _finding_of(result: _Result, run: _Run, file: str, line: int, quote: str) -> Finding:
    component, rule = run.rule_of(result)
    tool = "-".join(run.tool.driver.name.lower().split()) or "analyser"
    severity, category, cwe = _rating(result, rule, tool)
    fixes = (fix.description.text for fix in result.fixes if fix.description)
    return Finding(
        file=file,
        line=line,
        severity=severity,
        category=category,
        cwe=cwe,
        message=_shortened(_message(result, rule, component)),
        quote=quote,
        suggestion=_shortened(next(fixes, "")),
        evidence="analyser",
        rule=_shortened(f"{tool}/{rule.id}" if rule.id else tool),
    )


def _shortened(text: str) -> str:
    # JSON can spell half a surrogate pair, which no store or terminal takes.
    text = " ".join(text.encode(errors="replace").decode().split())
    return text if len(text) <= MAX_MESSAGE_LENGTH else text[: MAX_MESSAGE_LENGTH - 1] + "…"


def _rating(result: _Result, rule: _Rule, tool: str) -> tuple[Severity, Category, str | None]:
    # Ruff calls everything an error, and what it finds here must merge with what it finds for us.
    if tool == "ruff" and (known := ruff_rules().get(rule.id)):
        return known.severity, known.category, known.cwe
    tags = " ".join(str(owner.properties.get("tags", "")) for owner in (result, rule)).lower()
    cwe = f"CWE-{number[1]}" if (number := _CWE.search(tags)) else None
    level = result.level or rule.default_configuration.level
    severity = _LEVELS.get(level, "medium")
    if (score := _security_score(result) or _security_score(rule)) > 0:
        return next((name for least, name in _BANDS if score >= least), "low"), "security", cwe
    if tool in _SECRET_SCANNERS:
        return severity if level else "high", "security", cwe or "CWE-798"
    tagged = (category for category, words in _TAGS.items() if re.search(rf"\b({words})", tags))
    untagged: Category = "security" if cwe else "readability" if severity == "low" else "logic"
    return severity, next(tagged, untagged), cwe


def _security_score(owner: _Result | _Rule) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        return float(owner.properties.get("security-severity", 0))
    return 0


def _message(result: _Result, rule: _Rule, component: _Component) -> str:
    message = result.message
    stored = rule.message_strings.get(message.id) or component.global_message_strings.get(
        message.id
    )
    given = message.text or (stored and stored.text) or message.markdown
    text = given or rule.short_description.text or rule.id

    def filled(match: re.Match[str]) -> str:
        if match[1] is None:
            return match[0][0]
        argument = _item(message.arguments, int(match[1]))
        return match[0] if argument is None else argument[:MAX_MESSAGE_LENGTH]

    text = _LINK_TO_A_LOCATION.sub(r"\1", text[: 2 * MAX_MESSAGE_LENGTH])
    # Few tools double the braces of a message without arguments, and `{{ name }}` is common code.
    return _PLACEHOLDER.sub(filled, text) if message.arguments or stored else text
