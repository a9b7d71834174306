import json
import sys
import threading
from datetime import datetime

import pytest

from tests.support.chat_server import KEY
from tests.support.collector import Collector

FLOW = """
import sys
from stretto import Agent, ask, step

@step
async def noisy(text: str) -> str:
    print("你好", "\\x1b[2Jworld")
    print("unfinished", end="", file=sys.stderr)
    return text

@step
async def echo(text: str) -> str:
    return text

@step
async def approve(text: str) -> bool:
    return await ask("Go?", bool)

write = Agent("writer", "Secret instructions.")
approved = write >> approve
"""
CORE = {"time", "agent", "run_id", "trace_id", "operation", "duration_seconds", "outcome"}
JSON = ("--log-format", "json")


@pytest.fixture(autouse=True)
def flow(folder, server, monkeypatch):
    (folder / "logged.py").write_text(FLOW, "utf-8")
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("STRETTO_BASE_URL", server.url)
    monkeypatch.setenv("STRETTO_MODEL", "stand-in")
    monkeypatch.setenv("STRETTO_API_KEY", KEY)


@pytest.fixture
def collector(monkeypatch):
    with Collector() as collector:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
        yield collector


def lines_of(printed):
    return [json.loads(line) for line in printed.err.splitlines()]


def test_standard_error_is_all_json_and_standard_output_is_as_ever(stretto):
    printed = stretto("run", "logged.py:write", "Secret question", *JSON)
    *events, notice = lines_of(printed)
    assert (printed.code, printed.out) == (0, "fine\n")
    steps = [line["operation"] for line in events if line["event"].endswith(("started", "ended"))]
    assert steps == "run agent turn turn agent run".split()
    assert all(set(line) >= CORE and datetime.fromisoformat(line["time"]).tzinfo for line in events)
    assert notice["event"] == "notice" and "ok, 1 call" in notice["message"]
    assert "Secret" not in printed.err and KEY not in printed.err
    assert "{" not in stretto("run", "logged.py:write", "x").err


def test_the_variable_covers_a_resume_which_keeps_its_trace_id(stretto, monkeypatch):
    monkeypatch.setenv("STRETTO_LOG_FORMAT", "json")
    first = lines_of(stretto("run", "logged.py:approved", "x", "--id", "r"))
    second = lines_of(stretto("answer", "r", "q1", "yes"))
    assert "stretto answer r q1" in first[-1]["message"]
    started = next(line for line in second if line["event"] == "run_started")
    assert started["resumed"] and started["trace_id"] == first[0]["trace_id"]
    assert not any(line.get("agent") for line in second)

    monkeypatch.setenv("STRETTO_LOG_FORMAT", "xml")
    assert "STRETTO_LOG_FORMAT must be text or json" in stretto("runs").err


def test_prints_and_mistakes_become_notices(stretto, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    printed = stretto("run", "logged.py:noisy", "x", "--format", "json", *JSON)
    notices = [line["message"] for line in lines_of(printed) if line["event"] == "notice"]
    assert notices == ["你好 world", "unfinished"]
    assert json.loads(printed.out)["output"] == "x"

    printed = stretto("resume", "missing", *JSON)
    (line,) = lines_of(printed)
    assert (printed.code, line["level"]) == (2, "error") and "no run" in line["message"]


def test_a_run_ends_ok_though_its_log_is_closed(spawn):
    process = spawn("run", "logged.py:echo", "x", "--format", "json", *JSON)
    process.stderr.close()
    assert json.loads(process.stdout.read())["status"] == "ok"


def test_spans_reach_the_collector_by_the_time_the_command_ends(stretto, collector, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-team=ours")
    lines = lines_of(stretto("run", "logged.py:write", "Secret question", *JSON))
    chat, agent, run = collector.spans
    assert (chat.name, chat.parent, agent.parent) == ("chat stand-in", agent.id, run.id)
    assert chat.attributes["gen_ai.usage.output_tokens"] == 5
    assert chat.attributes["gen_ai.response.finish_reasons"] == ["stop"]
    assert (run.trace, run.resource["service.name"]) == (lines[0]["trace_id"], "stretto")
    ((path, headers),) = collector.requests
    assert (path, headers["x-team"]) == ("/v1/traces", "ours")
    assert b"Secret" not in collector.bodies and KEY.encode() not in collector.bodies

    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true")
    monkeypatch.setenv("OTEL_SERVICE_NAME", "reviews")
    stretto("run", "logged.py:write", "Secret question")
    assert "Secret question" in collector.spans[3].attributes["gen_ai.input.messages"]
    assert collector.spans[3].resource["service.name"] == "reviews"


def test_a_collector_that_never_answers_is_left_behind(stretto, collector, monkeypatch):
    monkeypatch.setattr("stretto.telemetry.export.FLUSH_SECONDS", 0.05)
    collector.answering.clear()
    printed = stretto("run", "logged.py:write", "x", *JSON)
    assert printed.code == 0 and not collector.spans
    assert "did not take the last spans" in lines_of(printed)[-1]["message"]
    collector.answering.set()
    for thread in threading.enumerate():  # Or it would try again, on a port that is not ours.
        if thread.name.startswith("OtelBatch"):
            thread.join()


@pytest.mark.parametrize(
    ("variable", "value", "warning"),
    [
        ("OTEL_SDK_DISABLED", "true", None),
        ("OTEL_TRACES_EXPORTER", "none", None),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", "PROTOCOL=http/protobuf"),
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "not an address", "must look like"),
        ("opentelemetry.sdk.trace", None, "stretto[otel]"),
    ],
)
def test_a_run_goes_on_where_spans_cannot_be_sent(
    stretto, collector, monkeypatch, variable, value, warning
):
    if value:
        monkeypatch.setenv(variable, value)
    else:
        monkeypatch.setitem(sys.modules, variable, None)
    printed = stretto("run", "logged.py:write", "x", *JSON)
    warnings = [line["message"] for line in lines_of(printed) if line["level"] == "warning"]
    assert (printed.code, collector.requests) == (0, [])
    assert [warning in text for text in warnings] == ([True] if warning else [])
