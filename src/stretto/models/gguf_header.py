"""Reads a GGUF file's size from its header.

The `gguf` package makes an array of each token in the vocabulary first, which takes many seconds.
"""

import math
import os
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

_NUMBERS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
_STRING, _ARRAY = 8, 9
_LONGEST_KEY = 2**16


@dataclass(frozen=True)
class Header:
    parameters: int | None = None
    context_tokens: int | None = None
    """The context that it was trained for."""


def read_header(path: Path) -> Header:
    """An empty one for a file that is missing or damaged, which loading it reports."""
    try:
        with path.open("rb") as file:
            magic, _, tensors, entries = _read(file, "4sIQQ")
            if magic != b"GGUF":
                return Header()
            numbers = {_key(file): _number(file, *_read(file, "I")) for _ in range(entries)}
            parameters = sum(_tensor_size(file) for _ in range(tensors))
    except (OSError, struct.error, KeyError, ValueError, OverflowError, RecursionError):
        return Header()
    context = next((n for key, n in numbers.items() if key.endswith(".context_length")), None)
    return Header(parameters * (numbers.get("split.count") or 1) or None, context)


def _read(file: BinaryIO, form: str) -> tuple[Any, ...]:
    return struct.unpack(f"<{form}", file.read(struct.calcsize(f"<{form}")))


def _key(file: BinaryIO) -> str:
    return file.read(min(*_read(file, "Q"), _LONGEST_KEY)).decode()


def _number(file: BinaryIO, kind: int) -> int | None:
    """A count. It passes over any other value."""
    if kind == _STRING:
        file.seek(_read(file, "Q")[0], os.SEEK_CUR)
    elif kind == _ARRAY:
        inner, count = _read(file, "IQ")
        for _ in range(count):
            _number(file, inner)
    elif type(value := _read(file, _NUMBERS[kind])[0]) is int and value > 0:
        return value
    return None


def _tensor_size(file: BinaryIO) -> int:
    _key(file)
    *shape, _kind, _offset = _read(file, f"{min(*_read(file, 'I'), 4)}QIQ")
    return int(math.prod(shape))
