"""Ctrl-C and SIGTERM, which every command takes alike."""

import asyncio
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

STOPS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def on_stop(stop: Callable[[], object]) -> Iterator[None]:
    """Within the block, either signal calls `stop` on the running loop."""
    loop = asyncio.get_running_loop()
    with ExitStack() as handlers:
        for number in STOPS:
            with suppress(NotImplementedError, RuntimeError):  # On Windows, or in a thread.
                loop.add_signal_handler(number, stop)
                handlers.callback(loop.remove_signal_handler, number)
        yield
