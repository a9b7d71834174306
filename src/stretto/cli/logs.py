"""`--log-format json`: standard error as lines of JSON."""

import io
import logging
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from typing import TYPE_CHECKING, Literal, TextIO, get_args

from rich.text import Text

from stretto import UsageError
from stretto.telemetry import JsonFormatter
from stretto.telemetry.journal import EVENTS

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

VARIABLE = "STRETTO_LOG_FORMAT"

LogFormat = Literal["text", "json"]

log = logging.getLogger("stretto")


class _Notices(io.RawIOBase):
    """Takes what anything in this process writes to standard error, and logs it."""

    name = "<stderr>"

    def __init__(self, stream: TextIO) -> None:
        self._stream, self._unfinished, self._lock = stream, b"", threading.RLock()

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._stream.fileno()

    def write(self, data: "ReadableBuffer", /) -> int:
        written = bytes(data)
        with self._lock:
            finished, _, self._unfinished = (self._unfinished + written).rpartition(b"\n")
        # Colours can be forced on, and a progress bar redraws itself.
        if text := Text.from_ansi(finished.decode(errors="replace")).plain.strip():
            # Not through a handler, which would report a closed pipe here, without end.
            record = log.makeRecord("stderr", logging.INFO, __file__, 0, text, (), None)
            self._stream.write(f"{JsonFormatter().format(record)}\n")
            self._stream.flush()
        return len(written)


@contextmanager
def logging_as(format: LogFormat | None) -> Iterator[None]:
    chosen = format or os.environ.get(VARIABLE) or "text"
    if chosen not in get_args(LogFormat):
        raise UsageError(f"{VARIABLE} must be text or json, not {chosen!r}.")
    if chosen == "text" or sys.stderr is None:
        yield
        return
    # It is no terminal, so nothing is redrawn or prompted for.
    stderr = io.TextIOWrapper(_Notices(sys.stderr), "utf-8", "backslashreplace", write_through=True)
    with _logged_to(sys.stderr), redirect_stderr(stderr):
        try:
            yield
        except BrokenPipeError:
            raise
        except Exception:
            log.critical("Stretto has met an error of its own.", exc_info=True)
            raise SystemExit(1) from None
        finally:
            stderr.write("\n")


def logs_json() -> bool:
    return isinstance(getattr(sys.stderr, "buffer", None), _Notices)


@contextmanager
def _logged_to(stream: TextIO) -> Iterator[None]:
    """The root logger is left to the user's own code."""
    lines, warnings = logging.StreamHandler(stream), logging.StreamHandler(stream)
    lines.formatter = warnings.formatter = JsonFormatter()
    warnings.setLevel(logging.WARNING)
    level, propagates, last_resort = EVENTS.level, log.propagate, logging.lastResort
    EVENTS.setLevel(logging.INFO)
    log.addHandler(lines)
    log.propagate, logging.lastResort = False, warnings
    try:
        yield
    finally:
        EVENTS.setLevel(level)
        log.removeHandler(lines)
        log.propagate, logging.lastResort = propagates, last_resort
