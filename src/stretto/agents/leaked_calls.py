"""Finds a tool call that a server left in a reply's text, where it would pass as the answer."""

import json
import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from stretto.models.protocol import Reply

LEAKED = "the reply has a tool call in its text, so the call was not made"
# How far after its markup a call names its tool.
NAME_WITHIN = 200

_MARKUP = re.compile(
    r"""
      <(?:[\w-]+:)?(?:\w+_)?(?:tool|function)[_-]?(?:calls?|use|code)\b[^<>]*>  # Hermes, GLM
    | <(?:[\w-]+:)?(?:function|invoke|tool)(?:=|\s+name=)                      # Qwen, MiniMax
    | <[|\uff5c][^<>\s]*(?:tool|function|invoke|python_tag|action)[^<>]*>      # Kimi, DeepSeek
    | \[TOOL_(?:CALLS?|REQUEST)\]                                              # Mistral, LM Studio
    | \bto=(?=functions\.)                                                     # gpt-oss
    | ^```tool_(?:code|call)                                                   # Gemma
    """,
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
_QUOTED = re.compile(r"```(?!tool_).*?```|(?<!`)`[^`\n]+`", re.DOTALL)
_FENCED = re.compile(r"```(?!tool_)\w*\n((?:(?!```).)*)```", re.DOTALL)
_LAST_JSON = re.compile(r"^[\[{]", re.MULTILINE)


def flag_leaked_call(reply: Reply, tools: Collection[str], schema: dict[str, Any] | None) -> Reply:
    """`schema` is that of the answer. An answer may still quote such markup, or be about it."""
    if not tools or reply.calls or reply.cut_off:
        return reply
    text = reply.text.strip()
    text = fenced[1].strip() if (fenced := _FENCED.fullmatch(text)) else text
    names = "|".join(map(re.escape, tools))
    fields = (schema or {}).get("properties", {})
    if (value := _json(text)) is not None:
        is_leaked = _is_call(value, tools, fields)
    else:
        prose = _QUOTED.sub("quoted", text)
        last = _LAST_JSON.search(prose)
        is_leaked = (
            _has_markup(prose, names)
            or _is_call(last and _json(prose[last.start() :]), tools, fields)
            or bool(re.fullmatch(rf"\[(?:{names})\(.*\)\]", text, re.DOTALL))  # Llama
        )
    return replace(reply, fault=LEAKED) if is_leaked else reply


def _has_markup(prose: str, names: str) -> bool:
    """A sentence about the markup goes on with a space and a word, and a call does not."""
    for markup in _MARKUP.finditer(prose):
        after = prose[markup.end() : markup.end() + NAME_WITHIN]
        if re.match(rf"[.,;:)]|['\"](?!\w)| +(?!(?:{names})\b)\w", after):
            continue
        begins_a_line = prose[: markup.start()].rstrip(" ")[-1:] in ("", "\n")
        if begins_a_line or re.search(rf"\b(?:{names})\b", markup[0] + " " + after):
            return True
    return False


def _is_call(value: object, tools: Collection[str], fields: Collection[str]) -> bool:
    match value:
        case [first, *_]:
            return _is_call(first, tools, fields)
        case dict() if value.keys() <= set(fields):
            return False
        case {"name": str(name), "arguments": _} | {"name": str(name), "parameters": _}:
            return name in tools and "description" not in value  # type: ignore[operator]
        case {"function": inner} | {"tool_calls": inner} | {"function_call": inner}:
            return _is_call(inner, tools, ())
    return False


def _json(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
