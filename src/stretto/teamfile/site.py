"""`Site`: a place in a team file, from which names resolve and errors are reported."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from stretto.agents import Registry
from stretto.coordination import Rule
from stretto.core import Step, UsageError
from stretto.documents.yaml_file import YamlFile, likely
from stretto.models.model import Model
from stretto.teamfile.modules import Modules
from stretto.teamfile.sections import Section, diagnose

S = TypeVar("S", bound=Section)

MAX_NAME_BYTES = 255
_REFERENCE = re.compile(r"(.+\.py)(?::\s*(.*))?", re.IGNORECASE)


class Located(UsageError):
    """An error that gives its file and line already."""


@dataclass
class Declarations:
    """What the file has declared so far, for its other parts to name."""

    modules: Modules = field(default_factory=Modules)
    models: dict[str, Model] = field(default_factory=dict)
    agents: dict[str, Step[Any, Any]] = field(default_factory=dict)
    registry: Registry = field(default_factory=Registry)
    rules: list[Rule] = field(default_factory=list)
    default_rules: bool = True
    starts_servers: bool = True
    """False where the team is only checked or drawn, which needs no key."""


@dataclass(frozen=True)
class Site:
    file: YamlFile
    declared: Declarations
    place: tuple[str | int, ...] = ()

    def at(self, *keys: str | int) -> "Site":
        return replace(self, place=(*self.place, *keys))

    def error(self, message: str) -> Located:
        return Located(str(self.file.error(self.place, message)))

    @contextmanager
    def blamed(self, fix: str = "") -> Iterator[None]:
        """Report here what the library refuses in the block."""
        try:
            yield
        except Located:
            raise
        except UsageError as error:
            raise self.error(f"{str(error).rstrip('.')}. {fix}" if fix else str(error)) from None
        except RecursionError:
            raise self.error("this is nested too deeply. Simplify it.") from None

    def read(self, section: type[S], value: object) -> S:
        try:
            return section.model_validate(value)
        except ValidationError as error:
            place, message = diagnose(error, section, value)
            raise self.at(*place).error(message) from None

    def path(self, written: str) -> Path:
        if re.search(r"[\0-\x1f]", written):
            raise self.error("this path holds a control character. Write it with / and not \\.")
        if any(len(part.encode()) > MAX_NAME_BYTES for part in written.split("/")):
            raise self.error("this is too long to be a path. Give a file's name.")
        # A file that was written on Windows works elsewhere too.
        return self.file.path.parent / written.replace("\\", "/")

    def imported(self, reference: str) -> Any:
        """What `file.py:name` names."""
        if not (match := _REFERENCE.fullmatch(reference)):
            raise self.error("name something in a Python file here, as file.py:name.")
        path, name = self.path(match[1]), match[2]
        with self.blamed():
            names = vars(self.declared.modules.load(path))
        if name not in names:
            fault = f"{path} has no {name!r}." if name else f"write {match[1]}:NAME."
            public = [known for known in names if not known.startswith("_")]
            raise self.error(f"{fault} {likely(name or '', public)}")
        return names[name]

    def function(self, reference: str) -> Callable[..., Any]:
        function: Callable[..., Any] = self.imported(reference)
        if not callable(function):
            raise self.error(f"{reference} is not a function. Name one that is.")
        return function

    def agent(self, name: str) -> Step[Any, Any]:
        if name not in self.declared.agents:
            fix = likely(name, list(self.declared.agents))
            if name in self.declared.registry:
                fix = "To give work to a role or a capability, write {role: …} or {capability: …}."
            elif re.search(r",|>>|->", name):
                fix = "For one after the other, write a list, as [one, two]."
            raise self.error(f"no agent is called {name!r}. {fix}")
        return self.declared.agents[name]


def is_reference(text: str) -> bool:
    return _REFERENCE.fullmatch(text) is not None
