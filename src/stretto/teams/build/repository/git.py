"""Runs git so that it runs nothing else."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from stretto import UsageError

_NO_PROGRAMS = ["-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false"]
# Filters, drivers and signing programs are named only in configuration.
NO_CONFIGURATION = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
_KEPT_PREFIXES = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_AUTHOR_", "GIT_EXEC_PATH")


class GitError(UsageError):
    pass


def git(
    folder: Path, *arguments: str, input: bytes = b"", env: Mapping[str, str] | None = None
) -> bytes:
    # Under a hook or an alias, variables such as GIT_INDEX_FILE point at the user's own state.
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith(_KEPT_PREFIXES)
    }
    environment = {**inherited, "GIT_OPTIONAL_LOCKS": "0", **(env or {})}
    command = ["git", *_NO_PROGRAMS, *arguments]
    try:
        ended = subprocess.run(
            command, cwd=folder, input=input, capture_output=True, env=environment
        )
    except OSError as error:
        raise UsageError(f"git cannot run in {folder}: {error.strerror}.") from None
    if ended.returncode:
        complaint = ended.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
        raise GitError(f"git {arguments[0]} failed: {complaint}")
    return ended.stdout


def answer(folder: Path, *arguments: str) -> str | None:
    """What git prints, or None where its exit code says no."""
    try:
        return os.fsdecode(git(folder, *arguments)).rstrip("\r\n")
    except GitError:
        return None
