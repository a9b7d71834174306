"""CUAD's contracts, with the lawyers' spans mapped to the clauses that they overlap."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from stretto.teams.contract import Document, read_document

# Every topic of the commercial playbook that CUAD has a category for.
CATEGORIES = {
    "liability_cap": "Cap On Liability",
    "uncapped_liability": "Uncapped Liability",
    "termination_for_convenience": "Termination For Convenience",
    "renewal": "Renewal Term",
    "renewal_notice": "Notice Period To Terminate Renewal",
    "assignment": "Anti-Assignment",
    "change_of_control": "Change Of Control",
    "exclusivity": "Exclusivity",
    "non_compete": "Non-Compete",
    "non_solicit": "No-Solicit Of Employees",
    "ip_ownership": "Ip Ownership Assignment",
    "licence": "License Grant",
    "penalties": "Liquidated Damages",
    "audit": "Audit Rights",
    "insurance": "Insurance",
    "minimum_commitment": "Minimum Commitment",
    "governing_law": "Governing Law",
}
_ANCHOR = 24

Reported = Collection[tuple[str, int]]
"""Topics, each with the id of a clause."""


@dataclass(frozen=True)
class Score:
    right: int = 0
    reported: int = 0
    found: int = 0
    labelled: int = 0

    def __add__(self, other: "Score") -> "Score":
        return Score(*map(sum, zip(vars(self).values(), vars(other).values(), strict=True)))

    @property
    def precision(self) -> float:
        return self.right / max(self.reported, 1)

    @property
    def recall(self) -> float:
        return self.found / max(self.labelled, 1)

    @property
    def f1(self) -> float:
        return 2 * self.precision * self.recall / (self.precision + self.recall or 1)


@dataclass(frozen=True)
class Labelled:
    name: str
    document: Document
    spans: tuple[tuple[str, frozenset[int]], ...]
    """Each span's topic, and the clauses that it overlaps."""

    def score(self, reported: Reported, topics: Collection[str] = CATEGORIES) -> Score:
        spans = [(topic, clauses) for topic, clauses in self.spans if topic in topics]
        claims = {(topic, clause) for topic, clause in reported if topic in topics}
        true = {(topic, clause) for topic, clauses in spans for clause in clauses}
        found = sum(any((topic, id) in claims for id in clauses) for topic, clauses in spans)
        return Score(len(claims & true), len(claims), found, len(spans))


def contracts(folder: Path) -> list[Labelled]:
    """The shortest first."""
    rows = map(json.loads, (folder / "labels.jsonl").read_text("utf-8").splitlines())
    rows = sorted(rows, key=lambda row: (folder / row["file"]).stat().st_size)
    return [_labelled(row, folder / row["file"]) for row in rows]


def _labelled(row: dict, path: Path) -> Labelled:
    document = read_document(path)
    extents = list(_extents(document, path.read_text("utf-8")))
    spans = [
        (topic, frozenset(id for id, extent in extents if _overlaps(extent, span["ranges"])))
        for topic, category in CATEGORIES.items()
        for span in row["labels"][category]["clauses"]
    ]
    return Labelled(row["id"], document, tuple(spans))


def _overlaps(extent: range, ranges: list[list[int]]) -> bool:
    return any(start < extent.stop and extent.start < end for start, end in ranges)


def _extents(document: Document, text: str) -> Iterator[tuple[int, range]]:
    """Where each clause lies in the file. It goes piece by piece, to pass over page numbers."""
    places = [match.start() for match in re.finditer(r"\S", text)]
    bare, cursor = re.sub(r"\s", "", text), 0
    for clause in document.clauses:
        wanted, first = re.sub(r"\s", "", clause.text), None
        for start in range(0, len(wanted), _ANCHOR):
            piece = wanted[start : start + _ANCHOR]
            if (at := bare.find(piece, cursor, cursor + 30 * _ANCHOR)) >= 0:
                first, cursor = at if first is None else first, at + len(piece)
        if first is not None:
            yield clause.id, range(places[first], places[cursor - 1] + 1)
