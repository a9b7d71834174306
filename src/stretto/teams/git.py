"""Runs git for plain output, and with no hooks."""

import os
import subprocess
from collections.abc import Iterable, Mapping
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


def filters(folder: Path, env: Mapping[str, str] = {}) -> set[str]:
    """The names of the clean filters that git's settings define."""
    pattern = r"^filter\..*\.(clean|process)$"
    keys = answer(folder, "config", "-z", "--name-only", "--get-regexp", pattern, env=env) or ""
    return {key.removeprefix("filter.").rpartition(".")[0] for key in keys.split("\0") if key}


def without_filters(names: Iterable[str], env: Mapping[str, str] = {}) -> dict[str, str]:
    """Variables under which git compares the working tree without running those programs.

    A checkout's `.gitattributes` chooses among them, and so could hide a file or start one.
    """
    off = {"clean": "", "process": "", "required": "false"}
    settings = [(f"filter.{name}.{key}", value) for name in names for key, value in off.items()]
    variables, first = dict(env), int(env.get("GIT_CONFIG_COUNT") or 0)
    for number, (key, value) in enumerate(settings, first):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables | {"GIT_CONFIG_COUNT": str(first + len(settings))}


def environment(extra: Mapping[str, str]) -> dict[str, str]:
    # Under a hook or an alias, variables such as GIT_INDEX_FILE point at the user's own state.
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith(_KEPT_PREFIXES)
    }
    return {**inherited, **extra, "GIT_OPTIONAL_LOCKS": "0"}
