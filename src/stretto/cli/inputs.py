"""Reads the INPUT of `stretto run`: text, JSON, `@file` or `-`."""

import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, BinaryIO

from pydantic import ValidationError

from stretto import File, Team, UsageError
from stretto.cli.terminal import standard_input, tell
from stretto.coordination.answers import require_text
from stretto.core import Schema, explain
from stretto.core.files import SIGNATURE_BYTES, as_input, by_id, is_schema, recognised
from stretto.core.schemas import sketch
from stretto.documents.strict_json import read_json
from stretto.documents.text import read_text, text_in, with_plain_ends

MAX_INPUT_BYTES = 200_000_000
_TEXT_FILES = (".txt", ".md")
# Also with the wrong quotes, or with none, as a Windows shell leaves it.
_STARTS_AS_JSON = re.compile(r"""[\s\[]*(\{\s*(["'“]|\w+\s*:)|\[\s*(["'“]|-?[\d.]+\s*,))""")
_A_FILE = "@ and the name of a file that exists"
_OPTION = re.compile(r"--[a-z][\w-]*(=.*)?")


def input_for(team: Team, argument: str, encoding: str | None) -> Any:
    """The input of a team's flow. A file of a kind that the team reads goes to it whole."""
    name = argument.removeprefix("@")
    if argument.startswith("@") and any(fnmatch(name.lower(), kind) for kind in team.file_types):
        with _opened(name) as file:
            if len(data := file.read(MAX_INPUT_BYTES + 1)) > MAX_INPUT_BYTES:
                raise UsageError(f"{name} is over the limit of {MAX_INPUT_BYTES // 10**6} MB.")
        return team.read_files({name: data})
    return team.read_request(_read_request(argument, team.request_type, encoding))


def deps_for(team: Team, argument: str, encoding: str | None) -> Any:
    """From JSON or `@file`."""
    require_text(argument, "--deps")
    text = _read(argument, encoding) if argument.startswith("@") else argument
    try:
        return team.read_deps(read_json(text))
    except UsageError:
        raise
    except (ValueError, RecursionError) as error:
        example = """--deps '{"user": "ann"}' or --deps @user.json"""
        raise UsageError(f"The deps are not valid JSON: {error}. Write {example}") from None


def _read_request(argument: str, takes: Any, encoding: str | None) -> Any:
    # To take `-` as the input, the parser has to take a mistyped option too.
    if _OPTION.fullmatch(argument):
        raise UsageError(f"Unknown option: {argument}. See: stretto run --help")
    is_inline = argument != "-" and not argument.startswith("@")
    if is_inline:
        _vet_inline(argument)
    schema: Schema[Any] = Schema(takes)
    if argument.startswith("@") and (whole := _as_a_file(argument[1:], schema)):
        return whole
    text = argument if is_inline else _read(argument, encoding)
    file = "" if is_inline else argument.lower()
    takes_any_text = takes in (str, str | None)
    if file.endswith(_TEXT_FILES) or (takes_any_text and file and not file.endswith(".json")):
        with suppress(ValidationError):
            return schema.parse_input(json.dumps(text))
    readings, fault = [text], None
    try:
        readings.insert(0, read_json(text))
    except RecursionError:
        raise UsageError("The input is nested too deeply.") from None
    except ValueError as error:
        fault = f"The input is not valid JSON: {error}."
        if not takes_any_text and file.endswith(".json"):
            raise UsageError(fault) from None
        if takes in (object, Any) and _STARTS_AS_JSON.match(text):
            raise UsageError(f"{fault} If it is text, give it as @FILE.txt.") from None
    # Only what the user typed may name a file. JSON from elsewhere could name their keys.
    if is_inline and '"@' in text and not fault:
        pictures, every = (
            _with_files(readings[0], test) for test in (_is_a_picture, os.path.isfile)
        )
        readings = [pictures, readings[0], every, text]
    misfits = []
    for reading in readings:
        try:
            value = schema.parse_input(json.dumps(reading))
        except ValidationError as error:
            misfits.append(f"The input does not fit the flow: {explain(error)}.")
            continue
        _tell_of_unknown_fields(reading, schema)
        return value
    reason = fault if fault and text.lstrip().startswith(("{", "[")) else misfits[0]
    raise UsageError(f"{reason} The flow takes: {sketch(by_id(schema.json_schema, _A_FILE))}")


def _as_a_file(name: str, schema: Schema[Any]) -> Any:
    """The input as a `File`, if it is a picture or a PDF, or if the flow takes only files."""
    if not (is_schema(schema.json_schema) or _is_a_picture(name)):
        return None
    file = File.read(os.path.expanduser(name))  # noqa: PTH111
    for value in (file, [file]):
        with suppress(ValidationError):
            return schema.check(value)
    wanted = sketch(by_id(schema.json_schema, _A_FILE))
    raise UsageError(f"{name} is {file.media_type}, and no text. The flow takes: {wanted}")


def _is_a_picture(name: str) -> bool:
    """Or a PDF. A pipe is not read, since that would use it up."""
    path = os.path.expanduser(name)  # noqa: PTH111
    if not os.path.isfile(path):  # noqa: PTH113
        return False
    with _opened(path) as file:
        return recognised(file.read(SIGNATURE_BYTES)) is not None


def _with_files(given: object, is_meant: Callable[[str], bool]) -> Any:
    """With the file in place of each "@NAME" within it."""

    def within(part: object) -> object:
        if not (isinstance(part, str) and part.startswith("@")):
            return _with_files(part, is_meant)
        name = os.path.expanduser(part[1:])  # noqa: PTH111
        return as_input(File.read(name)) if is_meant(name) else part

    if isinstance(given, dict):
        return {key: within(part) for key, part in given.items()}
    return list(map(within, given)) if isinstance(given, list) else given


def _tell_of_unknown_fields(given: object, schema: Schema[Any]) -> None:
    """A type may drop them, as pydantic does by default, and a typo must not go unseen."""
    known = schema.json_schema.get("properties")
    if isinstance(given, dict) and known and not schema.json_schema.get("additionalProperties"):
        own = {*known, *getattr(schema.annotation, "model_fields", ())}
        if unknown := [name for name in given if name not in own]:
            tell(f"The input's type has no field {', '.join(unknown)}. It has: {', '.join(known)}")


def _vet_inline(argument: str) -> None:
    require_text(argument, "The input")
    if not argument.strip():  # As an unset variable leaves it.
        raise UsageError("""The input is empty. If you mean empty text, write '""'.""")
    if os.path.isfile(argument):  # noqa: PTH113 - `Path.is_file` raises on a long text.
        tell(f"The input is the name {argument} itself. For that file's content: @{argument}")


def _read(argument: str, encoding: str | None) -> str:
    if argument == "-":
        return text_in(standard_input(), "Standard input", encoding, MAX_INPUT_BYTES)
    with _opened(argument[1:]) as file:
        return text_in(file, argument[1:], encoding, MAX_INPUT_BYTES)


@contextmanager
def _opened(name: str) -> Iterator[BinaryIO]:
    if not name:
        raise UsageError("Write the file's name straight after the @, as in @notes.txt.")
    try:
        with Path(name).expanduser().open("rb") as file:
            yield file
    except (OSError, RuntimeError) as error:  # RuntimeError: ~name, where no user has that name.
        reason = error.strerror if isinstance(error, OSError) else "There is no such home folder"
        raise UsageError(
            f"{name} cannot be read: {reason}. To pass text that starts with @, "
            "write it as a JSON string."
        ) from None


def text_or_file(argument: str, what: str, encoding: str | None, max_bytes: int) -> str:
    """The text of the file that `argument` names, or else `argument` itself."""
    name = argument.removeprefix("@")
    is_file = os.path.exists(name)  # noqa: PTH110 - `Path.exists` raises on a long text.
    if is_file or re.fullmatch(r"\S+\.(md|txt|rst)", name, re.IGNORECASE):
        return read_text(Path(name), encoding, max_bytes).strip()
    require_text(argument, what)
    return with_plain_ends(argument).strip()
