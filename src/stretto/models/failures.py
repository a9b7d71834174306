"""Sorts a provider's errors into those worth another try and those that need a person."""

import re
from collections.abc import Mapping

import httpx2
from pydantic_ai import exceptions as ai

from stretto.models.model import Model
from stretto.models.protocol import ModelError, ModelUnavailable, ModelUnusable, RateLimited

MAX_QUOTED = 300
_OUT_OF_MONEY = ("Arrearage", "billing_error")
_NO_TOOLS = re.compile(r"\btools\b|tool.choice|(tool|function).call(ing|.parser)", re.IGNORECASE)
# A gateway gave up on a model that may have gone on working.
_REPLY_LOST = (408, 502, 504, 520, 524)
_OVERFLOW = ("exceed_context_size_error",)


def classify(error: Exception, model: Model, key: str | None, *, with_tools: bool) -> ModelError:
    name, provider = model.name, model.provider
    body = _error_object(getattr(error, "body", None))
    status = getattr(error, "status_code", None)
    marks = [body.get("code"), body.get("type")]
    said = _quote(str(body.get("message") or getattr(error, "message", error)), key)
    retry_after = getattr(error, "retry_after", None)
    over_quota = isinstance(error, ai.ModelQuotaExceededError) or "insufficient_quota" in marks

    if (
        status == 402
        or any(mark in _OUT_OF_MONEY for mark in marks)
        or (over_quota and provider.quota_is_final)
    ):
        return ModelUnusable(
            f"The account behind {name} has no balance or quota left ({said}). Top it up, then "
            "resume the run."
        )
    if status == 401 or isinstance(error, ai.ModelAuthenticationError):
        return ModelUnusable(
            f"{name} refused the API key ({said}). Set a valid one, then resume the run: "
            f"export {provider.key_variable}=..."
        )
    if status == 404 or isinstance(error, ai.ModelNotFoundError):
        return ModelUnusable(
            f"{name} was not found ({said}). Check --model, and that a --base-url ends where "
            "/chat/completions follows, as in http://localhost:8000/v1."
        )
    if isinstance(error, ai.ModelContextWindowExceededError) or any(m in _OVERFLOW for m in marks):
        return too_large(model, said)
    # llama-server says so with a 500, which would otherwise be tried again.
    if with_tools and status in (400, 422, 500, 501) and _NO_TOOLS.search(said):
        return ModelError(
            f"{name} rejected a request with tools ({said}). If its server has no tool calls, use "
            "them through a schema: --no-native-tools (in Python, Model(..., native_tools=False))."
        )
    # A 503 is how Ollama says that its queue is full.
    if status == 429 or over_quota or (status == 503 and provider.name == "ollama"):
        return RateLimited(f"{name} is limiting requests ({said}).", retry_after)
    if isinstance(error, ai.ModelConnectionError):
        lost = ModelUnavailable(f"{name} cannot be reached ({said}). Is its server running?")
        return lost if _never_connected(error) else lost.billed()
    if isinstance(error, ai.UserError) or (status and status < 500 and status not in (408, 409)):
        return ModelError(f"{name} rejected the request ({said}).")
    problem = f"answered with status {status}" if status else "sent no usable reply"
    failure = ModelUnavailable(f"{name} {problem} ({said}).", retry_after)
    return failure.billed() if not status or status in _REPLY_LOST else failure


def _never_connected(error: BaseException | None) -> bool:
    while error and not isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout):
        error = error.__cause__
    return error is not None


def too_large(model: Model, detail: str) -> ModelError:
    return ModelError(
        f"The prompt does not fit the context of {model.name}, taken to be "
        f"{model.profile.context_tokens:,} tokens ({detail}). Split the input, or give the "
        "model's real size with --context-tokens."
    )


def _error_object(body: object) -> Mapping[str, object]:
    """Servers wrap an error or not, and some send one in a reply whose status is 200."""
    if not isinstance(body, Mapping):
        return {}
    inner = body.get("error")
    if isinstance(inner, str):
        return {"message": inner}
    return inner if isinstance(inner, Mapping) else body


def _quote(text: str, key: str | None) -> str:
    """A server's words, short and without the key, which some servers echo."""
    return " ".join((text.replace(key, "[key]") if key else text).split())[:MAX_QUOTED].rstrip(".")
