"""How a run ended, for a client's model to read and for its code to parse."""

import json
import shlex
from collections.abc import Iterator, Sequence
from typing import Any

from mcp import types

from stretto.coordination.answers import expected
from stretto.core import Result, Status
from stretto.documents.run_json import finite, result_fields
from stretto.server.mcp.listing import RUN_ID
from stretto.store.database import IN_MEMORY

_WITH_OUTPUT = (Status.OK, Status.DEGRADED)


def refusal(reason: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=reason)], is_error=True)


def reply(result: Result[Any], store: str, remarks: Sequence[str]) -> types.CallToolResult:
    document = finite(result_fields(result))
    # Many clients show their model only the text, so it tells whatever is amiss, and first.
    notice = "\n".join([*_notice(result, store), *remarks])
    texts = [notice] if notice else []
    if result.status in _WITH_OUTPUT:
        output = document["output"]
        texts.append(output if isinstance(output, str) else json.dumps(output, ensure_ascii=False))
    return types.CallToolResult(
        content=[types.TextContent(text=text) for text in texts],
        structured_content=document,
        is_error=result.status not in (*_WITH_OUTPUT, Status.WAITING),
    )


def _notice(result: Result[Any], store: str) -> Iterator[str]:
    problems = [f"- {problem}" for problem in result.problems]
    again = f'call this tool again with the same arguments and "{RUN_ID}": "{result.id}".'
    match result.status:
        case Status.OK:
            yield from [f"Run {result.id} is ok, with warnings:", *problems] if problems else []
        case Status.DEGRADED:
            yield from [f"Run {result.id} is degraded, so its output is incomplete:", *problems]
            yield f"To retry only what is missing, {again}"
        case Status.WAITING:
            yield from [f"Run {result.id} is waiting for a person.", *problems]
            yield from _questions(result, store)
            yield f"Then {again}"
        case Status.CANCELLED:
            yield from [f"Run {result.id} was cancelled:", *problems]
        case _:
            yield from [f"Run {result.id} failed:", *problems]
            yield f"To retry only what is missing, {again}"


def _questions(result: Result[Any], store: str) -> Iterator[str]:
    yield "Show the user each question. Do not answer it, or run its command, yourself."
    for question in result.questions:
        yield f"\n{question.id}: {question.text}"
        if store == IN_MEMORY:
            yield "Only a form of this client can answer it, because the store is in memory."
        else:
            words = ["stretto", "answer", result.id, question.id, "VALUE", "--store", store]
            yield f"The user answers ({expected(question)}) with: {shlex.join(words)}"
