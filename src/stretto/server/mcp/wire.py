"""The protocol's own copies of standard input and output."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import anyio

from stretto.core.threads import in_thread


@dataclass(frozen=True)
class Wire:
    incoming: anyio.AsyncFile[str]
    outgoing: anyio.AsyncFile[str]


class _Incoming(anyio.AsyncFile[str]):
    async def readline(self) -> str:
        # In one of anyio's threads, the read would hold up Ctrl-C until the next line came.
        return await in_thread(self.wrapped.readline)


@contextmanager
def private_wire() -> Iterator[Wire]:
    """Leaves standard input empty for all other code. The caller diverts standard output.

    The SDK would take the streams only once it serves, when a team's file has been run already.
    """
    # Never closed, because a thread may still be reading it.
    incoming = os.fdopen(os.dup(0), encoding="utf-8", errors="replace")
    outgoing = os.fdopen(os.dup(1), "w", encoding="utf-8", newline="\n")
    empty = os.open(os.devnull, os.O_RDONLY)
    os.dup2(empty, 0)
    os.close(empty)
    try:
        yield Wire(_Incoming(incoming), anyio.wrap_file(outgoing))
    finally:
        os.dup2(incoming.fileno(), 0)
        with suppress(BrokenPipeError):
            outgoing.close()
