"""Finds the entries of a case file, each with its line."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from stretto.core import UsageError
from stretto.documents.strict_json import read_json
from stretto.documents.text import read_text
from stretto.documents.yaml_file import MAX_DEPTH, Place, YamlFile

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
