"""A line of the table that `make bench` prints."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    case: str
    stretto: str
    peer: str
    """What it is measured against, such as "1.8 s" for LangGraph or "0.9 ms (openai SDK)"."""
    result: str
    target: str
    is_met: bool
    times_better: float | None = None
    """Than LangGraph. The chart shows the rows that have this."""


def print_table(rows: Iterable[Row]) -> list[Row]:
    """Each row as soon as it is measured, since all of them take many minutes."""
    print("| Case | Stretto | Against | Result | Target |\n|---|---|---|---|---|")
    printed = []
    for row in rows:
        target = row.target if row.is_met else f"{row.target}: **missed**"
        print(f"| {row.case} | {row.stretto} | {row.peer} | {row.result} | {target} |", flush=True)
        printed.append(row)
    return printed
