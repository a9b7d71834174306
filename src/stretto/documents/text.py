"""Bytes to text."""

import codecs
import errno
import math
import os
import re
from pathlib import Path
from typing import BinaryIO

import charset_normalizer

from stretto.core import UsageError

# Left to choose among all encodings, the detector reads short GBK text as Big5.
ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]
_BYTE_ORDERS = {codecs.BOM_UTF16_LE: "utf_16_le", codecs.BOM_UTF16_BE: "utf_16_be"}


def decode(data: bytes, encoding: str | None = None) -> str | None:
    """The text in `data`, in the given encoding or a detected one. None if it is not text."""
    if not (encoding := encoding or encoding_of(data)):
        return None
    try:
        # Unlike `bytes.decode`, this does not take any even number of bytes for UTF-16.
        text = codecs.getincrementaldecoder(encoding)().decode(data, final=True)
        text.encode()  # A few codecs can spell half a surrogate pair.
    except (UnicodeError, LookupError):
        return None
    return None if "\0" in text else text.removeprefix("\ufeff")


def encoding_of(data: bytes) -> str | None:
    """The detected encoding, in which a byte order mark is a character like any other."""
    matches = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, threshold=math.inf)
    # They come best first, but UTF-8 with only a stray é or → in it can be ranked below GBK.
    best = max(matches, key=lambda match: match.encoding == "utf_8", default=None)
    return None if best is None else _BYTE_ORDERS.get(data[:2], best.encoding)


def read_text(path: Path, encoding: str | None, max_bytes: int) -> str:
    """A file's text, with plain line ends. Raises `UsageError` if there is none to be had."""
    try:
        with path.open("rb") as file:
            return text_in(file, str(path), encoding, max_bytes)
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from None


def text_in(file: BinaryIO, name: str, encoding: str | None, max_bytes: int) -> str:
    if len(data := file.read(max_bytes + 1)) > max_bytes:
        raise UsageError(f"{name} is over the limit of {max_bytes // 10**6} MB.")
    if (text := decode(data, encoding)) is None:
        raise UsageError(f"{name} is not text in UTF-8, UTF-16 or GBK. Save it as UTF-8.")
    if not text.strip():
        raise UsageError(f"{name} is empty.")
    return with_plain_ends(text)


def with_plain_ends(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text)


def require_encoding(name: str) -> str:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise UsageError(f"{name!r} is not an encoding. Try utf-8, gbk or utf-16.") from None
    return codecs.lookup(name).name


def require_writable(path: Path) -> None:
    """Before a run, so that a mistyped folder costs nothing."""
    if fault := _why_unwritable(path):
        raise UsageError(f"{path} cannot be written: {fault}. Name a file in a folder that exists.")


def _why_unwritable(path: Path) -> str | None:
    try:
        # With the slash, a file cannot pass for the folder.
        os.stat(f"{path.parent}{os.sep}")  # noqa: PTH116
        if path.is_dir():
            return os.strerror(errno.EISDIR)
        is_allowed = os.access(path if path.exists() else path.parent, os.W_OK)
    except OSError as error:
        return error.strerror
    return None if is_allowed else os.strerror(errno.EACCES)
