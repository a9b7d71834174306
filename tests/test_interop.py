"""The examples that wrap other frameworks run on the real libraries."""

import runpy
from pathlib import Path

import pytest
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from stretto import Budget, Runtime
from tests.support.chat_server import completion, error

EXAMPLES = Path(__file__).parents[1] / "examples" / "interop"


@pytest.fixture
def sorting(monkeypatch):
    """The LangGraph example, and the texts that its graph has been run on."""
    for prefix in ("LANGSMITH", "LANGCHAIN"):
        monkeypatch.setenv(f"{prefix}_TRACING", "false")
        monkeypatch.setenv(f"{prefix}_TRACING_V2", "false")
    example, ran = runpy.run_path(str(EXAMPLES / "langgraph_graph.py")), []
    stream = example["graph"].astream

    def watched(ticket, *arguments, **options):
        ran.append(ticket["text"])
        return stream(ticket, *arguments, **options)

    monkeypatch.setattr(example["graph"], "astream", watched)
    return example["flow"], ran


@pytest.fixture
def drafting(server):
    example = runpy.run_path(str(EXAMPLES / "pydantic_ai_agent.py"))
    provider = OpenAIProvider(base_url=server.url, api_key="none")
    example["agent"].model = OpenAIChatModel("stand-in", provider=provider)
    return example["flow"]


def calling(name, arguments):
    call = {"id": name, "type": "function", "function": {"name": name, "arguments": arguments}}
    return completion(None, finish="tool_calls", tool_calls=[call])


LOOK_UP = calling("order_status", '{"order": "A17"}')
REPLY = calling("final_result", '{"order": "A17", "text": "It is on its way."}')


@pytest.mark.parametrize(("text", "queue"), [("Charged twice", "billing"), ("Help", "support")])
async def test_a_resume_does_not_run_the_graph_again(sorting, text, queue):
    flow, ran = sorting
    async with Runtime() as runtime:
        (question,) = (await runtime.run(flow, text, id="ticket")).questions
        await runtime.answer("ticket", question.id, True)
    async with Runtime() as runtime:
        assert (await runtime.run(flow, text, id="ticket")).output == queue
    assert ran == [text]


async def test_a_resume_does_not_run_the_agent_again(drafting, server):
    server.script(LOOK_UP, REPLY)
    async with Runtime() as runtime:
        (question,) = (await runtime.run(drafting, "A17?", id="reply")).questions
        await runtime.answer("reply", question.id, True)
    async with Runtime() as runtime:
        assert (await runtime.run(drafting, "A17?", id="reply")).output == "It is on its way."
    assert len(server.seen) == 2
    assert "shipped on Monday" in str(server.seen[1].body["messages"])


async def test_the_agents_turns_are_neither_journaled_nor_counted(drafting, server):
    server.script(LOOK_UP, error(400, "out of order"), LOOK_UP, REPLY)
    async with Runtime() as runtime:
        failed = await runtime.run(drafting, "A17?", id="reply", budget=Budget(calls=0))
        assert failed.status == "failed" and "out of order" in str(failed.problems)
        resumed = await runtime.run(drafting, "A17?", id="reply", budget=Budget(calls=0))
    assert (resumed.status, resumed.usage.calls) == ("waiting", 0)
    assert server.seen[2].body == server.seen[0].body


async def test_a_dry_run_does_not_call_the_agents_provider(drafting, server):
    async with Runtime() as runtime:
        await runtime.run(drafting, "A17?", dry_run=True)
    assert not server.seen
