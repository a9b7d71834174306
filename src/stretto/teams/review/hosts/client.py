"""An HTTP client for a code host's API. Its token goes to no other server."""

import os
import re
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from time import sleep
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import TypeAdapter

from stretto import UsageError
from stretto.documents.printing import printable

if TYPE_CHECKING:
    from httpx2 import URL, Response

T = TypeVar("T")

NOT_OFFERED = (404, 405, 501)
TIMEOUT_SECONDS = 60
RETRY_SECONDS = (1, 2, 4)
SECONDARY_LIMIT_SECONDS = 60
# A host can finish a post after its gateway has given up on it.
SECONDS_TO_APPEAR = 5
MAX_WAITS = 3
MAX_SECONDS_OF_WAITING = 300
MAX_REDIRECTS = 5
MAX_PAGES = 1_000
REQUESTS_KEPT_FOR_POSTING = 100


@dataclass(frozen=True, kw_only=True)
class Service:
    """How a host is addressed, and what to tell a user whom it turns away."""

    name: str
    url_variable: str
    api_path: str
    """How the address of a company's own server ends."""
    token_variables: tuple[str, ...]
    headers: dict[str, str]
    to_read: str
    to_write: str


class HostError(UsageError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class NoResponse(HostError):
    """The request may or may not have taken effect."""


class TooLarge(HostError):
    """The answer is over its size limit, and is not downloaded."""


class Client:
    """Retries requests, waits for rate limits, and follows only the API's own links."""

    def __init__(
        self, service: Service, address: str, subject: str, tell: Callable[[str], None]
    ) -> None:
        import httpx2

        self.service, self.address, self.tell, self._subject = service, address, tell, subject
        self.is_running_low = False
        self._token, self._seconds_waited = _token_in(service.token_variables), 0
        self._check = f"Check {service.url_variable}."
        try:
            if not re.fullmatch(r"https?://[^/@\s?#]+(/[^\s?#]*)?", address, re.IGNORECASE):
                raise httpx2.InvalidURL(address)
            self._root = httpx2.URL(address)
        except httpx2.InvalidURL:
            raise UsageError(
                f"{service.url_variable} must be an address such as "
                f"https://HOST{service.api_path}, with no password in it."
            ) from None
        headers = {"User-Agent": "stretto", **service.headers}
        self._http = httpx2.Client(
            headers=headers | ({"Authorization": f"Bearer {self._token}"} if self._token else {}),
            timeout=TIMEOUT_SECONDS,
            trust_env=self._root.scheme == "https",  # A proxy could read a token sent in the clear.
        )
        # `Origin.read_base` uses the connection for as long as its caller likes.
        weakref.finalize(self, self._http.close)

    @property
    def has_token(self) -> bool:
        return self._token is not None

    def require_token(self) -> None:
        if not self.has_token:
            variable = self.service.token_variables[0]
            raise UsageError(f"Posting needs a token. Set {variable}. {self.service.to_write}")

    def get(self, path: str, shape: type[T]) -> T:
        return self.parse(self.request("GET", path), shape)

    def get_all(self, path: str, shape: type[list[T]], per_page: int = 100) -> list[T]:
        items: list[T] = []
        url = self._url(f"{path}?per_page={per_page}")
        seen: set[URL] = set()
        while url not in seen and len(seen) < MAX_PAGES:
            seen.add(url)
            response = self._with_retries("GET", url)
            items += self.parse(response, shape)
            if not (link := response.links.get("next", {}).get("url")):
                return items
            # Only its query, since behind a gateway a link names the server beyond it.
            url = url.copy_with(query=self._url(link, relative_to=url).query or None)
        raise HostError(f"The pages of {path} do not end. {self._check}")

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        accept: str | None = None,
        max_bytes: int | None = None,
    ) -> "Response":
        """A POST is not repeated when it may have taken effect: that raises `NoResponse`."""
        headers = {"Accept": accept} if accept else {}
        return self._with_retries(method, self._url(path), max_bytes, json=body, headers=headers)

    def create(self, path: str, body: object, has_appeared: Callable[[], bool]) -> None:
        """A POST that is sent once more if it gets no answer, unless it took effect."""
        for is_last in (False, True):
            try:
                self.request("POST", path, body)
                return
            except NoResponse:
                self.tell(f"{self.service.name} did not confirm a post. Checking whether it is up.")
                sleep(SECONDS_TO_APPEAR)
                if has_appeared():
                    return
                if is_last:
                    raise

    def graphql(self, query: str, shape: type[T], **variables: object) -> T:
        """Its `data`. GraphQL gives its errors with the status 200."""
        path = "/../graphql" if self.address.endswith(self.service.api_path) else "/graphql"
        response = self.request("POST", path, {"query": query, "variables": variables})
        answer = self.parse(response, dict[str, Any])
        if answer.get("errors"):
            raise HostError(f"{self.service.name} refused a query: {self._reason(response)}.")
        return self._checked(lambda: answer.get("data"), shape)

    def download(self, path: str, mirror: str | None = None) -> Iterator[bytes]:
        """An archive, in chunks. Its link may lead to the host `mirror`, which gets no token."""
        import httpx2

        url = self._url(path)
        for _ in range(MAX_REDIRECTS):
            request = self._http.build_request("GET", url)
            if not self._is_own_server(url):
                if (url.scheme, url.host) != ("https", mirror):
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
                name, status = self.service.name, response.status_code
                raise HostError(f"{name} answered {status} for its archive.")
            url = self._url(response.headers["location"], relative_to=url)
        raise HostError(f"{self.address} redirects to another server, which is not followed.")

    def parse(self, response: "Response", shape: type[T]) -> T:
        return self._checked(response.json, shape)

    def _checked(self, read: Callable[[], object], shape: type[T]) -> T:
        try:
            return TypeAdapter(shape).validate_python(read())
        except ValueError:
            raise HostError(
                f"{self.address} does not answer as {self.service.name}'s API does. {self._check} "
                f"For a company's own server, it ends in {self.service.api_path}."
            ) from None

    def _with_retries(
        self, method: str, url: "URL", max_bytes: int | None = None, **options: Any
    ) -> "Response":
        def send() -> "Response":
            return self._send(method, url, max_bytes, options)

        for seconds in () if method == "POST" else RETRY_SECONDS:
            try:
                return self._within_limits(send)
            except NoResponse:
                self.tell(f"{self.service.name} did not answer. Trying again in {seconds} s.")
                sleep(seconds)
        return self._within_limits(send)

    def _within_limits(self, send: Callable[[], "Response"]) -> "Response":
        name, waits = self.service.name, 0
        while True:
            response = send()
            # GitHub's alone. GitLab's limits are by the minute, and so can be waited out.
            left, limit = (_number_in(response, f"x-ratelimit-{n}") for n in ("remaining", "limit"))
            if left is not None and limit is not None:
                self.is_running_low = left < min(REQUESTS_KEPT_FOR_POSTING, limit // 3)
            if response.is_success:
                return response
            if (seconds := _seconds_to_wait(response, waits)) is None:
                raise self._error_for(response)
            if waits == MAX_WAITS or self._seconds_waited + seconds > MAX_SECONDS_OF_WAITING:
                variable = self.service.token_variables[0]
                advice = "" if self._token else f", or set {variable} for a higher limit"
                raise HostError(
                    f"{name}'s rate limit is used up. Try again in {seconds // 60 + 1} min{advice}."
                )
            self.tell(f"{name}'s rate limit is reached. Waiting {seconds} s.")
            sleep(seconds)
            waits += 1
            self._seconds_waited += seconds

    def _send(
        self, method: str, url: "URL", max_bytes: int | None, options: dict[str, Any]
    ) -> "Response":
        import httpx2

        for _ in range(MAX_REDIRECTS):
            try:
                with self._http.stream(method, url, **options) as response:
                    # GitLab states a file's size even where it sends the file in chunks.
                    sizes = (_number_in(response, n) for n in ("content-length", "x-gitlab-size"))
                    if max_bytes and any(size and size > max_bytes for size in sizes):
                        raise TooLarge(f"A file is over the limit of {max_bytes // 10**6} MB.")
                    response.read()
            except httpx2.HTTPError as error:
                # By its kind alone: its text can quote a header.
                raise NoResponse(
                    f"{self.address} did not answer ({type(error).__name__}). "
                    f"Check the network and {self.service.url_variable}."
                ) from None
            if not response.has_redirect_location:
                return response
            url = self._url(response.headers["location"], relative_to=url)
            if not self._is_own_server(url):
                raise HostError(
                    f"{self.address} redirects to another server, which is not followed. "
                    f"If the API has moved, set {self.service.url_variable} to its new address."
                )
        raise HostError(f"{self.address} redirects without end. {self._check}")

    def _url(self, target: str, relative_to: "URL | None" = None) -> "URL":
        import httpx2

        try:
            return relative_to.join(target) if relative_to else httpx2.URL(self.address + target)
        except (httpx2.InvalidURL, ValueError):
            raise HostError(f"{self.address} gave a broken link. Try again later.") from None

    def _is_own_server(self, url: "URL") -> bool:
        return (url.scheme, url.netloc) == (self._root.scheme, self._root.netloc)

    def _error_for(self, response: "Response") -> HostError:
        status, reason = response.status_code, self._reason(response)
        message = f"{self.service.name} answered {status} for {self._subject}: {reason}."
        kind = NoResponse if status >= 500 and status not in NOT_OFFERED else HostError
        return kind(f"{message} {self._advice(response)}".strip(), status)

    def _reason(self, response: "Response") -> str:
        try:
            body = response.json()
            errors = [
                e.get("message") if isinstance(e, dict) else e for e in body.get("errors", ())
            ]
            parts = [body.get("message"), body.get("error"), *errors]
        except (ValueError, AttributeError, TypeError):
            parts = []
        reason = "; ".join(str(part) for part in parts if part) or response.reason_phrase
        reason = reason.replace(self._token, "[redacted]") if self._token else reason
        return printable(reason[:300]).rstrip(".")

    def _advice(self, response: "Response") -> str:
        variable = self.service.token_variables[0]
        match response.status_code:
            case 401 | 403 | 404 if not self._token:
                return f"Check the address. For a private repository, set {variable}."
            case 401:
                return f"The token is wrong or has expired. Set {variable} to a new one."
            case 403 | 404 if response.request.method != "GET":
                return self.service.to_write
            case 403:
                return self.service.to_read
            case 404:
                return "Check the address, and that the token may read this repository."
        return "Try again later." if response.status_code >= 500 else ""


def address_in(variable: str) -> str:
    return os.environ.get(variable, "").strip().rstrip("/")


def _token_in(variables: tuple[str, ...]) -> str | None:
    for name in variables:
        if token := os.environ.get(name, "").strip():
            if not re.fullmatch("[!-~]+", token):
                raise UsageError(f"{name} holds a character that no token has. Set it again.")
            return token
    return None


def _seconds_to_wait(response: "Response", earlier_waits: int) -> int | None:
    """None unless the request was rejected by a rate limit."""
    if response.status_code not in (403, 429):
        return None
    if (seconds := _number_in(response, "retry-after")) is not None:
        return seconds
    for prefix in ("x-ratelimit", "ratelimit"):
        reset = _number_in(response, f"{prefix}-reset")
        if _number_in(response, f"{prefix}-remaining") == 0 and reset is not None:
            return max(reset - int(time.time()), 0) + 1
    if response.status_code == 429 or re.search("rate limit|abuse", response.text, re.IGNORECASE):
        return SECONDARY_LIMIT_SECONDS << earlier_waits
    return None


def _number_in(response: "Response", header: str) -> int | None:
    found = re.fullmatch(r"(\d{1,12})(\.\d*)?", response.headers.get(header, "").strip())
    return int(found[1]) if found else None
