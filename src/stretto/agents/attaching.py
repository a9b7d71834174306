"""Which files go to a model with a text, and what is refused because it only looks like one."""

import base64
import io
import re
from contextlib import suppress
from pathlib import PurePath

from stretto.core import File, StrettoError
from stretto.core.exact import locate
from stretto.core.files import (
    ID_LENGTH,
    MAX_BYTES,
    RIGHT_CALL,
    SIGNATURE_BYTES,
    SUFFIXES,
    files_in,
    recognised,
)
from stretto.documents.text import text_in

Files = tuple[File, ...]

# A shorter text may start as a picture does by chance, and holds none that is worth seeing.
SHORTEST_ENCODED = 64

_TEXT = re.compile(r"text/.*|application/(.*\+)?(json|xml|yaml|x-yaml|toml|sql)|image/svg\+xml")
_DATA_URL = re.compile(r"data:(image/[\w.+-]+|application/pdf);base64,")
_MENTION = re.compile(rf"(?:bytes|[kM]B), id ([0-9a-f]{{{ID_LENGTH}}})\b")
# How the SDKs of OpenAI and Anthropic, LangChain and pydantic-ai spell a part of a message.
_PARTS = ("image_url", "input_image", "input_file")
_FOREIGN = re.compile(r"(pydantic_ai|google\.genai)\..*\.(Binary\w+|\w+Url|Blob|FileData)")


def attach(text: str, value: object, beside: str = "") -> tuple[str, Files]:
    """The files of `value` that either text mentions. A text file is added to `text` instead."""
    files, mentioning = [], text + beside
    for file in files_in(value):
        if file.id not in mentioning:
            continue
        if not _TEXT.fullmatch(file.media_type):
            files.append(file)
            continue
        name = f"The file {file.name or file.media_type}"
        content = text_in(io.BytesIO(file.data), name, None, MAX_BYTES) if file.data else ""
        text += f'\n\n<file id="{file.id}">\n{content}\n</file>'
    return text, tuple(files)


def mentions_another(text: str, value: object) -> bool:
    """Whether a file was turned into text on its way, as an f-string does."""
    mentioned = _MENTION.findall(text) if ", id " in text else ()  # The pattern is far slower.
    return bool(mentioned and set(mentioned) - {file.id for file in files_in(value)})


def refuse_raw_files(value: object, what: str, *, nested_text: bool = True) -> None:
    """A model would be sent them as text, and would answer all the same.

    Without `nested_text`, a field may hold base64, as the replies of many APIs do.
    """
    for path, part in locate(value):
        if form := _raw_form(part, nested_text or not path):
            place = f"{'.'.join(map(str, path))} of {what}" if path else what
            raise StrettoError(f"{place} is {form}, which a model cannot see. {RIGHT_CALL}")


def refuse_a_path(value: object) -> None:
    """For an agent that has no tool to open it with."""
    if isinstance(value, PurePath) and value.suffix.lower() in SUFFIXES:
        raise StrettoError(f"its input is only a path. Give File.read({str(value)!r})")


def _raw_form(part: object, may_be_text: bool) -> str | None:
    match part:
        case str():
            return "a file in base64" if may_be_text and _is_encoded(part) else None
        case bytes() | bytearray():
            is_text = b"\0" not in part and part.decode(errors="ignore").encode() == part
            return (
                None if is_text and not recognised(bytes(part[:SIGNATURE_BYTES])) else "raw bytes"
            )
        case {"type": "image" | "document" as kind, "source": {"type": "base64" | "url"}}:
            return f"another library's {kind} part"
        case {"type": str(kind)} if kind in _PARTS:
            return f"another library's {kind} part"
    name = type(part).__name__
    is_foreign = _FOREIGN.fullmatch(f"{type(part).__module__}.{name}")
    return f"another library's {name}" if is_foreign else None


def _is_encoded(text: str) -> bool:
    if len(text) < SHORTEST_ENCODED:
        return False
    with suppress(ValueError):
        return bool(_DATA_URL.match(text) or recognised(base64.b64decode(text[:16], validate=True)))
    return False
