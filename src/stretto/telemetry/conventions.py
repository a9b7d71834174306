"""The names and attributes of spans, by OpenTelemetry's conventions for generative AI."""

import json
from typing import Any

from opentelemetry.trace import SpanKind
from opentelemetry.util.types import AttributeValue

from stretto.agents.tools.call import TOOL
from stretto.core.journal import TIMED_OUT, TURN, RunEnded, StepEnded
from stretto.core.outcome import Status
from stretto.telemetry.work import Work

Attributes = dict[str, AttributeValue]

OPERATION = "gen_ai.operation.name"


def opening(work: Work) -> tuple[str, SpanKind, Attributes]:
    """A span's name and kind, and the attributes that a sampler may go by."""
    run, start = work.run, work.start
    attributes: Attributes = {"stretto.run.id": run.id, "gen_ai.conversation.id": run.id}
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


def closing(work: Work, event: StepEnded | RunEnded) -> Attributes:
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
            "gen_ai.response.finish_reasons": [finish_reason(json.loads(event.value))],
            "gen_ai.usage.input_tokens": usage.input_tokens,
            "gen_ai.usage.output_tokens": usage.output_tokens,
        }
        if usage.cost is not None:
            attributes["stretto.cost_usd"] = usage.cost
    return attributes


def finish_reason(reply: dict[str, Any]) -> str:
    return "length" if reply["cut_off"] else "tool_call" if reply["calls"] else "stop"


def error_type(work: Work, event: StepEnded | RunEnded) -> str | None:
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
