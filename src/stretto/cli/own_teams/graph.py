"""`stretto graph`."""

import re
import sys

from stretto.checking.mermaid import as_entity, flowchart
from stretto.checking.wiring import Trace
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
        diagram = Trace(load_target(target, starts_servers=False).flow).diagram
    text = flowchart(diagram)
    if not sys.stdout.encoding.lower().startswith("utf"):
        text = re.sub(r"[^\x00-\x7f]", as_entity, text)
    print(text)
    if len(diagram.edges) > MAX_EDGES or len(text) > MAX_CHARACTERS:
        tell("To draw a chart this large, Mermaid may need a higher maxEdges and maxTextSize.")
