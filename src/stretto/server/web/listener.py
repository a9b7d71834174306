"""Serves the app on loopback until it is told to stop."""

import asyncio
import errno
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from stretto.core import UsageError
from stretto.server.service import Service
from stretto.server.web.api.streams import Streams
from stretto.server.web.app import create_app

HOST = "127.0.0.1"
GRACE_SECONDS = 1


def listen(port: int) -> socket.socket:
    """Port 0 is any free one."""
    try:
        listening = socket.create_server((HOST, port))
    except OSError as error:
        is_taken = error.errno == errno.EADDRINUSE
        fault = "is in use" if is_taken else f"cannot be used: {os.strerror(error.errno or 0)}"
        advice = "Choose another with --port, or any free one with --port 0."
        raise UsageError(f"Port {port} {fault}. {advice}") from None
    # Connections inherit it. Without it, a reply's body may wait 40 ms behind its headers.
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listening


def address_of(listening: socket.socket) -> str:
    return f"http://{HOST}:{listening.getsockname()[1]}"


class Listener(uvicorn.Server):
    """`await serve([socket])` runs until `stop`."""

    def __init__(self, service: Service, token: str) -> None:
        self._streams = Streams()
        config = uvicorn.Config(
            create_app(service, token, self._streams),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,  # It would hold the link's token.
            server_header=False,
            proxy_headers=False,
        )
        super().__init__(config)

    def stop(self) -> None:
        self.should_exit = True

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Uvicorn would raise the signal again, before the runs have been put down."""
        yield

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._streams.close()
        cutting = asyncio.get_running_loop().call_later(GRACE_SECONDS, self._cut_off)
        await super().shutdown(sockets)
        cutting.cancel()

    def _cut_off(self) -> None:
        """A client that has stopped reading would otherwise be waited for without end."""
        for connection in list(self.server_state.connections):
            connection.transport.abort()
