"""Requests to GitHub's API. They go to its address and to no other."""

import weakref
from collections.abc import Callable
from time import sleep
from typing import TYPE_CHECKING, TypeVar

from pydantic import TypeAdapter

from stretto.teams.review.github.pull import PullRequest, api_address, find_token
from stretto.teams.review.github.refusals import (
    GitHubError,
    RateLimited,
    Unanswered,
    number_in,
    refusal,
    seconds_to_wait,
)

if TYPE_CHECKING:
    from httpx2 import URL, Response

T = TypeVar("T")

JSON = "application/vnd.github+json"
TIMEOUT_SECONDS = 60
RETRY_SECONDS = (1, 2, 4)
MAX_WAITS = 3
MAX_SECONDS_OF_WAITING = 300
MAX_REDIRECTS = 5
MAX_PAGES = 1_000
REQUESTS_KEPT_FOR_POSTING = 100


class Api:
    def __init__(self, pull: PullRequest, tell: Callable[[str], None]) -> None:
        import httpx2

        self.pull, self.tell = pull, tell
        self.address, self._token = api_address(pull), find_token()
        self.is_running_low = False
        self._seconds_waited = 0
        try:
            self._home = httpx2.URL(self.address)
        except httpx2.InvalidURL as error:
            raise GitHubError(f"GITHUB_API_URL is no address: {error}. Correct it.") from None
        headers = {"User-Agent": "stretto", "X-GitHub-Api-Version": "2022-11-28"}
        self._http = httpx2.Client(
            headers=headers | ({"Authorization": f"Bearer {self._token}"} if self._token else {}),
            timeout=TIMEOUT_SECONDS,
            trust_env=self._home.scheme == "https",  # A proxy could read a token sent in the clear.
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
            if not self._is_home(url):  # Behind a gateway, links name the server beyond it.
                url = first.copy_with(query=url.query or None)
        raise GitHubError(f"The pages of {path} do not end. Check GITHUB_API_URL.")

    def request(
        self, method: str, path: str, body: object = None, accept: str = JSON
    ) -> "Response":
        """A POST is not repeated when it may have taken effect: that raises `Unanswered`."""
        return self._with_retries(method, self._url(path), body, accept)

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
            except Unanswered:
                self.tell(f"GitHub did not answer. Trying again in {seconds} s.")
                sleep(seconds)
        return self._within_limits(method, url, body, accept)

    def _within_limits(self, method: str, url: "URL", body: object, accept: str) -> "Response":
        waits = 0
        while True:
            response = self._send(method, url, body, accept)
            left, limit = (number_in(response, f"x-ratelimit-{n}") for n in ("remaining", "limit"))
            if left is not None and limit is not None:
                self.is_running_low = left < min(REQUESTS_KEPT_FOR_POSTING, limit // 3)
            if response.is_success:
                return response
            if (seconds := seconds_to_wait(response, waits)) is None:
                raise refusal(response, str(self.pull), self._token)
            if waits == MAX_WAITS or self._seconds_waited + seconds > MAX_SECONDS_OF_WAITING:
                advice = "" if self._token else ", or set GITHUB_TOKEN for a higher limit"
                raise RateLimited(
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
                raise Unanswered(
                    f"{self.address} did not answer ({type(error).__name__}). "
                    "Check the network and GITHUB_API_URL."
                ) from None
            if not response.has_redirect_location:
                return response
            url = self._url(response.headers["location"], relative_to=url)
            if not self._is_home(url):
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

    def _is_home(self, url: "URL") -> bool:
        return (url.scheme, url.netloc) == (self._home.scheme, self._home.netloc)
