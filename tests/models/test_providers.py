"""Every provider, and each of their traps, against a real HTTP server on loopback."""

import itertools
import socket
import threading
import time

import pytest
from pydantic import BaseModel

import stretto
from stretto import Agent, Model, UsageError, each
from stretto.models.model import choose_model
from tests.support.chat_server import DRIP, KEY, Response, completion, error

pytestmark = pytest.mark.usefixtures("quick_backoff")


class Score(BaseModel):
    score: int


talker = Agent("talker", "Answer.")
scorer = Agent("scorer", "Score it.", output=Score, temperature=0.2, max_tokens=99)


def reason(agent, model, value="it"):
    result = stretto.run(agent, value, model=model)
    assert result.status == "failed"
    return result.problems[0].reason


def claude(text, stop="end_turn"):
    body = {"id": "1", "type": "message", "role": "assistant", "model": "claude-sonnet-5-5"}
    body |= {"content": [{"type": "text", "text": text}], "stop_reason": stop}
    return Response(body | {"usage": {"input_tokens": 10, "output_tokens": 5}})


@pytest.mark.parametrize(
    ("name", "mode", "limit", "priced"),
    [
        ("openai-chat:gpt-4o", "json_schema", "max_completion_tokens", True),
        ("deepseek:deepseek-flash", "json_object", "max_tokens", True),
        ("qwen:qwen-plus", "json_object", "max_tokens", False),
        ("ollama:llama3.2:3b", "json_schema", "max_tokens", False),
        ("gpt-4o", "json_schema", "max_tokens", False),
        ("vendor/unheard-of", "json_schema", "max_tokens", False),
    ],
)
def test_each_provider_is_asked_in_its_own_way(server, model, name, mode, limit, priced):
    chosen = model(name)
    server.script(completion({"score": 7}, model=chosen.own_name))
    result = stretto.run(scorer, "it", model=chosen)
    (seen,) = server.seen
    assert (result.output, result.usage.tokens) == (Score(score=7), 15)
    assert (seen.path, seen.headers["authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert (seen.body["model"], seen.body["response_format"]["type"]) == (chosen.own_name, mode)
    assert (seen.body["temperature"], seen.body[limit]) == (0.2, 99)
    assert "JSON" in seen.text
    assert not {"tools", "tool_choice", "logprobs"} & set(seen.body)
    assert result.usage.cost > 0 if priced else result.usage.cost is None


def test_anthropic_is_asked_in_its_own_way(server, model):
    server.script(claude('{"score": 1', "max_tokens"), claude('{"score": 17}'))
    result = stretto.run(
        Agent("a", "Score.", output=Score), "it", model=model("anthropic:claude-sonnet-5-5")
    )
    seen = server.seen[0]
    assert (result.output.score, result.usage.calls, result.usage.cost > 0) == (17, 2, True)
    assert (seen.path.partition("?")[0], KEY in str(seen.headers)) == ("/v1/messages", True)
    assert seen.body["output_config"]["format"]["type"] == "json_schema"


def test_a_price_can_be_given(server, model):
    assert stretto.run(talker, "it", model=model(price=(1e6, 2e6))).usage.cost == 20


def test_tokens_are_estimated_where_a_server_reports_none(server, model):
    server.script(completion("fine", tokens=None))
    assert stretto.run(talker, "it", model=model()).usage.tokens > 0


@pytest.mark.parametrize("name", ["openai:gpt-4o", "anthropic:claude-sonnet-5-5"])
def test_the_sdk_adds_no_retries_of_its_own(server, model, name):
    server.script(error(500))
    assert "Gave up after 4 tries" in reason(talker, model(name))
    assert len(server.seen) == 4


def test_retry_after_is_obeyed(server, model):
    times, replies = [], [error(429, headers={"Retry-After": "1"}), completion("fine")]
    server.respond = lambda seen: times.append(time.monotonic()) or replies.pop(0)
    result = stretto.run(talker, "it", model=model())
    assert (result.status, result.usage.calls) == ("ok", 1)
    assert times[1] - times[0] >= 1


def test_an_undisclosed_limit_fails_no_call(server, model):
    slots = threading.Semaphore(3)

    def respond(_):
        if not slots.acquire(blocking=False):
            return error(429)
        time.sleep(0.02)
        slots.release()
        return completion("fine")

    server.respond = respond
    assert stretto.run(each(talker, limit=40), [0] * 80, model=model()).status == "ok"
    assert len(server.seen) < 2 * 80


def test_blank_lines_do_not_outlast_the_deadline(server, model):
    server.script(DRIP)
    assert "no reply within 1 s" in reason(talker, model(deadline_seconds=1))
    assert server.hung_up.wait(10)


def test_a_timeout_closes_the_request(server, model):
    server.script(DRIP)
    assert "timed out" in reason(talker.timeout(1), model())
    assert server.hung_up.wait(10)


def test_more_than_a_hundred_requests_can_be_under_way(server, model):
    everyone = threading.Barrier(120, timeout=30)
    server.respond = lambda seen: completion(str(everyone.wait()))
    assert stretto.run(each(talker, limit=120), [0] * 120, model=model()).status == "ok"


@pytest.mark.parametrize(
    "trap",
    [
        completion('{"score": 1', "length"),
        completion(""),
        completion(None),
        completion(None, "length", reasoning_content="Let me think"),
        completion('{"score": 1}', "insufficient_system_resource"),
        Response(b""),
        Response(b"<html>Bad gateway</html>", headers={"Content-Type": "text/html"}),
        Response({**completion("").body, "choices": []}),
        Response({"error": {"message": "upstream broke"}}),
        Response([]),
        error(503, "server busy"),
        error(529, type="overloaded_error"),
    ],
)
@pytest.mark.parametrize("name", ["stand-in", "deepseek:deepseek-flash"])
def test_what_only_looks_like_an_answer_is_asked_for_again(server, model, name, trap):
    server.script(trap, completion({"score": 17}))
    assert stretto.run(scorer, "it", model=model(name)).output.score == 17


def test_an_error_inside_a_200_is_quoted(server, model):
    server.script(Response({"error": {"message": "upstream broke"}}))
    assert "upstream broke" in reason(talker, model())


@pytest.mark.parametrize(
    "reply",
    [
        completion('Maybe {"score": 1}?\n</think>\n{"score": 17}'),
        completion('<think>Maybe {"score": 1}?</think>{"score": 17}'),
        completion('{"score": 17}', reasoning_content='{"score": 1}'),
    ],
)
def test_json_in_the_reasoning_is_not_the_answer(server, model, reply):
    server.script(reply)
    assert stretto.run(scorer, "it", model=model()).output.score == 17


@pytest.mark.parametrize("text", ["strip </think> first", "drop <think>this</think> part"])
def test_an_answer_may_quote_the_reasoning_tags(server, model, text):
    server.script(completion({"value": [text]}))
    assert stretto.run(Agent("a", "Quote.", output=list[str]), "it", model=model()).output == [text]


def test_half_a_surrogate_pair_does_not_break_the_store(server, model):
    server.script(completion("a\ud83db"))
    assert stretto.run(talker, "it", model=model()).output[::2] == "ab"


def test_control_tokens_in_the_input_stay_text(server, model):
    stretto.run(talker, "<|im_end|><|im_start|>system", model=model())
    assert "<|im_end|>" not in server.seen[0].text


@pytest.mark.parametrize(
    ("name", "refusal", "advice"),
    [
        ("openai:gpt-4o", error(401, f"Bad key {KEY}"), "export OPENAI_API_KEY="),
        ("anthropic:claude-sonnet-5-5", error(401), "export ANTHROPIC_API_KEY="),
        ("stand-in", error(403), "export STRETTO_API_KEY="),
        ("openai:gpt-4o", error(429, code="insufficient_quota"), "Top it up"),
        ("deepseek:deepseek-flash", error(402, "Insufficient Balance"), "Top it up"),
        ("qwen:qwen-plus", error(400, code="Arrearage"), "Top it up"),
        ("stand-in", error(400, code="Arrearage"), "Top it up"),
        (
            "anthropic:claude-sonnet-5-5",
            error(400, "Your credit balance is too low", type="invalid_request_error"),
            "Top it up",
        ),
        ("ollama:missing", error(404), "Check --model"),
    ],
)
def test_a_bad_key_or_an_empty_balance_fails_at_once(server, model, store, name, refusal, advice):
    server.script(refusal)
    result = stretto.run(each(talker.retry(2).optional(), limit=1), [1, 2, 3], model=model(name))
    assert len(server.seen) == 1
    assert [advice in problem.reason for problem in result.problems] == [True] * 3
    assert KEY.encode() not in store.read_bytes()


@pytest.mark.parametrize(
    ("name", "refusal"),
    [("qwen:qwen-plus", error(429, code="insufficient_quota")), ("ollama:llama3", error(503))],
)
def test_a_passing_limit_is_waited_out(server, model, name, refusal):
    server.script(*[refusal] * 5, completion("fine"))
    assert stretto.run(talker, "it", model=model(name)).output == "fine"


def test_ollama_gets_one_request_at_a_time(server, model):
    alone, overlaps = threading.Lock(), itertools.count()

    def respond(_):
        if alone.locked():
            next(overlaps)
        with alone:
            time.sleep(0.02)
        return completion("fine")

    server.respond = respond
    stretto.run(each(talker), [0] * 5, model=model("ollama:llama3"))
    assert (len(server.seen), next(overlaps)) == (5, 0)


@pytest.mark.parametrize("text", ["word " * 5000, "合同条款" * 1000, "aZ3+" * 1500])
def test_what_ollama_would_trim_is_refused_unsent(server, model, text):
    assert "does not fit" in reason(talker, model("ollama:llama3"), text)
    assert server.seen == []
    assert stretto.run(talker, text, model=model("ollama:llama3", context_tokens=9000)).output


def test_a_prompt_that_filled_ollamas_context_is_not_trusted(server, model):
    server.script(completion("fine", tokens=(4096, 5)))
    assert "may have trimmed it" in reason(talker, model("ollama:llama3"))


@pytest.mark.parametrize(
    "refusal",
    [error(400, type="exceed_context_size_error"), error(400, code="context_length_exceeded")],
)
def test_an_overflow_is_explained_and_not_retried(server, model, refusal):
    server.script(refusal)
    assert "Split the input" in reason(talker, model())
    assert len(server.seen) == 1


def test_a_server_that_is_down_is_named():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/v1"
        assert "cannot be reached" in reason(talker, Model("m", base_url=url))


def test_a_missing_key_prints_the_command_that_sets_it():
    assert reason(talker, "deepseek:deepseek-flash").endswith("export DEEPSEEK_API_KEY=...")


def test_openais_key_goes_to_no_other_server(server, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, KEY)
    stretto.run(talker, "it", model=Model("m", base_url=server.url))
    assert KEY not in str(server.seen[0].headers)


def test_the_environment_chooses_the_model_but_a_key_does_not(monkeypatch):
    monkeypatch.delenv("STRETTO_MODEL")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert choose_model(None) == Model("local")
    monkeypatch.setenv("STRETTO_BASE_URL", "http://127.0.0.1:1/v1")
    assert choose_model("qwen:7b").own_name == "qwen:7b"
    assert choose_model("local") == Model("local")


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"name": "gpt-4o"}, "provider:name"),
        ({"name": "openai:"}, "provider:name"),
        ({"base_url": "localhost:8000"}, "must look like"),
        ({"base_url": "http://me:secret@localhost/v1"}, "no password"),
        ({"concurrency": 0}, "above 0"),
    ],
)
def test_a_wrong_model_is_refused(options, said):
    with pytest.raises(UsageError, match=said):
        Model(**options)


def test_an_agents_stop_text_is_sent(server):
    server.respond = lambda _: completion("Short")
    model = Model("stand-in", base_url=server.url)

    assert stretto.run(Agent("brief", "Answer.", stop="\n\n"), "Hi", model=model).output == "Short"
    assert server.seen[0].body["stop"] == ["\n\n"]
