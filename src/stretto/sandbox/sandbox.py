"""The user's choice of sandbox, and running a command in it."""

import asyncio
import os
import shutil
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from stretto.core import StrettoError, UsageError
from stretto.sandbox import bubblewrap, container
from stretto.sandbox.environment import environment, network_settings
from stretto.sandbox.files import holds_home
from stretto.sandbox.folders import scratch_folder
from stretto.sandbox.job import MB, Invocation, Job, Limits, Ran, script

_FULL_DISK_BYTES = MB

_CHOICES = f"""\
Choose one:
  install bubblewrap, on a Linux that allows it namespaces: sudo apt install bubblewrap
  name a container command: --container '{container.EXAMPLE}'
  let the code run with all your rights: --no-sandbox"""


@dataclass(frozen=True, kw_only=True)
class Sandbox:
    """Where generated code runs: in bubblewrap, unless `container` or `off` says otherwise."""

    container: str | None = None
    """A command that starts a container, with `{folder}` and perhaps `{network}` in it."""
    off: bool = False
    expose: tuple[str, ...] = ()
    """More folders for bubblewrap to show, read-only."""

    def require(self) -> None:
        """Raises `UsageError` if commands cannot be run like this here."""
        self._check_options()
        if os.name != "posix":
            raise UsageError("Generated code cannot be run on Windows. Use WSL 2.")
        if self.off:
            return
        cause = (
            bubblewrap.why_unavailable()
            if self.container is None
            else container.why_unavailable(self.container)
        )
        if cause:
            raise UsageError(f"There is no sandbox for generated code: {cause}.\n{_CHOICES}")

    async def run(
        self,
        command: str,
        folder: Path,
        *,
        writable: Sequence[Path] = (),
        readable: Sequence[Path] = (),
        env: Mapping[str, str] = {},
        first_on_path: Sequence[Path] = (),
        network: bool = False,
        limits: Limits = Limits(),  # noqa: B008
    ) -> Ran:
        """Runs a shell line in `folder`. No process of it is left when this returns or raises."""
        job = Job(
            command=command,
            folder=folder.absolute(),
            writable=[path.absolute() for path in writable],
            readable=[path.absolute() for path in readable],
            env=env,
            first_on_path=[path.absolute() for path in first_on_path],
            network=network,
            limits=limits,
        )
        cancelled = threading.Event()
        # A thread of its own: the limits must hold while the loop or a shared pool is busy.
        thread = ThreadPoolExecutor(1, thread_name_prefix="stretto-sandbox")
        running = asyncio.get_running_loop().run_in_executor(thread, self._run, job, cancelled)
        thread.shutdown(wait=False)
        try:
            return await asyncio.shield(running)
        finally:
            cancelled.set()
            while not running.done():
                with suppress(asyncio.CancelledError):
                    await asyncio.wait([running])

    def _run(self, job: Job, cancelled: threading.Event) -> Ran:
        from stretto.sandbox.watchdog import watch  # It imports psutil.

        # Otherwise a sandbox that cannot start would look like a failing test.
        self.require()
        for path in (job.folder, *job.writable, *job.readable):
            if not path.exists():
                raise UsageError(f"The command cannot be given {path}: it does not exist.")
            if not self.off and holds_home(path):
                raise UsageError(f"The command cannot be given {path}: it holds the home folder.")
        with scratch_folder() as scratch:
            if self.container is not None:
                invocation = container.launch(job, self.container)
            elif self.off:
                invocation = _unconfined(job, scratch)
            else:
                invocation = bubblewrap.launch(job, scratch, self._exposed())
            ran = watch(invocation, job.limits, cancelled)
            if ran.code:
                _refuse_a_full_disk(job.folder, scratch)
            return ran

    def _exposed(self) -> list[Path]:
        return [Path(os.path.expanduser(name)).absolute() for name in self.expose]  # noqa: PTH111

    def _check_options(self) -> None:
        if self.off and self.container is not None:
            raise UsageError("--container and --no-sandbox cannot be used together. Drop one.")
        for path in self._exposed():
            if not path.is_dir():
                raise UsageError(f"--expose {path}: there is no such folder.")
            if holds_home(path):
                raise UsageError(
                    f"--expose {path} would show the whole home folder to generated code. "
                    "Name the toolchain's own folder, such as ~/.nvm."
                )


def _refuse_a_full_disk(*folders: Path) -> None:
    """A failure there says nothing of the code, and must not be kept as the command's result."""
    for folder in filter(Path.exists, folders):
        if shutil.disk_usage(folder).free < _FULL_DISK_BYTES:
            raise StrettoError(
                f"a command failed, and the disk of {folder} is full. Make room, or set TMPDIR "
                "to another disk, then resume the run."
            )


def _unconfined(job: Job, scratch: Path) -> Invocation:
    """With no sandbox the command is given no keys, but nothing keeps it from reading them."""
    home, temp = scratch / "home", scratch / "tmp"
    home.mkdir()
    temp.mkdir()
    settings = network_settings() if job.network else {}
    env = environment(job, home=home, temp=temp, is_visible=lambda _: True)
    return Invocation(argv=["/bin/sh", "-c", script(job)], env=settings | env, folder=job.folder)
