"""The board: a typed, versioned key-value store that the steps of a run share."""

import inspect
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeAlias, TypeVar, cast, overload

from stretto.coordination.access import Access, Address, Attempt
from stretto.coordination.arguments import (
    require_name,
    require_seconds,
    require_text,
    require_whole,
)
from stretto.coordination.entries import Conflict, Entry, Key, as_key, entry_of, untyped
from stretto.core import Schema, Step, UsageError
from stretto.core.journal import READ
from stretto.core.scope import Scope
from stretto.core.values import portable
from stretto.store.boards import Write

T = TypeVar("T")
Default = TypeVar("Default")
Pending: TypeAlias = Coroutine[Any, Any, T]

WRITE = "write"
MAX_UPDATE_TRIES = 1000

_ENTRY: Schema[Entry[Any] | None] = Schema(Entry[Any] | None)
_ENTRIES: Schema[list[Entry[Any]]] = Schema(list[Entry[Any]])
_ATTEMPT: Schema[Attempt] = Schema(Attempt)


class Board:
    """Get one from `context().board`, and await its methods. A resume replays each of them.

    A key is a `Key`, or a plain name for any JSON value. Every value read is a copy.
    """

    # The methods are not `async def`, so that each knows its caller even under `asyncio.gather`.

    _address = Address()

    def shared(self, name: str) -> "Board":
        """The board of this name that all runs share: in Redis if there is one, else the store."""
        return self._at(Address("shared", require_name(name)))

    def section(self, name: str) -> "Board":
        """Another board of this run, with keys of its own."""
        return self._at(Address("section", require_name(name)))

    @overload
    def get(self, key: Key[T] | str) -> Pending[T | None]: ...
    @overload
    def get(self, key: Key[T], default: Default) -> Pending[T | Default]: ...
    @overload
    def get(self, key: str, default: object) -> Pending[Any]: ...
    def get(self, key: Key[Any] | str, default: object = None) -> Pending[Any]:
        """The key's value, or `default` if it has none."""
        return self._read(as_key(key), lambda entry: entry.value if entry else default)

    def entry(self, key: Key[T] | str) -> Pending[Entry[T] | None]:
        """The key's value, with its version and author."""
        return self._read(as_key(key), lambda entry: entry)

    def wait(self, key: Key[T] | str) -> Pending[T]:
        """The key's value, as soon as it has a version that this step has not read."""
        return self._read(as_key(key), lambda entry: cast(Entry[T], entry).value, wait=True)

    def history(self, key: Key[T] | str) -> Pending[list[Entry[T]]]:
        """Every version of the key, the oldest first."""
        typed, access = as_key(key), Access(self._address)

        async def act(_: Scope) -> list[Entry[Any]]:
            return list(map(entry_of, await access.storage.history(typed.name)))

        _, work = access.prepare(READ, f"history of {typed.name}", _ENTRIES, act)

        async def finish() -> list[Entry[T]]:
            return [typed._typed(entry) for entry in await work()]

        return finish()

    def entries(self, prefix: str = "") -> Pending[list[Entry[Any]]]:
        """The latest version of each key that starts with `prefix`, in the order of the keys."""
        if prefix != "":
            require_name(prefix)
        access = Access(self._address)

        async def act(_: Scope) -> list[Entry[Any]]:
            return list(map(entry_of, await access.storage.starting_with(prefix)))

        act_key, work = access.prepare(READ, f"list {prefix}*", _ENTRIES, act)

        async def finish() -> list[Entry[Any]]:
            entries = await work()
            for entry in entries:
                access.saw(entry.key, entry, act_key)
            return list(map(untyped, entries))

        return finish()

    def set(
        self,
        key: Key[T] | str,
        value: T,
        *,
        version: int | None = None,
        ttl_seconds: float | None = None,
        author: str | None = None,
    ) -> Pending[Entry[T]]:
        """Write a value. Raises `Conflict` if the key has a version that this step has not read.

        `version` names the one to replace instead, where 0 is none. `author` is for a step that
        writes on another's behalf.
        """
        typed = as_key(key)
        return self._write(typed, [typed._written(value)], version, ttl_seconds, author)

    def delete(self, key: Key[Any] | str, *, version: int | None = None) -> Pending[Entry[Any]]:
        """Remove a value, by the same rule as `set`. The key's history stays."""
        return self._write(as_key(key), [], version, None, None)

    async def clear(self, prefix: str = "") -> None:
        """Delete every key that starts with `prefix`."""
        for entry in await self.entries(prefix):
            await self.delete(entry.key)

    def update(
        self,
        key: Key[T] | str,
        change: Callable[[T], T | Awaitable[T]],
        *,
        default: T | None = None,
        ttl_seconds: float | None = None,
    ) -> Pending[T]:
        """Write `change(value)`, and try again if another write came between. Gives the new value.

        `change` may run more than once, and gets `default` if the key has no value.
        """
        typed, access = as_key(key), Access(self._address)
        access.require_writable(typed.name)
        require_seconds("ttl_seconds", ttl_seconds)
        if not callable(change):
            raise UsageError("update() needs a function of the value. To write a value, use set().")

        def changed(entry: Entry[Any] | None) -> Any:
            return change(typed._value(entry) if entry else typed._starting_from(default))

        if inspect.iscoroutinefunction(change) or isinstance(change, Step):
            return self._update_in_steps(typed, changed, ttl_seconds)

        def new_text(entry: Entry[Any] | None) -> str | None:
            if not inspect.isawaitable(value := changed(entry)):
                return self._stored(typed._written(value)[1])
            if inspect.iscoroutine(value):
                value.close()
            return None

        def act(scope: Scope) -> Awaitable[Attempt]:
            return access.update(typed.name, access.origin(scope), new_text, ttl_seconds)

        _, work = access.prepare(WRITE, f"update {typed.name}", _ATTEMPT, act)

        async def finish() -> T:
            if not (entry := (await work()).entry):  # Such as a lambda that calls an agent.
                return await self._update_in_steps(typed, changed, ttl_seconds)
            access.saw(typed.name, entry)
            return typed._value(entry)

        return finish()

    async def _update_in_steps(
        self, key: Key[T], changed: Callable[[Entry[Any] | None], Any], ttl: float | None
    ) -> T:
        """An async change may call agents, so each try is journaled."""
        for _ in range(MAX_UPDATE_TRIES):
            entry = await self.entry(key)
            value, version = await changed(entry), entry.version if entry else 0
            try:
                return (await self.set(key, value, version=version, ttl_seconds=ttl)).value
            except Conflict as conflict:
                last = conflict
        raise last

    def _read(
        self, key: Key[T], give: Callable[[Entry[T] | None], Default], *, wait: bool = False
    ) -> Pending[Default]:
        access = Access(self._address)
        seen, _ = access.last_read(key.name)

        def act(scope: Scope) -> Awaitable[Entry[Any] | None]:
            return access.next_version(scope, key.name, seen) if wait else access.read(key.name)

        name = f"{'wait for' if wait else 'read'} {key.name}"
        act_key, work = access.prepare(READ, name, _ENTRY, act)

        async def finish() -> Default:
            entry = await work()
            access.saw(key.name, entry, act_key)
            return give(entry and key._typed(entry))

        return finish()

    def _write(
        self,
        key: Key[T],
        written: list[tuple[T, str]],
        version: int | None,
        ttl: float | None,
        author: str | None,
    ) -> Pending[Entry[T]]:
        """`written` holds the new value with its stored form, or nothing to delete the key."""
        access = Access(self._address)
        access.require_writable(key.name)
        require_seconds("ttl_seconds", ttl)
        require_whole("version", version or 0)
        require_text("author", author or "")
        seen, read_by = access.last_read(key.name)
        replaces = seen if version is None else version
        values = [value for value, _ in written]
        text = self._stored(written[0][1]) if written else None

        def act(scope: Scope) -> Awaitable[Attempt]:
            write = Write(key.name, text, replaces, ttl, access.origin(scope, author))
            return access.write(write, over_own=version is None)

        name = f"{'write' if values else 'delete'} {key.name}"
        act_key, work = access.prepare(WRITE, name, _ATTEMPT, act, values, replaces)

        async def finish() -> Entry[T]:
            attempt = await work()
            entry = attempt.entry and key._typed(attempt.entry)
            if not (attempt.made and entry):
                raise Conflict(key.name, entry, (act_key, read_by) if read_by else (act_key,))
            access.saw(key.name, entry)
            return entry

        return finish()

    def _stored(self, text: str) -> str:
        return portable(text) if self._address.kind == "shared" else text

    def _at(self, address: Address) -> "Board":
        board = Board()
        board._address = address
        return board
