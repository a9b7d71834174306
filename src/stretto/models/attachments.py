"""The pictures and PDFs of a request: whether a model can be sent them, and what they will cost."""

import re
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, Self

from stretto.core import File
from stretto.core.errors import PermanentError
from stretto.core.files import HEIC, KNOWN_TYPES, PDF, USUAL_TYPES, recognised
from stretto.extras import has_extra, how_to_install
from stretto.models.model import Model
from stretto.models.pictures import as_sent
from stretto.models.protocol import ModelError, Request, estimate_tokens

# Providers scale a picture down until it costs about this. A page is its picture and its text.
PICTURE_TOKENS = 1600
PAGE_TOKENS = 2300
MAX_INFLATED_BYTES = 20_000_000

_PAGE = re.compile(rb"/Type\s{0,9}/Page\b")
_OBJECT_STREAM = re.compile(rb"/ObjStm\b.{0,300}?stream\r?\n(.*?)(?:endstream|\Z)", re.DOTALL)


class FileRefused(ModelError, PermanentError):
    """The model cannot take a file. It may well take the run's other requests."""

    @classmethod
    def of(cls, model: str, files: Iterable[File], why: str) -> Self:
        first, *others = files
        more = f" and {len(others)} more" if others else ""
        return cls(
            f"{model} cannot take the file {first.name or first.media_type}{more}: {why}. Give "
            "this agent a model that can, or give it the file's text."
        )


def require_readable(model: Model, files: Iterable[File], profile: Mapping[str, Any]) -> None:
    """By pydantic-ai's `profile`. The library itself would swap a tool's file for a note."""
    for file in files:
        if why := _why_unreadable(as_sent(file), model, profile):
            raise FileRefused.of(model.name, [file], why)


def request_tokens(request: Request) -> int:
    """An estimate of all that the model reads."""
    return estimate_tokens(request.text) + file_tokens(request.files)


def file_tokens(files: Iterable[File]) -> int:
    return sum(PAGE_TOKENS * _pages(f) if f.media_type == PDF else PICTURE_TOKENS for f in files)


def _why_unreadable(file: File, model: Model, profile: Mapping[str, Any]) -> str | None:
    kind = file.media_type
    if kind in KNOWN_TYPES and not recognised(file.data):
        return f"it is empty, damaged, or not really {kind}"
    if kind == PDF:
        is_listed = PDF in profile.get("supported_document_media_types", [PDF])
        is_read = is_listed and profile.get("supports_document_input", True)
        return None if is_read and model.provider.takes_pdf else "it reads no PDF"
    if not kind.startswith("image/"):
        return f"a model is sent pictures, PDFs and text, and this is {kind}"
    if not profile.get("supports_image_input", True):
        return "it reads no pictures"
    if kind in profile.get("supported_image_media_types", USUAL_TYPES):
        return None
    if kind == HEIC and not has_extra("heic"):
        return how_to_install("it reads no HEIC, and converting that", "heic")
    return f"it reads no {kind}, so convert that to PNG or JPEG"


@lru_cache(8)
def _pages(pdf: File) -> int:
    """Without a PDF library, which a slim install lacks. An estimate needs no more."""
    count, room = len(_PAGE.findall(pdf.data)), MAX_INFLATED_BYTES
    for stream in _OBJECT_STREAM.finditer(pdf.data):
        with suppress(zlib.error):  # It is encrypted.
            objects = zlib.decompressobj().decompress(stream[1], room)
            count += len(_PAGE.findall(objects))
            if not (room := room - len(objects)):
                break
    return max(count, 1)
