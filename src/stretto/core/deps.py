"""A run's deps, which are stored with it, and its resources, which never are."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated, Any, Self

from pydantic import Field, PydanticUserError, ValidationError

from stretto.core import exact
from stretto.core.errors import PermanentError, UsageError
from stretto.core.values import ANY, canonical, digest, explain, schema_of, shown, variant

MAX_DEPS_CHARACTERS = 100_000

_AS_A_RESOURCE = (
    "Keep only data in deps. Give a secret or a live handle as Runtime(resources=[db]), and read "
    "it with context().resource(Database)."
)


@dataclass(frozen=True)
class StoredDeps:
    text: str
    digest: str
    """The same for equal values of one class."""
    kind: str = ""
    """The name of their class."""
    given: Annotated[Any, Field(exclude=True)] = field(default=None, compare=False, repr=False)
    """The value itself, in the process that was given it."""

    @property
    def shown(self) -> str:
        return shown(self.text)

    @property
    def plain(self) -> Any:
        return json.loads(self.shown)

    def are_for_same_user(self, earlier: "StoredDeps") -> bool:
        """By their class's `==`, so that it is the class that says which fields may change."""
        if canonical(self.plain) == canonical(earlier.plain):
            return True
        # A Guest with no fields would be equal to any deps that were read as one.
        if self.given is None or self.kind != earlier.kind:
            return False
        for text in (earlier.text, earlier.shown):  # The second, if the class has moved.
            with suppress(ValidationError, PydanticUserError):
                before = schema_of(type(self.given)).read(text)
                return canonical(before) == canonical(self.given) or bool(before == self.given)
        return False

    @classmethod
    def of(cls, deps: object) -> Self:
        if isinstance(deps, cls):
            return deps
        try:
            exact.encode(deps)  # First, because writing an open file as JSON would read it.
            text, kind = ANY.dump(deps), type(deps).__name__
            stored = cls(text, digest(canonical(deps), variant(deps)), kind, deps)
        except exact.Inexact as loss:
            place = ".".join(map(str, ("deps", *loss.path)))
            what = "a secret" if loss.reason == exact.NO_SECRETS else "not data"
            raise UsageError(f"Deps are stored, and {place} is {what}. {_AS_A_RESOURCE}") from None
        except ValidationError as error:
            reason = explain(error)
            raise UsageError(f"The deps cannot be stored: {reason}. {_AS_A_RESOURCE}") from None
        except RecursionError:
            raise UsageError("The deps are nested too deeply, or contain themselves.") from None
        if len(stored.text) > MAX_DEPS_CHARACTERS:
            raise UsageError(
                f"The deps are over {MAX_DEPS_CHARACTERS:,} characters as JSON. Keep ids in them, "
                "and look the rest up through a resource."
            )
        return stored


@dataclass(frozen=True)
class Dependencies:
    """What a run's steps get from `context().deps` and `context().resource`."""

    stored: StoredDeps | None
    resources: Sequence[Sequence[object]]
    """In groups: those of its runtime, of its team, and of the run that it is nested in."""

    def deps(self, kind: Any) -> Any:
        name = _name_of(kind)
        if not self.stored:
            raise PermanentError(
                f"the run has no deps. Start a new run with deps={name}(...), or with --deps"
            )
        try:
            return schema_of(kind).read(self.stored.text)
        except ValidationError as error:
            raise PermanentError(f"the run's deps are no {name}: {explain(error)}") from None

    def resource(self, kind: Callable[..., Any]) -> Any:
        name = _name_of(kind)
        for group in self.resources:
            try:
                found = [each for each in group if isinstance(each, kind)]  # type: ignore[arg-type]
            except TypeError:
                raise UsageError(
                    f"a resource is found by its class, and isinstance() does not take {name}"
                ) from None
            if len(found) > 1:
                raise PermanentError(
                    f"{len(found)} resources are a {name}. Wrap each in a class of its own"
                )
            if found:
                return found[0]
        raise PermanentError(
            f"no resource is a {name}. Give one with Runtime(resources=[...]), or on a fleet with "
            "Worker(resources=[...]), then resume the run"
        )


def require_resources(resources: object) -> tuple[object, ...]:
    if not isinstance(resources, list | tuple):
        raise UsageError("Give the resources as a list: resources=[db]")
    if classes := [each.__name__ for each in resources if isinstance(each, type)]:
        raise UsageError(f"A resource is an object, not its class: resources=[{classes[0]}(...)]")
    return tuple(resources)


def _name_of(kind: object) -> str:
    return getattr(kind, "__name__", None) or f"{kind!r:.80}"
