import asyncio
import json
import logging
from types import SimpleNamespace

import pytest
from opentelemetry import trace
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes as conventions
from opentelemetry.trace import SpanKind, StatusCode

import stretto
from stretto import Agent, Budget, Model, Runtime, StoreError, ask, each, race, step
from stretto.store.runs import Runs
from stretto.telemetry.spans import CAPTURE_CONTENT
from stretto.testing import ScriptedModel, call, cut_off, fail, slow
from tests.support.chat_server import KEY, completion, error


def weather(city: str) -> str:
    """The weather in a city."""
    return f"secret sun in {city}"


FORECASTER = Agent("forecaster", "Secret instructions.", tools=[weather])
WRITER = Agent("writer", "Write.")


def forecast():
    model = ScriptedModel({"forecaster": [call("weather", city="秘密"), "Secret reply."]})
    return stretto.run(FORECASTER, "Secret question?", model=model)


def named(spans, name):
    return [span for span in spans if span.name == name]


def parent_of(span, spans):
    (parent,) = (other for other in spans if other.context.span_id == span.parent.span_id)
    return parent


def test_an_agent_its_calls_and_its_tools_follow_the_conventions(spans):
    result = forecast()
    first, tool, second, agent, run = ended = spans()
    assert [span.name for span in ended] == [
        "chat scripted",
        "execute_tool weather",
        "chat scripted",
        "invoke_agent forecaster",
        "invoke_workflow forecaster",
    ]
    assert [parent_of(span, ended) for span in ended[:-1]] == [agent, agent, agent, run]
    assert (first.kind, agent.kind, run.parent) == (SpanKind.CLIENT, SpanKind.INTERNAL, None)
    assert first.attributes["gen_ai.response.finish_reasons"] == ("tool_call",)
    assert second.attributes["gen_ai.response.finish_reasons"] == ("stop",)
    assert tool.attributes["gen_ai.agent.name"] == "forecaster"
    paid = sum(span.attributes.get("gen_ai.usage.input_tokens", 0) for span in ended)
    assert paid == result.usage.input_tokens > 0
    assert "secret" not in "".join(span.to_json() for span in ended).lower()


@pytest.mark.parametrize("request_", ["true", "SPAN_ONLY"])
def test_prompts_are_exported_on_request(spans, monkeypatch, request_):
    monkeypatch.setenv(CAPTURE_CONTENT, request_)
    forecast()
    first, tool, second, *_ = everything = [span.attributes for span in spans()]
    system, user = json.loads(first["gen_ai.input.messages"])
    assert (system["role"], user["role"]) == ("system", "user")
    assert user["parts"] == [{"type": "text", "content": "Secret question?"}]
    (asked,) = json.loads(first["gen_ai.output.messages"])[0]["parts"]
    (answered,) = json.loads(second["gen_ai.input.messages"])[0]["parts"]
    assert (asked["type"], asked["name"]) == ("tool_call", "weather")
    assert answered == {
        "type": "tool_call_response",
        "id": asked["id"],
        "response": "secret sun in 秘密",
    }
    assert json.loads(tool["gen_ai.tool.call.arguments"]) == {"city": "秘密"}

    known = {value for name, value in vars(conventions).items() if name.startswith("GEN_AI_")}
    assert {key for one in everything for key in one if not key.startswith("stretto.")} <= known


def test_a_call_names_its_provider_and_counts_its_retries(
    spans, server, monkeypatch, quick_backoff
):
    monkeypatch.setenv("DEEPSEEK_BASE_URL", server.url)
    server.script(error(503), completion("fine", tokens=(11, 7)))
    stretto.run(WRITER, "x", model=Model("deepseek:small", api_key=KEY))
    (chat,) = named(ended := spans(), "chat small")
    assert dict(chat.attributes).items() >= {
        ("gen_ai.provider.name", "deepseek"),
        ("gen_ai.request.model", "small"),
        ("gen_ai.usage.input_tokens", 11),
        ("gen_ai.usage.output_tokens", 7),
        ("stretto.retries", 1),
    }
    assert not any(KEY in span.to_json() for span in ended)


async def test_concurrent_runs_and_steps_each_stay_under_their_own_parent(spans, provider):
    tracer = provider.get_tracer("the program")

    @step
    async def handle(item: str) -> str:
        await asyncio.sleep(0)
        with tracer.start_as_current_span("own work", attributes={"item": item}):
            return await Agent(item, "Write.")(item)

    async def serve(request):
        with tracer.start_as_current_span(request):
            await runtime.run(each(handle), [f"{request}1", f"{request}2"], id=request)
            assert trace.get_current_span().name == request

    model = ScriptedModel({name: [slow(0.01, "done")] for name in ("a1", "a2", "b1", "b2")})
    async with Runtime(model=model) as runtime:
        await asyncio.gather(serve("a"), serve("b"))
    calls, handlers = named(ended := spans(), "chat scripted"), set()
    for span in calls:
        name, above = span.attributes["gen_ai.agent.name"], []
        while span.parent:
            above.append(span := parent_of(span, ended))
        assert [span.name for span in above] == [
            *(f"invoke_agent {name}", "own work", "function handle"),
            *("each", "invoke_workflow each", name[0]),
        ]
        assert above[1].attributes["item"] == name
        handlers.add(above[2].context.span_id)
    assert len(handlers) == 4


async def test_a_resume_is_the_same_run_and_has_no_spans_for_what_it_replays(spans):
    @step
    async def approve(_: str) -> bool:
        return await ask("Go?", bool)

    async with Runtime(model=ScriptedModel({"writer": ["text"]})) as runtime:
        await runtime.run(WRITER >> approve, "x", id="r")
        before = spans()
        await runtime.answer("r", "q1", True)
        await runtime.run(WRITER >> approve, "x", id="r")
        after = spans()
        await runtime.run(WRITER >> approve, "x", id="r")
    assert not spans()
    assert named(before, "invoke_agent writer")
    assert [span.name for span in after][:-1] == ["question", "function approve", "pipeline"]
    assert {span.attributes["stretto.run.id"] for span in before + after} == {"r"}
    runs = [ended[-1].attributes for ended in (before, after)]
    assert [(run["stretto.outcome"], run["stretto.run.resumed"]) for run in runs] == [
        ("waiting", False),
        ("ok", True),
    ]


@step
def crash(_: object) -> str:
    raise KeyError("secret")


@pytest.mark.parametrize(
    ("flow", "reply", "types"),
    [
        (crash, "", ["KeyError", "step_failed"]),
        (WRITER, fail("secret"), ["model_error", "_OTHER", "step_failed"]),
        (WRITER, cut_off("secret"), ["rejected", "step_failed"]),
        (WRITER.timeout(0.05), slow(60, ""), ["timeout", "step_failed"]),
    ],
)
def test_a_failure_has_a_type_and_none_of_its_text(spans, flow, reply, types):
    stretto.run(flow, "x", model=ScriptedModel({"writer": reply}) if reply else None)
    ended = spans()
    found = [span.attributes.get("error.type") for span in ended]
    assert [*filter(None, found)] == types
    assert [span.status.status_code is StatusCode.ERROR for span in ended] == [*map(bool, found)]
    assert "secret" not in "".join(span.to_json() for span in ended)


def test_a_spent_budget_is_the_runs_error(spans):
    model = ScriptedModel({"writer": ["one"]})
    stretto.run(WRITER >> WRITER, "x", model=model, budget=Budget(calls=1))
    assert spans()[-1].attributes["error.type"] == "budget"


async def test_cancelled_steps_end_their_spans_and_are_no_error(spans):
    started = asyncio.Event()

    @step
    async def hang(_: object) -> str:
        started.set()
        return await asyncio.Future()

    async with Runtime() as runtime:
        running = asyncio.create_task(runtime.run(race(hang, hang), "x"))
        await started.wait()
        running.cancel()
        await asyncio.wait([running])
    ended = spans()
    assert len(named(ended, "function hang")) == 2 and ended[-1].name == "invoke_workflow race"
    assert {(span.attributes["stretto.outcome"], span.status.status_code) for span in ended} == {
        ("cancelled", StatusCode.UNSET)
    }


def test_a_run_whose_store_fails_ends_its_span(spans, monkeypatch):
    def full(*_):
        raise OSError("the disk is full")

    monkeypatch.setattr(Runs, "write", full)
    with pytest.raises(StoreError):
        forecast()
    assert spans()[-1].attributes["error.type"] == "interrupted"


def broken(*_, **__):
    raise RuntimeError("a fault in someone's telemetry")


def test_a_broken_tracer_fails_no_run_and_loses_no_record(provider, records, caplog):
    provider.sampler = SimpleNamespace(should_sample=broken)
    assert forecast().output == "Secret reply."
    assert caplog.text.count("are incomplete") == 1
    assert records()[-1]["outcome"] == "ok"


def test_a_broken_log_fails_no_run_and_loses_no_span(spans, records, monkeypatch):
    monkeypatch.setattr(logging.getLogger("stretto.events"), "filters", [broken])
    assert forecast().output == "Secret reply."
    assert len(spans()) == 5


def test_a_turns_spans_name_its_conversation(spans):
    stretto.run(WRITER, "Hi.", model=ScriptedModel({"writer": ["Hello."]}), conversation="chat")
    assert {span.attributes["gen_ai.conversation.id"] for span in spans()} == {"chat"}
