"""One board in Redis: a stream of versions for each key, and an index of the keys."""

import json
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from stretto.coordination.redis_board.server import ROOT, RedisServer
from stretto.core import StoreError, UsageError
from stretto.store.boards import Origin, Version, Write
from stretto.store.store import Signals

PAGE = 500
RECEIPT_SECONDS = 30 * 86_400
ENDED_SECONDS = 2 * 3600
"""How long the fence of a finished run stays, to stop a frozen owner that wakes up late."""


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


async def enrol(server: RedisServer, writer: Writer) -> bool:
    """Shut the run's earlier owners out. Gives whether Redis knew of the run."""
    with server.explaining():
        return bool(await server.fence([writer.receipts], [writer.fence, RECEIPT_SECONDS]))


async def dismiss(server: RedisServer, writer: Writer) -> None:
    """Drop the run's receipts, and shut every owner out."""
    with server.explaining():
        await server.fence([writer.receipts], [writer.fence + 1, ENDED_SECONDS, "ended"])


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
        with server.explaining():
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
        with self._server.explaining():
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


def _paired(flat: Sequence[bytes]) -> dict[bytes, bytes]:
    return dict(zip(flat[::2], flat[1::2], strict=True))
