"""`Model`: which model to use, where it is, and its limits. `PROVIDERS` says how each differs."""

import importlib
import math
import os
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from urllib.parse import urlsplit

from stretto.core import UsageError
from stretto.core.concurrency import in_thread
from stretto.core.journal import ModelName
from stretto.core.values import digest
from stretto.models.protocol import Client, ModelSource, ModelUnusable, Profile

LOCAL = "local"
DEFAULT_REPOSITORY = "HuggingFaceTB/SmolLM3-3B"


@dataclass(frozen=True, kw_only=True)
class Provider:
    name: str
    profile: Profile
    key_variable: str
    needs_key: bool = True
    url: str = ""
    url_variable: str = ""
    takes_schema: bool = True
    """Else it has only a JSON mode, and is shown the schema in the prompt."""
    reports_overflow: bool = True
    """Else it may trim a long prompt in silence, so we refuse one ourselves."""
    quota_is_final: bool = True
    """Whether a 429 `insufficient_quota` means an empty balance, not a per-minute limit."""
    has_price_list: bool = False
    takes_schema_with_tools: bool = False
    """Else a schema would force an answer at once, so a request has one or the other."""


PROVIDERS = {
    provider.name: provider
    for provider in (
        Provider(
            name="openai",
            profile=Profile(context_tokens=128_000, deadline_seconds=600),
            key_variable="OPENAI_API_KEY",
            url="https://api.openai.com/v1",
            url_variable="OPENAI_BASE_URL",
            takes_schema_with_tools=True,
            has_price_list=True,
        ),
        Provider(
            name="anthropic",
            profile=Profile(context_tokens=200_000, deadline_seconds=600),
            key_variable="ANTHROPIC_API_KEY",
            url="https://api.anthropic.com",
            url_variable="ANTHROPIC_BASE_URL",
            takes_schema_with_tools=True,
            has_price_list=True,
        ),
        Provider(
            name="deepseek",
            profile=Profile(context_tokens=128_000, deadline_seconds=600),
            key_variable="DEEPSEEK_API_KEY",
            url="https://api.deepseek.com",
            url_variable="DEEPSEEK_BASE_URL",
            has_price_list=True,
            takes_schema=False,
        ),
        Provider(
            name="qwen",
            profile=Profile(),
            key_variable="DASHSCOPE_API_KEY",
            url="https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
            url_variable="DASHSCOPE_BASE_URL",
            takes_schema=False,
            quota_is_final=False,
        ),
        Provider(
            name="ollama",
            profile=Profile(context_tokens=4096, concurrency=1, deadline_seconds=900),
            key_variable="OLLAMA_API_KEY",
            needs_key=False,
            url="http://localhost:11434/v1",
            url_variable="OLLAMA_BASE_URL",
            reports_overflow=False,
        ),
    )
}

COMPATIBLE = Provider(
    name="compatible",
    profile=Profile(),
    key_variable="STRETTO_API_KEY",
    needs_key=False,
    reports_overflow=False,
)

# One slot: on a CPU more slots add little speed, and each would read a shared prefix anew.
# The deadline lets two cores read a full context and write a long reply.
EMBEDDED = Provider(
    name="local",
    profile=Profile(
        context_tokens=8192, concurrency=1, deadline_seconds=1800, small=True, native_tools=False
    ),
    key_variable="",
)


@dataclass(frozen=True)
class Model:
    """`local`, `local:PATH_OR_REPO` or `provider:name`; with `base_url`, that server's own name.

    A limit that is left out comes from the provider's profile. `price` is in US dollars for a
    million input and a million output tokens. With `native_tools=False` it calls tools through a
    schema, for a server that has no tool calls.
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
    price: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        for limit, value in self._limits.items():
            if limit != "native_tools" and not value > 0:
                raise UsageError(f"The model's {limit} must be above 0, not {value}.")
        if self.price and not (len(self.price) == 2 and all(0 <= p < math.inf for p in self.price)):
            raise UsageError(
                f"The model's price must be two amounts of 0 or more, not {self.price}: US dollars "
                "for a million input and a million output tokens."
            )
        if self.base_url:
            _check_url(self.base_url)
        elif not _is_local(self.name) and not (self._prefix in PROVIDERS and self.own_name):
            raise UsageError(
                f"{self.name!r} is not a model that Stretto knows. Write local, local:PATH_OR_REPO "
                f"or provider:name, where provider is one of {', '.join(PROVIDERS)}. "
                "For another server, give its address with --base-url."
            )

    @property
    def provider(self) -> Provider:
        return COMPATIBLE if self.base_url else PROVIDERS.get(self._prefix, EMBEDDED)

    @property
    def own_name(self) -> str:
        """The name without its provider."""
        return self.name if self.base_url else self.name.partition(":")[2]

    @property
    def profile(self) -> Profile:
        return replace(self.provider.profile, **self._limits)  # type: ignore[arg-type]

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
        provider = self.provider.name
        call = ModelResponse([], usage=usage, model_name=self.own_name, provider_name=provider)
        try:
            return float(call.cost().total_price)
        except (LookupError, ValueError):
            return None

    async def prepare(self) -> None:
        """Check for a key, or fetch the embedded model, now and not at the first call."""
        self.key()
        if self.provider is EMBEDDED:
            from stretto.models.local import model_file

            await in_thread(model_file, self.own_name)

    async def connect(self) -> Client:
        key = self.key()
        # The SDKs take a second or two to import, which would stall every run on this loop.
        await in_thread(importlib.import_module, "stretto.models.chat")
        from stretto.models.chat import ChatClient
        from stretto.models.local import EmbeddedClient

        if self.provider is EMBEDDED:
            return await in_thread(EmbeddedClient, self)
        return await in_thread(ChatClient, self, self.address, key)

    @property
    def address(self) -> str:
        return self.base_url or os.environ.get(self.provider.url_variable) or self.provider.url

    @property
    def _prefix(self) -> str:
        return self.name.partition(":")[0].lower()

    @property
    def _limits(self) -> dict[str, float]:
        given = {limit.name: getattr(self, limit.name, None) for limit in fields(Profile)}
        return {name: value for name, value in given.items() if value is not None}


def choose_model(model: str | ModelSource | None, base_url: str | None = None) -> ModelSource:
    """A name, completed from `STRETTO_MODEL` and `STRETTO_BASE_URL`."""
    if isinstance(model, ModelSource):
        return model
    # Whoever asks for `local` by name must not have files sent away by a forgotten variable.
    if not (model and _is_local(model)):
        base_url = base_url or os.environ.get("STRETTO_BASE_URL")
    return Model(model or os.environ.get("STRETTO_MODEL") or LOCAL, base_url=base_url or None)


def name_of(source: ModelSource) -> ModelName:
    if isinstance(source, Model):
        server = None if source.provider is EMBEDDED else digest(source.address.rstrip("/"))[:8]
        return ModelName(source.provider.name, source.own_name or DEFAULT_REPOSITORY, server)
    return ModelName("custom", source.name)


def _is_local(name: str) -> bool:
    return name.partition(":")[0].lower() == LOCAL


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
