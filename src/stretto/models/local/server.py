"""llama.cpp's server inside this process, so that the embedded model is a chat server like any."""

import secrets
from dataclasses import replace
from pathlib import Path
from typing import Any

from stretto.core.threads import in_thread
from stretto.models.chat import ChatClient
from stretto.models.local.cores import core_limit
from stretto.models.local.files import model_file
from stretto.models.model import Model
from stretto.models.protocol import ModelUnusable, Reply, Request

PROMPT_CACHE_MIB = 512
# Without a limit, a small model that starts repeating itself fills the whole context.
DEFAULT_MAX_TOKENS = 2048
LOG_NOTHING = 0


class EmbeddedClient:
    def __init__(self, model: Model) -> None:
        path, key = model_file(model.own_name), secrets.token_urlsafe()
        self._server = _serve(path, key, model)
        self._chat = ChatClient(model, f"{self._server.listening_address}/v1", key)
        # Else SmolLM3's template adds today's date and leaves the system turn unclosed.
        self._system_prefix = "/system_override " if "smollm3" in path.name.lower() else ""

    async def complete(self, request: Request) -> Reply:
        system, *rest = request.messages
        messages = (replace(system, text=self._system_prefix + system.text), *rest)
        max_tokens = request.max_tokens or DEFAULT_MAX_TOKENS
        reply = await self._chat.complete(
            replace(request, messages=messages, max_tokens=max_tokens)
        )
        return replace(reply, cost=0.0)

    async def close(self) -> None:
        await self._chat.close()
        del self._server  # Its destructor is the only way to stop it.


async def start_embedded(model: Model) -> EmbeddedClient:
    return await in_thread(EmbeddedClient, model)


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
    params.default_template_kwargs = {"enable_thinking": "false"}
    params.verbosity = LOG_NOTHING
    try:
        return xllamacpp.Server(params)
    except RuntimeError as error:
        raise ModelUnusable(
            f"{path} cannot be loaded ({error}). It may be damaged, or too large for the memory. "
            "A downloaded model is made again if you delete its file."
        ) from error
