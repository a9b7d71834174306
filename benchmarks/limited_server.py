"""A chat server on loopback that costs little CPU, and may hide a limit.

    python -m benchmarks.limited_server LATENCY [KIND NUMBER...]

It prints its address. A GET gives the numbers of requests accepted and refused, and the time from
the first request to the last reply.
"""

import asyncio
import json
import math
import re
import sys
import time
from http import HTTPStatus

from tests.support import limits
from tests.support.chat_server import DONE, chunk, completion, error, tool_calls

TOOL_TURNS = 10


class Server:
    def __init__(self, latency, limit):
        self.latency, self.limit = latency, limit
        self.accepted = self.refused = self.under_way = 0
        self.began = self.ended = 0

    async def talk(self, reader, writer):
        try:
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                if length := re.search(rb"content-length: (\d+)", head, re.IGNORECASE):
                    request = json.loads(await reader.readexactly(int(length[1])))
                    if request.get("stream"):
                        await self.stream(writer)
                    elif "tools" in request and (turn := _turns(request)) < TOOL_TURNS:
                        call = tool_calls(("look_up", json.dumps({"part": turn}))).body
                        call["choices"][0]["message"]["tool_calls"][0]["id"] = f"call{turn}"
                        writer.write(_http(200, call))
                    else:
                        writer.write(await self.answer())
                else:
                    writer.write(_http(200, [self.accepted, self.refused, self.ended - self.began]))
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    async def stream(self, writer):
        """The first token at once, and the rest after the latency. It is under no limit."""
        first, last = (f"data: {json.dumps(c)}\n\n" for c in (chunk("fi"), chunk("ne", "stop")))
        head = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nContent-Length: "
        writer.write(f"{head}{len(first + last + DONE)}\r\n\r\n{first}".encode())
        await asyncio.sleep(self.latency)
        writer.write((last + DONE).encode())

    async def answer(self):
        now = time.monotonic()
        self.began = self.began or now
        if self.limit and (wait := self.limit.wait(now - self.began, self.under_way)):
            self.refused += 1
            return _http(429, error(429).body, f"Retry-After: {math.ceil(wait)}\r\n")
        self.accepted, self.under_way = self.accepted + 1, self.under_way + 1
        await asyncio.sleep(self.latency)
        self.under_way, self.ended = self.under_way - 1, time.monotonic()
        return _http(200, completion("fine").body)


def _turns(request):
    return sum(message["role"] == "tool" for message in request["messages"])


def _http(status, value, headers=""):
    body = json.dumps(value)
    return (
        f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nContent-Type: application/json\r\n"
        f"{headers}Content-Length: {len(body)}\r\n\r\n{body}"
    ).encode()


async def main(latency, kind=None, *numbers):
    limit = kind and getattr(limits, kind)(*map(float, numbers))
    server = Server(float(latency), limit)
    listener = await asyncio.start_server(server.talk, "127.0.0.1", backlog=1024)
    print(f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}/v1", flush=True)
    await listener.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
