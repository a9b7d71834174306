"""`Model`: which model to use, where it is, and its limits."""

import importlib
import json
import math
import os
import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Literal, get_args
from urllib.parse import urlsplit

from stretto.core import UsageError
from stretto.core.concurrency import in_thread
from stretto.core.journal import ModelName
from stretto.core.mistakes import explaining
from stretto.core.values import digest
from stretto.models.discovery import deprecation_of, discover
from stretto.models.protocol import Client, ModelSource, ModelUnusable, Profile
from stretto.models.providers import COMPATIBLE, EMBEDDED, PROVIDERS, Provider

LOCAL = "local"
DEFAULT_REPOSITORY = "HuggingFaceTB/SmolLM3-3B"

Effort = Literal["minimal", "low", "medium", "high", "xhigh", "max"]

# Ollama's names have a colon too, and `qwen:7b` is one of them.
_OLLAMA_TAG = re.compile(r"(\d+(\.\d+)?[bm]|latest)\b", re.IGNORECASE)
_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+: ([!-~]+( +[!-~]+)*)?", re.ASCII)


@explaining(
    'Model("openai:gpt-4o", settings={"top_p": 0.9})',
    {
        "model model_name model_id provider": "Its name comes first, after its provider's.",
        "temperature max_tokens stop": "Give it to the Agent.",
        "top_p seed model_kwargs model_settings extra_body": "Put it in settings=.",
        "api_base openai_api_base url endpoint host": "Write base_url=.",
        "timeout request_timeout timeout_seconds": "Write deadline_seconds=.",
        "reasoning reasoning_effort": "Write thinking=.",
        "default_headers extra_headers": "Write headers=.",
        "max_retries retries": "A failure that may pass is retried already.",
    },
)
@dataclass(frozen=True)
class Model:
    """`local`, `local:PATH_OR_REPO` or `provider:name`; with `base_url`, also a server's own name.

    A limit that is left out comes from the model's server or its provider. `price` is in US dollars
    for a million input and a million output tokens. With `native_tools=False` it calls tools
    through a schema, for a server that has no tool calls. `thinking` is on, off or an effort.
    `settings` and `headers` go with every request. Like the key, headers are never stored.
    """

    name: str = LOCAL
    _: KW_ONLY
    base_url: str | None = None
    api_key: str | None = field(default=None, repr=False)
    context_tokens: int | None = None
    concurrency: int | None = None
    requests_per_minute: int | None = None
    tokens_per_minute: int | None = None
    deadline_seconds: float | None = None
    native_tools: bool | None = None
    small: bool | None = None
    price: tuple[float, float] | None = None
    thinking: bool | Effort | None = None
    settings: Mapping[str, Any] | None = field(default=None, hash=False)
    headers: Mapping[str, str] | None = field(default=None, hash=False, repr=False)

    def __post_init__(self) -> None:
        for limit, value in self._limits.items():
            if limit not in ("native_tools", "small") and not value > 0:
                raise UsageError(f"The model's {limit} must be above 0, not {value}.")
        if self.price and not (len(self.price) == 2 and all(0 <= p < math.inf for p in self.price)):
            raise UsageError(
                f"The model's price must be two amounts of 0 or more, not {self.price}: US dollars "
                "for a million input and a million output tokens."
            )
        if not isinstance(self.thinking, bool | None) and self.thinking not in get_args(Effort):
            raise UsageError(
                f"The model's thinking must be True, False or one of {', '.join(get_args(Effort))}"
                f", not {self.thinking!r}."
            )
        _check_settings(self.settings or {})
        check_headers("The model", self.headers or {})
        if self.base_url:
            _check_url(self.base_url)
        elif not _is_local(self.name) and not self._named_provider:
            raise UsageError(
                f"{self.name!r} is not a model that Stretto knows. Write local, local:PATH_OR_REPO "
                f"or provider:name, where provider is one of {', '.join(PROVIDERS)}. "
                "For another server, give its address with --base-url."
            )
        if self.provider.name == "openrouter" and "/" not in self.own_name:
            raise UsageError(f"{self.name!r} lacks its maker. Write openrouter:MAKER/NAME.")

    @cached_property
    def provider(self) -> Provider:
        if not (named := self._named_provider):
            return COMPATIBLE if self.base_url else EMBEDDED
        own_hosts = (urlsplit(url)[:2] for url in (named.url, os.getenv(named.url_variable, "")))
        if not self.base_url or urlsplit(self.base_url)[:2] in own_hosts:
            return named
        # An address may come from a file or a store, so it is never sent the provider's own key.
        return replace(named, key_variable=COMPATIBLE.key_variable, needs_key=False)

    @property
    def takes_files(self) -> bool:
        """Whether it may be sent pictures and PDFs. Its provider or its server may still refuse."""
        return self.provider is not EMBEDDED

    @property
    def own_name(self) -> str:
        """The name without its provider."""
        return self.name if self.provider is COMPATIBLE else self.name.partition(":")[2]

    @cached_property
    def profile(self) -> Profile:
        """What it can take. The first use may ask the model's server, and wait for it."""
        from stretto.models.local import embedded_profile

        found = embedded_profile(self.own_name) if self.provider is EMBEDDED else discover(self)
        if self.thinking is not None:
            found = replace(found, reasons=bool(self.thinking))
        return replace(found, **self._limits)  # type: ignore[arg-type]

    def key(self) -> str | None:
        """The API key. Raises if one is needed and there is none."""
        provider = self.provider
        if provider is EMBEDDED:
            return None
        key = (self.api_key or os.environ.get(provider.key_variable, "")).strip()
        fix = f"Set it: export {provider.key_variable}=..."
        if not key and provider.needs_key:
            raise ModelUnusable(f"{self.name} needs an API key. {fix}")
        if not (key.isascii() and key.isprintable()):
            raise ModelUnusable(f"The API key has characters that no key has. {fix}")
        return key or None

    def secrets(self, key: str | None) -> list[str]:
        """What no message may show: the key in use, and each header with or without its scheme."""
        headers = [*(self.headers or {}).values()]
        tokens = (value.rpartition(" ")[2] for value in headers)
        return sorted(filter(None, {key, *headers, *tokens}), key=len, reverse=True)

    def cost_of(self, input_tokens: int, output_tokens: int) -> float | None:
        """What a call of that size costs, in US dollars. None if the price is unknown."""
        if self.provider is EMBEDDED:
            return 0.0
        if self.price:
            return (input_tokens * self.price[0] + output_tokens * self.price[1]) / 1e6
        if not self.provider.has_price_list:
            return None
        from pydantic_ai import ModelResponse, RequestUsage  # Slow to import.

        usage = RequestUsage(input_tokens=input_tokens, output_tokens=output_tokens)
        provider = self.provider.library_name
        call = ModelResponse([], usage=usage, model_name=self.own_name, provider_name=provider)
        try:
            return float(call.cost().total_price)
        except (LookupError, ValueError):
            return None

    async def prepare(self) -> None:
        """Check for a key, or fetch the embedded model, now and not at the first call."""
        from stretto.models.local import announce, model_file

        self._require_access()
        if self.provider is EMBEDDED:
            await in_thread(model_file, self.own_name)
        elif deprecation := await in_thread(deprecation_of, self):
            announce(deprecation)

    async def look_up(self) -> None:
        """Find out its `profile` without holding up the event loop."""
        if self.provider is not EMBEDDED and "profile" not in vars(self):
            await in_thread(getattr, self, "profile")

    async def connect(self) -> Client:
        self._require_access()
        # The SDKs take a second or two to import, which would stall every run on this loop.
        await in_thread(importlib.import_module, "stretto.models.chat")
        from stretto.models.chat import ChatClient
        from stretto.models.local import EmbeddedClient

        if self.provider is EMBEDDED:
            return await in_thread(EmbeddedClient, self)
        return await in_thread(ChatClient, self, self.address, self.key())

    @property
    def address(self) -> str:
        return self.base_url or os.environ.get(self.provider.url_variable) or self.provider.url

    def _require_access(self) -> None:
        self.key()
        if self.provider.name == "azure" and not self.address:
            raise ModelUnusable(
                f"{self.name} needs your resource's address. Set it: "
                f"export {self.provider.url_variable}=https://NAME.openai.azure.com"
            )

    @property
    def _named_provider(self) -> Provider | None:
        prefix, _, rest = self.name.partition(":")
        is_ollamas = self.base_url and _OLLAMA_TAG.match(rest)
        return PROVIDERS.get(prefix.lower()) if rest and not is_ollamas else None

    @property
    def _limits(self) -> dict[str, float]:
        given = {limit.name: getattr(self, limit.name, None) for limit in fields(Profile)}
        return {name: value for name, value in given.items() if value is not None}


def choose_model(model: str | ModelSource | None, base_url: str | None = None) -> ModelSource:
    """A name, completed from `STRETTO_MODEL` and `STRETTO_BASE_URL`."""
    # Python 3.11 checks a protocol by reading each property, and `profile` may ask a server.
    if isinstance(model, Model | ModelSource):
        return model
    if not isinstance(model, str | None):
        raise UsageError(
            f'A {type(model).__name__} is no model here. Give a name, as in model="openai:gpt-4o", '
            "or a stretto.Model."
        )
    # Whoever asks for `local` by name must not have files sent away by a forgotten variable.
    if not (model and _is_local(model)):
        base_url = base_url or os.environ.get("STRETTO_BASE_URL")
    return Model(model or os.environ.get("STRETTO_MODEL") or LOCAL, base_url=base_url or None)


def name_of(source: ModelSource) -> ModelName:
    if isinstance(source, Model):
        server = None if source.provider is EMBEDDED else digest(source.address.rstrip("/"))[:8]
        if source.settings or source.thinking is not None:  # Its answers are not the usual ones.
            settings = json.dumps([source.thinking, dict(source.settings or {})], sort_keys=True)
            server = digest(server or "", settings)[:8]
        return ModelName(source.provider.name, source.own_name or DEFAULT_REPOSITORY, server)
    return ModelName("custom", source.name)


def _is_local(name: str) -> bool:
    return name.partition(":")[0].lower() == LOCAL


def _check_settings(settings: Mapping[str, Any]) -> None:
    try:
        json.dumps(dict(settings), allow_nan=False, sort_keys=True)
        valid = isinstance(settings, Mapping) and all(isinstance(name, str) for name in settings)
    except (TypeError, ValueError):
        valid = False
    if not (valid and isinstance(settings.get("extra_body", {}), dict)):
        raise UsageError("The model's settings must map names to JSON values, as in {'seed': 7}.")
    for name in settings.keys() & {"extra_headers", "headers", "api_key"}:
        raise UsageError(
            f"The model's settings are stored with the run, so they cannot hold {name}. "
            "Give headers as the model's own `headers`, and a key in the environment."
        )


def check_headers(owner: str, headers: Mapping[str, str]) -> None:
    if not isinstance(headers, Mapping):
        raise UsageError(f"{owner}'s headers must map names to texts.")
    for name, value in headers.items():
        if not (isinstance(value, str) and _HEADER.fullmatch(f"{name}: {value}")):
            raise UsageError(
                f"{owner}'s header {name!r} must be one line of ASCII, with no space at its ends."
            )


def _check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise UsageError("The base URL must look like http://localhost:8000/v1.")
    if parts.username or parts.password or parts.query:
        raise UsageError(
            "The base URL is stored with the run, so it may hold no password and no query. "
            "Give a key in STRETTO_API_KEY."
        )
