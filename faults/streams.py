"""Streamed replies, the ways in which they break, and a program that reads a run's text."""

import asyncio
import runpy
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from faults.evidence import RUN
from stretto import Run, Runtime
from stretto.documents.run_json import as_json, result_fields
from tests.support.chat_server import DONE, Response, chunk, stream

PIECE = 9
PAUSE_SECONDS = 0.001

BREAKS: dict[str, list[object]] = {
    "drops the connection": [],
    "drops it inside a chunk": ['data: {"choices": [{"delta": {"content": "and th'],
    "ends with no finish reason": [DONE],
    "garbles a chunk": ["data: {garbled\n\n", chunk(finish="stop"), DONE],
    "sends an error": [{"error": {"message": "The server had an error.", "type": "server_error"}}],
    "aborts": [chunk(finish="abort"), DONE],
    "reaches the token limit": [chunk(finish="length"), DONE],
}
"""What is sent in place of the rest of a reply."""


def _chunks(reply: Response) -> Iterator[dict]:
    message = reply.body["choices"][0]["message"]
    yield from map(chunk, _pieces(message["content"] or ""))
    for index, call in enumerate(message.get("tool_calls", ())):
        opening = call | {"index": index, "function": call["function"] | {"arguments": ""}}
        yield chunk(tool_calls=[opening])
        for piece in _pieces(call["function"]["arguments"]):
            yield chunk(tool_calls=[{"index": index, "function": {"arguments": piece}}])


def _pieces(text: str) -> list[str]:
    return [text[start : start + PIECE] for start in range(0, len(text), PIECE)]


def _paced(events: Sequence[object]) -> Response:
    """Slowly enough that a reader sees parts, and that a kill can fall between them."""
    response = stream(*events)

    def pieces() -> Iterator[bytes]:
        for number, piece in enumerate(response.body()):
            yield piece
            time.sleep(PAUSE_SECONDS * (number < 20))

    return Response(pieces, headers=response.headers)


def whole(reply: Response) -> Response:
    end = chunk(finish=reply.body["choices"][0]["finish_reason"], usage=reply.body["usage"])
    return _paced([*_chunks(reply), end, DONE])


def broken(reply: Response, mode: str, share: float) -> Response:
    """It starts with other words than the next try, so that a reader who keeps them shows."""
    chunks = [chunk("Never mind. "), *_chunks(reply)]
    return _paced([*chunks[: 1 + int(share * len(chunks))], *BREAKS[mode]])


def watch(arguments: Sequence[str]) -> int:
    """Starts or resumes the run in flow.py, and prints its result with what each reader has."""

    async def main() -> dict:
        async with Runtime() as runtime:
            flow, is_writing = runpy.run_path("flow.py")["flow"], asyncio.Event()
            run = await runtime.start(flow, arguments[0], id=RUN)
            first = asyncio.create_task(_read(run, is_writing.set))
            first.add_done_callback(lambda _: is_writing.set())
            await is_writing.wait()
            readers = {"late": await _read(run), "first": await first, "last": await _read(run)}
            return result_fields(await run.result()) | {"readers": readers}

    print(as_json(fields := asyncio.run(main())))
    return 0 if fields["status"] == "ok" else 3


async def _read(run: Run, on_text: Callable[[], None] = lambda: None) -> list[dict]:
    """For each call of an agent, its text and its journaled output."""
    texts, outputs = defaultdict[str, str](str), {}
    async for event in run.events():
        if event.kind == "text":
            texts[event.key] += event.text
            on_text()
        elif event.kind == "discarded":
            texts[event.key] = ""
        elif event.kind == "ended":
            outputs[event.key] = event.output
    return [{"text": text, "output": outputs.get(key)} for key, text in texts.items() if text]
