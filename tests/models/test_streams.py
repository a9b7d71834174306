"""Streamed replies, as servers really send them, break them off and refuse them."""

import asyncio
import json
import threading
from zlib import crc32

import pytest

from stretto import Agent, Model, Runtime, tool
from tests.support.chat_server import (
    DONE,
    KEY,
    ChatServer,
    Response,
    chunk,
    completion,
    error,
    stream,
)
from tests.support.provider_apis import reply_to
from tests.support.texts import read, texts_of, written

writer = Agent("writer", "Write.")
USAGE = {"prompt_tokens": 100, "completion_tokens": 7, "total_tokens": 107}


@tool
def add(a: int, b: int) -> int:
    """Add."""
    return a + b


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr("stretto.models.endpoint.FIRST_BACKOFF", 0.001)
    with ChatServer() as server:
        yield server


async def watched(server, *gates, flow=writer, name="stand-in", times=1, **options):
    model = Model(name, base_url=server.url, api_key=KEY, **options)
    async with asyncio.timeout(60), Runtime(model=model) as runtime:
        for _ in range(times):
            events = await read(run := await runtime.start(flow, "x"), *gates)
        return await run.result(), events


def saying(*pieces):
    """With a pause after each, so that a reader sees whatever is let through."""

    class Pause(threading.Event):
        def wait(self, _):
            super().wait(0.03)

    chunks = (each for piece in pieces for each in (chunk(piece), Pause()))
    return stream(*chunks, chunk(finish="stop"), DONE)


async def test_text_arrives_before_the_reply_ends_with_its_usage_and_no_thinking(server):
    seen, usage = threading.Event(), USAGE | {"prompt_tokens_details": {"cached_tokens": 64}}
    server.script(
        stream(
            *(": keep-alive\n\n", {"choices": []}, chunk(role="assistant", reasoning_content="hm")),
            *(chunk("\n\n"), chunk("你好"), seen, chunk("\u2028!", "stop", USAGE)),
            *({"choices": [], "usage": usage}, DONE),
        )
    )
    result, events = await watched(server, seen)
    assert written(events) == [("text", "你好"), ("text", "\u2028!")]
    spent = result.usage
    assert (spent.input_tokens, spent.output_tokens, spent.cached_tokens) == (100, 7, 64)
    assert server.seen[0].body["stream_options"] == {"include_usage": True}


async def test_a_call_that_nobody_can_be_watching_does_not_stream(server):
    async with Runtime(model=Model("stand-in", base_url=server.url)) as runtime:
        await runtime.run(writer, "x")
        await (await runtime.start(writer, "x", stream=False)).result()
    await watched(server, settings={"stream": False})
    assert [seen.body.get("stream", False) for seen in server.seen] == [False] * 3


@pytest.mark.parametrize(
    ("pieces", "text"),
    [
        (["<th", "ink>plan</th", "ink>\n\n", "Yes"], "Yes"),
        (["<", "b>Yes"], "<b>Yes"),
        (["It is " + KEY[:9], KEY[9:] + ", key-t", "hen"], "It is [key], key-then"),
        (["One E", "ND two"], "One "),
        (["\ud83d", "\ude00"], "😀"),
    ],
)
async def test_only_what_the_answer_will_hold_is_shown(server, pieces, text):
    server.script(saying(*pieces))
    result, events = await watched(server, flow=Agent("writer", "Write.", stop="END"))
    assert result.output == texts_of(events)["writer"] == text
    assert "discarded" not in [event.kind for event in events]


async def test_reasoning_with_no_opening_tag_is_shown_only_the_first_time(server):
    server.script(saying("I plan.\n", "</think>", "\nYes"))
    _, events = await watched(server, times=2)
    assert written(events) == [("text", "Yes")]


def piece(index, arguments, id=None, name=None, **more):
    function = {"name": name, "arguments": arguments}
    return chunk(tool_calls=[{"index": index, "id": id, "function": function, **more}])


@pytest.mark.parametrize("indexes", [(0, 1), (0, 0), (None, None)])
async def test_calls_and_signed_reasoning_are_put_together_from_their_pieces(server, indexes):
    detail, (i, j) = {"type": "reasoning.text", "index": 0}, indexes
    thought = [{"text": "a"}, {"text": "b"}, {"signature": "sig"}]
    calling = stream(
        *(chunk(reasoning_details=[detail | each]) for each in thought),
        *(piece(i, "", "c1", "add", extra_content={"sig": "s"}), piece(i, '{"a": 1,')),
        *(piece(i, '"b": 2}', ""), piece(j, '{"a": 3, "b": 4}', "c2", "add")),
        *(chunk(finish="tool_calls"), DONE),
    )
    server.script(calling, saying("Ten"))
    _, events = await watched(server, flow=Agent("writer", "Write.", tools=[add]))
    *_, said, first, second = server.seen[1].body["messages"]
    assert (first["content"], second["content"], written(events)) == ("3", "7", [("text", "Ten")])
    assert said["reasoning_details"] == [detail | {"text": "ab", "signature": "sig"}]
    assert said["tool_calls"][0]["extra_content"] == {"sig": "s"}


BREAKS = {
    "closed": ([], {}),
    "no finish reason": ([DONE], {}),
    "cut connection": ([], {"Content-Length": "99999"}),
    "cut in a chunk": (['data: {"choices": [{"de'], {}),
    "garbled chunk": (["data: {oops\n\n", chunk(finish="stop"), DONE], {}),
    "error": ([{"error": {"message": "busy", "code": 429}}, chunk(finish="stop"), DONE], {}),
    "closed after an early stop": ([chunk(finish="stop"), chunk(reasoning_content="hm")], {}),
    "error, then a gateway's stop": ([chunk(finish="error"), chunk(finish="stop"), DONE], {}),
    "error as a reason": ([chunk(finish="error"), DONE], {}),
}


@pytest.mark.parametrize("how", BREAKS)
async def test_a_stream_that_breaks_off_is_taken_back_paid_for_and_asked_for_again(server, how):
    seen, (ending, headers) = threading.Event(), BREAKS[how]
    whole = stream(chunk("Whole", "stop", USAGE), DONE)
    server.script(stream(chunk('{"a": 1}'), seen, *ending, **headers), whole)
    result, events = await watched(server, seen)
    assert written(events) == [("text", '{"a": 1}'), ("discarded", '{"a": 1}'), ("text", "Whole")]
    assert result.output == "Whole"
    assert result.usage.input_tokens > 100


async def test_a_gateways_closing_chunk_does_not_hide_that_a_reply_was_cut_off(server):
    cut_off = stream(chunk("Half", "length"), chunk(finish="stop", usage=USAGE), DONE)
    server.script(cut_off, stream(chunk("Whole", "stop"), DONE))
    result, events = await watched(server)
    assert (result.output, texts_of(events)) == ("Whole", {"writer": "Whole"})


@pytest.mark.parametrize("marks", [{}, {"index": 0}, {"id": ""}, {"index": 0, "id": ""}])
async def test_calls_with_no_id_or_index_of_their_own_are_kept_apart(server, marks):
    pieces = ('{"a": 1,', ' "b": 2}', "", '{"a": 3, "b": 4}')  # Each piece repeats the name.
    calls = [marks | {"function": {"name": "add", "arguments": each}} for each in pieces]
    calling = stream(*(chunk(tool_calls=[call]) for call in calls), chunk(finish="stop"), DONE)
    server.script(calling, completion("Done"))
    await watched(server, flow=Agent("adder", "Add.", tools=[add]))
    messages = server.seen[1].body["messages"]
    assert [each["content"] for each in messages if each["role"] == "tool"] == ["3", "7"]


async def test_a_whole_reply_does_not_wait_for_a_stream_that_stays_open(server, monkeypatch):
    monkeypatch.setattr("stretto.models.chat.USAGE_SECONDS", 0.05)
    server.script(stream(chunk("Whole", "stop"), server.closing))
    result, _ = await watched(server, deadline_seconds=20)
    assert (result.output, len(server.seen)) == ("Whole", 1)


@pytest.mark.parametrize(
    ("ending", "reason"),
    [
        (None, "no reply within"),
        (chunk(finish="content_filter"), "refused"),
        (chunk(refusal="No.", finish="stop"), "refused"),
        ({"error": {"message": f"{KEY} is revoked", "code": 401}}, "[key] is revoked"),
    ],
)
async def test_a_stall_or_a_refusal_in_mid_stream_fails_the_step(server, ending, reason):
    seen = threading.Event()
    server.script(stream(chunk("Half"), seen, ending or server.closing))
    result, events = await watched(server, seen, deadline_seconds=30 if ending else 1)
    assert (written(events), len(server.seen)) == ([("text", "Half"), ("discarded", "Half")], 1)
    assert reason in result.problems[0].reason


@pytest.mark.parametrize(
    ("field", "words", "requests"),
    [
        ("stream_options", "Unknown parameter: stream_options", 3),
        ("stream", "Your organization must be verified to stream this model", 3),
        ("stream", "Bad request", 3),
    ],
)
async def test_what_a_server_refuses_is_left_out_from_then_on(server, field, words, requests):
    server.respond = lambda seen: error(400, words) if seen.body.get(field) else completion("Yes")
    _, events = await watched(server, times=2)
    assert (written(events), len(server.seen)) == ([("text", "Yes")], requests)
    assert bool(server.seen[-1].body.get("stream")) == (field != "stream")


async def test_a_server_that_never_says_how_a_stream_ended_is_asked_without_one(server):
    endless = stream(chunk("Yes"), DONE)
    server.respond = lambda seen: endless if seen.body.get("stream") else completion("Yes")
    assert (await watched(server))[0].output == "Yes"


def anthropic(seen):
    message = {"id": "1", "type": "message", "role": "assistant", "model": "m", "content": []}
    message["usage"] = {"input_tokens": 36, "cache_read_input_tokens": 64, "output_tokens": 1}

    def block(index, kind, field, *pieces):
        start = {"type": kind, kind: "", "signature": ""}
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for each in pieces:
            delta = {"type": f"{kind}_delta", field: each}
            event = {"type": "content_block_delta", "index": index, "delta": delta}
            yield each if each is seen else event
        yield {"type": "content_block_stop", "index": index}

    end = {"delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 7}}
    return [
        {"type": "message_start", "message": message},
        *block(0, "thinking", "thinking", "hm"),
        *block(1, "text", "text", "One ", seen, "two"),
    ], [{"type": "message_delta", **end}, {"type": "message_stop"}]


def responses(seen):
    response = {"id": "r", "object": "response", "created_at": 1, "model": "m", "output": []}
    usage = {"input_tokens": 100, "output_tokens": 7, "total_tokens": 107}
    usage["input_tokens_details"] = {"cached_tokens": 64}
    place = {"output_index": 0, "content_index": 0, "summary_index": 0, "sequence_number": 1}
    text = place | {"type": "response.output_text.delta", "item_id": "msg_1", "logprobs": []}
    thought = place | {"type": "response.reasoning_summary_text.delta", "item_id": "rs_1"}
    done = response | {"status": "completed", "usage": usage}
    return [
        {"type": "response.created", "response": response | {"status": "in_progress"}},
        *(thought | {"delta": "hm"}, text | {"delta": "One "}, seen, text | {"delta": "two"}),
    ], [{"type": "response.completed", "response": done}]


def gemini(seen):
    def part(text, thought=False, **candidate):
        content = {"role": "model", "parts": [{"text": text, "thought": thought}]}
        return {"candidates": [{"content": content, **candidate}], "modelVersion": "m"}

    usage = {"promptTokenCount": 100, "candidatesTokenCount": 7, "cachedContentTokenCount": 64}
    end = part("", finishReason="STOP") | {"usageMetadata": usage}
    return [part("hm", thought=True), part("One "), seen, part("two")], [end]


PROTOCOLS = {"anthropic:claude-m": anthropic, "openai:m": responses, "gemini:m": gemini}


@pytest.mark.parametrize("name", PROTOCOLS)
@pytest.mark.parametrize("ending", ["whole", "closed", "cut"])
async def test_each_providers_own_protocol_streams_and_must_reach_its_end(server, name, ending):
    start, end = PROTOCOLS[name](seen := threading.Event())
    broken = stream(*start, **({"Content-Length": "99999"} if ending == "cut" else {}))
    server.script(*([] if ending == "whole" else [broken]), stream(*start, *end))
    result, events = await watched(server, seen, name=name)
    assert result.output == texts_of(events)["writer"] == "One two"
    assert (written(events)[0], len(server.seen)) == (("text", "One "), 1 + (ending != "whole"))
    assert result.usage.cached_tokens == 64


@pytest.mark.parametrize("name", [*PROTOCOLS, "stand-in"])
async def test_a_stream_that_falls_silent_is_asked_for_again_in_one_piece(
    server, monkeypatch, name
):
    monkeypatch.setattr("stretto.models.chat.STALL_SHARE", 0)
    monkeypatch.setattr("stretto.models.chat.MIN_STALL_SECONDS", 0.1)
    start = PROTOCOLS[name](server.closing)[0] if name in PROTOCOLS else [chunk("One ")]
    silent = stream(*start, server.closing)
    server.respond = lambda seen: reply_to(seen, "Yes") if len(server.seen) > 1 else silent
    result, events = await watched(server, name=name, deadline_seconds=20)
    assert result.output == texts_of(events)["writer"] == "Yes"
    _, again = server.seen
    assert not (again.body.get("stream") or "stream" in again.path)


@pytest.mark.parametrize("name", [*PROTOCOLS, "stand-in", "openrouter:a/m", "deepseek:m"])
async def test_a_server_that_ignores_the_wish_for_a_stream_is_asked_only_once(server, name):
    server.respond = lambda seen: reply_to(seen, "Yes")
    result, events = await watched(server, name=name)
    assert (result.output, written(events), len(server.seen)) == ("Yes", [("text", "Yes")], 1)


async def test_bedrock_streams_and_does_without_the_permission_to(server):
    def frame(kind, body):
        fields = {":message-type": "event", ":event-type": kind}
        head = b"".join(
            bytes([len(name)]) + name.encode() + b"\7" + len(value).to_bytes(2) + value.encode()
            for name, value in fields.items()
        )
        data = json.dumps(body).encode()
        start = (len(head) + len(data) + 16).to_bytes(4) + len(head).to_bytes(4)
        whole = start + crc32(start).to_bytes(4) + head + data
        return whole + crc32(whole).to_bytes(4)

    text = frame("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": "Yes"}})
    start, end = frame("messageStart", {}) + text, frame("messageStop", {"stopReason": "end_turn"})
    cut = Response(start + text[:20], headers={"Content-Length": "9999"})
    server.script(Response(start), cut, Response(start + b"x" * 99), Response(start + text + end))
    assert (await watched(server, name="bedrock:m"))[0].output == "YesYes"

    denial = {"message": "Not authorized to perform: bedrock:InvokeModelWithResponseStream"}
    denied = Response(denial, 403, {"x-amzn-ErrorType": "AccessDeniedException"})
    server.respond = lambda seen: denied if "stream" in seen.path else reply_to(seen, "Yes")
    assert (await watched(server, name="bedrock:m"))[0].output == "Yes"
