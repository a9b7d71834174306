"""Running a command through the user's own container command."""

import os
import shlex
import shutil
from pathlib import Path

from stretto.core import UsageError
from stretto.sandbox.environment import UNATTENDED
from stretto.sandbox.folders import holds_home
from stretto.sandbox.job import Job, Launch
from stretto.sandbox.shell import script

EXAMPLE = "docker run --rm --init --network {network} --user 1000 -v {folder}:{folder} python:3.12"
GRACE = 3.0
CLIENT_NAMES = ("PATH", "HOME", "XDG_RUNTIME_DIR")
CLIENT_PREFIXES = ("DOCKER_", "CONTAINER_", "CONTAINERS_")
KEY_WORDS = ("PASS", "TOKEN", "SECRET", "AUTH", "API_KEY", "_PAT")


def obstacle(container: str) -> str | None:
    """Why this container command cannot be used here, if it cannot."""
    try:
        words = shlex.split(container)
    except ValueError as error:
        return f"the container command cannot be read ({error})"
    if not any("{folder}" in word for word in words):
        return "the container command has no {folder}, the folder that it must mount"
    if shutil.which(words[0]) is None:
        return f"the container program {words[0]} was not found"
    return None


def launch(job: Job, container: str) -> Launch:
    paths = [path.resolve() for path in (job.folder, *job.writable, *job.readable)]
    mounted = Path(os.path.commonpath(paths))
    if holds_home(mounted):
        raise UsageError(
            f"The container would mount {mounted}, and with it the home folder. "
            "Keep the command's folders side by side in a folder of their own."
        )
    network = "bridge" if job.network else "none"
    words = [
        word.replace("{network}", network).replace("{folder}", str(mounted))
        for word in shlex.split(container)
    ]
    env = {name: value for name, value in os.environ.items() if _is_for_client(name)}
    # SIGKILL would end the client and leave its container running.
    return Launch(words=[*words, "sh", "-c", _script(job)], env=env, grace=GRACE)


def _is_for_client(name: str) -> bool:
    is_key = any(word in name for word in KEY_WORDS) and not name.endswith("_PATH")
    return name in CLIENT_NAMES or (name.startswith(CLIENT_PREFIXES) and not is_key)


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
