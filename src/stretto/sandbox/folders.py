"""The folders that commands work in: temporary ones, and cached environments.

A process locks each folder that it uses, and the kernel lets go when the process dies. So a folder
that can be locked is in nobody's use, however its last user ended.
"""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

import platformdirs

from stretto.core import UsageError

READY = "ready"
"""Written last in a cached environment. Its time is that of the last use."""
_PREFIX = "stretto-scratch-"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder, which `prune` removes if this process is killed."""
    while True:
        folder = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
        with _locked(folder) as is_held:
            if is_held:
                try:
                    yield folder
                finally:
                    remove(folder)
                return


@contextmanager
def cached_folder(key: str) -> Iterator[Path]:
    """One that nobody else is using. What is installed holds its path, so it cannot be shared."""
    for number in count(1):
        folder = _environments() / f"{key}-{number}"
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(
                f"{folder.parent} cannot be written: {error.strerror}. "
                "Set STRETTO_CACHE to another folder."
            ) from None
        with _locked(folder) as is_held:
            if is_held:
                try:
                    yield folder
                finally:
                    if not (folder / READY).exists():
                        remove(folder)
                return


def prune(before: float, *, dry_run: bool = False) -> list[Path]:
    """Removes what killed processes left, and the environments last used `before` that time."""
    if os.name != "posix":
        return []
    removed = []
    temporary = Path(tempfile.gettempdir()).glob(f"{_PREFIX}*")
    for folder in sorted([*temporary, *_environments().glob("*")]):
        with suppress(OSError), _locked(folder) as is_held:
            ready = folder / READY
            is_wanted = ready.exists() and ready.stat().st_mtime >= before
            if is_held and not is_wanted and folder.stat().st_uid == os.getuid():
                removed.append(folder)
                if not dry_run:
                    remove(ready, folder)
    return removed


def remove(*paths: Path) -> None:
    """In order. Unlike `shutil.rmtree`, also what a command has made read-only or very deep."""
    for path in filter(os.path.lexists, paths):
        if not _succeeds("rm", "-rf", path) and not path.is_symlink():
            _succeeds("chmod", "-R", "u+rwx", path)
            _succeeds("rm", "-rf", path)


def _succeeds(*command: str | Path) -> bool:
    env = {"PATH": os.pathsep.join([os.defpath, *os.get_exec_path()])}
    return subprocess.run(command, capture_output=True, env=env).returncode == 0


def _environments() -> Path:
    cache = Path(os.environ.get("STRETTO_CACHE") or platformdirs.user_cache_path("stretto"))
    return cache.resolve() / "environments"


@contextmanager
def _locked(folder: Path) -> Iterator[bool]:
    """False if another has it, or has just removed it."""
    import fcntl

    with ExitStack() as stack:
        try:
            handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            stack.callback(os.close, handle)
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_held = os.path.samestat(os.fstat(handle), folder.stat())
        except (BlockingIOError, FileNotFoundError):
            is_held = False
        yield is_held
