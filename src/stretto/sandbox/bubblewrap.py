"""Running a command under bubblewrap."""

import functools
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from stretto.sandbox.environment import environment, named_paths, network_settings
from stretto.sandbox.files import (
    home_folders,
    interpreter_folders,
    interpreter_links,
    is_within,
    system_folders,
)
from stretto.sandbox.folders import scratch_folder
from stretto.sandbox.job import MB, Invocation, Job, Limits, script

_HOME = Path("/home/sandbox")
_TEMP = Path("/tmp")
# PDEATHSIG follows the thread that starts bwrap, so that thread must outlive it.
_ISOLATION = "--unshare-all --die-with-parent --new-session --cap-drop ALL".split()
_NAME_LOOKUP = ("resolv.conf", "hosts", "nsswitch.conf", "host.conf", "gai.conf")
# Cargo, Gradle and Maven keep tokens beside what they have installed.
_KEY_FILES = ("credentials", "credentials.toml", "gradle.properties", "settings.xml", ".npmrc")


def why_unavailable() -> str | None:
    """Why bubblewrap cannot be used here, if it cannot."""
    if not sys.platform.startswith("linux"):
        return "bubblewrap runs only on Linux"
    program = shutil.which("bwrap")
    if program is None:
        return "bubblewrap (bwrap) is not installed"
    job = Job(command="true", folder=_TEMP, limits=Limits())
    with scratch_folder() as scratch:
        try:
            argv = _argv(program, job, scratch, readable=[], writable=[])
            tried = subprocess.run(
                argv, env={}, stdin=subprocess.DEVNULL, capture_output=True, timeout=30
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            reason = getattr(error, "strerror", None) or type(error).__name__
            return f"{program} does not run ({reason})"
    if tried.returncode == 0:
        return None
    return (
        f"bubblewrap cannot make its namespaces ({tried.stderr.decode(errors='replace').strip()}). "
        "Docker forbids them by default, and so does AppArmor on Ubuntu 24.04"
    )


def launch(job: Job, scratch: Path, exposed: Sequence[Path]) -> Invocation:
    argv = _argv(
        shutil.which("bwrap") or "bwrap",
        job,
        scratch,
        readable=[*exposed, *job.readable],
        writable=[job.folder, *job.writable],
        hidden=[p for f in exposed for name in _KEY_FILES if (p := f / name).is_file()],
    )
    # bwrap stays as process 1, where the command can read its environment.
    return Invocation(argv=argv, env={})


def _argv(
    program: str,
    job: Job,
    scratch: Path,
    *,
    readable: Sequence[Path],
    writable: Sequence[Path],
    hidden: Sequence[Path] = (),
) -> list[str]:
    settings = network_settings() if job.network else {}
    binds = _binds(named_paths(settings), readable, writable)
    argv = [program, *_ISOLATION, "--hostname", "sandbox", "--proc", "/proc", "--dev", "/dev"]
    if job.network:
        argv.append("--share-net")
    for path in (_TEMP, _HOME, Path("/dev/shm")):
        argv += _empty_folder(program, path, scratch, job.limits)
    argv += _mounts(binds)
    for path in _both_names(hidden):
        if is_within(path, binds):
            argv += ["--ro-bind", _file(scratch / "empty", ""), str(path)]
    for link in interpreter_links():
        if not is_within(link, binds):
            argv += ["--symlink", str(link.resolve()), str(link)]
    argv += _etc(scratch, network=job.network)
    # / and /dev are memory without a limit, and root needs no capability to write to /proc/sys.
    argv += ["--remount-ro", "/", "--remount-ro", "/dev", "--remount-ro", "/proc"]

    env = environment(job, home=_HOME, temp=_TEMP, is_visible=lambda p: is_within(p, binds))
    for name, value in (settings | env).items():
        argv += ["--setenv", name, value]
    return [*argv, "--chdir", str(job.folder.resolve()), "/bin/sh", "-c", script(job)]


def _binds(
    named: Sequence[Path], readable: Sequence[Path], writable: Sequence[Path]
) -> dict[Path, str]:
    """Every path of this machine that is shown, with the option that mounts it."""
    binds = dict.fromkeys(system_folders(), "--ro-bind")
    for path in sorted(_both_names([*interpreter_folders(), *named])):
        if not is_within(path, binds):
            binds[path] = "--ro-bind"
    for option, paths in (("--ro-bind", readable), ("--bind", writable)):
        for path in _both_names(paths):
            # A link in a folder that is shown works as it is, and cannot be mounted on.
            if path == path.resolve() or not is_within(path, binds):
                binds[path] = option
    return binds


def _mounts(binds: Mapping[Path, str]) -> list[str]:
    mounts = {path: [option, str(path.resolve()), str(path)] for path, option in binds.items()}
    for home in home_folders():
        # Some systems keep home folders under /usr.
        if home.is_dir() and home not in binds and is_within(home, binds):
            mounts[home] = ["--tmpfs", str(home)]
    # Sorted, a folder comes before those inside it.
    return [word for path in sorted(mounts) for word in mounts[path]]


def _both_names(paths: Iterable[Path]) -> list[Path]:
    """Each path with its links followed, and as it was given."""
    names = (name for path in paths for name in (path.resolve(), Path(os.path.normpath(path))))
    return list(dict.fromkeys(names))


def _empty_folder(program: str, path: Path, scratch: Path, limits: Limits) -> list[str]:
    if _can_limit_size(program):
        return ["--size", str(limits.memory_mb * MB), "--tmpfs", str(path)]
    (scratch / path.name).mkdir()
    return ["--bind", str(scratch / path.name), str(path)]


@functools.cache
def _can_limit_size(program: str) -> bool:
    usage = subprocess.run([program, "--help"], env={}, capture_output=True, timeout=30)
    return b"--size" in usage.stdout


def _etc(scratch: Path, *, network: bool) -> list[str]:
    made = {
        "passwd": f"sandbox:x:{os.getuid()}:{os.getgid()}::{_HOME}:/bin/sh\n",
        "group": f"sandbox:x:{os.getgid()}:\n",
        "hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
        "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
    }
    files = {name: _file(scratch / name, text) for name, text in made.items()}
    if network:
        files |= {name: f"/etc/{name}" for name in _NAME_LOOKUP if Path("/etc", name).exists()}
    return [word for name, file in files.items() for word in ("--ro-bind", file, f"/etc/{name}")]


def _file(path: Path, text: str) -> str:
    path.write_text(text, encoding="utf-8")
    return str(path)
