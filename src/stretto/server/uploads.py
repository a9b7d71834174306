"""Starts a run from a team's form: its files, and the rest of it as JSON."""

import asyncio
import json
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any

from fastapi import HTTPException, Request
from pydantic import ValidationError
from starlette.datastructures import FormData, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from stretto.core import File, UsageError, explain, schema_of
from stretto.core.files import MAX_BYTES, describe, files_in, holding
from stretto.core.schemas import JsonSchema, dereference, embed
from stretto.runtime import Team
from stretto.server.guard import MAX_BODY_BYTES, json_error

INPUT, DEPS = "input", "deps"
MAX_FILES = 500
READ_AT_ONCE = 2
_SCHEMAS = "#/components/schemas/"


@dataclass(frozen=True, kw_only=True)
class FileField:
    title: str
    description: str
    is_list: bool
    is_required: bool


@dataclass(frozen=True)
class Form:
    """A team's `form_type`, with its files apart from the rest."""

    files: Mapping[str, FileField]
    rest: JsonSchema | None
    """None if the whole form is one file, or one list of them."""
    properties: Mapping[str, JsonSchema]
    """Both kinds, in their order."""
    deps: JsonSchema | None = None
    """None if the team names no type for them."""

    @classmethod
    def of(cls, team: Team) -> "Form":
        deps = None if team.deps_type is object else schema_of(team.deps_type).json_schema
        return replace(cls._split(schema_of(team.form_type).json_schema), deps=deps)

    @classmethod
    def _split(cls, root: JsonSchema) -> "Form":
        if whole := _file_field(root, root, "", is_required=True):
            return cls({"files" if whole.is_list else "file": whole}, None, {})
        shape = dereference(root, root)
        properties, required = shape.get("properties", {}), shape.get("required", [])
        files = {
            name: field
            for name, schema in properties.items()
            if (field := _file_field(schema, root, name, is_required=name in required))
        }
        if not files:
            return cls({}, root, properties)
        rest = {
            "$defs": root.get("$defs", {}),
            "properties": {name: each for name, each in properties.items() if name not in files},
            "required": [name for name in required if name not in files],
        }
        return cls(files, shape | rest, properties)

    def multipart_schema(self, prefix: str, schemas: JsonSchema) -> JsonSchema:
        """For OpenAPI. Its definitions go into `schemas`, each name after `prefix`."""
        binary = {"type": "string", "format": "binary"}
        parts: JsonSchema = {
            name: ({"type": "array", "items": binary} if field.is_list else binary)
            | {"description": field.description or field.title}
            for name, field in self.files.items()
        }
        required = [name for name, field in self.files.items() if field.is_required]
        if self.rest is not None:
            parts.setdefault(INPUT, embed(self.rest, prefix, schemas, _SCHEMAS))
            required += [INPUT] * bool(self.rest.get("required") or not self.properties)
        if self.deps is not None:
            parts.setdefault(DEPS, embed(self.deps, f"{prefix}{DEPS}.", schemas, _SCHEMAS))
        return {
            "type": "object",
            "properties": parts,
            "required": required,
            "additionalProperties": False,
        }

    def files_in(self, parts: FormData) -> dict[str, list[File]]:
        """It reads them from disk, so call it in a thread."""
        given: dict[str, list[File]] = {}
        for name, part in parts.multi_items():
            if isinstance(part, str) and name in (INPUT, DEPS):
                continue
            if name not in self.files:
                known = ", ".join([*self.files, *[INPUT] * (self.rest is not None)])
                raise UsageError(f"The form has no part {name!r:.80}. Its parts: {known}")
            if not isinstance(part, UploadFile):
                raise UsageError(
                    f"{name} must be a file's content, as curl sends for {name}=@FILE."
                )
            if part.filename or part.size:  # A browser sends a blank part for no file.
                file = File(part.file.read(MAX_BYTES + 1), None, part.filename)
                given.setdefault(name, []).append(file)
            if len(given.get(name, ())) > 1 and not self.files[name].is_list:
                raise UsageError(f"{self.files[name].title} takes one file.")
        return given

    def filled(self, parts: FormData) -> object:
        """JSON's values, with a `File` for each upload. Call it in a thread."""
        files = {
            name: given if self.files[name].is_list else given[0]
            for name, given in self.files_in(parts).items()
        }
        for name, field in self.files.items():
            if field.is_required and name not in files:
                raise UsageError(f"{field.title}: choose a file, and send it as the part {name}.")
        if self.rest is None:
            return next(iter(files.values()))
        rest = json_in(parts, INPUT, "{}")
        if files and not isinstance(rest, dict):
            raise UsageError(f"The part {INPUT} must be a JSON object, with the other fields.")
        return rest | files if files else rest


class _Parser(MultiPartParser):
    """Starlette's own takes a form that stops early, and drops or shortens its last part."""

    is_complete = False

    def on_end(self) -> None:
        self.is_complete = True


@asynccontextmanager
async def received(request: Request) -> AsyncIterator[FormData]:
    """The guard has bounded the body. Large parts wait in nameless files until it is their turn."""
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        raise HTTPException(415, "Send the form as multipart/form-data, as curl -F does.")
    limits = {"max_files": MAX_FILES, "max_fields": MAX_FILES, "max_part_size": MAX_BODY_BYTES}
    turns: asyncio.Semaphore = request.app.state.upload_turns
    parser = _Parser(request.headers, request.stream(), **limits)
    try:
        parts = await parser.parse()
    except MultiPartException as error:
        raise HTTPException(400, error.message) from None
    try:
        if not parser.is_complete:
            raise HTTPException(400, "The form is cut short: it lacks its closing boundary.")
        async with turns:
            yield parts
    finally:
        await parts.close()


def json_in(parts: FormData, name: str, usual: str = "null") -> Any:
    text, *others = [part for part in parts.getlist(name) if isinstance(part, str)] or [usual]
    if others:
        raise UsageError(f"The form has the part {name} more than once. Send it as one JSON value.")
    if fault := json_error(text.encode(errors="surrogatepass")):
        raise UsageError(f"The part {name} is not usable JSON: {fault:.200}.")
    return json.loads(text)


def read_form(team: Team, filled: object) -> Any:
    """The flow's input, from what `Form.filled` gave."""
    text = json.dumps(filled, default=describe)
    try:
        with holding({file.sha256: file.data for file in files_in(filled)}):
            form = schema_of(team.form_type).parse_input(text)
    except ValidationError as error:
        raise UsageError(f"The input does not fit {team.name}: {explain(error)}.") from None
    # `parse_input` may leave the checking to the step, which needs the files themselves.
    return team.read_form(filled if form == json.loads(text) else form)


def _file_field(
    schema: JsonSchema, root: JsonSchema, name: str, *, is_required: bool
) -> FileField | None:
    options = [each for each in schema.get("anyOf", [schema]) if each != {"type": "null"}]
    shape = dereference(options[0], root) if len(options) == 1 else {}
    is_list = shape.get("type") == "array"
    item = dereference(shape.get("items"), root) if is_list else shape
    if item.get("properties", {}).get("data", {}).get("contentEncoding") != "base64":
        return None
    # A field's own title is replaced by the type's, unless it was given one.
    own = schema.get("title", "File")
    usual = name.replace("_", " ").capitalize() or ("Files" if is_list else "File")
    return FileField(
        title=usual if own == "File" else own,
        description=schema.get("description", ""),
        is_list=is_list,
        is_required=is_required,
    )
