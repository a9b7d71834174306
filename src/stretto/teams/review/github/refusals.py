"""What it means when GitHub says no: how long to wait, or what the user can do."""

import re
import time
from typing import TYPE_CHECKING

from stretto import UsageError
from stretto.documents.printing import printable

if TYPE_CHECKING:
    from httpx2 import Response

SECONDARY_LIMIT_SECONDS = 60
NOT_OFFERED = (404, 405, 501)


class GitHubError(UsageError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class RateLimited(GitHubError):
    """The limit lasts longer than a review waits."""


class Unanswered(GitHubError):
    """The request may or may not have taken effect."""


def seconds_to_wait(response: "Response", earlier_waits: int) -> int | None:
    """None unless the request was turned away by a rate limit."""
    if response.status_code not in (403, 429):
        return None
    if (seconds := number_in(response, "retry-after")) is not None:
        return seconds
    reset = number_in(response, "x-ratelimit-reset")
    if number_in(response, "x-ratelimit-remaining") == 0 and reset is not None:
        return max(reset - int(time.time()), 0) + 1
    if response.status_code == 429 or re.search("rate limit|abuse", response.text, re.IGNORECASE):
        return SECONDARY_LIMIT_SECONDS << earlier_waits
    return None


def number_in(response: "Response", header: str) -> int | None:
    found = re.fullmatch(r"(\d{1,12})(\.\d*)?", response.headers.get(header, "").strip())
    return int(found[1]) if found else None


def refusal(response: "Response", subject: str, token: str | None) -> GitHubError:
    status, reason = response.status_code, _reason(response)
    if token:
        reason = reason.replace(token, "[redacted]")
    message = f"GitHub answered {status} for {subject}: {printable(reason[:300]).rstrip('.')}."
    kind = Unanswered if status >= 500 and status not in NOT_OFFERED else GitHubError
    return kind(f"{message} {_advice(response, bool(token))}".strip(), status)


def _reason(response: "Response") -> str:
    try:
        body = response.json()
        details = [e.get("message") if isinstance(e, dict) else e for e in body.get("errors", ())]
        return "; ".join(str(part) for part in [body["message"], *details] if part)
    except (ValueError, KeyError, AttributeError, TypeError):
        return response.reason_phrase


def _advice(response: "Response", has_token: bool) -> str:
    match response.status_code:
        case 401 | 403 | 404 if not has_token:
            return "Check the address. For a private repository, set GITHUB_TOKEN."
        case 401:
            return "The token is wrong or has expired. Set GITHUB_TOKEN to a new one."
        case 403 | 404 if response.request.method != "GET":
            return (
                "The token needs the permission `pull-requests: write`. "
                "In Actions, a pull request from a fork gets a token that can only read."
            )
        case 403:
            return "The token needs the permissions `contents: read` and `pull-requests: read`."
        case 404:
            return "Check the address, and that the token may read this repository."
    return "Try again later." if response.status_code >= 500 else ""
