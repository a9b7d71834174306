"""Running a command through the user's own container command."""

import os
import shlex
import shutil
from pathlib import Path

from stretto.core import UsageError
from stretto.sandbox.environment import UNATTENDED
from stretto.sandbox.files import holds_home
from stretto.sandbox.job import Invocation, Job, script

EXAMPLE = "docker run --rm --init --network {network} --user 1000 -v {folder}:{folder} python:3.12"
_GRACE = 3.0
_CLIENT_NAMES = ("PATH", "HOME", "XDG_RUNTIME_DIR")
_CLIENT_PREFIXES = ("DOCKER_", "CONTAINER_", "CONTAINERS_")
_KEY_WORDS = ("PASS", "TOKEN", "SECRET", "AUTH", "API_KEY", "_PAT")


def why_unavailable(container: str) -> str | None:
    """Why this container command cannot be used here, if it cannot."""
    try:
        argv = shlex.split(container)
    except ValueError as error:
        return f"the container command cannot be read ({error})"
    if not any("{folder}" in word for word in argv):
        return "the container command has no {folder}, the folder that it must mount"
    if shutil.which(argv[0]) is None:
        return f"the container program {argv[0]} was not found"
    return None


def launch(job: Job, container: str) -> Invocation:
    paths = [path.resolve() for path in (job.folder, *job.writable, *job.readable)]
    mounted = Path(os.path.commonpath(paths))
    if holds_home(mounted):
        raise UsageError(
            f"The container would mount {mounted}, and with it the home folder. "
            "Keep the command's folders side by side in a folder of their own."
        )
    network = "bridge" if job.network else "none"
    argv = [
        word.replace("{network}", network).replace("{folder}", str(mounted))
        for word in shlex.split(container)
    ]
    env = {name: value for name, value in os.environ.items() if _is_for_client(name)}
    # SIGKILL would end the client and leave its container running.
    return Invocation(argv=[*argv, "sh", "-c", _script(job)], env=env, grace=_GRACE)


def _is_for_client(name: str) -> bool:
    is_key = any(word in name for word in _KEY_WORDS) and not name.endswith("_PATH")
    return name in _CLIENT_NAMES or (name.startswith(_CLIENT_PREFIXES) and not is_key)


def _script(job: Job) -> str:
    lines = [
        f"cd {shlex.quote(str(job.folder.resolve()))} || exit",
        # A user that the image does not know has no home to write caches in.
        '[ -w "$HOME" ] || export HOME="${TMPDIR:-/tmp}"',
        *(f"export {shlex.quote(f'{k}={v}')}" for k, v in {**UNATTENDED, **job.env}.items()),
    ]
    if job.first_on_path:
        first = ":".join(str(path.resolve()) for path in job.first_on_path)
        lines.append(f'export PATH={shlex.quote(first)}:"$PATH"')
    return "\n".join([*lines, script(job, on_this_machine=False)])
