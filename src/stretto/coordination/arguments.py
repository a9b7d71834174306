"""Checks of what callers pass, so that a mistake fails its step and never reaches the store."""

import math

from stretto.core import UsageError

MAX_NAME_LENGTH = 1000


def require_name(name: str) -> str:
    if not (isinstance(name, str) and name.isprintable() and 0 < len(name) <= MAX_NAME_LENGTH):
        raise UsageError(
            f"A name must be printable text of 1 to {MAX_NAME_LENGTH:,} characters, "
            f"not {name!r:.80}."
        )
    return name


def require_seconds(what: str, seconds: float | None, *, or_zero: bool = False) -> None:
    if seconds is None or (or_zero and seconds == 0):
        return
    if not (isinstance(seconds, int | float) and 0 < seconds < math.inf):
        least = "0 or more" if or_zero else "above 0"
        raise UsageError(f"{what} must be a finite number, {least}, not {seconds!r:.80}.")


def require_whole(what: str, number: int) -> None:
    if not isinstance(number, int):
        raise UsageError(f"{what} must be a whole number, not {number!r:.80}.")


def require_text(what: str, text: str) -> None:
    # Half a surrogate pair is a `str` too, but cannot be stored.
    if not (isinstance(text, str) and text.encode(errors="ignore").decode() == text):
        raise UsageError(f"{what} must be text, not {text!r:.80}.")
