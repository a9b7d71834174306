"""Which pull request, at which address, with which token."""

import os
import re
from dataclasses import dataclass

from stretto import UsageError

DEFAULT_ADDRESS = "https://api.github.com"
DEFAULT_HOST = "github.com"
TOKEN_VARIABLES = ("GITHUB_TOKEN", "GH_TOKEN")

_NAME = r"(?!\.\.?/)[\w.-]+"
_URL = re.compile(
    rf"(?:https?://)?(?:[^/@\s]*@)?(?:www\.)?(?P<host>[^/@\s?#]+)/(?P<owner>{_NAME})"
    rf"/(?P<repo>{_NAME})/pull/(?P<number>\d{{1,12}})(?:\.diff|\.patch)?(?:[/?#]\S*)?",
    re.IGNORECASE | re.ASCII,
)


@dataclass(frozen=True)
class PullRequest:
    owner: str
    repo: str
    number: int
    head: str = ""
    """The commit that was reviewed."""
    base: str = ""
    host: str = DEFAULT_HOST
    """Never contacted. It keeps a company server's review from being posted on github.com."""

    @classmethod
    def at(cls, url: str) -> "PullRequest":
        if not (found := _URL.fullmatch(url.strip().strip("<>"))):
            # The text is not repeated, since a pasted address can hold a token.
            raise UsageError(
                "That is not the address of a pull request. "
                "Give one such as: --pr https://github.com/OWNER/REPO/pull/12"
            )
        return cls(found["owner"], found["repo"], int(found["number"]), host=found["host"].lower())

    @property
    def repository_path(self) -> str:
        return f"/repos/{self.owner}/{self.repo}"

    @property
    def path(self) -> str:
        return f"{self.repository_path}/pulls/{self.number}"

    def __str__(self) -> str:
        return f"{self.owner}/{self.repo}#{self.number}"


def api_address(pull: PullRequest) -> str:
    address = os.environ.get("GITHUB_API_URL", "").strip().rstrip("/") or DEFAULT_ADDRESS
    if not re.fullmatch(r"https?://[^/@\s?#]+(/[^\s?#]*)?", address, re.IGNORECASE):
        raise UsageError(
            "GITHUB_API_URL must be an address such as https://HOST/api/v3, with no password in it."
        )
    if address == DEFAULT_ADDRESS and pull.host != DEFAULT_HOST:
        raise UsageError(
            f"{pull} is on {pull.host}, not on {DEFAULT_HOST}. If that is your GitHub Enterprise "
            f"server, name its API: GITHUB_API_URL=https://{pull.host}/api/v3"
        )
    return address


def find_token() -> str | None:
    for name in TOKEN_VARIABLES:
        if token := os.environ.get(name, "").strip():
            if not re.fullmatch("[!-~]+", token):
                raise UsageError(f"{name} holds a character that no token has. Set it again.")
            return token
    return None


def require_token() -> None:
    if not find_token():
        raise UsageError(
            "Posting a review needs a token that may write pull requests. "
            "Set GITHUB_TOKEN, for example: export GITHUB_TOKEN=$(gh auth token)"
        )
