"""One step's access to one board: its journaled acts, and what it has read."""

import re
from collections.abc import Awaitable, Callable, Coroutine, Hashable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any, Literal, TypeVar

from stretto.coordination.entries import Entry, entry_of
from stretto.coordination.services import Coordination
from stretto.coordination.storage import Storage, StoredBoard
from stretto.core import Problem, RunRefused, Schema, UsageError
from stretto.core.journal import READ
from stretto.core.scope import Activity, Scope, current_scope
from stretto.core.steps import Operation
from stretto.core.values import digest
from stretto.store.boards import Origin, Place, Version, Write

T = TypeVar("T")


@dataclass(frozen=True)
class Confinement:
    """What a confined step provides to the steps inside it."""

    identity: str
    patterns: tuple[str, ...]


def confinements(scope: Scope) -> list[Confinement]:
    """Those around a step, outermost first."""
    return list(scope.enclosing(Confinement, across_runs=True))[::-1]


@dataclass(frozen=True)
class Address:
    kind: Literal["run", "section", "shared"] = "run"
    name: str = ""


@dataclass(frozen=True)
class Attempt:
    """How a write went: `entry` is the version that it made, or else the one in its way."""

    made: bool
    entry: Entry[Any] | None


class Access:
    storage: Storage
    """Set when an act begins. One that is replayed needs none."""

    def __init__(self, address: Address) -> None:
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
                await self._copy_if_rehearsing()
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

    async def _copy_if_rehearsing(self) -> None:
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
        for each in () if self._address.kind == "section" else confinements(self._caller):
            if not any(_matches(key, pattern) for pattern in each.patterns):
                allowed = ", ".join(each.patterns) or "no keys"
                raise UsageError(f"it may not write {key!r}, as it is confined to {allowed}")

    async def read(self, key: str) -> Entry[Any] | None:
        version = await self.storage.read(key)
        return entry_of(version) if version else None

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
            confinement="".join(each.identity for each in confinements(self._caller)),
            effect=digest(act.effect_key, number),
        )

    async def write(self, write: Write, *, over_own: bool = False) -> Attempt:
        try:
            found = await self.storage.write(write)
        finally:  # A cancelled write may still go through.
            self.storage.signals.notify(self.storage.topic(write.key))
        if found and found.origin.effect == write.origin.effect:
            return Attempt(True, entry_of(found))
        if found and over_own and self._is_own(found, write.origin):
            return await self.write(replace(write, replaces=found.number))
        return Attempt(False, entry_of(found) if found else None)

    async def update(
        self,
        key: str,
        origin: Origin,
        change: Callable[[Entry[Any] | None], str | None],
        ttl: float | None,
    ) -> Attempt:
        """`change` gives the new value as JSON, or None to write nothing."""
        # The lock spares this process's writers from retrying against each other.
        async with self.storage.signals.turn(self.storage.topic(key)):
            if made := await self.storage.made_by(origin.effect):
                return Attempt(True, entry_of(made))
            attempt = Attempt(False, None)
            while not attempt.made:
                entry = await self.read(key)
                if (text := change(entry)) is None:
                    return Attempt(False, None)
                replaces = entry.version if entry else 0
                attempt = await self.write(Write(key, text, replaces, ttl, origin))
            return attempt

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


def _matches(key: str, pattern: str) -> bool:
    """Only `*` is special, because keys are often made of file names."""
    return fnmatchcase(key, re.sub(r"[\[?]", r"[\g<0>]", pattern))
