"""What a board holds: typed keys, and the versions of their values."""

import copy
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Generic

from pydantic import ValidationError
from typing_extensions import TypeForm, TypeVar

from stretto.coordination.arguments import require_name
from stretto.core import Schema, UsageError, explain
from stretto.core.errors import Stale
from stretto.core.values import is_exact, to_json
from stretto.store.boards import Version

T = TypeVar("T", default=Any)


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
        with self._fitting():
            return self._schema.write(value)

    def _value(self, entry: Entry[Any]) -> T:
        with self._fitting():
            value = self._schema.read(text := to_json(entry.value))
            # It may have been written under a plain name, or a key of another type.
            return self._schema.check(value) if is_exact(text) else value

    @contextmanager
    def _fitting(self) -> Iterator[None]:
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


def as_key(key: Key[T] | str) -> Key[T]:
    if isinstance(key, Key):
        return key
    untyped = copy.copy(_UNTYPED)  # Building a schema costs more than a read does.
    untyped.name = require_name(key)
    return untyped


def untyped(entry: Entry[Any]) -> Entry[Any]:
    return as_key(entry.key)._typed(entry)


def entry_of(version: Version) -> Entry[Any]:
    """Its value is still in the stored form, which a key reads."""
    origin, deleted = version.origin, version.value is None
    value = json.loads(version.value or "null")
    return Entry(
        version.key, value, version.number, origin.author, origin.run, version.at, version.expires,
        deleted,
    )  # fmt: skip


_UNTYPED: Key[Any] = Key("any", object)
