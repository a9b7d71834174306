"""The board: a typed, versioned key-value store that the steps of a run share."""

import copy
import inspect
import json
import re
from collections.abc import Awaitable, Callable, Coroutine, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, Generic, Literal, TypeAlias, cast, overload

from pydantic import ValidationError
from typing_extensions import TypeForm, TypeVar

from stretto import core
from stretto.coordination.arguments import (
    require_name,
    require_seconds,
    require_text,
    require_whole,
)
from stretto.coordination.services import Coordination, Storage, StoredBoard
from stretto.coordination.staleness import WRITE, EarlierReads
from stretto.core import Problem, RunRefused, Schema, Step, UsageError, Wire, Wiring, explain
from stretto.core.errors import Stale
from stretto.core.journal import DECISION, READ
from stretto.core.scope import Activity, Scope, current_scope
from stretto.core.steps import Operation
from stretto.core.values import digest, is_exact, portable, to_json
from stretto.store.boards import Origin, Place, Version, Write

T = TypeVar("T", default=Any)
In = TypeVar("In")
Out = TypeVar("Out")
Default = TypeVar("Default")
Pending: TypeAlias = Coroutine[Any, Any, T]

MAX_UPDATE_TRIES = 1000
_UPDATE_MARK = "update:"
"""Starts the effect key of a version that `update` made."""


@dataclass(frozen=True)
class Entry(Generic[T]):
    """One version of a key. `at` and `expires` are in Unix time."""

    key: str
    value: T
    version: int
    author: str
    run: str
    at: float
    expires: float | None = None
    deleted: bool = False


class Key(Generic[T]):
    """A name on the board, and the type that its values are checked against."""

    def __init__(self, name: str, type: TypeForm[T]) -> None:
        self.name = require_name(name)
        self._schema: Schema[T] = Schema(type)

    def __repr__(self) -> str:
        return f"Key({self.name!r}, {self._schema.annotation!r})"

    def _written(self, value: object) -> tuple[T, str]:
        """A validated copy, as a reader would get it, and its stored form."""
        with self._validating():
            return self._schema.write(value)

    def _value(self, entry: Entry[Any]) -> T:
        with self._validating():
            value = self._schema.read(text := to_json(entry.value))
            # It may have been written under a plain name, or a key of another type.
            return self._schema.check(value) if is_exact(text) else value

    @contextmanager
    def _validating(self) -> Iterator[None]:
        try:
            yield
        except ValidationError as error:
            raise UsageError(
                f"a value of the board key {self.name!r} does not fit its type: {explain(error)}"
            ) from None

    def _starting_from(self, default: object) -> T:
        """What an update changes when the key has no value."""
        try:
            return self._written(default)[0]
        except UsageError:
            if default is not None:
                raise
            raise UsageError(
                f"the board key {self.name!r} has no value yet. Give update() a default."
            ) from None

    def _typed(self, entry: Entry[Any]) -> Entry[T]:
        return entry if entry.deleted else replace(entry, value=self._value(entry))


class Conflict(Stale):
    """A write that would have replaced a version that its writer had not read."""

    def __init__(self, key: str, theirs: Entry[Any] | None, stale: tuple[str, ...]) -> None:
        how = f"{theirs.author} wrote version {theirs.version}" if theirs else "it has no value"
        if theirs and theirs.deleted:
            how = f"{theirs.author} deleted it in version {theirs.version}"
        if theirs:
            how += ", which this step has not read"
        super().__init__(
            f"conflict on the board key {key!r}: {how}. Read it first, or use update()."
        )
        self.key, self.theirs, self.keys = key, theirs, stale


@dataclass(frozen=True)
class Delta(Generic[Out]):
    """What a confined step gave, and what it changed on the board."""

    output: Out
    changes: dict[str, Any]
    """The last value that it wrote to each key of the run's board; None where it deleted one."""


@dataclass(frozen=True)
class WriteResult:
    """How a write went: `entry` is the version that it made, or else the one in its way."""

    made: bool
    entry: Entry[Any] | None


@dataclass(frozen=True)
class _Address:
    kind: Literal["run", "section", "shared"] = "run"
    name: str = ""


@dataclass(frozen=True)
class _Confinement:
    """What a confined step provides to the steps inside it."""

    identity: str
    patterns: tuple[str, ...]


_UNTYPED: Key[Any] = Key("any", object)

_ENTRY: Schema[Entry[Any] | None] = Schema(Entry[Any] | None)
_ENTRIES: Schema[list[Entry[Any]]] = Schema(list[Entry[Any]])
_WRITE_RESULT: Schema[WriteResult] = Schema(WriteResult)

_CHANGES: Schema[dict[str, Any]] = Schema(dict[str, Any])


class Board:
    """Get one from `context().board`, and await its methods. A resume replays each of them.

    A key is a `Key`, or a plain name for any JSON value. Every value read is a copy.
    """

    # The methods are not `async def`, so that each knows its caller even under `asyncio.gather`.

    _address = _Address()

    def shared(self, name: str) -> "Board":
        """The board of this name that all runs share: in Redis if there is one, else the store."""
        return self._at(_Address("shared", require_name(name)))

    def section(self, name: str) -> "Board":
        """Another board of this run, with keys of its own."""
        return self._at(_Address("section", require_name(name)))

    @overload
    def get(self, key: Key[T] | str) -> Pending[T | None]: ...
    @overload
    def get(self, key: Key[T], default: Default) -> Pending[T | Default]: ...
    @overload
    def get(self, key: str, default: object) -> Pending[Any]: ...
    def get(self, key: Key[Any] | str, default: object = None) -> Pending[Any]:
        """The key's value, or `default` if it has none."""
        return self._read(_as_key(key), lambda entry: entry.value if entry else default)

    def entry(self, key: Key[T] | str) -> Pending[Entry[T] | None]:
        """The key's value, with its version and author."""
        return self._read(_as_key(key), lambda entry: entry)

    def wait(self, key: Key[T] | str) -> Pending[T]:
        """The key's value, as soon as it has a version that this step has not read."""
        return self._read(_as_key(key), lambda entry: cast(Entry[T], entry).value, wait=True)

    def history(self, key: Key[T] | str) -> Pending[list[Entry[T]]]:
        """Every version of the key, the oldest first."""
        typed, access = _as_key(key), BoardAccess(self._address)

        async def act(_: Scope) -> list[Entry[Any]]:
            return list(map(_entry_of, await access.storage.history(typed.name)))

        _, work = access.prepare(READ, f"history of {typed.name}", _ENTRIES, act)

        async def finish() -> list[Entry[T]]:
            return [typed._typed(entry) for entry in await work()]

        return finish()

    def entries(self, prefix: str = "") -> Pending[list[Entry[Any]]]:
        """The latest version of each key that starts with `prefix`, in the order of the keys."""
        if prefix != "":
            require_name(prefix)
        access = BoardAccess(self._address)

        async def act(_: Scope) -> list[Entry[Any]]:
            return list(map(_entry_of, await access.storage.starting_with(prefix)))

        act_key, work = access.prepare(READ, f"list {prefix}*", _ENTRIES, act)

        async def finish() -> list[Entry[Any]]:
            entries = await work()
            for entry in entries:
                access.saw(entry.key, entry, act_key)
            return list(map(_untyped, entries))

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
        typed = _as_key(key)
        return self._write(typed, [typed._written(value)], version, ttl_seconds, author)

    def delete(self, key: Key[Any] | str, *, version: int | None = None) -> Pending[Entry[Any]]:
        """Remove a value, by the same rule as `set`. The key's history stays."""
        return self._write(_as_key(key), [], version, None, None)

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

        `change` may run more than once, and gets `default` if the key has no value. A step that is
        retried applies it once.
        """
        typed, access = _as_key(key), BoardAccess(self._address)
        access.require_writable(typed.name)
        require_seconds("ttl_seconds", ttl_seconds)
        if not callable(change):
            raise UsageError("update() needs a function of the value. To write a value, use set().")

        update = _Update(access, typed.name)

        def changed(entry: Entry[Any] | None) -> Any:
            return change(typed._value(entry) if entry else typed._starting_from(default))

        if inspect.iscoroutinefunction(change) or isinstance(change, Step):
            return self._update_in_steps(update, typed, changed, ttl_seconds)

        def new_text(entry: Entry[Any] | None) -> str | None:
            if not inspect.isawaitable(value := changed(entry)):
                return self._stored(typed._written(value)[1])
            if inspect.iscoroutine(value):
                value.close()
            return None

        def act(scope: Scope) -> Awaitable[WriteResult]:
            return update.apply(access, scope, new_text, ttl_seconds)

        _, work = access.prepare(WRITE, f"update {typed.name}", _WRITE_RESULT, act)

        async def finish() -> T:
            if not (entry := (await work()).entry):  # Such as a lambda that calls an agent.
                return await self._update_in_steps(update, typed, changed, ttl_seconds)
            access.saw(typed.name, entry)
            return typed._value(entry)

        return finish()

    async def _update_in_steps(
        self,
        update: "_Update",
        key: Key[T],
        changed: Callable[[Entry[Any] | None], Any],
        ttl: float | None,
    ) -> T:
        """An async change may call agents, so each try is journaled."""
        for number in range(MAX_UPDATE_TRIES):
            read = partial(update.read, is_first=not number)
            entry = await self._read(key, lambda entry: entry, read=read)
            written, version = key._written(await changed(entry)), entry.version if entry else 0
            write = partial(update.write, is_first=not number)
            try:
                return (await self._write(key, [written], version, ttl, None, write)).value
            except Conflict as conflict:
                last = conflict
        raise last

    def _read(
        self,
        key: Key[T],
        give: Callable[[Entry[T] | None], Default],
        *,
        wait: bool = False,
        read: "Callable[[BoardAccess], Awaitable[Entry[Any] | None]] | None" = None,
    ) -> Pending[Default]:
        access = BoardAccess(self._address)
        seen, _ = access.last_read(key.name)

        def act(scope: Scope) -> Awaitable[Entry[Any] | None]:
            if wait:
                return access.next_version(scope, key.name, seen)
            return read(access) if read else access.read(key.name)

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
        send: "Callable[[BoardAccess, Scope, Write], Awaitable[WriteResult]] | None" = None,
    ) -> Pending[Entry[T]]:
        """`written` holds the new value with its stored form, or nothing to delete the key."""
        access = BoardAccess(self._address)
        access.require_writable(key.name)
        require_seconds("ttl_seconds", ttl)
        require_whole("version", version or 0)
        require_text("author", author or "")
        seen, read_by = access.last_read(key.name)
        replaces = seen if version is None else version
        values = [value for value, _ in written]
        text = self._stored(written[0][1]) if written else None

        def act(scope: Scope) -> Awaitable[WriteResult]:
            write = Write(key.name, text, replaces, ttl, access.origin(scope, author))
            if send:
                return send(access, scope, write)
            return access.write(scope, write, over_own=version is None)

        name = f"{'write' if values else 'delete'} {key.name}"
        act_key, work = access.prepare(WRITE, name, _WRITE_RESULT, act, values, replaces)

        async def finish() -> Entry[T]:
            result = await work()
            entry = result.entry and key._typed(result.entry)
            if not (result.made and entry):
                raise Conflict(key.name, entry, (act_key, read_by) if read_by else (act_key,))
            access.saw(key.name, entry)
            return entry

        return finish()

    def _stored(self, text: str) -> str:
        return portable(text) if self._address.kind == "shared" else text

    def _at(self, address: _Address) -> "Board":
        board = Board()
        board._address = address
        return board


class Context(core.Context):
    """A step's view of its run."""

    @property
    def board(self) -> Board:
        """The run's own board."""
        return Board()


def context() -> Context:
    """The context of the step that is running."""
    return Context(current_scope())


def confine(
    step: Step[In, Out], *keys: Key[Any] | str | Callable[[In], str]
) -> Step[In, Delta[Out]]:
    """Let `step`, and every step in it, write only these board keys. It may read any.

    A key may hold `*`, and may be a function of the input.
    """
    if not all(isinstance(key, Key | str) or callable(key) for key in keys):
        raise UsageError('Give each key as an argument: confine(step, "plan", "notes/*")')
    return Confined(step, tuple(key.name if isinstance(key, Key) else key for key in keys))


class Confined(Step[In, Delta[Out]]):
    kind = "confine"

    def __init__(self, inner: Step[In, Out], keys: tuple[str | Callable[[In], str], ...]) -> None:
        super().__init__("confine", [inner])
        self.name, self._inner, self._keys = inner.name, inner, keys

    @property
    def takes(self) -> Any:
        return self._inner.takes

    async def perform(self, value: In, /) -> Delta[Out]:
        patterns = tuple(require_name(key(value)) if callable(key) else key for key in self._keys)
        scope = current_scope()
        with scope.providing(_Confinement(scope.identity, patterns)):
            within = "".join(each.identity for each in _confinements(scope))
            output = await self._inner(value)
        access = BoardAccess(_Address())

        # From the store, because a resume replays a finished step without its writes.
        async def act(_: Scope) -> dict[str, Any]:
            made = await access.store.call(access.store.boards.made_within, access.place, within)
            return {version.key: _untyped(_entry_of(version)).value for version in made}

        _, changes = access.prepare(DECISION, "changes", _CHANGES, act, output)
        return Delta(output, await changes())

    def wire(self, wiring: Wiring, value: Wire, /) -> Wire:
        output = wiring.send(value, self._inner, "confined")
        return output.as_type(cast(Any, Delta)[output.type])


class BoardAccess:
    """One step's access to one board: its journaled operations, and what it has read."""

    storage: Storage
    """Set when an act begins. One that is replayed needs none."""

    def __init__(self, address: _Address) -> None:
        self._caller = current_scope()
        self._address, self._services = address, current_scope().run.services[Coordination]
        self._lane, self.store = self._caller.lane(), self._services.store
        self._is_shared = address.kind == "shared" and not self._caller.run.mode.dry_run

    @property
    def place(self) -> Place:
        """Where the store keeps a board that is the run's own, or its own copy."""
        own, name = self._services.lease.number, self._address.name
        # No section can have this name, as a name is printable.
        return Place(own, f"\n{name}" if self._address.kind == "shared" else name)

    def prepare(
        self,
        kind: str,
        name: str,
        gives: Schema[T],
        act: Callable[[Scope], Awaitable[T]],
        *details: object,
    ) -> tuple[str, Callable[[], Coroutine[Any, Any, T]]]:
        async def act_in_place(scope: Scope) -> T:
            if self._is_shared:
                self.storage = await self._shared_storage(scope, writing=kind != READ)
            else:
                await self._copy_for_dry_run()
                self.storage = StoredBoard(self.store, self._services.lease, self.place)
            return await act(scope)

        return Operation(kind, name, gives, act_in_place).prepare([self._address, *details])

    async def _shared_storage(self, act: Scope, *, writing: bool) -> Storage:
        def warn(message: str) -> None:
            act.report(Problem(self._caller.title, message, "warning"))

        sharing = self._services.sharing
        try:
            storage = await sharing.board(self._address.name, warn)
        except RunRefused as refusal:
            await act.run.abort(refusal)
        if writing and sharing.redis:
            # Redis is outside the store's transactions. This makes what led to the write durable,
            # so that a resume asks for the same one, and it fails if the run has another owner.
            await act.run.commit()
        return storage

    async def _copy_for_dry_run(self) -> None:
        """A dry run works on its own copy of a shared board, and a shadow of its run's too."""
        mode, boards, copied = self._caller.run.mode, self.store.boards, self._services.copied
        if not mode.dry_run:
            return
        async with self.store.signals.turn(self.place):
            if self._address in copied:
                return
            if self._address.kind == "shared":
                await self._services.sharing.copy(self._address.name, self.place)
            elif mode.shadow_of:
                owner = await self.store.call(boards.owner_number, mode.shadow_of)
                source = Place(owner, self._address.name)
                await self.store.call(boards.copy, self._services.lease, source, self.place)
            copied.add(self._address)

    def last_read(self, key: str) -> tuple[int, str]:
        """The version that this step last saw, and the key of the read that showed it, if any."""
        return self._services.versions_read.get(self._reading(key), (0, ""))

    def saw(self, key: str, entry: Entry[Any] | None, read_by: str = "") -> None:
        self._services.versions_read[self._reading(key)] = entry.version if entry else 0, read_by

    def require_writable(self, key: str) -> None:
        for each in () if self._address.kind == "section" else _confinements(self._caller):
            if not any(_matches(key, pattern) for pattern in each.patterns):
                allowed = ", ".join(each.patterns) or "no keys"
                raise UsageError(f"it may not write {key!r}, as it is confined to {allowed}")

    async def read(self, key: str) -> Entry[Any] | None:
        version = await self.storage.read(key)
        return _entry_of(version) if version else None

    async def next_version(self, act: Scope, key: str, seen: int) -> Entry[Any]:
        storage, shared = self.storage, self._is_shared
        with storage.signals.watch(storage.topic(key), other_processes=shared) as changed:
            while not (entry := await self.read(key)) or entry.version == seen:
                if shared:  # Another run may write it at any time, so this is never a deadlock.
                    await changed.wait()
                else:
                    what = f"{self._caller.title} waits for the board key {key!r}"
                    await act.idle(Activity.BLOCKED, what, changed.wait)
                changed.clear()
        return entry

    def origin(self, act: Scope, author: str | None = None) -> Origin:
        number = str(self._services.lease.number)  # A pruned run's id may be used again.
        return Origin(
            run=act.run.id,
            author=author or self._caller.title,
            step=act.key,
            writer=digest(self._caller.identity, self._lane, number),
            confinement="".join(each.identity for each in _confinements(self._caller)),
            effect=self.effect_key(act.effect_key),
        )

    async def write(self, act: Scope, write: Write, *, over_own: bool = False) -> WriteResult:
        try:
            found = await self.storage.write(write)
        finally:  # A cancelled write may still go through.
            self.storage.signals.notify(self.storage.topic(write.key))
        if found and found.origin.effect == write.origin.effect:
            return self.made(act, found)
        if found and over_own and self._is_own(found, write.origin):
            return await self.write(act, replace(write, replaces=found.number))
        return WriteResult(False, _entry_of(found) if found else None)

    def made(self, act: Scope, version: Version) -> WriteResult:
        """The result of a write that went through, now or just before a crash."""
        services = self._services
        services.earlier_reads = services.earlier_reads or EarlierReads(act.run.history)
        services.earlier_reads.outdate(act, self._address, version.key)
        return WriteResult(True, _entry_of(version))

    def update_identity(self, key: str) -> str:
        """For this step's next update of the key. It is the same in every try of a retry."""
        counts, reading = self._services.updates_made, self._reading(key)
        counts[reading] += 1
        board = self._address.kind, self._address.name
        return digest(self._caller.identity, self._lane, *board, key, str(counts[reading]))

    def effect_key(self, name: str) -> str:
        return digest(name, str(self._services.lease.number))

    def _is_own(self, found: Version, origin: Origin) -> bool:
        """Whether this step wrote it: in an earlier try, or on a path that a resume has left."""
        if found.origin.writer == origin.writer:
            return True
        record = self._caller.run.history.steps.get(found.origin.step)
        if not record or found.origin.author != origin.author:
            return False
        lineage = list(record.lineage())
        return any(r.reopened_at for r in lineage) and not any(r.replayed for r in lineage)

    def _reading(self, key: str) -> Hashable:
        return self._caller.key, self._lane, self._address, key


class _Update:
    """One call of `Board.update`, which is applied once however often its step is tried.

    A later try starts from the value that the earlier one changed. If it comes to the same result,
    it writes nothing, and otherwise it replaces the earlier one's version.
    """

    def __init__(self, access: BoardAccess, key: str) -> None:
        self._key, self._identity = key, access.update_identity(key)
        self._tries: list[Version] | None = None
        """The versions that earlier tries made."""
        self._applied: Version | None = None
        """The last of them, unless the run has overwritten it since."""
        self._base: Entry[Any] | None = None
        """The value that it changed."""

    async def apply(
        self,
        access: BoardAccess,
        act: Scope,
        change: Callable[[Entry[Any] | None], str | None],
        ttl: float | None,
    ) -> WriteResult:
        """`change` gives the new value as JSON, or None to write nothing."""
        result, is_first, origin = WriteResult(False, None), True, access.origin(act)
        # The lock spares this process's writers from retrying against each other.
        async with access.storage.signals.turn(access.storage.topic(self._key)):
            while not result.made:
                entry = await self.read(access, is_first)
                if (text := change(entry)) is None:
                    return WriteResult(False, None)
                write = Write(self._key, text, entry.version if entry else 0, ttl, origin)
                result, is_first = await self.write(access, act, write, is_first), False
        return result

    async def read(self, access: BoardAccess, is_first: bool) -> Entry[Any] | None:
        """The value to change."""
        await self._load(access)
        return self._base if self._applied and is_first else await access.read(self._key)

    async def write(
        self, access: BoardAccess, act: Scope, write: Write, is_first: bool
    ) -> WriteResult:
        tries, applied = await self._load(access), self._applied
        is_redone = act.past and act.past.times_invalidated
        if tries and tries[-1].origin.step == act.key and not is_redone:  # Just before a crash.
            return access.made(act, tries[-1])
        if act.run.history.is_format_7 and (
            made := await access.storage.made_by(write.origin.effect)
        ):
            return access.made(act, made)
        if applied and is_first:
            if applied.value == write.value:
                return WriteResult(True, _entry_of(applied))
            write = replace(write, replaces=applied.number)
        origin = replace(write.origin, effect=self._effect_key(access, len(tries)))
        result = await access.write(act, replace(write, origin=origin))
        if result.made and applied and not is_first:
            reason = (
                f"an earlier try changed the board key {self._key!r} in another way, and other "
                "steps have written it since. Both changes stand."
            )
            act.report(Problem(origin.author, reason, "warning"))
        return result

    async def _load(self, access: BoardAccess) -> list[Version]:
        if self._tries is None:
            tries: list[Version] = []
            while made := await access.storage.made_by(self._effect_key(access, len(tries))):
                tries.append(made)
            if tries:
                self._find_base(tries, await access.storage.history(self._key))
            self._tries = tries
        return self._tries

    def _find_base(self, tries: list[Version], history: list[Version]) -> None:
        last, own = tries[-1], {version.number for version in tries}
        # Another run's versions in Redis have no effect key.
        later = (v.origin for v in history if v.number > last.number and v.origin.effect)
        if any(o.run == last.origin.run and not o.effect.startswith(_UPDATE_MARK) for o in later):
            return
        self._applied = last
        base = next(
            (v for v in history[::-1] if v.number < last.number and v.number not in own), None
        )
        if base and base.value is not None and (base.expires is None or base.expires > last.at):
            self._base = _entry_of(base)

    def _effect_key(self, access: BoardAccess, number: int) -> str:
        return _UPDATE_MARK + access.effect_key(f"{self._identity}/{number}")


def _as_key(key: Key[T] | str) -> Key[T]:
    if isinstance(key, Key):
        return key
    plain = copy.copy(_UNTYPED)  # Building a schema costs more than a read does.
    plain.name = require_name(key)
    return plain


def _untyped(entry: Entry[Any]) -> Entry[Any]:
    return _as_key(entry.key)._typed(entry)


def _entry_of(version: Version) -> Entry[Any]:
    """Its value is still in the stored form, which a key reads."""
    origin, deleted = version.origin, version.value is None
    value = json.loads(version.value or "null")
    return Entry(
        version.key, value, version.number, origin.author, origin.run, version.at, version.expires,
        deleted,
    )  # fmt: skip


def _confinements(scope: Scope) -> list[_Confinement]:
    """Those around a step, outermost first."""
    return list(scope.enclosing(_Confinement, across_runs=True))[::-1]


def _matches(key: str, pattern: str) -> bool:
    """Only `*` is special, because keys are often made of file names."""
    return fnmatchcase(key, re.sub(r"[\[?]", r"[\g<0>]", pattern))
