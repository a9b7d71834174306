"""Builds the pydantic-ai model that speaks a provider's protocol, and a request's settings."""

from typing import Any

import httpx2
from openai import AsyncOpenAI
from pydantic_ai.models import Model as Backend
from pydantic_ai.models.deepseek import DeepSeekChatModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers import Provider
from pydantic_ai.providers.alibaba import AlibabaProvider
from pydantic_ai.providers.deepseek import DeepSeekProvider
from pydantic_ai.providers.ollama import OllamaProvider
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider
from pydantic_ai.settings import ModelSettings

from stretto.models.model import EMBEDDED, Model
from stretto.models.protocol import Request

CONNECT_SECONDS = 15
# Anthropic requires a limit, and its SDK switches to streaming above about 21,000.
ANTHROPIC_MAX_TOKENS = 16_000


def http_client(model: Model) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(
        # Our limiter bounds the connections and our deadline the wait.
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
        timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
        trust_env=model.provider is not EMBEDDED,  # No proxy between us and ourselves.
    )


def backend_for(model: Model, url: str, key: str | None, http: httpx2.AsyncClient) -> Backend[Any]:
    # The SDKs' own retries are off, so that our limiter sees every refusal.
    name, provider = model.own_name or model.name, model.provider.name
    if provider == "anthropic":
        from anthropic import AsyncAnthropic
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        claude = AsyncAnthropic(api_key=key, base_url=url, http_client=http, max_retries=0)
        return AnthropicModel(name, provider=AnthropicProvider(anthropic_client=claude))

    # With no key of ours, the SDK would send OPENAI_API_KEY to whatever server this is.
    sdk = AsyncOpenAI(api_key=key or "none", base_url=url, http_client=http, max_retries=0)
    # The library would also cut the tags out of an answer that quotes them, so we take them off.
    profile = OpenAIModelProfile(thinking_tags=("\0<", "\0>"), supports_json_object_output=True)
    if provider != "openai":
        sdk.organization = sdk.project = None
        profile["openai_chat_supports_max_completion_tokens"] = False  # All read max_tokens.
    service: Provider[AsyncOpenAI]
    match provider:
        case "deepseek":
            return DeepSeekChatModel(
                name, provider=DeepSeekProvider(openai_client=sdk), profile=profile
            )
        case "openai":
            service = OpenAIProvider(openai_client=sdk)
        case "qwen":
            service = AlibabaProvider(openai_client=sdk)
        case "ollama":
            service = OllamaProvider(openai_client=sdk)
        case _:
            service = OpenAICompatibleProvider(provider, openai_client=sdk)
            profile["supports_json_schema_output"] = True
    return OpenAIChatModel(name, provider=service, profile=profile)


def settings_for(model: Model, backend: Backend[Any], request: Request) -> ModelSettings:
    settings = ModelSettings()
    if request.temperature is not None:
        settings["temperature"] = request.temperature
    if request.stop:
        settings["stop_sequences"] = list(request.stop)
    if request.max_tokens is not None:
        settings["max_tokens"] = request.max_tokens
    elif model.provider.name == "anthropic":
        settings["max_tokens"] = ANTHROPIC_MAX_TOKENS
    # Never a forced choice: DashScope and DeepSeek refuse one while the model is thinking.
    if request.tools and not request.may_call:
        settings["tool_choice"] = "none"
    return settings
