"""Runs git for plain output, and with no hooks.

A clean filter that git's settings name still runs wherever the working tree is compared. Without
it, a file under Git LFS or git-crypt would look rewritten, and the second be read in the clear.
"""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from stretto import UsageError

_SETTINGS = f"""
    core.hooksPath={os.devnull} core.fsmonitor=false core.quotePath=true core.bigFileThreshold=16m
    diff.suppressBlankEmpty=false log.showSignature=false
    """.split()
COMMAND = ["git", *(word for setting in _SETTINGS for word in ("-c", setting))]
_KEPT_PREFIXES = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_AUTHOR_", "GIT_EXEC_PATH")


class GitError(UsageError):
    """Git ran, and its exit code says no."""


def git(folder: Path, *arguments: str, input: bytes = b"", env: Mapping[str, str] = {}) -> bytes:
    command = [*COMMAND, *arguments]
    try:
        ended = subprocess.run(
            command, cwd=folder, input=input, capture_output=True, env=environment(env)
        )
    except OSError as error:
        raise UsageError(f"git cannot run in {folder}: {error.strerror}.") from None
    if ended.returncode:
        complaint = ended.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
        raise GitError(f"git {arguments[0]} failed: {complaint}")
    return ended.stdout


def answer(folder: Path, *arguments: str, env: Mapping[str, str] = {}) -> str | None:
    """What git prints, or None where its exit code says no."""
    try:
        return os.fsdecode(git(folder, *arguments, env=env)).rstrip("\r\n")
    except GitError:
        return None


def environment(extra: Mapping[str, str]) -> dict[str, str]:
    # Under a hook or an alias, variables such as GIT_INDEX_FILE point at the user's own state.
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith(_KEPT_PREFIXES)
    }
    return {**inherited, **extra, "GIT_OPTIONAL_LOCKS": "0"}
