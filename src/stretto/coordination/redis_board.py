"""Shared boards in Redis: a stream of versions for each key, and an index of the keys."""

import json
import math
import re
import secrets
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib.resources import files
from importlib.util import find_spec
from itertools import chain
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from stretto.core import StoreError, UsageError
from stretto.extras import how_to_install
from stretto.store.boards import Origin, Version, Write
from stretto.store.store import Signals

ROOT = "stretto:1"
"""Starts every key, and is the hash of the data's identity and last version. 1 is the format."""

MAX_CONNECTIONS = 16
TIMEOUT_SECONDS = 5.0
RETRIES = 6
FIRST_BACKOFF, LONGEST_BACKOFF = 0.05, 2.0

PAGE = 500
RECEIPT_SECONDS = 30 * 86_400
ENDED_SECONDS = 2 * 3600
"""How long the fence of a finished run stays, to stop a frozen owner that wakes up late."""

DEFAULT_TTL_SECONDS = 2 * 3600.0
_TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")


@dataclass(frozen=True)
class Writer:
    """One owner of a run."""

    run_id: str
    token: str
    fence: int
    identity: str
    """Of the data that the run began with."""

    @property
    def receipts(self) -> str:
        return f"{ROOT}:receipts:{self.token}"


class RedisServer:
    """Connects on first use, so that a run without shared boards does not depend on Redis."""

    def __init__(self, url: str) -> None:
        self._address = _parse_address(url)
        self.name, self.ttl_seconds = self._address.name, self._address.ttl_seconds
        if not find_spec("redis"):
            raise UsageError(how_to_install("A board in Redis", "cluster"))

    async def __aenter__(self) -> None:
        from redis.asyncio import BlockingConnectionPool, Redis
        from redis.asyncio.retry import Retry
        from redis.backoff import ExponentialBackoff

        pool = BlockingConnectionPool.from_url(
            self._address.url,
            max_connections=MAX_CONNECTIONS,
            timeout=None,
            protocol=2,
            socket_timeout=TIMEOUT_SECONDS,
            socket_connect_timeout=TIMEOUT_SECONDS,
            # Safe for a write whose reply was lost, because its receipt answers the second try.
            retry=Retry(ExponentialBackoff(LONGEST_BACKOFF, FIRST_BACKOFF), RETRIES),
        )
        self.client = Redis.from_pool(pool)
        self.write = self.client.register_script(_script("write.lua"))
        self.fence = self.client.register_script(_script("fence.lua"))
        self.signals = Signals(self._last_version)

    async def __aexit__(self, *_: object) -> None:
        await self.signals.close()
        with suppress(StoreError), self.as_store_errors():
            await self.client.aclose()

    @contextmanager
    def as_store_errors(self) -> Iterator[None]:
        from redis import RedisError

        try:
            yield
        except (RedisError, OSError, UnicodeError) as error:
            reason = str(error).partition(" script: ")[0].rstrip(". ")
            if password := self._address.password:  # A server quotes a command that it lacks.
                reason = reason.replace(password, "***")
            raise StoreError(f"{self.name} cannot be used: {reason}.") from None

    async def identity(self) -> str:
        """Random, and lost together with the data."""
        with self.as_store_errors():
            if not (known := await self.client.hget(ROOT, "identity")):
                await self.client.hsetnx(ROOT, "identity", secrets.token_hex(12))
                known = await self.client.hget(ROOT, "identity")
            return known.decode() if isinstance(known, bytes) else secrets.token_hex(12)

    async def eviction_policy(self) -> str | None:
        """None if the server evicts nothing, or does not say."""
        with suppress(StoreError), self.as_store_errors():  # An access list may deny INFO.
            memory = await self.client.info("memory")
            if memory.get("maxmemory") and memory.get("maxmemory_policy") != "noeviction":
                return str(memory.get("maxmemory_policy"))
        return None

    async def _last_version(self) -> int:
        with self.as_store_errors():
            return int(await self.client.hget(ROOT, "version") or 0)


class RedisBoard:
    """Without a `writer` it can only be read."""

    def __init__(self, server: RedisServer, name: str, writer: Writer | None = None) -> None:
        self._server, self._name, self._writer = server, name, writer
        self._escaped = name.replace("%", "%25").replace(":", "%3A")
        self._names = f"{ROOT}:names:{self._escaped}"

    @property
    def signals(self) -> Signals:
        return self._server.signals

    def topic(self, key: str) -> Hashable:
        return self._stream(key)

    async def read(self, key: str) -> Version | None:
        return next(iter(await self._live([key])), None)

    async def history(self, key: str) -> list[Version]:
        (entries,) = await self._ask([("XRANGE", self._stream(key), "-", "+")])
        return [self._version(key, *entry) for entry in entries]

    async def starting_with(self, prefix: str) -> list[Version]:
        found: list[Version] = []
        start, end = b"[" + prefix.encode(), b"(" + prefix.encode() + b"\xff"  # Not in any UTF-8.
        while True:
            (page,) = await self._ask([("ZRANGEBYLEX", self._names, start, end, "LIMIT", 0, PAGE)])
            found += await self._live([name.decode(errors="replace") for name in page])
            if len(page) < PAGE:
                return found
            start = b"(" + page[-1]

    async def made_by(self, effect: str) -> Version | None:
        assert self._writer
        (receipt,) = await self._ask([("HGET", self._writer.receipts, f"write:{effect}")])
        if not receipt:
            return None
        entry_id, texts = json.loads(receipt)
        fields = _paired([text.encode() for text in texts])
        return self._version(fields[b"key"].decode(), entry_id.encode(), fields)

    async def write(self, write: Write) -> Version | None:
        server, writer, origin, key = self._server, self._writer, write.origin, write.key
        assert writer
        expiries = f"{ROOT}:expiries:{self._escaped}"
        more = {"key": key, "run": origin.run, "token": writer.token}
        more |= {"step": origin.step, "writer": origin.writer, "effect": origin.effect}
        ttl = write.ttl_seconds or server.ttl_seconds
        arguments: list[str | float] = [key, int(write.replaces), write.value or "", float(ttl)]
        arguments += [origin.author, origin.effect, writer.fence, writer.identity]
        arguments += chain.from_iterable(more.items())
        with server.as_store_errors():
            keys = [ROOT, self._stream(key), self._names, expiries, writer.receipts]
            outcome, *entry = await server.write(keys, arguments)
        if outcome == b"lost":
            raise self._lost()
        if outcome == b"superseded":
            raise StoreError(f"Another process has taken over run {writer.run_id}.")
        return self._version(key, entry[0], _paired(entry[1])) if entry else None

    async def _live(self, keys: Sequence[str]) -> list[Version]:
        latest = [("XREVRANGE", self._stream(key), "+", "-", "COUNT", 1) for key in keys]
        *streams, (seconds, microseconds) = await self._ask([*latest, ("TIME",)])
        now = seconds + microseconds / 1e6  # The server's, so that all its clients agree.
        pairs = zip(keys, streams, strict=True)
        versions = [self._version(key, *stream[0]) for key, stream in pairs if stream]
        return [v for v in versions if v.value is not None and v.expires and now < v.expires]

    async def _ask(self, commands: Sequence[tuple[str | bytes | int, ...]]) -> list[Any]:
        """The replies, in one round trip. An emptied server must not pass for an empty board."""
        with self._server.as_store_errors():
            async with self._server.client.pipeline(transaction=False) as pipeline:
                for command in (*commands, ("HGET", ROOT, "identity")):
                    pipeline.execute_command(*command)
                *replies, identity = await pipeline.execute()
        if self._writer and identity != self._writer.identity.encode():
            raise self._lost()
        return replies

    def _version(self, key: str, entry_id: bytes, raw: Mapping[bytes, bytes]) -> Version:
        number = int(entry_id.partition(b"-")[0])
        try:
            fields = {name.decode(): text.decode() for name, text in raw.items()}
            value, at = fields.get("value"), float(fields["at"])
            expires = None if value is None else float(fields["expires"])
            json.loads("null" if value is None else value)
        except (KeyError, ValueError):
            raise UsageError(
                f"version {number} of the key {key!r} on the board {self._name!r} is not in "
                f"Stretto's format. Delete {self._stream(key)!r} from {self._server.name}, and "
                "have other programs write through write.lua."
            ) from None
        # A run of another store may have the same id, and so the same step and effect keys.
        ours = fields if self._writer and fields.get("token") == self._writer.token else {}
        origin = Origin(
            run=fields.get("run", ""),
            author=fields.get("author", ""),
            step=ours.get("step", ""),
            writer=ours.get("writer", ""),
            confinement="",
            effect=ours.get("effect", ""),
        )
        return Version(key, number, value, at, expires, origin)

    def _stream(self, key: str) -> str:
        return f"{ROOT}:key:{self._escaped}:{key}"

    def _lost(self) -> StoreError:
        return StoreError(
            f"{self._server.name} has lost its data, and the board {self._name!r} with it. "
            "Restore the data and resume the run, or start a new one."
        )


def _script(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


async def enrol(server: RedisServer, writer: Writer) -> bool:
    """Shut the run's earlier owners out. Gives whether Redis knew of the run."""
    with server.as_store_errors():
        return bool(await server.fence([writer.receipts], [writer.fence, RECEIPT_SECONDS]))


async def dismiss(server: RedisServer, writer: Writer) -> None:
    """Drop the run's receipts, and shut every owner out."""
    with server.as_store_errors():
        await server.fence([writer.receipts], [writer.fence + 1, ENDED_SECONDS, "ended"])


def _paired(flat: Sequence[bytes]) -> dict[bytes, bytes]:
    return dict(zip(flat[::2], flat[1::2], strict=True))


@dataclass(frozen=True)
class RedisAddress:
    url: str = field(repr=False)
    """For the client: without the options that are ours."""
    password: str = field(repr=False)
    name: str
    ttl_seconds: float


def _parse_address(url: str) -> RedisAddress:
    try:
        parts = urlsplit(url) if isinstance(url, str) else urlsplit("")
        host, port = parts.hostname, parts.port
    except ValueError:
        raise _refused("its host or port cannot be read") from None
    if parts.scheme not in ("redis", "rediss"):
        raise _refused("it does not start with redis:// or rediss://")
    # A password with a bare / ? or # in it ends the host early, and would be shown as one.
    if not host or not port or parts.fragment or "@" in parts.path + parts.query:
        raise _refused("its host or port cannot be read")
    if not re.fullmatch(r"/?[0-9]{0,9}", parts.path):
        raise _refused("its database is not a number")
    options = dict(parse_qsl(parts.query, keep_blank_values=True))
    allowed = ("ttl_seconds", *(_TLS_FILES if parts.scheme == "rediss" else ()))
    if not options.keys() <= set(allowed):
        raise _refused(f"it has an option other than {', '.join(allowed)}")
    ttl_seconds = _seconds(options.get("ttl_seconds"))
    query = "&".join(p for p in parts.query.split("&") if not p.startswith("ttl_seconds="))
    name = f"Redis at {parts.netloc.rpartition('@')[2]}/{parts.path.strip('/') or 0}"
    password = unquote(parts.password or "")
    return RedisAddress(parts._replace(query=query).geturl(), password, name, ttl_seconds)


def _seconds(text: str | None) -> float:
    try:
        seconds = DEFAULT_TTL_SECONDS if text is None else float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise _refused("its ttl_seconds is not a finite number above 0")
    return seconds


def _refused(why: str) -> UsageError:
    return UsageError(
        f"The Redis URL (STRETTO_REDIS, or redis= in Python) cannot be used: {why}. Write "
        "redis://[USER:PASSWORD@]HOST:PORT[/DATABASE], and percent-encode the password."
    )
