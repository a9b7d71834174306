"""Finds the GGUF file that a `local:` name stands for, making it on first use."""

import os
import re
import sys
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from stretto.models.protocol import ModelUnusable

DEFAULT_REPOSITORY = "HuggingFaceTB/SmolLM3-3B"
_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*(:[\w./-]+)?")


def model_file(name: str) -> Path:
    """The file for a path, `owner/repository`, `owner/repository:file`, or "" for the default."""
    name = name or DEFAULT_REPOSITORY
    path = Path(name).expanduser()
    try:
        if path.is_file():
            return _require_gguf(path)
        if not _REPOSITORY.fullmatch(name) or name.partition(":")[0].lower().endswith(".gguf"):
            raise ModelUnusable(
                f"{name} is neither a GGUF file nor a Hugging Face repository (owner/name)."
            )
        target = _cache() / f"{re.sub('[/:]', '--', name)}.gguf"
        if not target.exists():
            _make_once(name, target)
    except OSError as error:
        raise ModelUnusable(f"The model {name} cannot be set up: {error}") from error
    return target


def announce(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def _cache() -> Path:
    return Path(os.environ.get("STRETTO_CACHE") or platformdirs.user_cache_path("stretto"))


def _require_gguf(path: Path) -> Path:
    with path.open("rb") as file:
        if file.read(4) != b"GGUF":
            raise ModelUnusable(f"{path} is not a GGUF file.")
    return path


def _make_once(name: str, target: Path) -> None:
    """The target appears by one rename, so an interrupted first use leaves nothing half-made."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from stretto.models.local.download import download

    target.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(target.with_suffix(".lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        announce(f"Waiting for another process that is setting up {name}.")
        lock.acquire()
    partial = target.with_suffix(".partial")
    try:
        if not target.exists():
            download(name, partial)
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
        lock.release()
