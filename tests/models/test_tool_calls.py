"""Each provider's tool calls, and their traps, against a real HTTP server on loopback."""

import pytest
from pydantic import BaseModel

import stretto
from stretto import Agent
from tests.support.chat_server import Response, completion, error, tool_calls

CHAT_MODELS = [
    "openai-chat:gpt-4o",
    "deepseek:deepseek-flash",
    "qwen:qwen-plus",
    "ollama:x",
    "other",
]
CLAUDE = "anthropic:claude-sonnet-5-5"


class Total(BaseModel):
    total: int


def add(a: int, b: int = 1) -> int:
    """Add two numbers."""
    return a + b


adder = Agent("adder", "Add.", tools=[add], output=Total)


def claude(*content):
    body = {"id": "1", "type": "message", "role": "assistant", "model": "claude-sonnet-5-5"}
    body |= {"content": content, "stop_reason": "end_turn"}
    return Response(body | {"usage": {"input_tokens": 10, "output_tokens": 5}})


@pytest.mark.parametrize("name", CHAT_MODELS)
def test_calls_and_their_reasoning_go_back_with_the_results(server, model, name):
    field = "reasoning" if name.startswith("ollama") else "reasoning_content"
    calls = tool_calls(("add", '{"a": 2}'), ("add", '{"a": 5}'), **{field: "hmm"})
    server.script(calls, completion({"total": 9}))
    assert stretto.run(adder, "it", model=model(name)).output.total == 9
    first, second = (seen.body for seen in server.seen)
    offered = first["tools"][0]["function"]
    assert (offered["description"], offered["parameters"]["required"]) == (add.__doc__, ["a"])
    assert first["tool_choice"] == second["tool_choice"] == "auto"
    assert ("response_format" in first) == name.startswith("openai")
    *_, assistant, three, six = second["messages"]
    assert (assistant[field], assistant["content"]) == ("hmm", None)
    assert [(m["tool_call_id"], m["content"]) for m in (three, six)] == [("id0", "3"), ("id1", "6")]


def test_anthropic_gets_its_signed_thinking_back_and_all_results_in_one_message(server, model):
    thinking = {"type": "thinking", "thinking": "hmm", "signature": "signed"}
    uses = [{"type": "tool_use", "id": f"t{a}", "name": "add", "input": {"a": a}} for a in (1, 2)]
    server.script(claude(thinking, *uses), claude({"type": "text", "text": '{"total": 5}'}))
    agent = Agent("adder", "Add.", tools=[add], output=Total, max_turns=1)
    assert stretto.run(agent, "it", model=model(CLAUDE)).output.total == 5
    first, second = (seen.body for seen in server.seen)
    assert (first["tool_choice"]["type"], second["tool_choice"]["type"]) == ("auto", "none")
    assert first["output_config"]["format"]["type"] == "json_schema"
    assert second["tools"] == first["tools"]
    _, assistant, results = second["messages"]
    assert assistant["content"] == [thinking, *uses]
    assert [block.get("tool_use_id") for block in results["content"]] == ["t1", "t2", None]


@pytest.mark.parametrize("name", CHAT_MODELS[1:])
def test_an_answer_that_does_not_fit_is_asked_for_with_the_schema_alone(server, model, name):
    server.script(tool_calls(("add", '{"a": 2}')), completion("Three."), completion({"total": 3}))
    assert stretto.run(adder, "it", model=model(name)).status == "ok"
    assert {"response_format", "tools", "tool_choice"} & set(server.seen[2].body) == {
        "response_format"
    }


@pytest.mark.parametrize("arguments", ['{"a": ', "[1]", '{"a": NaN}', '{"a": "\\ud800"}', ""])
def test_broken_arguments_go_back_to_the_model(server, model, arguments):
    server.script(tool_calls(("add", arguments)), completion({"total": 0}))
    assert stretto.run(adder, "it", model=model()).status == "ok"
    assert "arguments are invalid" in server.seen[1].body["messages"][-1]["content"]


def test_a_call_that_was_cut_off_is_not_made(server, model):
    server.script(tool_calls(("add", '{"a": 1}'), finish="length"), completion({"total": 0}))
    stretto.run(adder, "it", model=model())
    assert "tool" not in [message["role"] for message in server.seen[1].body["messages"]]
    assert "tools" in server.seen[1].body


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, '"auto" tool choice requires --enable-auto-tool-choice'),
        error(400, "library/gemma does not support tools"),
        error(500, "tools param requires --jinja flag"),
    ],
)
def test_a_server_without_tool_calls_gets_the_fix_and_the_fix_works(server, model, refusal):
    server.script(refusal)
    assert "--no-native-tools" in stretto.run(adder, "it", model=model(), id="r").problems[0].reason
    assert len(server.seen) == 1

    action = {"tool": "add", "arguments": {"a": 2}}
    server.script(completion({"action": action}), completion({"action": {"answer": {"total": 3}}}))
    assert stretto.run(adder, "it", model=model(native_tools=False), id="r").output.total == 3
    assert ("tools" in server.seen[2].body, server.seen[2].fields) == (False, ["action"])
    assert "Result of add:\n3" in server.seen[2].text
