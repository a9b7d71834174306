"""A pydantic-ai agent as a step. The agent drafts a reply, and a person then approves it.

    export OPENAI_API_KEY=...
    stretto run examples/interop/pydantic_ai_agent.py:flow "Where is order A17?"

When the run goes on after the answer, the agent does not run again: its output is in the journal.
Its turns and tool calls are not, and they count in neither the run's usage nor its budget.
"""

from pydantic import BaseModel
from pydantic_ai import Agent, UsageLimits

from stretto import ask, context, step


class Reply(BaseModel):
    order: str
    text: str


agent = Agent(
    "openai-chat:gpt-5.6-luna",
    instructions="Answer the customer in two sentences. Look the order up first.",
    output_type=Reply,
    defer_model_check=True,
)


@agent.tool_plain
def order_status(order: str) -> str:
    """Say where an order is."""
    return {"A17": "shipped on Monday"}.get(order, "unknown")


# It pays a provider that Stretto cannot replace, so `stretto check` must not run it.
@step(effects=True)
async def draft(question: str) -> Reply:
    # The run's budget of calls does not reach inside the agent, so it needs a bound of its own.
    result = await agent.run(question, usage_limits=UsageLimits(request_limit=5))
    spent = {"requests": result.usage.requests, "tokens": result.usage.total_tokens}
    await context().note("spent", spent, f"{spent['tokens']} tokens outside the budget")
    return result.output


@step
async def flow(question: str) -> str:
    """Answer a customer's question about an order, once a person approves the reply."""
    reply = await draft.timeout(120)(question)
    return reply.text if await ask(f"Send this?\n{reply.text}", bool) else "Not sent."
