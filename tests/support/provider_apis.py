"""Replies in each provider's own protocol, and a check of a request against its SDK's types."""

import json
from collections.abc import Iterator
from functools import cache

from pydantic import TypeAdapter

from tests.support.chat_server import Response, completion, tool_calls


def api_of(seen):
    endings = {
        "/chat/completions": "chat",
        "/responses": "responses",
        "/messages": "anthropic",
        ":generateContent": "gemini",
        ":streamGenerateContent": "gemini",
        "/converse": "bedrock",
    }
    return next(api for end, api in endings.items() if seen.path.partition("?")[0].endswith(end))


def reply_to(seen, answer=None, call=None):
    """An answer, or some signed reasoning and a call, which is a name and its arguments."""
    text = answer if isinstance(answer, str) else json.dumps(answer)
    return _REPLIES[api_of(seen)](seen.body.get("model", "m"), text, call)


def _chat(model, text, call):
    reply = tool_calls((call[0], json.dumps(call[1]))) if call else completion(text)
    return Response(reply.body | {"model": model, "provider": "stand-in"})


def _responses(model, text, call):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    output = [{"type": "message", "id": "msg_1", "role": "assistant", "content": content}]
    if call:
        output = [
            {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2lnbmVk"},
            {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": call[0]},
        ]
        output[1]["arguments"] = json.dumps(call[1])
    body = {"id": "resp_1", "object": "response", "created_at": 1, "model": model}
    body |= {"status": "completed", "output": [item | {"status": "completed"} for item in output]}
    return Response(body | {"usage": {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}})


def _anthropic(model, text, call):
    content = [{"type": "text", "text": text}]
    if call:
        content = [
            {"type": "thinking", "thinking": "hmm", "signature": "c2lnbmVk"},
            {"type": "tool_use", "id": "c1", "name": call[0], "input": call[1]},
        ]
    body = {"id": "1", "type": "message", "role": "assistant", "model": model, "content": content}
    body["stop_reason"] = "tool_use" if call else "end_turn"
    return Response(body | {"usage": {"input_tokens": 10, "output_tokens": 5}})


def _gemini(_, text, call):
    part = {"text": text}
    if call:
        part = {"functionCall": {"name": call[0], "args": call[1]}, "thoughtSignature": "c2lnbmVk"}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    usage = {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15}
    return Response({"candidates": [candidate], "usageMetadata": usage})


def _bedrock(_, text, call):
    content = [{"text": text}]
    if call:
        content = [
            {"reasoningContent": {"reasoningText": {"text": "hmm", "signature": "c2lnbmVk"}}},
            {"toolUse": {"toolUseId": "c1", "name": call[0], "input": call[1]}},
        ]
    body = {"output": {"message": {"role": "assistant", "content": content}}}
    body["stopReason"] = "tool_use" if call else "end_turn"
    return Response(body | {"usage": {"inputTokens": 10, "outputTokens": 5, "totalTokens": 15}})


_REPLIES = {
    "chat": _chat,
    "responses": _responses,
    "anthropic": _anthropic,
    "gemini": _gemini,
    "bedrock": _bedrock,
}


def check_types(api, body):
    """Raises for a field that the SDK does not have, or has with another type."""
    if api == "bedrock":
        from botocore.validate import validate_parameters

        validate_parameters(body | {"modelId": "m"}, _converse_shape())
    else:
        _consume(_request_type(api).validate_python(body, extra="forbid"))


@cache
def _converse_shape():
    from botocore.session import Session

    return Session().get_service_model("bedrock-runtime").operation_model("Converse").input_shape


@cache
def _request_type(api):
    if api == "chat":
        from openai.types.chat.completion_create_params import (
            CompletionCreateParamsNonStreaming as Request,
        )
    elif api == "responses":
        from openai.types.responses.response_create_params import (
            ResponseCreateParamsNonStreaming as Request,
        )
    elif api == "anthropic":
        from anthropic.types.beta.message_create_params import (
            MessageCreateParamsNonStreaming as Request,
        )
    else:
        from google.genai import types
        from pydantic import create_model

        Request = create_model(
            "Request",
            contents=list[types.Content],
            systemInstruction=types.Content,
            generationConfig=types.GenerationConfig,
            tools=(list[types.Tool], []),
            toolConfig=(types.ToolConfig | None, None),
        )
    return TypeAdapter(Request)


def _consume(value):
    """Pydantic checks an `Iterable` only as it is read."""
    if isinstance(value, dict | list | Iterator):
        for item in value.values() if isinstance(value, dict) else value:
            _consume(item)
