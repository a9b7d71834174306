"""Reads cases, and refuses before anything is spent those that could not work."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from stretto.agents.prompt import field_names
from stretto.core import Schema, Status, Step, UsageError, canonical, explain
from stretto.core.files import SUFFIXES, File, as_input
from stretto.core.schemas import sketch
from stretto.core.values import digest
from stretto.documents.strict_json import read_json
from stretto.documents.text import read_text
from stretto.documents.yaml_file import MAX_DEPTH, Place, YamlFile, likely
from stretto.evaluation.expectations import EXPECT, OPERATORS, Expectation

MAX_BYTES = 50_000_000

_NEXT_VALUE = re.compile(r"[^\s,]")


@dataclass(frozen=True)
class Entry:
    """A case as it was written."""

    value: Any
    path: Path
    line_of: Callable[[Place], int]

    def error(self, place: Place, message: str) -> UsageError:
        key = f"{'.'.join(map(str, place))}: " if place else ""
        return UsageError(f"{self.path}, line {self.line_of(place)}: {key}{message}")


def read_entries(path: Path, encoding: str | None) -> list[Entry]:
    if path.suffix.lower() in (".yaml", ".yml"):
        entries = list(_yaml_entries(YamlFile(path, encoding)))
    elif path.suffix.lower() in (".jsonl", ".ndjson", ".json"):
        entries = list(_json_entries(path, read_text(path, encoding, MAX_BYTES)))
    else:
        raise UsageError(f"{path} is no case file. Name a .jsonl, .json or .yaml file.")
    if not entries:
        raise UsageError(f"{path} has no cases.")
    return entries


def _yaml_entries(file: YamlFile) -> Iterator[Entry]:
    if not isinstance(file.value, list | None):
        raise file.error((), "the file must be a list of cases. Start each one with: - input: ...")
    for position, value in enumerate(file.value or ()):
        yield Entry(value, file.path, partial(_line_within, file, position))


def _line_within(file: YamlFile, position: int, place: Place) -> int:
    return file.line_of((position, *place))


def _json_entries(path: Path, text: str) -> Iterator[Entry]:
    """The items of one array, or else values that follow each other, as in JSON Lines."""
    line, counted, position, end = 1, 0, 0, len(text)
    try:
        if text.lstrip().startswith("["):
            json.loads(text)  # For its syntax. The items are read one by one, for their lines.
            position, end = text.index("[") + 1, text.rindex("]")
        while found := _NEXT_VALUE.search(text, position, end):
            line, counted = line + text.count("\n", counted, found.start()), found.start()
            _, position = json.JSONDecoder().raw_decode(text, found.start())
            value = read_json(text[found.start() : position])
            if _is_deeper_than(value, MAX_DEPTH):
                raise RecursionError
            yield Entry(value, path, partial(_always, line))
    except json.JSONDecodeError as error:
        # A line that was cut short is noticed on the next one, or at the end of the file.
        at = len(text[: error.pos].rstrip()) if "delimiter" in error.msg else error.pos
        line = text.count("\n", 0, min(at, len(text.rstrip()))) + 1
        fault = error.msg.removesuffix(" at").removesuffix(" starting")
        raise UsageError(f"{path}, line {line}: this is not valid JSON ({fault}).") from None
    except RecursionError:
        raise UsageError(f"{path}, line {line}: it is nested more than {MAX_DEPTH} deep.") from None
    except ValueError as error:
        raise UsageError(f"{path}, line {line}: {error}.") from None


def _is_deeper_than(value: object, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return depth == 0 or any(_is_deeper_than(item, depth - 1) for item in items)


def _always(line: int, _: Place) -> int:
    return line


KEYS = ("id", "name", "input", "file", *OPERATORS, "status", "data", "deps")
WITH_OUTPUT = (Status.OK, Status.DEGRADED)
ENDINGS = (*WITH_OUTPUT, Status.FAILED, Status.WAITING)
MAX_DERIVED_ID = 40


@dataclass(frozen=True)
class EvalCase:
    """A case, as a scoring function gets it."""

    id: str
    input: Any
    """Of the type that the team takes."""
    data: Any = None
    """Whatever the case holds for the scoring function."""
    status: Status = Status.OK
    expectations: tuple[Expectation, ...] = ()
    deps: Any = None


def read_cases(
    path: Path,
    flow: Step[Any, Any],
    *,
    encoding: str | None,
    scored: bool,
    read_deps: Callable[[object], Any] = lambda given: given,
) -> list[EvalCase]:
    """Every case of the file. Unless they are `scored`, each must check something itself."""
    takes, gives = Schema[Any](flow.takes), Schema[Any](flow.gives)
    cases: list[EvalCase] = []
    lines: dict[str, int] = {}
    for entry in read_entries(path, encoding):
        _check_keys(entry, scored)
        case = EvalCase(
            input=_input(entry, takes, encoding),
            id=_id(entry),
            data=entry.value.get("data"),
            status=_status(entry),
            expectations=_expectations(entry, gives),
            deps=_deps(entry, read_deps),
        )
        if case.id in lines:
            fault = f"{case.id!r} is also the id of the case on line {lines[case.id]}."
            raise entry.error((), f"{fault} Give each an id of its own.")
        lines[case.id] = entry.line_of(())
        cases.append(case)
    return cases


def _check_keys(entry: Entry, scored: bool) -> None:
    fields = entry.value
    if not isinstance(fields, dict):
        raise entry.error((), "a case is a mapping, with the keys input and expect.")
    for key in fields:
        if key not in KEYS:
            raise entry.error((key,), f"a case has no such key. {likely(key, KEYS)}")
    for one, other in (("id", "name"), ("input", "file")):
        if one in fields and other in fields:
            raise entry.error((other,), f"give {one} or {other}, not both.")
    if fields.get("input") is None and "file" not in fields:
        raise entry.error((), "the case has no input. Give input, or file.")
    if not (scored or fields.keys() & {*OPERATORS, "status"}):
        fix = f"Give {', '.join(OPERATORS)} or status, or use --score."
        raise entry.error((), f"the case checks nothing. {fix}")
    try:
        canonical(fields)
    except UsageError as error:
        raise entry.error((), f"{error}.") from None


def _id(entry: Entry) -> str:
    for key in ("id", "name", "file"):
        if key in entry.value:
            given = entry.value[key]
            if type(given) not in (str, int) or not str(given).strip():
                raise entry.error((key,), "this must be text, or a whole number.")
            return str(given).strip()
    # From the input and not the position, so that a new case renames none in the baseline.
    value = entry.value["input"]
    words = " ".join((value if isinstance(value, str) else canonical(value)).split())
    if 0 < len(words) <= MAX_DERIVED_ID and (words == value or not isinstance(value, str)):
        return words
    return f"{words[:MAX_DERIVED_ID]}~{digest(canonical(value))[:8]}"


def _input(entry: Entry, takes: Schema[Any], encoding: str | None) -> Any:
    key = "file" if "file" in entry.value else "input"
    given = _file_input(entry, encoding) if key == "file" else entry.value[key]
    try:
        value = takes.parse_input(json.dumps(given))
        canonical(value)
    except ValidationError as error:
        fault = f"it does not fit: {explain(error)}. The team takes: {sketch(takes.json_schema)}"
        raise entry.error((key,), fault) from None
    except UsageError as error:
        raise entry.error((key,), f"{error}.") from None
    if isinstance(given, dict) and not isinstance(value, File):
        # Validation lets a misspelt optional field by without a word.
        _check_fields(entry, key, given, _fields_of(takes), "input")
    return value


def _deps(entry: Entry, read: Callable[[object], Any]) -> Any:
    try:
        return None if entry.value.get("deps") is None else read(entry.value["deps"])
    except UsageError as error:
        raise entry.error(("deps",), str(error)) from None


def _file_input(entry: Entry, encoding: str | None) -> Any:
    if not isinstance(name := entry.value["file"], str) or "\0" in name:
        raise entry.error(("file",), "this must be a path, from the folder of the case file.")
    path = entry.path.parent / name.replace("\\", "/")
    try:
        if path.suffix.lower() in SUFFIXES:
            return as_input(File.read(path))
        text = read_text(path, encoding, MAX_BYTES)
        return read_json(text) if path.suffix.lower() == ".json" else text
    except UsageError as error:
        raise entry.error(("file",), str(error)) from None
    except (ValueError, RecursionError) as error:
        raise entry.error(("file",), f"{path} is not valid JSON: {error}.") from None


def _status(entry: Entry) -> Status:
    given = entry.value.get("status", Status.OK)
    if given not in ENDINGS:
        fix = likely(str(given), [ending.value for ending in ENDINGS])
        raise entry.error(("status",), f"no run ends so. {fix}")
    if given not in WITH_OUTPUT and entry.value.keys() & set(OPERATORS):
        raise entry.error(("status",), f"a {given} run has no output, so check its status alone.")
    return Status(given)


def _expectations(entry: Entry, gives: Schema[Any]) -> tuple[Expectation, ...]:
    expectations = [Expectation(key, entry.value[key]) for key in entry.value if key in OPERATORS]
    for expectation in expectations:
        operator, wanted = expectation.operator, expectation.wanted
        for place, mistake in expectation.mistakes():
            raise entry.error((operator, *place), mistake)
        if isinstance(wanted, dict):
            _check_fields(entry, operator, wanted, _fields_of(gives), "output")
        parts = wanted if isinstance(wanted, list) and operator != EXPECT else [wanted]
        if gives.annotation is str and not all(isinstance(part, str) for part in parts):
            raise entry.error((operator,), "the output is text, and this is not. Put it in quotes.")
    return tuple(expectations)


def _fields_of(schema: Schema[Any]) -> list[str] | None:
    """By name and by alias. None if it may have any."""
    names = field_names(schema.annotation)
    if not names:
        return None if names is None else []
    declared = schema.json_schema
    if declared.get("additionalProperties") or "patternProperties" in declared:
        return None
    return sorted({*names, *declared["properties"]}) if "properties" in declared else None


def _check_fields(
    entry: Entry, key: str, given: Collection[str], known: list[str] | None, side: str
) -> None:
    for field in given:
        if known is not None and field not in known:
            fix = f"Write {field} beside {key}." if field in KEYS else likely(field, known)
            raise entry.error((key, field), f"the {side} has no such field. {fix}")
