"""Bytes to text."""

import codecs
import errno
import os
import re
from pathlib import Path
from typing import BinaryIO

from stretto.core import UsageError

LOOKS_LIKE_A_FILE = re.compile(r"\S+\.(md|txt|j2|jinja2?|prompt)", re.IGNORECASE)
"""A name, written where the text itself is wanted."""
_USUAL = ("cp1252", "gb18030")
_CODE_PAGES = (
    *(*_USUAL, "big5", "cp932", "euc_jp", "cp949", "cp874", "koi8_r", "cp866", "iso8859_2"),
    *("cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257"),
)
_SURE = 0.15
"""The detector's confidence is how well the text fits a language. Nonsense scores under this."""
_NOT_WESTERN = re.compile(rb"[\xc0-\xff]{4}|\xc3[\x80-\xbf]|\xe2\x80")
"""A word of another script, or UTF-8 that is damaged elsewhere."""
_NAME_IT = "Save it as UTF-8, or name its encoding with --encoding"
_BYTE_ORDERS = {codecs.BOM_UTF16_LE: "utf_16_le", codecs.BOM_UTF16_BE: "utf_16_be"}


def decode(data: bytes, encoding: str | None = None) -> str | None:
    """The text in `data`, in the given encoding or the likeliest one. None if it is not text."""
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
    """The likeliest encoding, in which a byte order mark is a character like any other."""
    return _detected(data)[0]


def _detected(data: bytes) -> tuple[str | None, bool]:
    """The likeliest encoding, and whether it is sure."""
    if data[:2] in _BYTE_ORDERS or decode(data, "utf_8") is not None:
        return _BYTE_ORDERS.get(data[:2], "utf_8"), True
    if b"\0" in data:
        return None, True
    import chardet

    # Code or English around a few foreign lines would outvote them.
    sample = b"\n".join(line for line in data.splitlines() if not line.isascii())
    found = chardet.detect_all(
        sample, ignore_threshold=True, include_encodings=_CODE_PAGES, compat_names=False
    )
    if found[0]["confidence"] >= _SURE:
        return found[0]["encoding"], True
    # With little to go by, as with a stray £ or one short comment, a usual code page is likelier.
    best = max(found, key=lambda each: each["confidence"] * (1 + (each["encoding"] in _USUAL)))
    is_usual = best["encoding"] in _USUAL and best["confidence"] > 0.75 * found[0]["confidence"]
    is_odd = best["encoding"] == "cp1252" and _NOT_WESTERN.search(sample)
    return best["encoding"], is_usual and not is_odd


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
    likeliest, is_sure = (encoding, True) if encoding else _detected(data)
    if not likeliest or (text := decode(data, likeliest)) is None:
        what = f"text in {encoding}" if encoding else "text in a known encoding"
        raise UsageError(f"{name} is not {what}. {_NAME_IT}.")
    if not is_sure:
        raise UsageError(
            f"{name} is in an encoding that is unclear. {_NAME_IT}: perhaps {likeliest}."
        )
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
