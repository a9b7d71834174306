"""Announces each question that a run asks, in any process, to an address that the user gave."""

import asyncio
import ipaddress
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import httpx2

from stretto.core import StoreError, UsageError
from stretto.core.concurrency import cancel_and_wait
from stretto.core.values import digest
from stretto.documents.printing import printable
from stretto.documents.run_json import finite
from stretto.server.routing import run_url
from stretto.server.service import Service
from stretto.store.overview import OpenQuestion

TIMEOUT_SECONDS = 10
PAUSES_SECONDS = (1.0, 5.0, 25.0)
"""Before each further try."""
MAX_AT_ONCE = 4
MAX_OPEN_QUESTIONS = 10_000
MAX_MISSED = 20
"""Of those asked before start-up, so that an old store does not flood a channel."""
MAX_EXCERPT = 500
_RETRYABLE = (408, 429)
# Chat tools read these as mentions, links and markup, and a model may have written the question.
_ESCAPES = str.maketrans({"<": "‹", ">": "›", "@": "＠", "[": "［", "]": "］"})

log = logging.getLogger("stretto")


class Webhook:
    """The address often holds a secret, so no message and no log has it."""

    def __init__(self, url: str) -> None:
        self._url = _checked(url)
        self._limiter = asyncio.Semaphore(MAX_AT_ONCE)
        try:
            self._client = httpx2.AsyncClient(
                timeout=None, follow_redirects=False, trust_env=not _is_loopback(self._url.host)
            )
        except (ValueError, ImportError, OSError, httpx2.InvalidURL):
            raise UsageError(
                "The webhook cannot use the proxy or the certificates that the environment names. "
                "Check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE."
            ) from None

    @asynccontextmanager
    async def announcing(self, service: Service, dashboard: str) -> AsyncIterator[None]:
        """`dashboard` is the address that announcements link to."""
        # The ids already announced, kept for the next server.
        announced = service.store.side_file(f"announced-{digest(str(self._url))[:8]}")
        seen = _left_out(await _open_questions(service), announced)
        watching = asyncio.create_task(self._watch(service, dashboard, announced, seen))
        logging.getLogger("httpx2").addFilter(self._hides_address)
        try:
            yield
        finally:
            await cancel_and_wait({watching})
            logging.getLogger("httpx2").removeFilter(self._hides_address)

    def _hides_address(self, record: logging.LogRecord) -> bool:
        """The client logs the address of each request."""
        return (self._url.netloc + self._url.raw_path).decode() not in record.getMessage()

    async def _watch(
        self, service: Service, dashboard: str, announced: Path, seen: set[str]
    ) -> None:
        async with self._client, asyncio.TaskGroup() as posts:
            with service.watch() as changed:
                while True:
                    changed.clear()
                    with suppress(StoreError):
                        for asked in await _open_questions(service):
                            if _id(asked) not in seen:
                                seen.add(_id(asked))
                                posts.create_task(self._announce(asked, dashboard, announced))
                    await changed.wait()

    async def _announce(self, asked: OpenQuestion, dashboard: str, announced: Path) -> None:
        for pause in (0, *PAUSES_SECONDS):
            await asyncio.sleep(pause)
            try:
                status = await self._post(_payload(asked, dashboard))
            except (httpx2.HTTPError, TimeoutError) as error:
                fault = type(error).__name__  # Its message may quote the address.
                continue
            if httpx2.codes.is_success(status):
                _save(announced, "a", {_id(asked)})
                return
            fault = f"status {status}"
            if status < 500 and status not in _RETRYABLE:
                break
        log.warning(
            "The webhook did not take question %s of run %s: %s. The question is still open.",
            *(asked.question.id, asked.run, fault),
        )

    async def _post(self, payload: dict[str, object]) -> int:
        # As a stream, so that the reply's body is never read.
        post = self._client.stream("POST", self._url, json=payload)
        async with self._limiter, asyncio.timeout(TIMEOUT_SECONDS), post as response:
            return response.status_code


async def _open_questions(service: Service) -> list[OpenQuestion]:
    return await service.store.call(service.store.overview.inbox, MAX_OPEN_QUESTIONS)


def _left_out(still_open: list[OpenQuestion], announced: Path) -> set[str]:
    """At start-up, the ids of the questions not to announce."""
    taken: set[str] = set()
    with suppress(OSError, UnicodeError):
        taken = set(announced.read_text("ascii").split())
    ids = [_id(asked) for asked in still_open]
    missed = [id for id in ids if id not in taken]
    if older := missed[:-MAX_MISSED]:
        log.warning("The webhook leaves out %d older questions. See the inbox.", len(older))
    left_out = taken.intersection(ids).union(older)
    _save(announced, "w", left_out)
    return left_out


def _save(path: Path, mode: str, ids: set[str]) -> None:
    try:
        with path.open(mode, encoding="ascii") as file:
            file.writelines(f"{id}\n" for id in ids)
    except OSError as error:
        log.warning("A restart may announce open questions again: %s", error)


def _payload(asked: OpenQuestion, dashboard: str) -> dict[str, object]:
    question, link = asked.question, dashboard + run_url(asked.run)
    excerpt = question.text[:MAX_EXCERPT] + "…" * (len(question.text) > MAX_EXCERPT)
    line = printable(f"Run {asked.run} of {asked.flow} asks: {excerpt}").translate(_ESCAPES)
    return {
        "type": "question",
        "id": _id(asked),
        "text": f"{line}\n{link}",
        "run": asked.run,
        "flow": asked.flow,
        "question": finite(question),
        "url": link,
    }


def _id(asked: OpenQuestion) -> str:
    """A question that is asked again has another text or deadline, and so is announced again."""
    question = asked.question
    return digest(asked.run, question.id, question.text, f"{asked.asked} {question.deadline}")


def _checked(url: str) -> httpx2.URL:
    with suppress(httpx2.InvalidURL, UnicodeError):
        address = httpx2.URL(url)
        if address.scheme in ("http", "https") and address.host and (address.port or 0) < 2**16:
            return address
    raise UsageError("The webhook must be an address that starts with https:// or http://.")


def _is_loopback(host: str) -> bool:
    """A proxy could not reach it."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
