"""Reads what a command has written."""

import os
from pathlib import Path


def regular_file(path: Path, max_bytes: int) -> bytes | None:
    """The command may have left a link to a file that it could not read itself, or a pipe."""
    try:
        is_plain = os.path.realpath(path) == str(path) and path.is_file()
        return path.read_bytes() if is_plain and path.stat().st_size <= max_bytes else None
    except OSError:
        return None
