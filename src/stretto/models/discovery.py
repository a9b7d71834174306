"""What is known of a model without calling it: from its server, its name or the library."""

import difflib
import re
from contextlib import suppress
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING, Any

from stretto.models.protocol import ModelUnusable, Profile

if TYPE_CHECKING:
    import httpx2
    from pydantic_ai.profiles import ModelProfile

    from stretto.models.model import Model

SMALL_BELOW_PARAMETERS = 6e9
ASK_SECONDS = 3
LOAD_SECONDS = 120

# "30b", "0.5B", "e4b" and "135m", but neither the active part of "30b-a3b" nor a context of "1m".
_SIZE = re.compile(r"(?<![a-z\d.])e?(?:(\d+)x)?(\d+(?:\.\d+)?b|\d{2,3}(?:\.\d+)?m)(?![a-z\d])")
# Open models that think by default, which the library does not say of them.
_THINKING_NAME = re.compile(r"qwen3(?!.*(instruct|coder))|\br1\b|thinking", re.IGNORECASE)
_THINKS_UNASKED = ("thinking_enabled_by_default", "thinking_always_enabled")


def discover(model: "Model") -> Profile:
    """The profile of a model on a server, before what its user has set. It may block."""
    provider, known = model.provider, library_profile(model)
    found: dict[str, Any] = {
        "small": is_small(parameters_in(model.own_name)),
        "native_tools": known.get("supports_tools"),
        "reasons": any(map(known.get, _THINKS_UNASKED)) or bool(_THINKING_NAME.search(model.name)),
    }
    if provider.is_self_hosted:
        found |= _stated(_ask_server(model))
    else:
        found["context_tokens"] = known.get("context_window") or _listed_context(model)
    return replace(provider.profile, **_stated(found))


def parameters_in(name: str) -> float | None:
    sizes = (
        int(experts or 1) * float(size[:-1]) * (1e9 if size.endswith("b") else 1e6)
        for experts, size in _SIZE.findall(name.lower())
    )
    return max(sizes, default=None)


def is_small(parameters: float | None) -> bool | None:
    return parameters < SMALL_BELOW_PARAMETERS if parameters else None


def library_profile(model: "Model") -> "ModelProfile":
    from pydantic_ai.providers import infer_provider_class  # Slow to import, as are the SDKs.

    try:
        if name := model.provider.library_name:
            return infer_provider_class(name).model_profile(model.own_name) or {}
        from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider
    except ImportError:
        return {}  # Connecting says what to install.
    return OpenAICompatibleProvider.model_profile(model.own_name) or {}


def deprecation_of(model: "Model") -> str | None:
    """A sentence, if the provider has retired the model or has announced that it will."""
    if model.provider.library_name == "azure":  # It keeps to dates of its own.
        return None
    if not (notice := library_profile(model).get("deprecation")):
        return None
    day = notice.retirement_date
    state = "is deprecated"
    if day:
        state = f"{'was' if day <= date.today() else 'will be'} retired on {day}"
    successor = notice.replacement and f"Use {model.provider.name}:{notice.replacement}."
    return f"{model.name} {state}. {successor or f'See {notice.source_url}'}"


def advice_if_not_found(model: "Model") -> str:
    """What to do about a model that its server does not know."""
    from pydantic_ai.models import known_model_names

    provider = model.provider
    if deprecation := deprecation_of(model):
        return deprecation
    if provider.name == "ollama":
        return f"Check --model, or download the model: ollama pull {model.own_name}"
    if provider.name == "azure":
        return f"Check --model: it takes a deployment's name. Check {provider.url_variable} too."
    if not provider.library_name:
        return (
            "Check --model, and that a --base-url ends where /chat/completions follows, as in "
            "http://localhost:8000/v1."
        )
    prefix = f"{provider.library_name}:"
    names = [name.removeprefix(prefix) for name in known_model_names() if name.startswith(prefix)]
    advice = "Check --model: the name may be misspelled or retired, or not open to your account."
    if names and model.own_name not in names:
        nearest = difflib.get_close_matches(model.own_name, names, cutoff=0)
        advice += f" Current names include {', '.join(nearest)}."
    if provider.api == "responses" and model.address != provider.url:
        advice += f" If the server has only Chat Completions, use openai-chat:{model.own_name}."
    return advice


def _listed_context(model: "Model") -> int | None:
    from genai_prices.data_snapshot import get_snapshot

    provider = model.provider.library_name
    try:
        _, listed = get_snapshot().find_provider_model(model.own_name, None, provider, None)
    except LookupError:
        return None
    return listed.context_window


def _stated(facts: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in facts.items() if value is not None}


def _ask_server(model: "Model") -> dict[str, Any]:
    """Nothing, if it is down or does not say: the first call reports what is wrong."""
    import httpx2

    root = model.address.rstrip("/").removesuffix("/v1")
    with suppress(httpx2.HTTPError, httpx2.InvalidURL, ModelUnusable, OSError, ValueError):
        headers = {"Authorization": f"Bearer {key}"} if (key := model.key()) else {}
        headers |= model.headers or {}
        with httpx2.Client(base_url=root, headers=headers, timeout=ASK_SECONDS) as http:
            if isinstance(_at(loaded := _json(http, "/api/ps"), "models"), list):
                return _ask_ollama(http, model, loaded)
            return _ask_compatible(http, model)
    return {}


def _ask_ollama(http: "httpx2.Client", model: "Model", loaded: object) -> dict[str, Any]:
    import httpx2

    name, asked = model.own_name, {"model": model.own_name}
    shown = _json(http, "/api/show", asked)

    def context_in(listing: object) -> int | None:
        entry = _entry(_at(listing, "models"), "name", name, f"{name}:latest")
        return _count(_at(entry, "context_length"))

    context = context_in(loaded)
    if set_in_model := re.search(r"num_ctx\s+(\d+)", str(_at(shown, "parameters"))):
        context = context or int(set_in_model[1]) or None
    # It chooses the context by the free memory as it loads a model. An empty request does that.
    if shown and not (context or model.context_tokens):
        with suppress(httpx2.HTTPError):
            http.post("/api/generate", json=asked, timeout=LOAD_SECONDS)
            context = context_in(_json(http, "/api/ps"))
    size = _count(_at(shown, "model_info", "general.parameter_count"))
    facts = {
        "context_tokens": context,
        "small": is_small(size or parameters_in(str(_at(shown, "details", "parameter_size")))),
    }
    if isinstance(abilities := _at(shown, "capabilities"), list):
        facts |= {"native_tools": "tools" in abilities, "reasons": "thinking" in abilities}
    return facts


def _ask_compatible(http: "httpx2.Client", model: "Model") -> dict[str, Any]:
    """llama.cpp's server has `/props`. vLLM and some gateways say more in their list of models."""
    properties = _json(http, "/props")
    listing = _at(_json(http, f"{model.address.rstrip('/')}/models"), "data")
    entry = _entry(listing, "id", model.own_name)
    if properties and isinstance(listing, list) and len(listing) == 1:
        entry = listing[0]  # It answers to any name.
    contexts = (
        _at(properties, "default_generation_settings", "n_ctx"),
        _at(entry, "max_model_len"),
        _at(entry, "context_length"),
    )
    has_tools = _at(properties, "chat_template_caps", "supports_tool_calls")
    return {
        "context_tokens": next(filter(None, map(_count, contexts)), None),
        "small": is_small(_count(_at(entry, "meta", "n_params"))),
        "native_tools": has_tools if isinstance(has_tools, bool) else None,
        "reasons": "enable_thinking" in str(_at(properties, "chat_template")) or None,
    }


def _json(http: "httpx2.Client", path: str, body: object = None) -> object:
    response = http.request("POST" if body else "GET", path, json=body)
    with suppress(ValueError):
        return response.json() if response.is_success else None
    return None


def _at(value: object, *path: str) -> object:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _entry(entries: object, key: str, *names: str) -> object:
    listed = entries if isinstance(entries, list) else []
    return next((entry for entry in listed if _at(entry, key) in names), None)


def _count(value: object) -> int | None:
    return value if type(value) is int and value > 0 else None
