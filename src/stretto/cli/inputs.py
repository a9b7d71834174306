"""Reads the INPUT of `stretto run`: text, JSON, `@file` or `-`."""

import json
import re
import sys
from pathlib import Path
from typing import Any, BinaryIO

from pydantic import ValidationError

from stretto import UsageError
from stretto.agents.sketch import sketch
from stretto.core import Schema, explain
from stretto.documents.text import decode

MAX_INPUT_BYTES = 200_000_000
_STARTS_AS_JSON = re.compile(r'\s*(\[\s*)*(\{\s*"|\[\s*")')


def read_input(argument: str, takes: Any, encoding: str | None) -> Any:
    """The value that a flow of the input type `takes` is given."""
    is_inline = argument != "-" and not argument.startswith("@")
    text = argument if is_inline else _read(argument, encoding)
    must_be_json = not is_inline and argument.lower().endswith(".json")
    try:
        value = json.loads(text, parse_constant=int)  # Which refuses NaN and Infinity.
    except RecursionError:
        raise UsageError("The input is nested too deeply.") from None
    except ValueError as error:
        if takes is not str and (must_be_json or _STARTS_AS_JSON.match(text)):
            raise UsageError(f"The input is not valid JSON: {error}.") from None
        value = text
    if takes is str and not isinstance(value, str):
        value = text
    schema: Schema[Any] = Schema(takes)
    try:
        return schema.read(json.dumps(value))
    except ValidationError as error:
        raise UsageError(
            f"The input does not fit the flow: {explain(error)}. It takes: "
            f"{sketch(schema.json_schema)}"
        ) from None


def _read(argument: str, encoding: str | None) -> str:
    if argument == "-":
        return _text_in(sys.stdin.buffer, "Standard input", encoding)
    try:
        with Path(argument[1:]).expanduser().open("rb") as file:
            return _text_in(file, argument[1:], encoding)
    except OSError as error:
        raise UsageError(
            f"{argument[1:]} cannot be read: {error.strerror}. To pass text that starts with @, "
            "write it as a JSON string."
        ) from None


def _text_in(file: BinaryIO, name: str, encoding: str | None) -> str:
    if len(data := file.read(MAX_INPUT_BYTES + 1)) > MAX_INPUT_BYTES:
        raise UsageError(f"{name} is over the limit of {MAX_INPUT_BYTES // 10**6} MB.")
    if (text := decode(data, encoding)) is None:
        raise UsageError(f"{name} is not text. If it is, name its encoding with --encoding.")
    if not text.strip():
        raise UsageError(f"{name} is empty.")
    return re.sub(r"\r\n?", "\n", text)
