"""Builds the pydantic-ai model that speaks a provider's protocol, and a request's settings.

The SDKs' own retries are off throughout, so that our limiter sees every refusal. Each SDK takes
up to seconds to import, so only the one in use is.
"""

import os
import re
import warnings
from typing import Any, cast

import httpx2
from pydantic_ai.exceptions import UserError
from pydantic_ai.models import Model as Backend
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers import infer_provider_class
from pydantic_ai.settings import ModelSettings

from stretto.extras import how_to_install
from stretto.models.model import Model
from stretto.models.protocol import ModelUnusable, Request
from stretto.models.providers import EMBEDDED
from stretto.models.wire import HookedClient

CONNECT_SECONDS = 15
# Anthropic requires a limit. This is for a model whose own the library does not know.
ANTHROPIC_MAX_TOKENS = 16_000
# Given no key, an SDK takes one from the environment and sends it to whatever server this is.
NO_KEY = "none"

_OPEN_QWEN = re.compile(r"qwen3-\d+(\.\d+)?b(-a\d+b)?")
_LIBRARY_PREFIXES = ("openai_", "anthropic_", "google_", "bedrock_", "openrouter_", "deepseek_")


def http_client(model: Model) -> httpx2.AsyncClient:
    try:
        return HookedClient(
            # Our limiter bounds the connections and our deadline the wait.
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
            trust_env=model.provider is not EMBEDDED,  # No proxy between us and ourselves.
        )
    except (ValueError, httpx2.InvalidURL):  # Its message would show the proxy's password.
        raise ModelUnusable(
            "The proxy in ALL_PROXY, HTTPS_PROXY or HTTP_PROXY cannot be used. Its address must "
            "begin with http://, https://, socks5:// or socks5h://."
        ) from None


def backend_for(model: Model, url: str, key: str | None, http: httpx2.AsyncClient) -> Backend[Any]:
    name, api = model.own_name or model.name, model.provider.api
    try:
        if api == "anthropic":
            return _anthropic(name, url, key or NO_KEY, http)
        if api == "gemini":
            return _gemini(name, url, key or NO_KEY, http)
        if api == "bedrock":
            return _bedrock(model, url, key)
        return _openai(model, url, key or NO_KEY, http)
    except ImportError:
        raise ModelUnusable(how_to_install(model.name, api)) from None
    except UserError as error:
        raise ModelUnusable(f"{model.name} cannot be used: {error}") from None


def settings_for(model: Model, backend: Backend[Any], request: Request) -> ModelSettings:
    """The request's own settings, then the user's, which have the last word."""
    settings: dict[str, Any] = {
        "temperature": request.temperature,
        "stop_sequences": list(request.stop) or None,
        "max_tokens": request.max_tokens or _required_limit(model, backend),
        # Never a forced choice: DashScope and DeepSeek refuse one while the model is thinking.
        "tool_choice": "none" if request.tools and not request.may_call else None,
        # A write to the cache costs extra, so only a conversation that will go on is written.
        "cache": True if request.tools or len(request.messages) > 2 else {"messages": False},
        "extra_headers": dict(model.headers or {}) or None,
    }
    if model.provider.api == "responses":
        settings["openai_store"] = False  # Else the provider keeps every conversation.
    settings = {k: v for k, v in settings.items() if k not in backend.unsupported_settings}
    body: dict[str, Any] = {}
    _set_thinking(model, settings, body)
    for name, value in (model.settings or {}).items():
        if name == "stream":  # The client reads it.
            continue
        is_common = name in ModelSettings.__annotations__.keys() - backend.unsupported_settings
        if name == "extra_body":
            body |= value
        elif is_common or name.startswith(_LIBRARY_PREFIXES) or value is None:
            settings[name] = value
        else:
            body[name] = value
    if body and model.provider.api == "gemini":
        raise ModelUnusable(f"{model.name} has no setting {next(iter(body))!r}. Leave it out.")
    is_bedrock = model.provider.api == "bedrock"
    if body:
        settings["bedrock_additional_model_requests_fields" if is_bedrock else "extra_body"] = body
    return cast(ModelSettings, {k: v for k, v in settings.items() if v is not None})


def enforces_schema(model: Model, backend: Backend[Any], schema: dict[str, Any]) -> bool:
    """Whether the provider can hold a reply to this schema. Else the prompt has to show it."""
    if not (model.provider.takes_schema and backend.profile.get("supports_json_schema_output")):
        return False
    if model.provider.api not in ("anthropic", "bedrock") and "anthropic/" not in model.own_name:
        return True
    # These close every object, so the only `dict` that they could write is an empty one.
    if not _is_closed(schema, schema.get("$defs", {})):
        return False
    output = OutputObjectDefinition(schema, name="answer")
    try:
        with warnings.catch_warnings(action="ignore"):
            backend.prepare_request(
                None, ModelRequestParameters(output_mode="native", output_object=output)
            )
    except (UserError, ValueError):  # It has too many optional fields or unions.
        return False
    return True


def _is_closed(node: Any, definitions: dict[str, Any]) -> bool:
    """Whether it names every key and every type, and does not contain itself."""
    if not isinstance(node, dict):
        return False
    if reference := node.get("$ref"):
        others = dict(definitions)
        return _is_closed(others.pop(reference.rpartition("/")[2], None), others)
    if node.get("type") == "object":
        is_open = node.get("additionalProperties", "properties" not in node) is not False
        if is_open or "patternProperties" in node:
            return False
    parts = [
        part for key in ("anyOf", "oneOf", "allOf", "prefixItems") for part in node.get(key, ())
    ]
    parts += [*node.get("properties", {}).values(), *([node["items"]] if "items" in node else [])]
    is_typed = bool(parts or node.keys() & {"type", "enum", "const"})
    return is_typed and all(_is_closed(part, definitions) for part in parts)


def _required_limit(model: Model, backend: Backend[Any]) -> int | None:
    """The model's whole output limit, since its thinking counts against it."""
    if model.provider.api != "anthropic" and "anthropic.claude" not in model.own_name:
        return None
    known: dict[str, Any] = dict(backend.profile)
    if known.get("anthropic_rejects_max_tokens_beyond_context_window"):
        return ANTHROPIC_MAX_TOKENS
    return known.get("anthropic_max_output_tokens") or ANTHROPIC_MAX_TOKENS


def _set_thinking(model: Model, settings: dict[str, Any], body: dict[str, Any]) -> None:
    """The library sends `thinking` only to models that it knows, so others get it from us."""
    thinking, provider = model.thinking, model.provider
    if thinking is None and model.profile.small and model.profile.reasons:
        thinking = False  # It gets short limits, and would spend them on thinking.
    if provider.library_name == "alibaba":
        # Its open models refuse to think in a reply that is not streamed.
        if thinking is not None or _OPEN_QWEN.fullmatch(model.own_name):
            body["enable_thinking"] = bool(thinking)
    elif provider.is_self_hosted:
        if thinking is not None:
            effort = {True: "medium", False: "none"}
            body["reasoning_effort"] = effort[thinking] if isinstance(thinking, bool) else thinking
        if isinstance(thinking, bool) and provider.name != "ollama":  # For vLLM and llama.cpp.
            body["chat_template_kwargs"] = {"enable_thinking": thinking}
    elif provider is not EMBEDDED:
        settings["thinking"] = thinking


def _openai(model: Model, url: str, key: str, http: httpx2.AsyncClient) -> Backend[Any]:
    from openai import AsyncOpenAI
    from pydantic_ai.models.deepseek import DeepSeekChatModel
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.models.openrouter import OpenRouterModel
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    from stretto.models.completions import LeanCompletions

    name, provider = model.own_name or model.name, model.provider
    if provider.name == "azure" and not url.rstrip("/").endswith("/v1"):
        url = f"{url.rstrip('/').removesuffix('/openai')}/openai/v1"
    sdk = AsyncOpenAI(api_key=key, base_url=url, http_client=http, max_retries=0)
    # The library would also cut the tags out of an answer that quotes them, so we take them off.
    profile = OpenAIModelProfile(thinking_tags=("\0<", "\0>"), supports_json_object_output=True)
    if provider.key_variable != "OPENAI_API_KEY":
        sdk.organization = sdk.project = None
    if provider.library_name != "openai":
        profile["openai_chat_supports_max_completion_tokens"] = False  # All read max_tokens.
    service: Any
    if provider.library_name:
        service = cast(Any, infer_provider_class(provider.library_name))(openai_client=sdk)
    else:
        service = OpenAICompatibleProvider(provider.name, openai_client=sdk)
        profile["supports_json_schema_output"] = True
    if provider.api == "responses":
        return OpenAIResponsesModel(name, provider=service, profile=profile)
    cast(Any, sdk.chat).completions = LeanCompletions(sdk)
    kinds = {"deepseek": DeepSeekChatModel, "openrouter": OpenRouterModel}
    return kinds.get(provider.name, OpenAIChatModel)(name, provider=service, profile=profile)


def _anthropic(name: str, url: str, key: str, http: httpx2.AsyncClient) -> Backend[Any]:
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    root = url.rstrip("/").removesuffix("/v1")  # The SDK adds it.
    sdk = AsyncAnthropic(api_key=key, base_url=root, http_client=http, max_retries=0)
    return AnthropicModel(name, provider=AnthropicProvider(anthropic_client=sdk))


def _gemini(name: str, url: str, key: str, http: httpx2.AsyncClient) -> Backend[Any]:
    from google.genai.types import HttpRetryOptions
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    root, once = url.rstrip("/").removesuffix("/v1beta"), HttpRetryOptions(attempts=1)
    service = GoogleProvider(api_key=key, base_url=root, http_client=http, retry_options=once)
    return GoogleModel(name, provider=service)


def _bedrock(model: Model, url: str, key: str | None) -> Backend[Any]:
    import boto3
    from botocore import UNSIGNED
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError
    from pydantic_ai.models.bedrock import BedrockConverseModel
    from pydantic_ai.providers.bedrock import BedrockProvider

    # The user's AWS credentials sign nothing for an address that a file or an option names.
    signs = not (key or model.base_url)
    config = Config(
        signature_version="v4" if signs else UNSIGNED,
        retries={"total_max_attempts": 1},
        connect_timeout=CONNECT_SECONDS,
        read_timeout=model.profile.deadline_seconds,
        max_pool_connections=model.profile.concurrency,
    )
    try:
        session = boto3.Session(region_name=os.environ.get("AWS_REGION"))
        if not (session.region_name or model.base_url):
            raise ModelUnusable(f"{model.name} needs a region. Set it: export AWS_REGION=...")
        if signs and not session.get_credentials():
            raise ModelUnusable(
                f"{model.name} needs AWS credentials or an API key. Sign in to AWS, or set one: "
                f"export {model.provider.key_variable}=..."
            )
        region = session.region_name or "us-east-1"
        sdk = session.client("bedrock-runtime", region, endpoint_url=url or None, config=config)
    except BotoCoreError as error:
        raise ModelUnusable(f"{model.name} cannot be used: {error}") from None
    if key:
        sdk.meta.events.register(
            "before-send",
            lambda request, **_: request.headers.update(Authorization=f"Bearer {key}"),
        )
    service = BedrockProvider(bedrock_client=sdk)
    return BedrockConverseModel(model.own_name, provider=service)
