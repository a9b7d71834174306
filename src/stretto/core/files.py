"""`File`: a picture or a document as a value.

Its JSON is only a description, so nothing that shows a value can show its bytes. They travel in the
notes of a value's stored form, and `holding` lends them to whatever reads that JSON back.
"""

import base64
import hashlib
import mimetypes
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Self

from pydantic_core import PydanticCustomError, core_schema

from stretto.core import exact
from stretto.core.errors import UsageError

MAX_BYTES = 32_000_000
MAX_NAME_LENGTH = 255
ID_LENGTH = 12
SIGNATURE_BYTES = 128
MARK = "stretto.File"
PDF, HEIC, AVIF = "application/pdf", "image/heic", "image/avif"
SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".heic", ".heif", ".avif", ".pdf")
RIGHT_CALL = 'Give a picture or a document as File.read("photo.png") or File(data, "image/png")'

_UNKNOWN = "application/octet-stream"
_MEDIA_TYPE = re.compile(r"[a-z0-9][\w.+-]{0,126}/[a-z0-9][\w.+-]{0,126}", re.ASCII)
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
    HEIC: rb"\0\0..ftyp(hei[cx]|mif1.{4,20}hei[cx])",
    AVIF: rb"\0\0..ftypavif",
    PDF: rb"(\xef\xbb\xbf)?\s{0,99}%PDF-",
}
KNOWN_TYPES = frozenset(_SIGNATURES)
USUAL_TYPES = KNOWN_TYPES - {HEIC, AVIF}
_JSON_SCHEMA = {
    "title": "File",
    "type": "object",
    "properties": {
        "data": {"type": "string", "contentEncoding": "base64"},
        "media_type": {"type": "string"},
        "name": {"type": ["string", "null"]},
    },
    "required": ["data"],
    "examples": [{"data": "", "media_type": "text/plain"}],
}

_held: ContextVar[Mapping[str, bytes]] = ContextVar("stretto_files")
_offered: ContextVar[Mapping[str, "File"]] = ContextVar("stretto_offered_files")


class File:
    """A picture or a document, of up to 32 MB. The store keeps one copy of the same bytes.

    The bytes of a common picture or of a PDF decide its `media_type`, as uploads often have a wrong
    one. `name` is only shown, and loses any folders.
    """

    __slots__ = ("_data", "_media_type", "_name", "_sha256")

    def __init__(self, data: bytes, media_type: str | None = None, name: str | None = None) -> None:
        if not isinstance(data, bytes | bytearray | memoryview):
            raise UsageError(f"A file's data is bytes, not {type(data).__name__}. {RIGHT_CALL}.")
        if not isinstance(name, str | None):
            raise UsageError(f"A file's name is text, not {type(name).__name__}.")
        self._data, self._name = bytes(data), _bare_name(name or "")
        if len(self._data) > MAX_BYTES:
            raise UsageError(
                f"{self._name or 'The file'} is larger than {_size(MAX_BYTES)}, the most that a "
                "File holds. Shrink it, or split it."
            )
        self._media_type = _media_type(self._data, media_type, self._name)
        self._sha256 = hashlib.sha256(self._data).hexdigest()

    @classmethod
    def read(cls, path: str | os.PathLike[str], media_type: str | None = None) -> Self:
        """The file at `path` as it is now, under its own name."""
        try:
            with Path(path).open("rb") as file:
                return cls(file.read(MAX_BYTES + 1), media_type, Path(path).name)
        except (OSError, ValueError, TypeError) as error:
            reason = getattr(error, "strerror", None) or f"it is no path. {RIGHT_CALL}"
            raise UsageError(f"{path!s:.200} cannot be read: {reason}.") from None

    @property
    def data(self) -> bytes:
        return self._data

    @property
    def media_type(self) -> str:
        return self._media_type

    @property
    def name(self) -> str | None:
        return self._name

    @property
    def sha256(self) -> str:
        return self._sha256

    @property
    def id(self) -> str:
        """The start of `sha256`, by which a model names it to a tool."""
        return self._sha256[:ID_LENGTH]

    def __str__(self) -> str:
        facts = self._name, self._media_type, _size(len(self._data)), f"id {self.id}"
        return f"[File {', '.join(filter(None, facts))}]"

    def __repr__(self) -> str:
        return f"<{str(self)[1:-1]}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, File) and describe(self) == describe(other)

    def __hash__(self) -> int:
        return hash(self._sha256)

    def __deepcopy__(self, _memo: object) -> Self:
        return self

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> core_schema.CoreSchema:
        as_json = core_schema.plain_serializer_function_ser_schema(describe, when_used="json")
        return core_schema.no_info_plain_validator_function(from_json, serialization=as_json)

    @classmethod
    def __get_pydantic_json_schema__(cls, _schema: object, handler: Any) -> dict[str, Any]:
        is_read = handler.mode == "validation"
        return dict(_JSON_SCHEMA) if is_read else {"title": "File", "type": "object"}


def describe(file: File) -> dict[str, Any]:
    """Its JSON."""
    return {
        "name": file.name,
        "media_type": file.media_type,
        "size": len(file.data),
        "sha256": file.sha256,
        "type": MARK,
    }


def from_json(given: Any) -> File:
    """From `data` in base64, the description of a file that is held, or the id of one on offer."""
    try:
        match given:
            case File():
                return given
            case str() if (offered := _offered.get(None)) is not None:
                if given not in offered:
                    raise UsageError(
                        f"no file has this id. There are: {', '.join(offered) or 'none'}"
                    )
                return offered[given]
            case {"data": str(text)}:
                data = base64.b64decode("".join(text.split()), validate=True)
            case {"sha256": str(sha256)} if sha256 in (held := _held.get({})):
                data = held[sha256]
            case _:
                as_json = '{"data": BASE64, "media_type": "image/png"}'
                raise UsageError(f"it is not a file. {RIGHT_CALL}, or in JSON as {as_json}")
        return File(data, given.get("media_type"), given.get("name"))
    except UsageError as error:
        reason = str(error).removesuffix(".")
    except ValueError:
        reason = "a file's data must be base64, with nothing before it"
    raise PydanticCustomError("file", "{reason}", {"reason": reason})


def files_in(value: object) -> list[File]:
    """Those at any depth, in order, and each once."""
    return list(dict.fromkeys(part for part in exact.walk(value) if isinstance(part, File)))


@contextmanager
def holding(contents: Mapping[str, bytes]) -> Iterator[None]:
    """Let descriptions be read back as files. `contents` has their bytes by SHA-256."""
    token = _held.set({**_held.get({}), **contents})
    try:
        yield
    finally:
        _held.reset(token)


@contextmanager
def offering(files: Iterable[File]) -> Iterator[None]:
    """Let ids be read as these files, as in the arguments that a model has written."""
    token = _offered.set({file.id: file for file in files})
    try:
        yield
    finally:
        _offered.reset(token)


def as_input(file: File) -> dict[str, Any]:
    """The JSON that gives this file, whether or not a type asks for one."""
    data = base64.b64encode(file.data).decode()
    return {"type": MARK, "data": data, "media_type": file.media_type, "name": file.name}


def is_schema(node: object) -> bool:
    """Whether this part of a JSON schema stands for a file."""
    return isinstance(node, dict) and node.get("properties") == _JSON_SCHEMA["properties"]


def by_id(schema: Any, what: str = "The id of a File.") -> Any:
    """A JSON schema in which each file is an id, since a model cannot write a file's bytes."""
    if is_schema(schema):
        about = schema.get("description", "")
        return {"type": "string", "description": f"{about} {what}".strip()}
    if isinstance(schema, dict):
        return {key: by_id(part, what) for key, part in schema.items()}
    return [by_id(part, what) for part in schema] if isinstance(schema, list) else schema


def is_raw(value: object) -> bool:
    """Whether it is what a file was meant by: bytes, an open file, or a library's picture."""
    marks = ("read", "getexif", "savefig", "__array_interface__")
    is_array = getattr(value, "ndim", 3) == 3  # Fewer dimensions are more likely a table.
    is_bytes = isinstance(value, bytes | bytearray | memoryview)
    return is_bytes or (is_array and any(hasattr(value, mark) for mark in marks))


def recognised(data: bytes) -> str | None:
    """The media type that the first bytes show, if it is one that models take."""
    return next((kind for kind, mark in _SIGNATURES.items() if re.match(mark, data, re.S)), None)


def _media_type(data: bytes, given: object, name: str | None) -> str:
    stated = given.partition(";")[0].strip().lower() if isinstance(given, str) else given
    if stated and not (isinstance(stated, str) and _MEDIA_TYPE.fullmatch(stated)):
        raise UsageError(f'{given!r:.80} is not a media type, such as "image/png".')
    by_name, compression = mimetypes.guess_type(f"_{Path(name or '').suffix}")
    return recognised(data) or str(stated or (not compression and by_name) or _UNKNOWN)


def _bare_name(name: str) -> str | None:
    """An upload's name comes from a stranger, and a program may well save the file under it."""
    last = re.split(r"[/\\]", "".join(filter(str.isprintable, name)))[-1].strip()
    bare = re.sub(r"^( *[A-Za-z]:)*", "", last[-MAX_NAME_LENGTH:]).strip()  # C:x is on a drive.
    return bare if bare.strip(".") else None


def _size(count: int) -> str:
    if count < 1000:
        return f"{count} bytes"
    return f"{count / 1e3:.0f} kB" if count < 999_500 else f"{count / 1e6:.3g} MB"
