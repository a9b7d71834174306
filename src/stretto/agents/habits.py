"""What users of other agent libraries write first, and what to write here instead."""

from collections.abc import Collection
from typing import get_origin

from stretto.core import UsageError
from stretto.core.mistakes import WrongCall, explaining
from stretto.models.protocol import ModelSource
from stretto.models.providers import PROVIDERS

_EXAMPLE = 'Agent("helper", "Answer briefly.", model="openai:gpt-4o", tools=[search], output=str)'
_DEPS = "Give deps= to the run, and read them in a tool with context().deps(User)."
_RUN = "Write stretto.run(agent, value), or in async code: await runtime.run(agent, value)"

explaining_agent = explaining(
    _EXAMPLE,
    {
        "system_prompt system system_message state_modifier backstory goal": (
            "Its instructions are the second argument."
        ),
        "output_type result_type response_format response_model output_schema": "Write output=.",
        "input_type input_schema": "Write input=.",
        "deps_type deps context context_schema": _DEPS,
        "llm": "Write model=.",
        "model_settings": "Write temperature= or max_tokens=, or give Model(..., settings={...}).",
        "api_key base_url": "It belongs to the model: model=Model(NAME, base_url=, api_key=).",
        "retries output_retries result_retries max_retries": (
            "Write reasks= for unusable replies, or agent.retry(2) for any failure."
        ),
        "max_iterations max_iter max_steps recursion_limit": "Write max_turns=.",
        "toolsets mcp_servers functions": "Put functions and each McpServer(...) in tools=.",
        "handoff_description": "Write description=.",
        "checkpointer memory message_history session store": (
            "Every run is stored. To remember turns, write history=True, and run it with "
            'conversation="ID".'
        ),
        "input_guardrails output_guardrails guardrails": (
            "Put a step before it with >>, or check its answer with agent.check(function)."
        ),
        "interrupt_before": "Write tool(function, approval=True).",
        "timeout": "Write timeout_seconds=.",
        "stream streaming": "Read the text from run.events(), after runtime.start(agent, value).",
    },
)

explaining_tool = explaining(
    '@tool(name="refund", effects=True, approval=True) on a typed function',
    {
        "function": 'To name a tool, write @tool(name="...").',
        "requires_approval needs_approval require_approval": "Write approval=.",
        "name_override": "Write name=.",
        "description_override": "Write description=.",
        "args_schema parameters schema": "Its parameters come from the function's annotations.",
        "takes_ctx": _DEPS,
        "retries max_retries": "The model is told of a failure, and may call the tool again.",
        "timeout": "Write timeout_seconds=.",
        "func fn": "Give the function first, without a name.",
    },
)

METHODS = {
    **dict.fromkeys("run run_sync invoke ainvoke kickoff".split(), _RUN),
    **dict.fromkeys(
        "run_stream stream astream iter".split(),
        "Write run = await runtime.start(agent, value), and then: async for event in run.events()",
    ),
    **dict.fromkeys(("tool", "tool_plain"), "Give it its tools when you make it: tools=[search]"),
    "as_tool": "An agent is a tool as it is: tools=[agent]",
    "system_prompt": "Give it its instructions, as text or as a function, when you make it.",
}


def refuse_mixed_up(name: str, instructions: object, model: object, **types: object) -> None:
    """These calls fit the signature, and would run on another model or fail much later."""
    if not isinstance(model, str | ModelSource | None):
        raise WrongCall(
            f"The model of {name} is a {type(model).__name__}. Give a name, as in "
            'model="openai:gpt-4o", or a stretto.Model.'
        )
    for given in (name, instructions) if model is None else ():
        if isinstance(given, str) and _names_a_model(given):
            raise WrongCall(
                f"{given} is a model, and an agent takes its own name and its instructions first: "
                f'Agent("helper", "Answer briefly.", model="{given}")'
            )
    for argument, given in types.items():
        is_a_value = isinstance(given, Collection | int | float) or hasattr(given, "__dict__")
        if is_a_value and not (isinstance(given, type) or get_origin(given) or _is_typing(given)):
            raise WrongCall(
                f"The {argument} of {name} is a type, such as {argument}=Ticket or "
                f"{argument}=list[str], and not a {type(given).__name__}. Join several with |."
            )


def refuse_a_context(tool: str, parameter: str, annotation: object) -> None:
    kind = getattr(get_origin(annotation) or annotation, "__name__", "")
    if kind in ("RunContext", "RunContextWrapper", "ToolContext", "ToolRuntime", "RunnableConfig"):
        raise UsageError(f"The tool {tool} gets no {kind}, so remove {parameter}. {_DEPS}")


def _names_a_model(text: str) -> bool:
    provider, _, name = text.partition(":")
    return provider in PROVIDERS and bool(name) and " " not in name


def _is_typing(given: object) -> bool:
    """Such as a `NewType` or a `type` alias."""
    return type(given).__module__ in ("typing", "typing_extensions", "types")
