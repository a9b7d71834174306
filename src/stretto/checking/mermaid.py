"""A flow's diagram as a Mermaid flowchart."""

import re

from stretto.core.wiring import Diagram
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
_BRACKETS = {
    "agent": ("(", ")"),
    "code": ("[", "]"),
    "person": ("[/", "/]"),
    "choice": ("{", "}"),
    "board": ("[(", ")]"),
    "point": ("([", "])"),
}


def flowchart(diagram: Diagram) -> str:
    """Ids are generated, so that a name is only ever a label."""
    lines, depth = ["flowchart TD"], 1
    for number, (shape, text) in enumerate(diagram.items):
        if shape == "box":
            line = f"subgraph n{number} [{_quoted(text)}]"
        elif shape == "end":
            line, depth = "end", depth - 1
        else:
            line = f"n{number}{_quoted(text).join(_BRACKETS[shape])}"
        lines.append("  " * depth + line)
        depth += shape == "box"
    # Edges come last: one written inside a box would pull both of its ends into the box.
    for arrow, head in diagram.edges:
        label = f"|{_quoted(arrow.label)}|" if arrow.label else ""
        lines.append(f"  n{arrow.tail} {'-.->' if arrow.dashed else '-->'}{label} n{head}")
    return "\n".join(lines)


def as_entity(match: re.Match[str]) -> str:
    return f"#{ord(match[0])};"


def _quoted(text: str) -> str:
    lines = (line for line in printable(text).split("\n") if line)
    label = "<br>".join(_SYNTAX.sub(as_entity, line) for line in lines)
    return f'"{label or "#32;"}"'
