"""Prompts, replies and tools' values in the conventions' form. They are exported on request."""

import json
import os
from typing import Any

from stretto.agents.tools.call import TOOL
from stretto.core.journal import TURN
from stretto.telemetry.conventions import Attributes, finish_reason
from stretto.telemetry.work import Work

VARIABLE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


def is_wanted() -> bool:
    return os.environ.get(VARIABLE, "").strip().lower() in ("true", "span_only", "span_and_event")


def attributes(work: Work, output: str | None) -> Attributes:
    given = work.start and work.start.value
    found: Attributes = {}
    if work.kind == TURN and given:
        found["gen_ai.input.messages"] = _as_json([_message(m) for m in json.loads(given)])
        if output:
            found["gen_ai.output.messages"] = _as_json([_reply(json.loads(output))])
    elif work.kind == TOOL and given:
        found["gen_ai.tool.call.arguments"] = given
        if output:
            found["gen_ai.tool.call.result"] = json.loads(output)["text"]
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
    return {"role": "assistant", "parts": parts, "finish_reason": finish_reason(reply)}


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
