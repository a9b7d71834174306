"""No broken reply passes, and no good one is changed or lost: against a server on loopback."""

import gzip
import json
import logging
import re
import shutil
import ssl
import subprocess
import warnings

import pytest
from pydantic import BaseModel

import stretto
from stretto import Agent, Budget, Model, Runtime, each
from stretto.models import endpoint
from stretto.models.protocol import ContextOverflow, Message, Request
from tests.support.chat_server import KEY, ChatServer, Response, completion, error, tool_calls
from tests.support.provider_apis import api_of, reply_to

pytestmark = pytest.mark.usefixtures("quick_backoff")

CLAUDE = "anthropic:claude-sonnet-5-5"


class Score(BaseModel):
    score: int


def add(a: int = 0) -> int:
    """Add one."""
    return a + 1


talker = Agent("talker", "Answer.")
scorer = Agent("scorer", "Score it.", output=Score)
adder = Agent("adder", "Add.", tools=[add])


def reason(agent, model):
    result = stretto.run(agent, "it", model=model)
    assert result.status == "failed"
    return result.problems[0].reason


def with_usage(response, **usage):
    return Response(response.body | {"usage": usage})


def claude(*content, stop="end_turn", **usage):
    body = {"id": "1", "type": "message", "role": "assistant", "model": "claude-sonnet-5-5"}
    body |= {"content": content, "stop_reason": stop}
    return Response(body | {"usage": {"input_tokens": 10, "output_tokens": 5, **usage}})


def said(text):
    return {"type": "text", "text": text}


@pytest.mark.parametrize("finish", ["abort", "network_error", "unheard_of", "", None])
def test_a_reply_that_did_not_end_normally_is_tried_again(server, model, finish):
    server.script(completion("You may, provided th", finish), completion("No."))
    assert stretto.run(talker, "it", model=model()).output == "No."


@pytest.mark.parametrize("stop", ["pause_turn", "unheard_of", None])
def test_so_is_one_in_another_protocol(server, model, stop):
    server.script(claude(said("You may, provided th"), stop=stop), claude(said("No.")))
    assert stretto.run(talker, "it", model=model(CLAUDE)).output == "No."


@pytest.mark.parametrize("finish", ["eos", "end_turn", "STOP", None])
def test_a_normal_end_has_other_names(server, model, finish):
    server.script(completion({"score": 1}, finish))
    assert stretto.run(scorer, "it", model=model()).status == "ok"


def test_a_filtered_reply_is_not_tried_again(server, model):
    server.script(completion("You may", "sensitive"))
    assert ("content filter" in reason(talker, model()), len(server.seen)) == (True, 1)


@pytest.mark.parametrize("finish", ["tool_calls", "MALFORMED_FUNCTION_CALL"])
def test_a_call_that_is_announced_and_missing_is_asked_for_again(server, model, finish):
    server.script(completion("I will add.", finish), tool_calls(("add", "{}")), completion("One."))
    assert stretto.run(adder, "it", model=model()).output == "One."
    assert "tools" in server.seen[1].body


@pytest.mark.parametrize(
    "message",
    [
        {"tool_calls": [{"function": {"name": "add", "arguments": {"a": 0}}}]},
        {"tool_calls": [{"id": 7, "function": {"name": "add", "arguments": None}}]},
        {"tool_calls": [{"id": None, "function": {"name": "add", "arguments": "null"}}]},
        {"tool_calls": [{"function": {"name": "add", "arguments": json.dumps('{"a": 0}')}}]},
        {"tool_calls": [{"function": {"name": "functions.add:0"}}]},
        {"tool_calls": [{"function": {"name": "add<|channel|>commentary", "arguments": ""}}]},
        {"tool_calls": {"name": "add", "arguments": {}}},
        {"function_call": {"name": "add", "arguments": "{}"}},
    ],
)
def test_a_call_whose_meaning_is_clear_is_made(server, model, message):
    server.script(completion(None, **message), completion("One."))
    stretto.run(adder, "it", model=model())
    *_, call, result = server.seen[1].body["messages"]
    assert (result["content"], result["tool_call_id"]) == ("1", call["tool_calls"][0]["id"])
    assert result["tool_call_id"]


def test_calls_that_share_an_id_are_told_apart(server, model):
    calls = [{"id": "0", "function": {"name": "add", "arguments": {"a": a}}} for a in (1, 2)]
    server.script(completion(None, tool_calls=calls), completion("Five."))
    stretto.run(adder, "it", model=model())
    assert len({each["tool_call_id"] for each in server.seen[1].body["messages"][-2:]}) == 2


@pytest.mark.parametrize(
    ("agent", "reasoning", "output"),
    [
        (scorer, '{"score": 1}', Score(score=1)),
        (talker, "Hm.\n</think>\nYes.", "Yes."),
        (scorer, 'Perhaps {"score": 1}', Score(score=2)),
        (talker, "Let me think.", '{"score": 2}'),
    ],
)
def test_an_answer_in_the_reasoning_is_recovered_but_a_draft_is_not(
    server, model, agent, reasoning, output
):
    server.script(completion("", reasoning_content=reasoning), completion({"score": 2}))
    assert stretto.run(agent, "it", model=model()).output == output


@pytest.mark.parametrize(
    "text",
    [
        "Reasoning ends with </think> and then comes the answer.",
        "Strip `</think>`.",
        "It ends with </think>\nand no more.",
        "The tag is:\n</think>\nNothing else.",
        "Like this:\n```\nhm\n</think>\nyes\n```",
        "Write <think>hm.</think>Yes",
        "<think> opens it.",
        "    indented\n",
        "Set it to sk-no-key-required.",
    ],
)
def test_an_answer_arrives_as_it_was_written(server, text):
    server.script(completion(text))
    model = Model("m", base_url=server.url, api_key="sk-no-key-required")
    assert stretto.run(talker, "it", model=model).output == text


@pytest.mark.parametrize(
    "text", ["<think>Hm</think> Yes.", "Hm.</think>Yes.", "Hm\n</think>\n\nYes.", "</think>Yes."]
)
def test_reasoning_before_an_answer_is_left_out(server, model, text):
    server.script(completion(text))
    assert stretto.run(talker, "it", model=model()).output == "Yes."


def test_a_real_key_that_a_server_echoes_is_not_stored(server, model, store):
    echo = tool_calls(("add", "{}"), reasoning_details=[{"text": KEY}])
    server.script(echo, completion(f"Your key is {KEY}"))
    assert stretto.run(adder, "it", model=model()).output == "Your key is [key]"
    assert KEY.encode() not in store.read_bytes()


def test_a_compressed_reply_is_read(server, model):
    body = gzip.compress(json.dumps(completion("fine").body).encode())
    server.script(Response(body, headers={"Content-Encoding": "gzip"}))
    assert stretto.run(talker, "it", model=model()).output == "fine"


@pytest.mark.parametrize(
    ("name", "body", "advice"),
    [
        ("m", {"error": {"message": "no", "code": 402}}, "Top it up"),
        ("m", {"error": {"message": "no", "code": "401"}}, "API key"),
        ("m", {"code": 400, "msg": "bad role"}, "bad role"),
        ("m", {"base_resp": {"status_code": 1008, "status_msg": "no"}}, "Top it up"),
        ("m", {"choices": [{"message": {"content": "Ye"}, "error": {"code": 402}}]}, "Top it up"),
        (CLAUDE, {"error": {"type": "authentication_error", "message": "no"}}, "API key"),
    ],
)
def test_a_status_inside_a_200_is_that_status(server, model, name, body, advice):
    server.script(Response(body))
    assert (advice in reason(talker, model(name)), len(server.seen)) == (True, 1)


def test_a_gateways_nested_cause_is_shown(server, model):
    raw = json.dumps({"error": {"message": f"The signature for {KEY} was lost"}})
    server.script(error(400, "Provider returned error", metadata={"raw": raw}))
    assert "Provider returned error: The signature for [key] was lost" in reason(talker, model())


async def resumed_after_one_turn(model):
    async with Runtime(model=model) as runtime:
        stopped = await runtime.run(adder, "it", budget=Budget(calls=1))
    assert stopped.status != "ok"
    async with Runtime(model=model) as runtime:
        return await runtime.run(adder, "it", id=stopped.id, budget=Budget(calls=2))


async def test_a_gateways_opaque_fields_go_back_even_after_a_resume(server, model):
    opaque = {"reasoning_details": [{"type": "new", "data": "x"}], "thinking_blocks": [{"a": 1}]}
    calls = tool_calls(("add", "{}"), channel="not to be sent back", **opaque)
    calls.body["choices"][0]["message"]["tool_calls"][0]["thought_signature"] = "signed"
    server.script(calls, completion("One."))
    assert (await resumed_after_one_turn(model())).output == "One."
    _, (*_, echoed, _) = (seen.body["messages"] for seen in server.seen)
    assert (opaque.items() <= echoed.items(), "channel" in echoed) == (True, False)
    assert echoed["tool_calls"][0]["thought_signature"] == "signed"


async def test_signed_thinking_goes_back_in_its_order_even_after_a_resume(server, model):
    content = [
        {"type": "thinking", "thinking": "hm", "signature": "one"},
        said("I will add."),
        {"type": "redacted_thinking", "data": "two"},
        {"type": "tool_use", "id": "t", "name": "add", "input": {}},
    ]
    server.script(claude(*content, stop="tool_use"), claude(said("One.")))
    assert (await resumed_after_one_turn(model(CLAUDE))).output == "One."
    assert [seen.body["messages"][1:2] for seen in server.seen] == [
        [],
        [{"role": "assistant", "content": content}],
    ]


@pytest.mark.parametrize(
    ("field", "words"),
    [
        ("temperature", "invalid temperature: only 1 is allowed"),
        ("stop", "Unsupported parameter: 'stop'"),
        ("max_tokens", "'max_tokens' is not supported. Use 'max_completion_tokens' instead."),
        ("response_format", "This response_format type is unavailable now"),
    ],
)
def test_a_refused_option_is_left_out_from_then_on(server, model, field, words):
    agent = Agent("a", "Score.", output=Score, temperature=0, max_tokens=99, stop="END")
    answer = completion('{"score": 1}END {"score": 2}')
    server.respond = lambda seen: error(400, words) if field in seen.body else answer
    result = stretto.run(each(agent, limit=1), [1, 2], model=model())
    assert (result.output, result.usage.calls) == ([Score(score=1)] * 2, 2)
    refused = [True] * (2 if field == "response_format" else 1)  # A schema, then JSON mode.
    assert [field in seen.body for seen in server.seen] == [*refused, False, False]
    last = server.seen[-1].body
    assert {"temperature", "stop", "response_format"} - {field} <= last.keys()
    assert last["max_completion_tokens" if field == "max_tokens" else "max_tokens"] == 99


def test_one_schema_that_is_refused_does_not_cost_the_others_theirs(server, model):
    refusal = error(400, "Invalid schema for response_format")
    server.script(refusal, completion({"score": 1}), completion({"value": 2}))
    assert stretto.run(scorer >> Agent("b", "Go.", output=int), "it", model=model()).output == 2
    kinds = [seen.body["response_format"]["type"] for seen in server.seen]
    assert kinds == ["json_schema", "json_object", "json_schema"]


def test_an_option_that_was_not_the_cause_is_not_given_up(server, model):
    server.script(*[error(400, "no talk of temperature")] * 2, completion("fine"))
    agent = Agent("a", "Go.", temperature=0).optional()
    stretto.run(each(agent, limit=1), [1, 2], model=model())
    assert ["temperature" in seen.body for seen in server.seen] == [True, False, True]


@pytest.mark.parametrize(
    "refusal",
    [
        error(529),
        error(503, "The model is overloaded"),
        error(429, "The engine is currently overloaded"),
        Response({"error": {"type": "overloaded_error"}}),
    ],
)
def test_an_overload_is_waited_out(server, model, refusal, monkeypatch):
    monkeypatch.setattr(endpoint, "MAX_BACKOFF", 0.001)
    server.script(*[refusal] * 15, completion("fine"))
    assert stretto.run(talker, "it", model=model()).output == "fine"


@pytest.mark.parametrize(
    "refusal",
    [
        error(429, "Reduce the prompt length or the maximum tokens requested, or try again later"),
        error(500, "maximum retries reached: context deadline exceeded"),
    ],
)
def test_a_passing_error_is_not_taken_for_an_overflow(server, model, refusal):
    server.script(refusal, completion("fine"))
    assert stretto.run(talker, "it", model=model()).output == "fine"


def test_a_run_waits_for_an_endless_overload_only_once(server, model, monkeypatch):
    monkeypatch.setattr(endpoint, "MAX_BACKOFF", 0.001)
    server.script(error(529))
    result = stretto.run(each(talker.optional(), limit=1), [1, 2], model=model())
    assert [problem.reason[-9:] for problem in result.problems] == ["24 tries.", " 4 tries."]


@pytest.mark.parametrize(
    "refusal",
    [
        error(501),
        error(500, "model requires more system memory"),
        error(500, headers={"x-should-retry": "false"}),
        error(429, "Rate limit exceeded: free-models-per-day"),
        error(429, "Insufficient balance or no resource package", code="1113"),
        error(429, "Request too large for the model on tokens per min"),
    ],
)
def test_a_permanent_refusal_is_not_retried(server, model, refusal):
    server.script(refusal)
    assert refusal.body["error"]["message"] in reason(talker, model())
    assert len(server.seen) == 1


@pytest.mark.parametrize(
    ("name", "refusal"),
    [
        (CLAUDE, error(400, "prompt is too long: 9 tokens > 8", type="invalid_request_error")),
        ("m", error(400, "The input token count (9) exceeds the maximum number allowed (8)")),
        ("m", error(400, "Range of input length should be [1, 8]")),
        ("m", error(400, "Your request exceeded model token limit: 8")),
        ("m", error(500, "the request exceeds the available context size")),
        ("m", error(400, "Provider returned error", metadata={"raw": "Input is too long"})),
        ("m", error(413)),
        ("m", completion("You may", "model_context_window_exceeded")),
        ("ollama:x", completion("fine", tokens=(4096, 5))),
    ],
)
async def test_an_overflow_is_known_in_any_providers_words(server, model, name, refusal):
    server.script(refusal)
    client = await model(name).connect()
    with pytest.raises(ContextOverflow):
        await client.complete(Request("a", (Message("user", "it"),), None, None, None))
    await client.close()


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_an_untrusted_certificate_is_called_that_and_the_advice_works(tmp_path, monkeypatch):
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    command += " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    tls, server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ChatServer()
    tls.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    with server:
        model = Model("m", base_url=server.url.replace("http", "https"))
        why = reason(talker, model)
        assert ("is not trusted" in why, why.endswith("SSL_CERT_FILE=...")) == (True, True)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert.pem"))
        assert stretto.run(talker, "it", model=model).output == "fine"


def test_a_librarys_warning_is_logged_and_the_users_own_is_shown(server, model, caplog):
    shown = []
    server.script(completion("fine", reasoning={"not": "text"}))
    with warnings.catch_warnings(action="always"), caplog.at_level(logging.INFO, "stretto"):
        warnings.showwarning = lambda message, *_: shown.append(message)
        stretto.run(talker, "it", model=model())
        warnings.warn("mine", stacklevel=1)
    assert [str(each) for each in shown if isinstance(each, UserWarning)] == ["mine"]
    assert "library warns" in caplog.text


@pytest.mark.parametrize(
    "cached", [{"prompt_tokens_details": {"cached_tokens": 80}}, {"prompt_cache_hit_tokens": 80}]
)
async def test_cached_and_thinking_tokens_are_counted_and_stored(server, model, cached):
    usage = {"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 135, **cached}
    server.script(with_usage(completion("fine"), **usage))
    async with Runtime(model=model(price=(0, 1e6))) as runtime:
        result = await runtime.run(talker >> talker, "it")
        (stored,) = await runtime.runs()
    assert stored.usage == result.usage == stretto.Usage(2, 200, 70, 70, cached_tokens=160)


def test_cached_tokens_cost_less(server, model):
    fresh = claude(said("fine"), input_tokens=1010)
    server.script(fresh, claude(said("fine"), cache_read_input_tokens=1000))
    first, second = (stretto.run(talker, "it", model=model(CLAUDE)).usage for _ in range(2))
    assert (second.tokens, second.cached_tokens) == (first.tokens, 1000)
    assert 0 < second.cost < first.cost / 2


PROTOCOLS = [
    "openai:gpt-5.6",
    CLAUDE,
    "gemini:gemini-3-pro-preview",
    "bedrock:us.anthropic.claude-sonnet-5-5",
]


@pytest.fixture(params=PROTOCOLS)
def hosted(request, model):
    if sdk := {"gemini": "google.genai", "bedrock": "boto3"}.get(request.param.partition(":")[0]):
        pytest.importorskip(sdk)
    return model(request.param)


async def test_each_protocols_signature_goes_back_after_a_resume(server, hosted):
    server.respond = lambda seen: reply_to(seen, "One.", None if server.seen[1:] else ("add", {}))
    assert (await resumed_after_one_turn(hosted)).output == "One."
    _, second = (json.dumps(seen.body) for seen in server.seen)
    assert "c2lnbmVk" in second
    assert ('"rs_1"' in second) == ('"fc_1"' in second)


def test_each_protocols_unknown_ending_is_no_success(server, hosted):
    def respond(seen):
        body = json.dumps(reply_to(seen, "You may, provided th").body)
        return Response(json.loads(re.sub('"(completed|end_turn|STOP)"', '"OTHER"', body)))

    server.respond = respond
    assert "broke off" in reason(talker, hosted)


def test_each_protocols_refused_option_is_left_out(server, hosted):
    refusal = Response(
        {"message": "bad schema", "error": {"code": 400, "message": "bad schema"}}, 400
    )
    server.respond = lambda seen: reply_to(seen, {"score": 1}) if server.seen[1:] else refusal
    assert stretto.run(scorer, "it", model=hosted).output == Score(score=1)
    assert server.seen[0].body != server.seen[1].body


def test_each_protocols_overload_is_waited_out(server, hosted):
    busy = Response({"message": "Overloaded", "error": {"code": 503, "message": "Overloaded"}}, 503)
    server.respond = lambda seen: reply_to(seen, "fine") if server.seen[5:] else busy
    assert stretto.run(talker, "it", model=hosted).output == "fine"


@pytest.mark.parametrize("body", [b"", b"<html>", [], {}])
def test_each_protocols_body_that_is_no_reply_is_tried_again(server, hosted, body):
    server.respond = lambda seen: reply_to(seen, "fine") if server.seen[1:] else Response(body)
    assert stretto.run(talker, "it", model=hosted).output == "fine"


def test_each_protocols_cached_and_thinking_tokens_are_counted(server, hosted):
    usage = {
        "responses": {"input_tokens": 90, "input_tokens_details": {"cached_tokens": 80}},
        "anthropic": {"cache_read_input_tokens": 80},
        "gemini": {"promptTokenCount": 90, "cachedContentTokenCount": 80}
        | {"candidatesTokenCount": 2, "thoughtsTokenCount": 3, "totalTokenCount": 95},
        "bedrock": {"cacheReadInputTokens": 80},
    }

    def respond(seen):
        body = reply_to(seen, "fine").body
        (body.get("usage") or body["usageMetadata"]).update(usage[api_of(seen)])
        return Response(body)

    server.respond = respond
    spent = stretto.run(talker, "it", model=hosted).usage
    assert (spent.input_tokens, spent.cached_tokens, spent.output_tokens) == (90, 80, 5)
