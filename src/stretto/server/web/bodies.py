"""Reads a request's body within limits, and lets only plain JSON through."""

import asyncio

from starlette.exceptions import HTTPException
from starlette.requests import Request

from stretto.documents.strict_json import read_json

MAX_BODY_BYTES = 4_000_000
MAX_DEPTH = 64
BODY_SECONDS = 30

_TOO_LARGE = f"The body is over {MAX_BODY_BYTES // 10**6} MB. Send less at a time."
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"


async def read_body(request: Request) -> bytes:
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise HTTPException(413, _TOO_LARGE)
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_BODY_BYTES:  # A chunked body declares no length.
                    raise HTTPException(413, _TOO_LARGE)
    except TimeoutError:
        raise HTTPException(408, f"The body did not arrive within {BODY_SECONDS} s.") from None
    if not body:
        return b""
    kind = request.headers.get("content-type", "").partition(";")[0]
    if kind.strip().lower() != "application/json":
        raise HTTPException(415, "Send the body as JSON, with Content-Type: application/json")
    if fault := await asyncio.to_thread(_fault, body):
        raise HTTPException(400, f"The body is not usable JSON: {fault:.200}.")
    return bytes(body)


def _fault(body: bytearray) -> str | None:
    try:
        level = [read_json(body.decode())]
    except UnicodeDecodeError:
        return "it is not UTF-8"
    except RecursionError:
        return _TOO_DEEP
    except ValueError as error:
        return str(error)
    for _ in range(MAX_DEPTH + 1):
        try:
            "".join(value for value in level if isinstance(value, str)).encode()
        except UnicodeEncodeError:
            return "a string holds half of a surrogate pair"
        level = [part for value in level for part in _parts(value)]
    return _TOO_DEEP if level else None


def _parts(value: object) -> list[object]:
    if isinstance(value, dict):
        return [*value, *value.values()]
    return value if isinstance(value, list) else []
