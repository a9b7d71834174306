"""A client for the parts of GitHub's API that a review uses. It contacts only GitHub."""

import os
import re
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from time import sleep
from typing import TYPE_CHECKING, TypeVar

from pydantic import AliasPath, BaseModel, Field, TypeAdapter

from stretto import UsageError
from stretto.documents.printing import printable
from stretto.teams.review.secrets.detection import TOKEN_VARIABLES

if TYPE_CHECKING:
    from httpx2 import URL, Response

DEFAULT_ADDRESS = "https://api.github.com"
DEFAULT_HOST = "github.com"

_NAME = r"(?!\.\.?/)[\w.-]+"
_URL = re.compile(
    rf"(?:https?://)?(?:[^/@\s]*@)?(?:www\.)?(?P<host>[^/@\s?#]+)/(?P<owner>{_NAME})"
    rf"/(?P<repo>{_NAME})/pull/(?P<number>\d{{1,12}})(?:\.diff|\.patch)?(?:[/?#]\S*)?",
    re.IGNORECASE | re.ASCII,
)

SECONDARY_LIMIT_SECONDS = 60
NOT_OFFERED = (404, 405, 501)
T = TypeVar("T")
JSON = "application/vnd.github+json"
TIMEOUT_SECONDS = 60
RETRY_SECONDS = (1, 2, 4)
MAX_WAITS = 3
MAX_SECONDS_OF_WAITING = 300
MAX_REDIRECTS = 5
MAX_PAGES = 1_000
REQUESTS_KEPT_FOR_POSTING = 100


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


def _find_token() -> str | None:
    for name in TOKEN_VARIABLES:
        if token := os.environ.get(name, "").strip():
            if not re.fullmatch("[!-~]+", token):
                raise UsageError(f"{name} holds a character that no token has. Set it again.")
            return token
    return None


def require_token() -> None:
    if not _find_token():
        raise UsageError(
            "Posting a review needs a token that may write pull requests. "
            "Set GITHUB_TOKEN, for example: export GITHUB_TOKEN=$(gh auth token)"
        )


class User(BaseModel):
    login: str = ""


class Pull(BaseModel):
    head: str = Field(validation_alias=AliasPath("head", "sha"))
    base: str = Field("", validation_alias=AliasPath("base", "sha"))
    author: str | None = Field(None, validation_alias=AliasPath("user", "login"))
    title: str | None = None
    body: str | None = None
    changed_files: int | None = None


class ChangedFile(BaseModel):
    filename: str
    status: str = "modified"
    previous_filename: str | None = None
    sha: str | None = None
    changes: int = 0
    additions: int = 0
    patch: str | None = None

    @property
    def shows_changes(self) -> bool:
        """False for a binary or a pure rename, but also for a diff too large to count."""
        return bool(self.patch or self.changes or self.additions)


class Comparison(BaseModel):
    fork_point: str = Field(validation_alias=AliasPath("merge_base_commit", "sha"))


class Content(BaseModel):
    type: str = "file"
    size: int = 0
    encoding: str | None = None
    content: str | None = None


class Post(BaseModel):
    """A review, or a comment on a line."""

    id: int = 0
    body: str | None = None
    login: str = Field("", validation_alias=AliasPath("user", "login"))
    state: str | None = None


class Viewer(BaseModel):
    login: str = Field(validation_alias=AliasPath("data", "viewer", "login"))


class GitHubError(UsageError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class NoResponse(GitHubError):
    """The request may or may not have taken effect."""


def _seconds_to_wait(response: "Response", earlier_waits: int) -> int | None:
    """None unless the request was rejected by a rate limit."""
    if response.status_code not in (403, 429):
        return None
    if (seconds := _number_in(response, "retry-after")) is not None:
        return seconds
    reset = _number_in(response, "x-ratelimit-reset")
    if _number_in(response, "x-ratelimit-remaining") == 0 and reset is not None:
        return max(reset - int(time.time()), 0) + 1
    if response.status_code == 429 or re.search("rate limit|abuse", response.text, re.IGNORECASE):
        return SECONDARY_LIMIT_SECONDS << earlier_waits
    return None


def _number_in(response: "Response", header: str) -> int | None:
    found = re.fullmatch(r"(\d{1,12})(\.\d*)?", response.headers.get(header, "").strip())
    return int(found[1]) if found else None


def _error_for(response: "Response", subject: str, token: str | None) -> GitHubError:
    status, reason = response.status_code, _reason(response)
    if token:
        reason = reason.replace(token, "[redacted]")
    message = f"GitHub answered {status} for {subject}: {printable(reason[:300]).rstrip('.')}."
    kind = NoResponse if status >= 500 and status not in NOT_OFFERED else GitHubError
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


class Client:
    """Retries requests, waits for rate limits, and follows only the API's own links."""

    def __init__(self, pull: PullRequest, tell: Callable[[str], None]) -> None:
        import httpx2

        self.pull, self.tell = pull, tell
        self.address, self._token = api_address(pull), _find_token()
        self.is_running_low = False
        self._seconds_waited = 0
        try:
            self._root = httpx2.URL(self.address)
        except httpx2.InvalidURL as error:
            raise GitHubError(f"GITHUB_API_URL is no address: {error}. Correct it.") from None
        headers = {"User-Agent": "stretto", "X-GitHub-Api-Version": "2022-11-28"}
        self._http = httpx2.Client(
            headers=headers | ({"Authorization": f"Bearer {self._token}"} if self._token else {}),
            timeout=TIMEOUT_SECONDS,
            trust_env=self._root.scheme == "https",  # A proxy could read a token sent in the clear.
        )
        # `Origin.read_base` uses the connection for as long as its caller likes.
        weakref.finalize(self, self._http.close)

    def get(self, path: str, shape: type[T]) -> T:
        return self.parse(self.request("GET", path), shape)

    def get_all(self, path: str, shape: type[list[T]]) -> list[T]:
        items: list[T] = []
        url = first = self._url(f"{path}?per_page=100")
        seen: set[URL] = set()
        while url not in seen and len(seen) < MAX_PAGES:
            seen.add(url)
            response = self._with_retries("GET", url, None, JSON)
            items += self.parse(response, shape)
            if not (link := response.links.get("next", {}).get("url")):
                return items
            url = self._url(link, relative_to=url)
            if not self._is_own_server(url):  # Behind a gateway, links name the server beyond it.
                url = first.copy_with(query=url.query or None)
        raise GitHubError(f"The pages of {path} do not end. Check GITHUB_API_URL.")

    def request(
        self, method: str, path: str, body: object = None, accept: str = JSON
    ) -> "Response":
        """A POST is not repeated when it may have taken effect: that raises `NoResponse`."""
        return self._with_retries(method, self._url(path), body, accept)

    def download(self, path: str) -> Iterator[bytes]:
        """An archive, in chunks. Its link leads to GitHub's download host, which gets no token."""
        import httpx2

        url, downloads = self._url(path), f"codeload.{self._root.host.removeprefix('api.')}"
        for _ in range(MAX_REDIRECTS):
            request = self._http.build_request("GET", url)
            if not self._is_own_server(url):
                if (url.scheme, url.host) != ("https", downloads):
                    break
                request.headers.pop("Authorization", None)
            try:
                with closing(self._http.send(request, stream=True)) as response:
                    if response.is_success:
                        yield from response.iter_bytes()
                        return
            except httpx2.HTTPError as error:
                raise NoResponse(f"Its download failed ({type(error).__name__}).") from None
            if not response.has_redirect_location:
                raise GitHubError(f"GitHub answered {response.status_code} for its archive.")
            url = self._url(response.headers["location"], relative_to=url)
        raise GitHubError(f"{self.address} redirects to another server, which is not followed.")

    def parse(self, response: "Response", shape: type[T]) -> T:
        try:
            return TypeAdapter(shape).validate_python(response.json())
        except ValueError:
            raise GitHubError(
                f"{self.address} does not answer as GitHub's API does. Check GITHUB_API_URL: "
                "for GitHub Enterprise Server it ends in /api/v3."
            ) from None

    def _with_retries(self, method: str, url: "URL", body: object, accept: str) -> "Response":
        for seconds in () if method == "POST" else RETRY_SECONDS:
            try:
                return self._within_limits(method, url, body, accept)
            except NoResponse:
                self.tell(f"GitHub did not answer. Trying again in {seconds} s.")
                sleep(seconds)
        return self._within_limits(method, url, body, accept)

    def _within_limits(self, method: str, url: "URL", body: object, accept: str) -> "Response":
        waits = 0
        while True:
            response = self._send(method, url, body, accept)
            left, limit = (_number_in(response, f"x-ratelimit-{n}") for n in ("remaining", "limit"))
            if left is not None and limit is not None:
                self.is_running_low = left < min(REQUESTS_KEPT_FOR_POSTING, limit // 3)
            if response.is_success:
                return response
            if (seconds := _seconds_to_wait(response, waits)) is None:
                raise _error_for(response, str(self.pull), self._token)
            if waits == MAX_WAITS or self._seconds_waited + seconds > MAX_SECONDS_OF_WAITING:
                advice = "" if self._token else ", or set GITHUB_TOKEN for a higher limit"
                raise GitHubError(
                    f"GitHub's rate limit is used up. Try again in {seconds // 60 + 1} min{advice}."
                )
            self.tell(f"GitHub's rate limit is reached. Waiting {seconds} s.")
            sleep(seconds)
            waits += 1
            self._seconds_waited += seconds

    def _send(self, method: str, url: "URL", body: object, accept: str) -> "Response":
        import httpx2

        for _ in range(MAX_REDIRECTS):
            try:
                response = self._http.request(method, url, json=body, headers={"Accept": accept})
            except httpx2.HTTPError as error:
                # By its kind alone: its text can quote a header.
                raise NoResponse(
                    f"{self.address} did not answer ({type(error).__name__}). "
                    "Check the network and GITHUB_API_URL."
                ) from None
            if not response.has_redirect_location:
                return response
            url = self._url(response.headers["location"], relative_to=url)
            if not self._is_own_server(url):
                raise GitHubError(
                    f"{self.address} redirects to another server, which is not followed. "
                    "If the API has moved, set GITHUB_API_URL to its new address."
                )
        raise GitHubError(f"{self.address} redirects without end. Check GITHUB_API_URL.")

    def _url(self, target: str, relative_to: "URL | None" = None) -> "URL":
        import httpx2

        try:
            return relative_to.join(target) if relative_to else httpx2.URL(self.address + target)
        except (httpx2.InvalidURL, ValueError):
            raise GitHubError(f"{self.address} gave a broken link. Try again later.") from None

    def _is_own_server(self, url: "URL") -> bool:
        return (url.scheme, url.netloc) == (self._root.scheme, self._root.netloc)
