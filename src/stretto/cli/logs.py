"""`--log-format json`: standard error as lines of JSON."""

import io
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from typing import TYPE_CHECKING, Annotated, Literal, TextIO, get_args

from cyclopts import Parameter
from rich.text import Text

from stretto import UsageError
from stretto.telemetry import JsonFormatter
from stretto.telemetry.records import EVENTS

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

VARIABLE = "STRETTO_LOG_FORMAT"

LogFormat = Literal["text", "json"]
LogFormatOption = Annotated[
    LogFormat | None,
    Parameter(
        group="Logs",
        help=f"With json, standard error has a line for each step and notice. Also {VARIABLE}.",
    ),
]

log = logging.getLogger("stretto")


class _Notices(io.RawIOBase):
    """Takes what anything in this process writes to standard error, and logs it."""

    name = "<stderr>"

    def __init__(self, lines: "logging.StreamHandler[TextIO]") -> None:
        self._lines, self._unfinished = lines, b""

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._lines.stream.fileno()

    def write(self, data: "ReadableBuffer", /) -> int:
        written = bytes(data)
        finished, _, self._unfinished = (self._unfinished + written).rpartition(b"\n")
        # Colours can be forced on, and a progress bar redraws itself.
        if text := Text.from_ansi(finished.decode(errors="replace")).plain.strip():
            self._lines.handle(log.makeRecord("stderr", logging.INFO, __file__, 0, text, (), None))
        return len(written)


@contextmanager
def logging_as(format: LogFormat | None) -> Iterator[None]:
    chosen = format or os.environ.get(VARIABLE) or "text"
    if chosen not in get_args(LogFormat):
        raise UsageError(f"{VARIABLE} must be text or json, not {chosen!r}.")
    if chosen == "text" or sys.stderr is None:
        yield
        return
    lines = logging.StreamHandler(sys.stderr)
    lines.setFormatter(JsonFormatter())
    notices = _Notices(lines)
    # It is no terminal, so nothing is redrawn or prompted for.
    stderr = io.TextIOWrapper(notices, "utf-8", "backslashreplace", write_through=True)
    with _logged_to(lines), redirect_stderr(stderr):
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
def _logged_to(lines: "logging.StreamHandler[TextIO]") -> Iterator[None]:
    """The root logger is left to the user's own code."""
    warnings = logging.StreamHandler(lines.stream)
    warnings.setFormatter(lines.formatter)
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
