"""The ids of runs."""

import secrets

from stretto.core import UsageError

MAX_ID_LENGTH = 200
# No vowels and no look-alikes: an id spells no word, and survives being read aloud.
_ID_LETTERS = "23456789bcdfghjkmnpqrstvwxz"


def new_run_id() -> str:
    return "".join(_ID_LETTERS[byte % len(_ID_LETTERS)] for byte in secrets.token_bytes(10))


def require_run_id(run_id: str) -> None:
    if not (isinstance(run_id, str) and run_id.isprintable() and len(run_id) <= MAX_ID_LENGTH):
        raise UsageError(f"A run's id is printable text of at most {MAX_ID_LENGTH} characters.")
    if run_id.startswith("-"):
        raise UsageError("A run's id cannot start with a hyphen, as it would pass for an option.")
