"""A command's streams and signals. Text from users, files and models stays text here."""

import asyncio
import math
import os
import shlex
import signal
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from datetime import timedelta
from typing import BinaryIO

from rich.console import Console
from rich.text import Text

from stretto import Question, Status, Usage, UsageError
from stretto.cli.logs import log, logs_json
from stretto.coordination.answers import expected
from stretto.documents.printing import printable
from stretto.documents.run_json import as_json
from stretto.store import location

_A_YEAR = 365 * 86_400
STATUS_STYLES = {
    Status.OK: "green",
    Status.DEGRADED: "yellow",
    Status.FAILED: "red",
    Status.SKIPPED: "dim",
    Status.CANCELLED: "dim",
    Status.WAITING: "cyan",
    Status.RUNNING: "cyan",
    Status.INTERRUPTED: "yellow",
}


def safe(text: object, style: str = "") -> Text:
    return Text(printable(str(text)), style)


def one_line(text: object, style: str = "") -> Text:
    return safe(" ".join(str(text).split("\n")), style)


def console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def complain(message: str) -> None:
    if logs_json():
        log.error("%s", message)
    else:
        console(stderr=True).print(safe(message, "red"), soft_wrap=True)


def tell(message: str) -> None:
    console(stderr=True).print(safe(message), soft_wrap=True)


def command_line(*words: str, store: str | None) -> str:
    """A command for the user to run next."""
    return shlex.join(["stretto", *words, *(["--store", location.shown(store)] if store else [])])


def question_lines(question: Question, run_id: str, store: str | None) -> str:
    by = ""
    if question.deadline is not None:
        if (left := question.deadline - time.time()) <= 0:
            command = command_line("resume", run_id, store=store)
            return f"\n{question.text}\nIts deadline has passed. Go on without it: {command}"
        by = f" within {timedelta(seconds=math.ceil(left))}" if left < _A_YEAR else ""
    command = command_line("answer", run_id, question.id, "VALUE", store=store)
    return f"\n{question.text}\nAnswer ({expected(question)}){by} with: {command}"


def print_json(document: Mapping[str, object]) -> None:
    print(as_json(document))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def spend(usage: Usage) -> str:
    parts = [count(usage.calls, "call"), count(usage.tokens, "token")]
    if usage.cached_tokens:
        parts[-1] += f" ({usage.cached_tokens:,} cached)"
    if usage.cost != 0:
        parts.append("cost unknown" if usage.cost is None else f"${usage.cost:.4f}")
    if usage.reused_calls:
        parts.append(f"{usage.reused_calls:,} reused")
    return ", ".join(parts)


@contextmanager
def users_prints(format: str) -> Iterator[None]:
    """Keeps what the user's code and its subprocesses print out of what a program will read."""
    if format in ("text", "markdown"):
        yield
        return
    stdout = sys.stdout
    stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)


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


def standard_input() -> BinaryIO:
    if sys.stdin is None:
        raise UsageError("Standard input is closed.")
    return sys.stdin.buffer
