"""Bytes to text."""

import codecs

import charset_normalizer

from stretto.core import UsageError

# Left to choose among all encodings, the detector reads short GBK text as Big5.
ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]


def decode(data: bytes, encoding: str | None = None) -> str | None:
    """The text in `data`, in the given encoding or a detected one. None if it is not text."""
    match = charset_normalizer.from_bytes(
        data, cp_isolation=[encoding] if encoding else ENCODINGS, threshold=1.0
    ).best()
    text = None if match is None else str(match).removeprefix("\ufeff")
    return None if text is None or "\0" in text else text


def require_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise UsageError(f"{name!r} is not an encoding. Try utf-8, gbk or utf-16.") from None
    return codecs.lookup(name).name
