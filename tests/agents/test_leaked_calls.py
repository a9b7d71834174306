"""A tool call that a server left in the text is asked for again, and never is the answer."""

import pytest
from pydantic import BaseModel

import stretto
from stretto import Agent
from tests.support.chat_server import completion, tool_calls

CALL = '{"name": "stock", "arguments": {"item": "nut"}}'
BAR = "\uff5c"


def stock(item: str) -> int:
    """Count an item."""
    return 4


def run(server, **options):
    agent = Agent("clerk", "Count.", tools=[stock], **options)
    return stretto.run(agent, "Nuts?", model=stretto.Model("m", base_url=server.url))


@pytest.mark.parametrize(
    "leak",
    [
        f"<tool_call>{CALL}</tool_call>",
        f"I will look. <tool_call>\n{CALL}",
        '<tool_call>{"name": "no_such_tool"}</tool_call>',
        "<tool_call>stock\n<arg_key>item</arg_key><arg_value>nut</arg_value></tool_call>",
        "<function=stock>\n<parameter=item>nut</parameter>\n</function>",
        '<minimax:tool_call>\n<invoke name="stock">',
        "<|tool_calls_section_begin|><|tool_call_begin|>functions.stock:0",
        f"Let me see.<{BAR}tool▁calls▁begin{BAR}>stock",
        '[TOOL_CALLS]stock[ARGS]{"item": "nut"}',
        '<|channel|>commentary to=functions.stock<|message|>{"item": "nut"}',
        '```tool_code\nprint(stock(item="nut"))\n```',
        '[stock(item="nut")]',
        CALL,
        f"```json\n[{CALL}]\n```",
        f"I will look it up.\n{CALL}",
    ],
)
def test_a_call_in_the_text_is_asked_for_again_with_the_tools(server, leak):
    server.script(completion(leak), tool_calls(("stock", '{"item": "nut"}')), completion("Four."))
    assert run(server).output == "Four."
    assert server.seen[2].body["messages"][-1]["content"] == "4"


def test_calls_that_only_ever_leak_fail_the_agent(server):
    server.script(completion(f"<tool_call>{CALL}</tool_call>"))
    assert "tool call in its text" in run(server).problems[0].reason


@pytest.mark.parametrize(
    "answer",
    [
        "Qwen wraps a call in <tool_call> tags, as when it calls stock.",
        f"It sends `<tool_call>{CALL}</tool_call>` as text.",
        f"The parser misses this:\n```\n<tool_call>{CALL}</tool_call>\n```",
        '{"quote": "<tool_call>stock</tool_call>"}',
        '{"name": "bolt", "arguments": 2}',
    ],
)
def test_an_answer_may_be_about_tool_calls(server, answer):
    server.script(completion(answer))
    assert run(server).output == answer


def test_an_answer_may_have_the_shape_of_a_call(server):
    class Plan(BaseModel):
        name: str
        arguments: dict[str, str]

    server.script(completion(CALL))
    assert run(server, output=Plan).output.name == "stock"
