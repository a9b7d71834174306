"""`stretto graph`."""

import re
import sys

from stretto.checking.diagram import as_entity
from stretto.checking.wiring import trace
from stretto.cli.flags import (
    TargetArgument,
)
from stretto.cli.prints import users_prints
from stretto.cli.running.targets import load_target
from stretto.cli.terminal import tell

# Mermaid 11's defaults for maxEdges and maxTextSize.
MAX_EDGES, MAX_CHARACTERS = 500, 50_000


def graph(target: TargetArgument, /) -> None:
    """Print a team as a Mermaid flowchart. No step is run."""
    with users_prints("json"):
        diagram = trace(load_target(target, starts_servers=False).flow).diagram
    text = diagram.mermaid()
    if not sys.stdout.encoding.lower().startswith("utf"):
        text = re.sub(r"[^\x00-\x7f]", as_entity, text)
    print(text)
    if diagram.edge_count > MAX_EDGES or len(text) > MAX_CHARACTERS:
        tell("To draw a chart this large, Mermaid may need a higher maxEdges and maxTextSize.")
