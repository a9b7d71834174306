"""A run's id as one segment of an address. An id is any printable text."""

from urllib.parse import quote, unquote

# Clients drop `.` and `..` from a path, even when encoded. No id starts with a hyphen.
_DOTS = {"-.": ".", "-..": ".."}


def run_url(run_id: str) -> str:
    """The run's page. Its address in the API is this, after the API's prefix."""
    return f"/runs/{'-' * (run_id in _DOTS.values())}{quote(run_id, safe='')}"


def run_id_in(segment: str) -> str:
    return _DOTS.get(segment) or unquote(segment)
