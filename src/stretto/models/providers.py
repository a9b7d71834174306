"""The providers that a model's name can begin with, and how each differs."""

from dataclasses import dataclass, replace
from typing import Literal

from stretto.models.protocol import Profile

_HOSTED = Profile(context_tokens=128_000, deadline_seconds=600)


@dataclass(frozen=True, kw_only=True)
class Provider:
    name: str
    library_name: str = ""
    """pydantic-ai's name for it, under which it knows the models' abilities and prices."""
    api: Literal["chat", "responses", "anthropic", "gemini", "bedrock"] = "chat"
    profile: Profile = _HOSTED
    """For a model of which neither the library nor the server says more."""
    key_variable: str
    key_advice: str = ""
    """Added to the message about a key that was refused."""
    needs_key: bool = True
    url: str = ""
    url_variable: str = ""
    takes_schema: bool = True
    """Else it has only a JSON mode, and is shown the schema in the prompt."""
    takes_pdf: bool = True
    """False where pydantic-ai would send one all the same."""
    reports_overflow: bool = True
    """Else it may trim a long prompt in silence, so we refuse one ourselves."""
    quota_is_final: bool = True
    """Whether a 429 `insufficient_quota` means an empty balance, not a per-minute limit."""
    has_price_list: bool = True
    takes_schema_with_tools: bool = False
    """Else a schema would force an answer at once, so a request has one or the other."""
    is_self_hosted: bool = False
    """Then only the server knows its models, so it is asked."""


_OPENAI = Provider(
    name="openai",
    library_name="openai",
    api="responses",
    key_variable="OPENAI_API_KEY",
    url="https://api.openai.com/v1",
    url_variable="OPENAI_BASE_URL",
    takes_schema_with_tools=True,
)
_GEMINI = Provider(
    name="gemini",
    library_name="google",
    api="gemini",
    key_variable="GEMINI_API_KEY",
    url="https://generativelanguage.googleapis.com",
    url_variable="GOOGLE_GEMINI_BASE_URL",
    quota_is_final=False,
)
_QWEN = Provider(
    name="qwen",
    library_name="alibaba",
    profile=Profile(),
    key_variable="DASHSCOPE_API_KEY",
    key_advice=" A key works in one region: qwen: (Singapore), qwen-cn: (Beijing) or qwen-us:.",
    url="https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
    url_variable="DASHSCOPE_BASE_URL",
    takes_schema=False,
    quota_is_final=False,
    has_price_list=False,
)

PROVIDERS = {
    provider.name: provider
    for provider in (
        _OPENAI,
        replace(_OPENAI, name="openai-chat", api="chat"),
        Provider(
            name="anthropic",
            library_name="anthropic",
            api="anthropic",
            profile=replace(_HOSTED, context_tokens=200_000),
            key_variable="ANTHROPIC_API_KEY",
            url="https://api.anthropic.com",
            url_variable="ANTHROPIC_BASE_URL",
            takes_schema_with_tools=True,
        ),
        _GEMINI,
        replace(_GEMINI, name="google", key_variable="GOOGLE_API_KEY"),
        Provider(
            name="azure",
            library_name="azure",
            api="responses",
            key_variable="AZURE_OPENAI_API_KEY",
            url_variable="AZURE_OPENAI_ENDPOINT",
            takes_schema_with_tools=True,
        ),
        Provider(
            name="bedrock",
            library_name="bedrock",
            api="bedrock",
            key_variable="AWS_BEARER_TOKEN_BEDROCK",
            needs_key=False,  # Without one, the SDK signs with the user's AWS credentials.
            url_variable="AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
            takes_schema_with_tools=True,
            quota_is_final=False,
        ),
        Provider(
            name="openrouter",
            library_name="openrouter",
            key_variable="OPENROUTER_API_KEY",
            url="https://openrouter.ai/api/v1",
            url_variable="OPENROUTER_BASE_URL",
        ),
        Provider(
            name="deepseek",
            library_name="deepseek",
            key_variable="DEEPSEEK_API_KEY",
            url="https://api.deepseek.com",
            url_variable="DEEPSEEK_BASE_URL",
            takes_pdf=False,
            takes_schema=False,
        ),
        _QWEN,
        replace(_QWEN, name="qwen-cn", url="https://dashscope.aliyuncs.com/compatible-mode/v1"),
        replace(_QWEN, name="qwen-us", url="https://dashscope-us.aliyuncs.com/compatible-mode/v1"),
        Provider(
            name="ollama",
            library_name="ollama",
            profile=Profile(context_tokens=4096, concurrency=1, deadline_seconds=900),
            key_variable="OLLAMA_API_KEY",
            needs_key=False,
            url="http://localhost:11434/v1",
            url_variable="OLLAMA_BASE_URL",
            takes_pdf=False,
            reports_overflow=False,
            has_price_list=False,
            is_self_hosted=True,
        ),
    )
}

COMPATIBLE = Provider(
    name="compatible",
    profile=Profile(),
    key_variable="STRETTO_API_KEY",
    needs_key=False,
    reports_overflow=False,
    has_price_list=False,
    is_self_hosted=True,
)

# One slot: on a CPU more slots add little speed, and each would read a shared prefix anew.
# The deadline lets two cores read a full context and write a long reply.
EMBEDDED = Provider(
    name="local",
    profile=Profile(
        context_tokens=8192, concurrency=1, deadline_seconds=1800, small=True, native_tools=False
    ),
    key_variable="",
    has_price_list=False,
)
