"""`McpServer`: a program that offers tools over standard input and output."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from importlib.util import find_spec
from pathlib import Path

from stretto.agents.tools.tool import TIMEOUT_SECONDS, require_timeout
from stretto.core import UsageError

_SCRIPTS = (".py", ".js", ".mjs", ".ts")


@dataclass(frozen=True, eq=False)
class McpServer:
    """The tools of an MCP server, or `only` those named. It is started on first use.

    `effects` and `approval` are true or false of every tool, or name the tools that they are true
    of. By default a tool has effects unless the server marks it as read-only. The server's
    environment is `env` and a few basics such as PATH, and so has no keys of yours.
    """

    command: str | os.PathLike[str]
    args: Sequence[str | os.PathLike[str]] = ()
    _: KW_ONLY
    env: Mapping[str, str] | None = field(default=None, repr=False)
    cwd: str | os.PathLike[str] | None = None
    only: Collection[str] | None = None
    effects: bool | Collection[str] | None = None
    approval: bool | Collection[str] = False
    timeout_seconds: float = TIMEOUT_SECONDS

    def __post_init__(self) -> None:
        if isinstance(self.args, str) or not all(
            isinstance(word, str | os.PathLike) for word in (self.command, *self.args)
        ):
            raise UsageError(
                'Give an MCP server a program and a list: McpServer("python", ["notes.py"])'
            )
        for option in ("only", "effects", "approval"):
            if isinstance(names := getattr(self, option), str):
                raise UsageError(f"Give {self} a list of names: {option}=[{names!r}]")
        if self.only is not None and not self.only:
            raise UsageError(f"`only` names no tool of {self}. Leave it out to have them all.")
        if not all(isinstance(text, str) for pair in (self.env or {}).items() for text in pair):
            raise UsageError(f"Each name and value in the env of {self} must be text.")
        require_timeout(str(self), self.timeout_seconds)
        if find_spec("mcp") is None:
            raise UsageError(
                "MCP servers need the mcp extra. In your clone of Stretto, run: "
                "pip install '.[mcp]'"
            )

    def __str__(self) -> str:
        """With no argument but a script, because the others may hold a password."""
        program, *rest = (Path(word).name for word in self.command_line)
        scripts = [word for word in rest if word.lower().endswith(_SCRIPTS)]
        return f"the MCP server {next(iter(scripts), program)}"

    @property
    def command_line(self) -> tuple[str, ...]:
        return (os.fspath(self.command), *(os.fspath(word) for word in self.args))
