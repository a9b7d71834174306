"""The embedded model: its GGUF file, which is made on first use, and the server that runs it."""

import os
import re
import secrets
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import platformdirs
import psutil
from filelock import FileLock, Timeout

from stretto.extras import has_extra, how_to_install
from stretto.models.discovery import is_small, parameters_in
from stretto.models.gguf_header import Header, read_header
from stretto.models.model import DEFAULT_REPOSITORY, Model
from stretto.models.protocol import ModelUnusable, Profile, Reply, Request
from stretto.models.providers import EMBEDDED

PROMPT_CACHE_MIB = 512
# Without a limit, a small model that starts repeating itself fills the whole context.
SMALL_MODEL_MAX_TOKENS = 2048
LOG_NOTHING = 0

_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*(:[\w./-]+)?")

CGROUP = Path("/sys/fs/cgroup")


class EmbeddedClient:
    """Runs llama.cpp's server in this process, and talks to it as to any chat server."""

    def __init__(self, model: Model) -> None:
        from stretto.models.chat import ChatClient  # Slow to import.

        path, key = model_file(model.own_name), secrets.token_urlsafe()
        self._server = _serve(path, key, model)
        self._chat = ChatClient(model, f"{self._server.listening_address}/v1", key)
        profile = model.profile
        self._max_tokens = SMALL_MODEL_MAX_TOKENS if profile.small else profile.context_tokens // 2
        # Else SmolLM3's template adds today's date and leaves the system turn unclosed.
        self._system_prefix = "/system_override " if "smollm3" in path.name.lower() else ""

    async def complete(self, request: Request) -> Reply:
        return await self.complete_streaming(request, None)

    async def complete_streaming(
        self, request: Request, write: Callable[[str], None] | None
    ) -> Reply:
        system, *rest = request.messages
        messages = (replace(system, text=self._system_prefix + system.text), *rest)
        max_tokens = request.max_tokens or self._max_tokens
        reply = await self._chat.complete_streaming(
            replace(request, messages=messages, max_tokens=max_tokens), write
        )
        return replace(reply, cost=0.0)

    async def close(self) -> None:
        await self._chat.close()
        del self._server  # Its destructor is the only way to stop it.


def model_file(name: str) -> Path:
    """The file for a path, `owner/repository`, `owner/repository:file`, or "" for the default."""
    if not has_extra("local"):
        raise ModelUnusable(
            how_to_install("Name a hosted model, as in STRETTO_MODEL. The embedded one", "local")
        )
    name = name or DEFAULT_REPOSITORY
    path = Path(name).expanduser()
    try:
        if path.is_file():
            return _require_gguf(path)
        if not _REPOSITORY.fullmatch(name) or name.partition(":")[0].lower().endswith(".gguf"):
            raise ModelUnusable(
                f"{name} is neither a GGUF file nor a Hugging Face repository (owner/name)."
            )
        target = _cached(name)
        if not target.exists():
            _make_once(name, target)
    except OSError as error:
        raise ModelUnusable(f"The model {name} cannot be set up: {error}") from error
    return target


def embedded_profile(name: str) -> Profile:
    """By a file's header. A repository goes by its name, which is known before the download."""
    name = name or DEFAULT_REPOSITORY
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (pathlib raises for an unknown user)
    is_repository = not os.path.isfile(path)  # noqa: PTH113 (and for a name that is too long)
    named = parameters_in(name if is_repository else path.name)
    header = Header()
    if not (is_repository and named):
        header = read_header(_cached(name) if is_repository else path)
    if is_small(header.parameters or named) is not False:
        return EMBEDDED.profile
    context = min(header.context_tokens or Profile.context_tokens, Profile.context_tokens)
    return replace(EMBEDDED.profile, small=False, context_tokens=context)


def announce(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def core_limit(cgroup: Path = CGROUP) -> int | None:
    """The cores that a container or an affinity mask allows, if the machine has more."""
    cores = psutil.cpu_count(logical=False) or psutil.cpu_count() or 1
    in_mask = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else cores
    allowed = min(in_mask, _quota(cgroup) or cores)
    return allowed if allowed < cores else None


def _serve(path: Path, key: str, model: Model) -> Any:
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = str(path)
    params.hostnames, params.api_keys, params.ui = ["127.0.0.1"], [key], False
    params.n_parallel = model.profile.concurrency
    params.n_ctx = model.profile.context_tokens * params.n_parallel  # The slots share it out.
    params.cache_ram_mib = PROMPT_CACHE_MIB
    # llama.cpp takes a thread for each of the host's cores, and they all wait for the slowest.
    if cores := core_limit():
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = cores
    # Fitting the layers to a GPU's memory takes seconds, even where the CPU is the only device.
    params.fit_params = len(xllamacpp.get_device_info()) > 1
    params.warmup = False  # It is loaded for a request that is waiting.
    params.default_template_kwargs = {"enable_thinking": "true" if model.thinking else "false"}
    params.verbosity = LOG_NOTHING
    try:
        return xllamacpp.Server(params)
    except RuntimeError as error:
        raise ModelUnusable(
            f"{path} cannot be loaded ({error}). It may be damaged, or too large for the memory. "
            "A downloaded model is made again if you delete its file."
        ) from error


def _cached(name: str) -> Path:
    cache = Path(os.environ.get("STRETTO_CACHE") or platformdirs.user_cache_path("stretto"))
    return cache / f"{re.sub('[/:]', '--', name)}.gguf"


def _require_gguf(path: Path) -> Path:
    with path.open("rb") as file:
        if file.read(4) != b"GGUF":
            raise ModelUnusable(f"{path} is not a GGUF file.")
    return path


def _make_once(name: str, target: Path) -> None:
    """The target appears by one rename, so an interrupted first use leaves nothing half-made."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from stretto.models.download import download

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


def _quota(cgroup: Path) -> int | None:
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        try:
            quota, period = map(int, " ".join((cgroup / n).read_text() for n in names).split())
        except (OSError, ValueError):  # The other version of cgroups, or a quota of "max".
            continue
        if quota > 0:
            return max(quota // period, 1)
    return None
