"""Puts a run's questions to the person at the terminal, one at a time."""

import asyncio
import os
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress

from stretto.coordination.answers import expected, typed_in
from stretto.core import Question, UsageError
from stretto.core.concurrency import in_thread
from stretto.documents.printing import printable


class Prompter:
    def __init__(self) -> None:
        self.left = asyncio.Event()
        """Set once the person ends the input, after which runs park."""
        self.clear_the_screen: Callable[[], AbstractContextManager[object]] = nullcontext
        """Keeps whatever else draws on the terminal away from a prompt."""
        self._turn = asyncio.Lock()

    async def answer(self, question: Question) -> str | None:
        """The JSON of a valid answer, or None if the person has left."""
        async with self._turn:
            if self.left.is_set():
                return None
            with self.clear_the_screen():
                try:
                    return await self._insist(question)
                except asyncio.CancelledError:
                    _say("\n(No longer asking here.)\n")
                    raise

    async def _insist(self, question: Question) -> str | None:
        _drop_typed_ahead()
        _say(f"\n{question.text}\n({expected(question)}; Ctrl-D to answer later)\n> ")
        while line := await _read_line():
            try:
                return typed_in(question, line)
            except UsageError as error:
                _say(f"{error}\n> ")
        _say("\n")
        self.left.set()
        return None


def at_a_terminal() -> bool:
    if not all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr)):
        return False
    if sys.platform != "win32":
        with suppress(OSError):  # A background job would be frozen as soon as it read.
            return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    return True


def _drop_typed_ahead() -> None:
    """What was typed before a question appeared was meant for something else."""
    if sys.platform != "win32":
        import termios

        with suppress(termios.error, OSError, ValueError):
            termios.tcflush(sys.stdin, termios.TCIFLUSH)


def _say(text: str) -> None:
    print(printable(text), end="", file=sys.stderr, flush=True)


async def _read_line() -> str:
    # A thread cannot be cancelled, and would swallow a later line. So it starts once one is typed.
    loop, typed = asyncio.get_running_loop(), asyncio.Event()
    if sys.stdin.isatty():
        with suppress(NotImplementedError):  # Windows.
            loop.add_reader(sys.stdin, typed.set)
            try:
                await typed.wait()
            finally:
                loop.remove_reader(sys.stdin)
    try:
        return await in_thread(sys.stdin.readline)
    except (OSError, ValueError):  # The terminal has closed, or sent what is not text.
        return ""
