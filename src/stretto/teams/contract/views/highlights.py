"""Cuts a clause and an amendment into the stretches that a page marks."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from stretto.teams.contract.documents.differences import common_ends
from stretto.teams.contract.documents.model import Clause
from stretto.teams.contract.report import Amendment, Finding

_TOKEN = re.compile(r"[A-Za-z]+|\d+|.", re.DOTALL)


@dataclass(frozen=True)
class Stretch:
    text: str
    mark: str | None
    is_heading: bool


@dataclass(frozen=True)
class Change:
    before: str
    removed: str
    added: str
    after: str


def quotes_of(finding: Finding) -> list[tuple[str, str]]:
    """Each is marked with its point's severity."""
    return [(point.quote, point.severity) for point in finding.points]


def paragraphs(clause: Clause, quotes: Sequence[tuple[str, str]]) -> list[list[Stretch]]:
    """`quotes` pairs each with its mark. Where they overlap, the earlier one's shows."""
    text = clause.text
    spans = [(at, at + len(q), mark) for q, mark in quotes if q and (at := text.find(q)) >= 0]
    cuts = {0, len(clause.heading), len(text), *(cut for span in spans for cut in span[:2])}
    lines: list[list[Stretch]] = [[]]
    for start, end in pairwise(sorted(cuts)):
        mark = next((mark for first, last, mark in spans if first <= start < last), None)
        for position, part in enumerate(text[start:end].split("\n")):
            if position:
                lines.append([])
            if part:
                lines[-1].append(Stretch(part, mark, is_heading=start < len(clause.heading)))
    return list(filter(None, lines))


def change_in(amendment: Amendment) -> Change:
    """The words that it keeps at either end are not shown as changed."""
    old, new = _TOKEN.findall(amendment.old), _TOKEN.findall(amendment.new)
    head, tail = common_ends(old, new)
    return Change(
        before="".join(old[:head]),
        removed="".join(old[head : len(old) - tail]),
        added="".join(new[head : len(new) - tail]),
        after="".join(old[len(old) - tail :]),
    )
