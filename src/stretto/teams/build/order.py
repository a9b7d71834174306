"""What the team is asked to do."""

import re
from dataclasses import dataclass, field
from typing import ClassVar

from stretto.sandbox import Limits, Sandbox

MAX_REQUIREMENT_BYTES = 1_000_000
_PYTEST_ALONE = re.compile(r"(cd \S+ *&& *)?(\S*python\S* -m )?pytest\b[^;&|\n]*")


@dataclass(frozen=True, kw_only=True)
class Commands:
    """Shell lines, run in the sandbox. What is not given is found in the project."""

    setup: str | None = None
    lint: str | None = None
    build: str | None = None
    test: str | None = None

    @property
    def are_given(self) -> bool:
        """Whether any but set-up is, which may use any of the project's tools."""
        return bool(self.lint or self.build or self.test)

    @property
    def test_words(self) -> set[str]:
        """Among them is any script that the test command runs."""
        return {word.strip("\"';").removeprefix("./") for word in (self.test or "").split()}

    @property
    def tests_with_pytest_alone(self) -> bool:
        return self.test is None or bool(_PYTEST_ALONE.fullmatch(self.test.strip()))


@dataclass(frozen=True, kw_only=True)
class Order:
    requirement: str
    repository: str
    """A git repository, or an empty folder."""
    branch: str | None = None
    """The new branch. By default, `stretto/` and the run's id."""
    follows: str | None = None
    """An earlier build to continue: its run's id, or its branch."""
    commands: Commands = field(default_factory=Commands)
    sandbox: Sandbox = field(default_factory=Sandbox)
    limits: Limits = field(default_factory=Limits)
    yes: bool = False
    """Ask nothing: record assumptions, and fail where a person would have to decide."""
    allow: tuple[str, ...] = ()
    """The packages, or the manifests, that may be added to without asking."""
    rounds: int = 4
    """How often a task's code may be repaired before a person is asked."""

    why_local: ClassVar[str] = (
        "it runs commands in a repository on this machine. Start it with stretto build, or name "
        "the repository: stretto serve build --repo FOLDER"
    )

    @property
    def place(self) -> tuple[object, ...]:
        """Where it runs what, which no caller of a server may choose."""
        return self.repository, self.commands, self.sandbox, self.limits
