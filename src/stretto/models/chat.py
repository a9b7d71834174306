"""Chat servers, through pydantic-ai's direct API."""

import json
from contextlib import suppress
from dataclasses import replace
from typing import Any

import httpx2
from openai import AsyncOpenAI
from pydantic_ai import messages as ai
from pydantic_ai.direct import model_request
from pydantic_ai.exceptions import AgentRunError, UserError
from pydantic_ai.models import Model as Backend
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.models.deepseek import DeepSeekChatModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers import Provider
from pydantic_ai.providers.alibaba import AlibabaProvider
from pydantic_ai.providers.deepseek import DeepSeekProvider
from pydantic_ai.providers.ollama import OllamaProvider
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from stretto.models.failures import classify, too_large
from stretto.models.messages import calls_in, thoughts_in, to_library
from stretto.models.model import Model
from stretto.models.protocol import ModelError, ModelUnavailable, Reply, Request, storable
from stretto.models.providers import EMBEDDED
from stretto.models.tokens import estimate_tokens, exceeds

CONNECT_SECONDS = 15
ROOM_FOR_A_REPLY = 256
# Anthropic requires a limit, and its SDK switches to streaming above about 21,000.
ANTHROPIC_MAX_TOKENS = 16_000
END_OF_THINKING = "</think>"


class ChatClient:
    def __init__(self, model: Model, url: str, key: str | None) -> None:
        self._model, self._key = model, key
        self._provider, self._context_tokens = model.provider, model.profile.context_tokens
        self._http = httpx2.AsyncClient(
            # Our limiter bounds the connections and our deadline the wait.
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
            trust_env=model.provider is not EMBEDDED,  # No proxy between us and ourselves.
        )
        self._backend = _backend(model, url, key, self._http)

    async def complete(self, request: Request) -> Reply:
        request = self._as_the_provider_takes_it(request)
        self._refuse_what_would_be_trimmed(request)
        try:
            response = await model_request(
                self._backend,
                to_library(request.messages, self._backend),
                model_settings=self._settings(request),
                model_request_parameters=self._parameters(request),
                instrument=False,
            )
        except (AgentRunError, UserError) as error:
            raise classify(error, self._model, self._key, with_tools=bool(request.tools)) from None
        return self._reply(request, response)

    async def close(self) -> None:
        await self._http.aclose()

    def _as_the_provider_takes_it(self, request: Request) -> Request:
        if self._provider.takes_schema_with_tools:
            return request
        # Ollama ignores a tool choice, so the only sure way to forbid calls is to offer no tools.
        return replace(request, schema=None) if request.may_call else replace(request, tools=())

    def _refuse_what_would_be_trimmed(self, request: Request) -> None:
        room = self._context_tokens - ROOM_FOR_A_REPLY
        if not self._provider.reports_overflow and exceeds(request.text, room):
            raise too_large(self._model, f"it is about {estimate_tokens(request.text):,} tokens")

    def _settings(self, request: Request) -> ModelSettings:
        settings = ModelSettings()
        if request.temperature is not None:
            settings["temperature"] = request.temperature
        if request.stop:
            settings["stop_sequences"] = list(request.stop)
        if request.max_tokens is not None:
            settings["max_tokens"] = request.max_tokens
        elif self._provider.name == "anthropic":
            settings["max_tokens"] = ANTHROPIC_MAX_TOKENS
        # Never a forced choice: DashScope and DeepSeek refuse one while the model is thinking.
        if request.tools and not request.may_call:
            settings["tool_choice"] = "none"
        return settings

    def _parameters(self, request: Request) -> ModelRequestParameters:
        # Not strict, which would have the library make each optional parameter required.
        tools = [
            ToolDefinition(
                name=tool.name,
                description=tool.description,
                parameters_json_schema=tool.parameters,
                strict=False,
            )
            for tool in request.tools
        ]
        if request.schema is None:
            return ModelRequestParameters(function_tools=tools)
        native = self._provider.takes_schema and self._backend.profile.get(
            "supports_json_schema_output"
        )
        return ModelRequestParameters(
            function_tools=tools,
            output_mode="native" if native else "prompted",
            output_object=OutputObjectDefinition(request.schema, name="answer"),
        )

    def _reply(self, request: Request, response: ai.ModelResponse) -> Reply:
        name, usage = self._model.name, response.usage
        finish = (response.provider_details or {}).get("finish_reason")
        if finish == "insufficient_system_resource" or response.finish_reason == "error":
            raise ModelUnavailable(f"{name} broke off its reply ({finish}).").billed()
        if response.finish_reason == "content_filter":
            raise ModelError(f"{name} refused to answer, or its content filter did.").billed()
        if self._provider.name == "ollama" and self._context_tokens - 1 <= usage.input_tokens:
            detail = "it filled the context, so the server may have trimmed it"
            raise too_large(self._model, detail).billed()

        text = self._storable(_without_reasoning(response.text or ""))
        calls = calls_in(response, self._storable)
        written = text + "".join(call.arguments for call in calls)
        # A server that reports no usage must not escape the token budget.
        input_tokens = usage.input_tokens or estimate_tokens(request.text)
        output_tokens = usage.output_tokens or estimate_tokens(written)
        return Reply(
            text,
            cut_off=response.finish_reason == "length",
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            cost=self._cost(input_tokens, output_tokens, response),
            calls=calls,
            thoughts=thoughts_in(response, self._storable) if calls else (),
        )

    def _storable(self, text: str) -> str:
        text = storable(text)
        return text.replace(self._key, "[key]") if self._key and len(self._key) > 7 else text

    def _cost(self, tokens_in: int, tokens_out: int, response: ai.ModelResponse) -> float | None:
        if self._provider.has_price_list and response.usage.input_tokens and not self._model.price:
            with suppress(LookupError, ValueError):  # This price knows of cached tokens.
                return float(response.cost().total_price)
        return self._model.cost_of(tokens_in, tokens_out)


def _backend(model: Model, url: str, key: str | None, http: httpx2.AsyncClient) -> Backend[Any]:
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


def _without_reasoning(text: str) -> str:
    """Goes by the end tag alone, because some templates write the opening one themselves."""
    if END_OF_THINKING in text:
        try:
            json.loads(text)  # An answer may quote the tag.
        except (ValueError, RecursionError):
            text = text.partition(END_OF_THINKING)[2]
    return text.strip()
