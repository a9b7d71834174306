"""A span for each run and step, named by OpenTelemetry's conventions for generative AI."""

import json
import os
from typing import Any, ClassVar, Self

from opentelemetry import context, trace
from opentelemetry.context import Context
from opentelemetry.trace import SpanKind, StatusCode, TracerProvider
from opentelemetry.util.types import AttributeValue

from stretto.agents.tool_calls import TOOL
from stretto.core.journal import TIMED_OUT, TURN, RunEnded, StepEnded, StepPaused, StepResumed
from stretto.core.outcome import Status
from stretto.core.values import shown
from stretto.telemetry.journal import Work, reason_of

_WORK = context.create_key("stretto.work")

Attributes = dict[str, AttributeValue]

OPERATION = "gen_ai.operation.name"

CAPTURE_CONTENT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


class Spans:
    provider: ClassVar[TracerProvider | None] = None
    """The command line's. A program's is OpenTelemetry's global one."""

    def __init__(self, provider: TracerProvider) -> None:
        self._tracer = provider.get_tracer("stretto")
        capture = os.environ.get(CAPTURE_CONTENT, "").strip().lower()
        self._with_content = capture in ("true", "span_only", "span_and_event")
        self._contexts: dict[Work, tuple[Context, Context]] = {}
        """What was current before each piece of work, and what is current inside it."""

    @classmethod
    def if_wanted(cls) -> list[Self]:
        provider = cls.provider or trace.get_tracer_provider()
        is_unset = isinstance(provider, trace.ProxyTracerProvider | trace.NoOpTracerProvider)
        return [] if is_unset else [cls(provider)]

    def began(self, work: Work) -> None:
        before = outer = context.get_current()
        # What is current is the parent's span, or one that the parent's own code has opened.
        if work.parent in self._contexts and context.get_value(_WORK) is not work.parent:
            outer = self._contexts[work.parent][1]
        name, kind, attributes = _start_attributes(work)
        span = self._tracer.start_span(name, outer, kind, attributes, start_time=_ns(work.began))
        inside = context.set_value(_WORK, work, trace.set_span_in_context(span, outer))
        self._contexts[work] = before, inside
        # A step's start is written from its own task, so the spans of its code nest under it.
        context.attach(inside)
        if (ids := span.get_span_context()).is_valid:
            work.trace_id = trace.format_trace_id(ids.trace_id)
            work.span_id = trace.format_span_id(ids.span_id)

    def waited(self, work: Work, event: StepPaused | StepResumed) -> None:
        span = trace.get_current_span(self._contexts[work][1])
        why = {"stretto.waits_for": event.reason} if isinstance(event, StepPaused) else None
        span.add_event(f"stretto.{event.type}", why, _ns(event.at))

    def ended(self, work: Work, event: StepEnded | RunEnded) -> None:
        before, inside = self._contexts.pop(work)
        # Not `detach`, whose token is good only in the task that got it.
        if context.get_value(_WORK) is work:
            context.attach(before)
        span = trace.get_current_span(inside)
        try:
            if span.is_recording():
                self._describe(span, work, event)
        finally:
            span.end(_ns(max(event.at, work.began)))

    def _describe(self, span: trace.Span, work: Work, event: StepEnded | RunEnded) -> None:
        span.set_attributes(_end_attributes(work, event))
        if error := _error_type(work, event):
            span.set_attribute("error.type", error)
            # An error's text may quote a prompt or a value.
            span.set_status(StatusCode.ERROR, reason_of(event) if self._with_content else None)
        if self._with_content:
            span.set_attributes(_content(work, event.value))


def _ns(seconds: float) -> int:
    return int(seconds * 1e9)


def _start_attributes(work: Work) -> tuple[str, SpanKind, Attributes]:
    """A span's name and kind, and the attributes that a sampler may go by."""
    run, start = work.run, work.start
    conversation = run.spec.conversation or run.id
    attributes: Attributes = {"stretto.run.id": run.id, "gen_ai.conversation.id": conversation}
    if start is None:
        attributes |= {
            OPERATION: "invoke_workflow",
            "gen_ai.workflow.name": run.flow,
            "stretto.run.resumed": work.resumed,
            "stretto.run.dry_run": work.dry_run,
        }
        if run.shadow_of:
            attributes["stretto.run.shadow_of"] = run.shadow_of
        return f"invoke_workflow {run.flow}", SpanKind.INTERNAL, attributes

    attributes |= {
        "stretto.step.id": start.key,
        "stretto.step.kind": start.kind,
        "stretto.step.path": start.title,
    }
    if agent := work.agent:
        attributes["gen_ai.agent.name"] = agent
    if model := start.model:
        attributes |= {"gen_ai.provider.name": model.provider, "gen_ai.request.model": model.name}
    if start.kind == "agent":
        attributes |= {OPERATION: "invoke_agent", "gen_ai.agent.version": start.fingerprint or ""}
        return f"invoke_agent {start.name}", SpanKind.INTERNAL, attributes
    if start.kind == TURN and model:
        return f"chat {model.name}", SpanKind.CLIENT, attributes | {OPERATION: "chat"}
    if start.kind == TOOL:
        attributes |= {
            OPERATION: "execute_tool",
            "gen_ai.tool.name": start.name,
            "gen_ai.tool.type": "function",
        }
        return f"execute_tool {start.name}", SpanKind.INTERNAL, attributes
    # The names of other steps can hold data, such as a board's key, and a span's name must not.
    name = f"function {start.name}" if start.kind == "function" else start.kind
    return name, SpanKind.INTERNAL, attributes


def _end_attributes(work: Work, event: StepEnded | RunEnded) -> Attributes:
    attributes: Attributes = {"stretto.outcome": event.status.value}
    if isinstance(event, RunEnded):
        return attributes
    attributes["stretto.queued_seconds"] = event.queued
    if work.kind != TURN:  # Tokens are on the model's spans alone, so that a sum counts each once.
        return attributes
    usage = work.spent
    attributes |= {"stretto.retries": len(event.retries), "stretto.reused": usage.reused_calls > 0}
    if event.value:
        attributes |= {
            "gen_ai.response.finish_reasons": [_finish_reason(json.loads(event.value))],
            "gen_ai.usage.input_tokens": usage.input_tokens,
            "gen_ai.usage.output_tokens": usage.output_tokens,
        }
        if usage.cached_tokens:
            attributes["gen_ai.usage.cache_read.input_tokens"] = usage.cached_tokens
        if usage.cost is not None:
            attributes["stretto.cost_usd"] = usage.cost
    return attributes


def _finish_reason(reply: dict[str, Any]) -> str:
    return "length" if reply["cut_off"] else "tool_call" if reply["calls"] else "stop"


def _error_type(work: Work, event: StepEnded | RunEnded) -> str | None:
    """One of a few words, or an exception's class. A step that was cancelled is not in error."""
    if event.status is Status.INTERRUPTED:
        return "interrupted"
    if event.status is not Status.FAILED:
        return None
    if isinstance(event, RunEnded):
        return "budget" if any(p.kind == "budget" for p in event.problems) else "step_failed"
    reason = event.reason or ""
    if event.failed and event.failed.reason != reason:
        return "step_failed"
    if event.traceback:
        return reason.partition(":")[0]
    if reason.startswith(TIMED_OUT):
        return "timeout"
    if event.rejected or event.stale:
        return "rejected"
    return "model_error" if work.kind == TURN else "_OTHER"


def _content(work: Work, output: str | None) -> Attributes:
    """Prompts, replies and tools' values, which are exported only on request."""
    given = work.start and work.start.value
    found: Attributes = {}
    if work.kind == TURN and given:
        found["gen_ai.input.messages"] = _as_json([_message(m) for m in json.loads(given)])
        if output:
            found["gen_ai.output.messages"] = _as_json([_reply(json.loads(output))])
    elif work.kind == TOOL and given:
        found["gen_ai.tool.call.arguments"] = given
        if output:
            found["gen_ai.tool.call.result"] = json.loads(shown(output))["text"]
    return found


def _message(message: dict[str, Any]) -> dict[str, object]:
    part = {"type": "text", "content": message["text"]}
    if "call_id" in message:
        part = {"type": "tool_call_response", "id": message["call_id"], "response": message["text"]}
    return {"role": message["role"], "parts": [part]}


def _reply(reply: dict[str, Any]) -> dict[str, object]:
    parts = [{"type": "text", "content": reply["text"]}] if reply["text"] else []
    parts += [
        {"type": "tool_call", "id": c["id"], "name": c["name"], "arguments": c["arguments"]}
        for c in reply["calls"]
    ]
    return {"role": "assistant", "parts": parts, "_finish_reason": _finish_reason(reply)}


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
