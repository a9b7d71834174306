"""A flowchart, and its text in Mermaid."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum

from stretto.documents.printing import printable

# Mermaid reads a label as Markdown and HTML even in quotes, and `direction LR` anywhere in a line.
_SYNTAX = re.compile(
    r"""
    [^\w ,.?()-]
    | (?<![^\W_])[_-] | [_-](?![^\W_])
    | (?<!\d)\. | \.(?!\d)
    | (?<=\d)\) | (?<=direction)[ ] | ^[ ]
    """,
    re.VERBOSE,
)


class Figure(Enum):
    """By the brackets that draw it."""

    AGENT = "(", ")"
    CODE = "[", "]"
    PERSON = "[/", "/]"
    CHOICE = "{", "}"
    BOARD = "[(", ")]"
    POINT = "([", "])"


@dataclass(frozen=True)
class Arrow:
    """An edge that has yet to be given its head."""

    tail: str
    label: str = ""
    dashed: bool = False


class Diagram:
    """Ids are generated, so that a name is only ever a label."""

    def __init__(self) -> None:
        self._nodes: list[str] = []
        self._edges: dict[str, None] = {}
        self._depth = 1

    @property
    def edge_count(self) -> int:
        return len(self._edges)

    def node(self, figure: Figure, *lines: str) -> str:
        node_id, (opening, closing) = f"n{len(self._nodes)}", figure.value
        self._write(f"{node_id}{opening}{_quoted(*lines)}{closing}")
        return node_id

    @contextmanager
    def box(self, title: str) -> Iterator[None]:
        self._write(f"subgraph n{len(self._nodes)} [{_quoted(title)}]")
        self._depth += 1
        yield
        self._depth -= 1
        self._write("end")

    def connect(self, arrow: Arrow, head: str) -> None:
        label = f"|{_quoted(arrow.label)}|" if arrow.label else ""
        self._edges[f"  {arrow.tail} {'-.->' if arrow.dashed else '-->'}{label} {head}"] = None

    def mermaid(self) -> str:
        # Edges come last: one written inside a box would pull both of its ends into the box.
        return "\n".join(["flowchart TD", *self._nodes, *self._edges])

    def _write(self, line: str) -> None:
        self._nodes.append("  " * self._depth + line)


def as_entity(match: re.Match[str]) -> str:
    return f"#{ord(match[0])};"


def _quoted(*texts: str) -> str:
    lines = (line for text in texts for line in printable(text).split("\n") if line)
    label = "<br>".join(_SYNTAX.sub(as_entity, line) for line in lines)
    return f'"{label or "#32;"}"'
