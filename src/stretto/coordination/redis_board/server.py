"""A runtime's connections to Redis."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from importlib.util import find_spec

from stretto.coordination.redis_board.address import parse_address
from stretto.core import StoreError, UsageError
from stretto.store.store import Signals

ROOT = "stretto:1"
"""Starts every key, and is the hash of the data's identity and last version. 1 is the format."""

MAX_CONNECTIONS = 16
TIMEOUT_SECONDS = 5.0
RETRIES = 6
FIRST_BACKOFF, LONGEST_BACKOFF = 0.05, 2.0


class RedisServer:
    """Connects on first use, so that a run without shared boards does not depend on Redis."""

    def __init__(self, url: str) -> None:
        self._address = parse_address(url)
        self.name, self.ttl_seconds = self._address.name, self._address.ttl_seconds
        if not find_spec("redis"):
            raise UsageError(
                "A board in Redis needs the cluster extra. In your clone of Stretto, run: "
                "pip install '.[cluster]'"
            )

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
        with suppress(StoreError), self.explaining():
            await self.client.aclose()

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turns the client's errors into `StoreError`."""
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
        with self.explaining():
            if not (known := await self.client.hget(ROOT, "identity")):
                await self.client.hsetnx(ROOT, "identity", secrets.token_hex(12))
                known = await self.client.hget(ROOT, "identity")
            return known.decode() if isinstance(known, bytes) else secrets.token_hex(12)

    async def eviction_policy(self) -> str | None:
        """None if the server evicts nothing, or does not say."""
        with suppress(StoreError), self.explaining():  # An access list may deny INFO.
            memory = await self.client.info("memory")
            if memory.get("maxmemory") and memory.get("maxmemory_policy") != "noeviction":
                return str(memory.get("maxmemory_policy"))
        return None

    async def _last_version(self) -> int:
        with self.explaining():
            return int(await self.client.hget(ROOT, "version") or 0)


def named_redis(url: str | None) -> RedisServer | None:
    """The one that was named, else `STRETTO_REDIS`. An empty name is none."""
    url = os.environ.get("STRETTO_REDIS", "") if url is None else url
    return None if url == "" else RedisServer(url)


def _script(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")
