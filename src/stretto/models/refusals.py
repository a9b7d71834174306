"""What a provider's error means: wait, ask in another way, or tell a person what to fix."""

import json
import re
import ssl
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from enum import StrEnum

import httpx2
from pydantic_ai import exceptions as ai_errors

from stretto.models.attachments import FileRefused
from stretto.models.discovery import advice_if_not_found
from stretto.models.model import Model
from stretto.models.protocol import (
    ContextOverflow,
    ModelError,
    ModelUnavailable,
    ModelUnusable,
    Overloaded,
    RateLimited,
    Request,
)

MAX_QUOTED = 300
MAX_NESTING = 4
# A gateway gave up on a model that may have gone on working.
_REPLY_LOST = (408, 502, 504, 520, 524)
# llama-server and Ollama refuse some requests with a 500.
_BAD_REQUEST = (400, 422, 500, 501)
# A permission of its own. A key that lacks it still works unstreamed.
_AWS_STREAMING = "InvokeModelWithResponseStream"


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_OUT_OF_MONEY = _any_of(
    "arrearage|billing_error|exceeded_current_quota", "insufficient.(balance|credit|funds)|余额不足"
)
_DAILY_LIMIT = _any_of(r"per.?day\b", r"\bdaily\b")
_OVERFLOW = _any_of(
    r"(exceed|maximum|longer than|greater than|larger than|overflow).{0,40}context",
    r"context.(length|size|window|limit).{0,30}(exceed|overflow)",
    r"(prompt|input|request)( is)?.too.(long|large)",
    r"(prompt|input) (token count|length|tokens|exceeds).{0,60}(exceed|max)",
    r"maximum (model|prompt) length|model token limit|range of input length|too many input tokens",
    r"`inputs` tokens \+ `max_new_tokens`",
)
_OVERLOAD = _any_of(
    "overload", r"\bbusy\b", "capacity", "high (demand|load|traffic)", "loading", "try again later"
)
_WILL_NOT_PASS = _any_of("requires more system memory", "(unable|failed) to load model")
_NO_TOOLS = _any_of(r"\btools\b", "tool.choice", r"(tool|function).call(ing|.parser)")
_NO_FILES = _any_of(
    r"image|vision|multi.?modal|mmproj|\bpdf\b|document|media.type|\bfile(s|_data)?\b",
    r"content.{0,40}(must|should) be a (valid )?string|invalid message format",
)
_UNKNOWN = r"(unsupported|not supported|unknown|unrecognized|unexpected|not permitted|not allowed)"
_NAMES_NO_PART = _any_of(_UNKNOWN, "not implemented", "bad request", "invalid (parameter|argument)")
_BLAMES_THE_SCHEMA = _any_of("invalid.{0,10}schema", "too (complex|large|many)", "grammar")


class Option(StrEnum):
    """A part of a request that an answer can do without."""

    TEMPERATURE = "temperature"
    STOP = "stop"
    LIMIT_SPELLING = "the usual name of the token limit"
    SCHEMA = "a schema"
    JSON_MODE = "JSON mode"
    STREAM_OPTIONS = "stream_options"
    STREAM = "streaming"


_FORMAT = r"response.?format|text\.format|output_(config\.)?format|json.?(object|mode)"
_NAMES = {
    Option.STREAM_OPTIONS: _any_of("stream_options", "include_usage"),
    Option.STREAM: _any_of("(?<!up)(?<!down)stream"),
    Option.TEMPERATURE: _any_of("temperature"),
    Option.STOP: _any_of(r"\bstop(\b|.?sequences)"),
    Option.LIMIT_SPELLING: _any_of(
        "max_tokens.*max_completion_tokens",
        "max_completion_tokens.*max_tokens",
        rf"{_UNKNOWN}.*max_(completion_)?tokens",
        rf"max_(completion_)?tokens.*{_UNKNOWN}",
    ),
    Option.SCHEMA: _any_of(_FORMAT, "schema", "structured.output", "grammar", "mime.type"),
    Option.JSON_MODE: _any_of(_FORMAT, "mime.type"),
}


class Rejection(ModelError):
    """A request that the server will not take as it is."""

    def __init__(self, message: str, words: str) -> None:
        super().__init__(message)
        self.options = [option for option, name in _NAMES.items() if name.search(words)]
        """Those that the server names."""
        if not self.options and _NAMES_NO_PART.search(words) and not _NO_TOOLS.search(words):
            self.options = [Option.STREAM]
        self.is_of_one_schema = bool(_BLAMES_THE_SCHEMA.search(words))


def classify(error: Exception, model: Model, key: str | None, request: Request) -> ModelError:
    name, provider = model.name, model.provider
    body, status = getattr(error, "body", None), getattr(error, "status_code", None)
    told = list(dict.fromkeys(_messages_in(body))) or [str(getattr(error, "message", error))]
    said = ": ".join(quote(each, model.secrets(key)) for each in told[:MAX_NESTING])
    words = " ".join([said, *_marks_in(body), getattr(error, "provider_error_code", None) or ""])
    retry_after = getattr(error, "retry_after", None)
    over_quota = (
        isinstance(error, ai_errors.ModelQuotaExceededError) or "insufficient_quota" in words
    )

    if isinstance(error, ai_errors.ModelConnectionError):
        return _unreachable(model, said, error)
    if status == 402 or _OUT_OF_MONEY.search(words) or (over_quota and provider.quota_is_final):
        return ModelUnusable(
            f"The account behind {name} has no balance or quota left ({said}). Top it up, then "
            "resume the run."
        )
    is_denied = status == 401 or isinstance(error, ai_errors.ModelAuthenticationError)
    if is_denied and _AWS_STREAMING not in words:
        return ModelUnusable(
            f"{name} refused the API key ({said}). Set a valid one, then resume the run: "
            f"export {provider.key_variable}=...{provider.key_advice}"
        )
    # OpenRouter says with a 404 that no provider of the model takes pictures.
    is_of_a_file = status in (*_BAD_REQUEST, 404, 413, 415) and _NO_FILES.search(said)
    if request.files and is_of_a_file and not _OVERFLOW.search(words):
        return FileRefused.of(name, request.files, f"its server refused ({said})")
    if status == 404 or isinstance(error, ai_errors.ModelNotFoundError):
        return ModelUnusable(f"{name} was not found ({said}). {advice_if_not_found(model)}")
    if _is_overflow(error, status, words):
        return too_large(model, said)
    if status == 429 and not retry_after and _DAILY_LIMIT.search(words):
        return ModelUnusable(
            f"{name} has reached its daily limit ({said}). Resume the run when it is reset."
        )
    is_queue_full = status == 503 and provider.name == "ollama"
    if not is_queue_full and _is_overload(error, status, words):
        return Overloaded(f"{name} is overloaded ({said}).", retry_after)
    is_limited = status == 429 or isinstance(error, ai_errors.ModelRateLimitError)
    if is_limited or over_quota or is_queue_full:
        return RateLimited(f"{name} is limiting requests ({said}).", retry_after)

    rejection = Rejection(f"{name} rejected the request ({said}).", words)
    if request.tools and status in _BAD_REQUEST and _NO_TOOLS.search(said):
        return Rejection(
            f"{name} rejected a request with tools ({said}). If its server has no tool calls, use "
            "them through a schema: --no-native-tools (in Python, Model(..., native_tools=False)).",
            words,
        )
    is_of_the_schema = status in _BAD_REQUEST and Option.SCHEMA in rejection.options
    if is_of_the_schema or _is_final(error, status) or _WILL_NOT_PASS.search(words):
        return rejection
    problem = f"answered with status {status}" if status else "sent no usable reply"
    failure = ModelUnavailable(f"{name} {problem} ({said}).", retry_after)
    return failure.billed() if not status or status in _REPLY_LOST else failure


def too_large(model: Model, detail: str) -> ContextOverflow:
    return ContextOverflow(
        f"The prompt does not fit the context of {model.name}, taken to be "
        f"{model.profile.context_tokens:,} tokens ({detail}). Split the input, or give the "
        "model's real size with --context-tokens."
    )


def quote(text: str, secrets: Iterable[str]) -> str:
    """A server's words, short and without the secrets, which some servers echo."""
    for key in secrets:  # A short one is hidden only as a whole word, or any text would have it.
        text = re.sub(re.escape(key) if len(key) > 7 else rf"\b{re.escape(key)}\b", "[key]", text)
    return " ".join(text.split())[:MAX_QUOTED].rstrip(".")


def _is_overflow(error: Exception, status: int | None, words: str) -> bool:
    if status == 429:  # Many advise a shorter prompt, but only this one can never get through.
        return "request too large" in words.lower()
    if status == 413 or isinstance(error, ai_errors.ModelContextWindowExceededError):
        return True
    # To a server written in Go, "context deadline exceeded" is a timeout.
    return bool(_OVERFLOW.search(words)) and "deadline" not in words


def _is_overload(error: Exception, status: int | None, words: str) -> bool:
    if status == 529 or isinstance(error, ai_errors.ModelOverloadedError):
        return True
    if status == 503:  # A bare one is as likely a proxy with no server behind it.
        return bool(getattr(error, "retry_after", None) or _OVERLOAD.search(words))
    return status in (429, 500, 502) and "overload" in words.lower()


def _is_final(error: Exception, status: int | None) -> bool:
    if (getattr(error, "headers", None) or {}).get("x-should-retry") == "false":
        return True
    if status is None:
        return isinstance(error, ai_errors.UserError | ai_errors.ModelRequestRejectedError)
    return status in (501, 505) or (status < 500 and status not in (408, 409, 424, 425))


def _unreachable(model: Model, said: str, error: BaseException) -> ModelError:
    name = model.name
    variable = "AWS_CA_BUNDLE" if model.provider.api == "bedrock" else "SSL_CERT_FILE"
    causes: list[BaseException] = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    for cause in causes:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return ModelUnusable(
                f"The certificate of the server of {name} is not trusted ({cause.verify_message}). "
                "If your organisation issued it, name its authority's certificate, then resume "
                f"the run: export {variable}=..."
            )
        if isinstance(cause, ssl.SSLError) and cause.reason == "WRONG_VERSION_NUMBER":
            return ModelUnusable(
                f"The server of {name} does not speak TLS. Begin its address with http://."
            )
    lost = ModelUnavailable(f"{name} cannot be reached ({said}). Is its server running?")
    never_connected = httpx2.ConnectError | httpx2.ConnectTimeout
    return lost if any(isinstance(cause, never_connected) for cause in causes) else lost.billed()


def _messages_in(body: object, depth: int = 0) -> Iterator[str]:
    """An error's message, then that of each cause that a gateway has wrapped in it."""
    if isinstance(body, str) and body.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            body = json.loads(body)
    if depth > 3 * MAX_NESTING:
        return
    if isinstance(body, str) and body.strip():
        yield body
    elif isinstance(body, list):
        for each in body:
            yield from _messages_in(each, depth + 1)
    elif isinstance(body, Mapping):
        if isinstance(place := body.get("loc"), list):  # FastAPI
            yield ".".join(map(str, place))
        for name in ("message", "Message", "msg", "detail", "error", "Error", "metadata", "raw"):
            yield from _messages_in(body.get(name), depth + 1)


def _marks_in(body: object) -> Iterator[str]:
    if isinstance(body, Mapping):
        yield from (str(body[name]) for name in ("code", "type", "param") if body.get(name))
        yield from _marks_in(body.get("error"))
