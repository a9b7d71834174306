"""The files and streams that a command is pointed at."""

import errno
import os
import sys
from pathlib import Path
from typing import BinaryIO

from stretto import UsageError


def standard_input() -> BinaryIO:
    if sys.stdin is None:
        raise UsageError("Standard input is closed.")
    return sys.stdin.buffer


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
