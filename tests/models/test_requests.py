"""What is sent to each provider, checked against the types of the SDK that sends it."""

import json
import socket
import socketserver
import sys
import threading
from typing import Any

import pytest
from pydantic import BaseModel

import stretto
from stretto import Agent, Model, UsageError
from stretto.cli.main import run
from stretto.models.providers import PROVIDERS
from tests.support.chat_server import KEY, completion
from tests.support.provider_apis import api_of, check_types, reply_to

GPT, CLAUDE, GEMINI = "openai:gpt-6.1-sol", "anthropic:claude-sonnet-5-5", "gemini:gemini-3.8-flash"
BEDROCK = "bedrock:global.anthropic.claude-sonnet-5-5"
OPENROUTER = "openrouter:anthropic/claude-sonnet-5.5"
PATHS = {
    GPT: "/v1/responses",
    "openai-chat:gpt-4o": "/v1/chat/completions",
    "azure:gpt-6.1-sol": "/openai/v1/responses",
    CLAUDE: "/v1/messages",
    GEMINI: "/v1beta/models/gemini-3.8-flash:generateContent",
    "google:gemini-3.8-flash": "/v1beta/models/gemini-3.8-flash:generateContent",
    BEDROCK: "/model/global.anthropic.claude-sonnet-5-5/converse",
    OPENROUTER: "/v1/chat/completions",
    "deepseek:deepseek-flash": "/v1/chat/completions",
    "qwen:qwen3-32b": "/v1/chat/completions",
    "qwen-cn:qwen-plus": "/v1/chat/completions",
    "qwen-us:qwen-plus": "/v1/chat/completions",
    "ollama:qwen3:30b": "/v1/chat/completions",
}
# What these providers document beyond OpenAI's types.
EXTENSIONS = {
    "openrouter": "cache_control",
    "deepseek": "reasoning_content",
    "qwen": "enable_thinking",
}


class Total(BaseModel):
    total: int


def add(a: int, b: int = 1) -> int:
    """Add two numbers."""
    return a + b


talker = Agent("talker", "Answer.")
adder = Agent("adder", "Add.", tools=[add], output=Total)


@pytest.fixture(autouse=True)
def _answers(server):
    server.respond = lambda seen: reply_to(seen, "fine")


def sent(server, chosen, agent=talker):
    assert stretto.run(agent, "it", model=chosen).status == "ok"
    return server.seen[-1].body


def check_all(server, name):
    extension = EXTENSIONS.get(name.partition(":")[0])
    for seen in server.seen:
        assert seen.path.partition("?")[0] == PATHS[name]
        assert KEY in str(seen.headers)
        body = json.loads(
            json.dumps(seen.body),
            object_hook=lambda fields: {k: v for k, v in fields.items() if k != extension},
        )
        check_types(api_of(seen), body)


def test_every_provider_is_checked():
    assert {name.partition(":")[0] for name in PATHS} == set(PROVIDERS)


@pytest.mark.parametrize("name", [GPT, CLAUDE, GEMINI, BEDROCK, "ollama:qwen3:30b"])
def test_the_check_finds_a_field_that_the_sdk_lacks(server, model, name):
    body = sent(server, model(name))
    (body.get("messages") or body.get("input") or body["contents"])[-1]["colour"] = "red"
    with pytest.raises(Exception, match="colour"):
        check_types(api_of(server.seen[0]), body)


@pytest.mark.parametrize("name", [GPT, CLAUDE, GEMINI, BEDROCK, "ollama:qwen3:30b"])
def test_a_history_with_a_handoff_fits_the_sdks_types(server, model, name):
    calls = iter([("transfer_to_adder", {}), ("add", {"a": 2})])
    server.respond = lambda seen: reply_to(seen, "fine", next(calls, None))
    first = Agent("first", "Sort.", handoffs=[Agent("adder", "Add.", tools=[add])])
    for text in ("one", "two"):
        assert stretto.run(first, text, conversation="c", model=model(name)).output == "fine"
    check_all(server, name)
    assert "transfer_to_adder" in json.dumps(server.seen[-1].body)


@pytest.mark.parametrize("name", PATHS)
def test_an_agent_with_tools_and_a_schema_fits_the_sdks_types(server, model, name):
    calls = iter([("add", {"a": 2})])
    server.respond = lambda seen: reply_to(seen, {"total": 3}, next(calls, None))
    result = stretto.run(adder, "it", model=model(name))
    assert (result.status, result.output, len(server.seen)) == ("ok", Total(total=3), 2)
    check_all(server, name)
    if api_of(server.seen[1]) != "chat":
        assert "c2lnbmVk" in json.dumps(server.seen[1].body)  # Its signed reasoning goes back.
    assert (result.usage.cost is not None) == model(name).provider.has_price_list


@pytest.mark.parametrize("name", PATHS)
def test_a_review_fits_the_sdks_types(server, model, folder, name):
    (folder / "add.py").write_text("def add_one(number):\n    return number + 1\n")
    server.respond = lambda seen: reply_to(seen, {"findings": []})
    reasons = model(name).profile.reasons
    assert run(["review", "add.py", "--model", name, "--context-tokens", "32000"]) == 0
    check_all(server, name)
    assert {'"temperature":' in json.dumps(seen.body) for seen in server.seen} == {not reasons}
    assert reasons or name not in (GPT, CLAUDE, GEMINI)


class Tree(BaseModel):
    branches: list["Tree"]


class Tally(BaseModel):
    counts: list[dict[str, int]]


class Anything(BaseModel):
    it: Any


@pytest.mark.parametrize("name", [CLAUDE, BEDROCK, OPENROUTER])
@pytest.mark.parametrize(
    ("output", "answer"),
    [
        (dict[str, int], {"a": 1}),
        (dict, {"a": 1}),
        (Tally, {"counts": [{"a": 1}]}),
        (Anything, {"it": {"a": 1}}),
        (Tree, {"value": {"branches": []}}),
    ],
)
def test_a_schema_that_claude_cannot_hold_to_is_not_enforced(server, model, name, output, answer):
    server.respond = lambda seen: reply_to(seen, answer)
    body = sent(server, model(name), Agent("a", "Count.", output=output))
    assert "json_schema" not in json.dumps(body)


@pytest.mark.parametrize(
    ("name", "mark"),
    [
        (CLAUDE, "cache_control"),
        (OPENROUTER, "cache_control"),
        (BEDROCK, "cachePoint"),
        (GPT, "prompt_cache"),
    ],
)
def test_caching_is_asked_for_unless_it_is_turned_off(server, model, name, mark):
    server.respond = lambda seen: reply_to(seen, {"total": 3})
    assert mark in json.dumps(sent(server, model(name), adder))
    assert mark in json.dumps(sent(server, model(name)))
    assert mark not in json.dumps(sent(server, model(name, settings={"cache": False}), adder))


def test_openai_is_not_asked_to_keep_the_conversation(server, model):
    assert sent(server, model(GPT))["store"] is False


def test_claude_may_write_as_much_as_it_can(server, model):
    assert sent(server, model(CLAUDE))["max_tokens"] == 128_000


@pytest.mark.parametrize(
    ("name", "thinking", "expected"),
    [
        (GPT, "high", '"effort": "high"'),
        (CLAUDE, "low", '"effort": "low"'),
        (GEMINI, "low", '"LOW"'),
        ("qwen:qwen-plus", True, '"enable_thinking": true'),
        ("qwen:qwen3-32b", None, '"enable_thinking": false'),
        ("ollama:qwen3:1.7b", None, '"reasoning_effort": "none"'),
        ("Qwen/Qwen3-4B", None, '{"enable_thinking": false}'),
        ("stand-in", "high", '"reasoning_effort": "high"'),
    ],
)
def test_thinking_is_set_in_the_providers_own_way(server, model, name, thinking, expected):
    assert expected in json.dumps(sent(server, model(name, thinking=thinking)))


def test_settings_have_the_last_word_and_unknown_ones_go_as_they_are(server, model):
    settings = {"temperature": 1, "top_k": 20, "min_p": 0.1, "max_tokens": None}
    agent = Agent("a", "Answer.", temperature=0, max_tokens=9)
    body = sent(server, model(settings=settings), agent)
    assert {name: body.get(name) for name in settings} == settings


@pytest.mark.parametrize("name", [GPT, CLAUDE, GEMINI, BEDROCK, "stand-in"])
def test_headers_are_sent_and_not_stored(server, model, store, name):
    chosen = model(name, headers={"X-Gateway": "header-secret"})
    sent(server, chosen)
    assert server.seen[0].headers["x-gateway"] == "header-secret"
    assert b"header-secret" not in store.read_bytes() + repr(chosen).encode()


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"thinking": "hard"}, "one of minimal"),
        ({"settings": {"seed": object()}}, "JSON values"),
        ({"settings": {"extra_headers": {"a": "secret"}}}, "stored with the run"),
        ({"headers": {"a": "secret\nb: c"}}, "one line"),
    ],
)
def test_a_wrong_option_is_refused(options, said):
    with pytest.raises(UsageError, match=said) as refusal:
        Model(GPT, **options)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("name", [GPT, CLAUDE, GEMINI, BEDROCK])
def test_a_prefix_keeps_its_protocol_at_another_address_but_not_its_key(server, monkeypatch, name):
    monkeypatch.setenv(Model(name).provider.key_variable, KEY)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
    url = server.url if name == GPT else server.url.removesuffix("/v1")
    sent(server, Model(name, base_url=url))
    monkeypatch.setenv("STRETTO_API_KEY", "the-gateways")
    sent(server, Model(name, base_url=url))
    assert {seen.path.partition("?")[0] for seen in server.seen} == {PATHS[name]}
    assert KEY not in str([seen.headers for seen in server.seen])
    assert "the-gateways" in str(server.seen[1].headers)


@pytest.mark.parametrize("name", ["qwen2.5:7b", "qwen:7b", "qwen:latest", "vendor/model:free"])
def test_a_servers_own_name_may_have_a_colon(server, name):
    assert sent(server, Model(name, base_url=server.url))["model"] == name


def test_bedrock_signs_with_aws_credentials_where_it_has_no_key(server, model, monkeypatch):
    chosen = model(BEDROCK)
    monkeypatch.delenv("AWS_BEARER_TOKEN_BEDROCK")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
    sent(server, chosen)
    assert "/eu-west-1/bedrock/aws4_request" in server.seen[0].headers["authorization"]


@pytest.mark.parametrize(
    ("name", "unset"), [(BEDROCK, "AWS_REGION"), ("azure:mine", "AZURE_OPENAI_ENDPOINT")]
)
def test_a_missing_address_prints_the_command_that_sets_it(model, monkeypatch, name, unset):
    chosen = model(name)
    monkeypatch.delenv(unset)
    assert f"export {unset}=" in stretto.run(talker, "it", model=chosen).problems[0].reason


def test_a_missing_sdk_prints_the_command_that_installs_it(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "google.genai.types", None)
    assert "stretto[gemini]" in stretto.run(talker, "it", model=model(GEMINI)).problems[0].reason


def test_a_socks_proxy_is_used(server, model, monkeypatch):
    relayed = []

    def copy(source, target):
        while data := source.recv(65536):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)

    class Socks(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(16)
            self.request.sendall(b"\5\0")
            relayed.append(int.from_bytes(self.request.recv(512)[-2:]))
            self.request.sendall(b"\5\0\0\1" + bytes(6))
            with socket.create_connection(server.server_address) as upstream:
                back = threading.Thread(target=copy, args=(upstream, self.request))
                back.start()
                while data := self.request.recv(65536):
                    upstream.sendall(data)
                back.join()

    server.script(completion("fine"))
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Socks) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        for name in ("http_proxy", "all_proxy", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
            monkeypatch.delenv(name.upper(), raising=False)
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{proxy.server_address[1]}")
        sent(server, model("deepseek:deepseek-flash"))
        proxy.shutdown()
    assert relayed == [server.server_port]


@pytest.mark.parametrize("name", ["stand-in", OPENROUTER])
def test_a_chat_request_is_the_one_that_the_sdk_itself_would_send(server, monkeypatch, name):
    monkeypatch.setenv("OPENAI_ADMIN_KEY", "not for this server")
    server.respond = lambda seen: reply_to(seen, '{"total": 1}')
    options = {"headers": {"X-Team": "a"}, "settings": {"seed": 1, "top_k": 2}}
    model = Model(name, base_url=server.url, api_key=KEY, **options)
    agent = Agent("adder", "Add.", tools=[add], output=Total)
    ours = stretto.run(agent, "一", model=model)
    monkeypatch.delattr("stretto.models.completions.LeanCompletions.create")
    theirs = stretto.run(agent, "一", model=model)
    first, second = server.seen
    assert (first, ours.output, ours.usage) == (second, theirs.output, theirs.usage)
