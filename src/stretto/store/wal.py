"""Finds damage in SQLite's write-ahead log: https://sqlite.org/fileformat2.html#walformat

SQLite takes a bad frame for the point of a crash, and silently drops all that follows. But if the
log goes on soundly past a later commit, that commit was on disk, and its results were paid for.
"""

import struct
from pathlib import Path

_HEADER = struct.Struct(">I4xI4x8s8s")  # Magic number, page size, salt, checksum.
_FRAME_HEADER = struct.Struct(">4xI8s8s")  # Nonzero for a commit, salt, checksum.
_CHECKSUM = struct.Struct(">II")


def is_broken(log: Path) -> bool:
    try:
        # A log that another process is writing can look broken, but not twice in the same way.
        return (found := _broken_part(log)) is not None and found == _broken_part(log)
    except FileNotFoundError:
        return False


def _broken_part(log: Path) -> bytes | None:
    with log.open("rb") as file:
        header = file.read(_HEADER.size)
        if not file.peek(1):
            return None
        magic, page_size, salt, previous = _HEADER.unpack(header)
        order = ">" if magic & 1 else "<"
        if _checksum(bytes(_CHECKSUM.size), header[: -_CHECKSUM.size], order) != previous:
            return header
        size, broken, follows_a_commit = _FRAME_HEADER.size + page_size, None, False
        while len(frame := file.read(size)) == size:
            commit, its_salt, checksum = _FRAME_HEADER.unpack_from(frame)
            covered = frame[:8] + frame[_FRAME_HEADER.size :]
            if its_salt != salt or _checksum(previous, covered, order) != checksum:
                broken = broken or frame
            elif broken and follows_a_commit:
                return broken
            previous, follows_a_commit = checksum, commit != 0
    return None


def _checksum(previous: bytes, data: bytes, order: str) -> bytes:
    a, b = _CHECKSUM.unpack(previous)
    for x, y in struct.iter_unpack(f"{order}II", data):
        a = (a + x + b) & 0xFFFFFFFF
        b = (b + y + a) & 0xFFFFFFFF
    return _CHECKSUM.pack(a, b)
