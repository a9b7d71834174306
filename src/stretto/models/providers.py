"""The hosted providers, and how each differs."""

from dataclasses import dataclass

from stretto.models.protocol import Profile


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
