"""A real HTTP server on loopback that stands in for a provider."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "key-that-must-stay-secret"


@dataclass
class Seen:
    path: str
    headers: dict
    body: dict

    @property
    def text(self):
        return "\n".join(str(message["content"]) for message in self.body["messages"])

    @property
    def fields(self):
        """The top-level fields of the schema that was asked for."""
        schema = self.body.get("response_format", {}).get("json_schema", {}).get("schema", {})
        return list(schema.get("properties", ()))


@dataclass
class Response:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


DRIP = Response("blank lines until the client leaves")


def completion(content, finish="stop", model="stand-in", tokens=(10, 5), **message):
    if not isinstance(content, str | None):
        content = json.dumps(content)
    message = {"role": "assistant", "content": content, **message}
    body = {"id": "1", "object": "chat.completion", "created": 1, "model": model}
    body["choices"] = [{"index": 0, "finish_reason": finish, "message": message}]
    if tokens:
        body["usage"] = {
            "prompt_tokens": tokens[0],
            "completion_tokens": tokens[1],
            "total_tokens": sum(tokens),
        }
    return Response(body)


def tool_calls(*calls, finish="tool_calls", **message):
    """Each call is a name and its arguments as text."""
    calls = [
        {"id": f"id{n}", "type": "function", "function": {"name": name, "arguments": arguments}}
        for n, (name, arguments) in enumerate(calls)
    ]
    return completion(None, finish, tool_calls=calls, **message)


def chunk(content=None, finish=None, usage=None, **delta):
    choice = {"index": 0, "delta": {"content": content, **delta}, "finish_reason": finish}
    return {"id": "1", "created": 1, "model": "stand-in", "choices": [choice], "usage": usage}


def stream(*events, **headers):
    """Server-sent events. Text is sent as it is, and a `threading.Event` is waited for."""

    def pieces():
        for event in events:
            if isinstance(event, threading.Event):
                event.wait(30)
            elif isinstance(event, str):
                yield event.encode()
            else:
                name = f"event: {event['type']}\n" if "type" in event else ""
                yield f"{name}data: {json.dumps(event)}\n\n".encode()

    return Response(pieces, headers={"Content-Type": "text/event-stream", **headers})


DONE = "data: [DONE]\n\n"


def error(status, message="no", headers=None, **details):
    return Response({"error": {"message": message, **details}}, status, headers or {})


class ChatServer(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.seen = []
        self.respond = lambda seen: completion("fine")
        self.pages = {}
        """What it says of itself, by path. These requests are not among those `seen`."""
        self.hung_up = threading.Event()
        self.closing = threading.Event()

    def script(self, *responses):
        """Give these in turn, and the last one from then on."""
        remaining = list(responses)
        self.respond = lambda seen: remaining.pop(0) if len(remaining) > 1 else remaining[0]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        page = self.server.pages.get(self.path)
        self._send(error(404) if page is None else Response(page() if callable(page) else page))

    def do_POST(self):
        data = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path in self.server.pages:
            self.do_GET()
            return
        try:
            seen = Seen(
                self.path, {k.lower(): v for k, v in self.headers.items()}, json.loads(data)
            )
        except ValueError:  # The client was killed while it wrote.
            return
        self.server.seen.append(seen)
        try:
            self._send(self.server.respond(seen))
        except OSError:
            self.server.hung_up.set()

    def _send(self, response):
        self.send_response(response.status)
        for name, value in {"Content-Type": "application/json", **response.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if response is DRIP:
            while not self.server.closing.wait(0.02):
                self.wfile.write(b"\n")
        elif callable(response.body):
            for piece in response.body():
                self.wfile.write(piece)
        else:
            body = response.body
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *_):
        pass
