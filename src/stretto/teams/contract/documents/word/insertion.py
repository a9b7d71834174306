"""Adds whole clauses to a Word file, as tracked changes that look like their neighbours.

A new clause follows the last one at its level and takes the next number, so nothing is
renumbered and no cross-reference breaks.
"""

import re
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import product, takewhile

from stretto.teams.contract.documents.lines import CHINESE_NUMERAL, chinese, marker_of_label
from stretto.teams.contract.documents.model import Clause, Document, Edit
from stretto.teams.contract.documents.word.numbering import numeral
from stretto.teams.contract.documents.word.package import (
    Element,
    W,
    find,
    has,
    make,
    name_of,
    writable,
)
from stretto.teams.contract.documents.word.reading import WordPassage
from stretto.teams.contract.documents.word.revisions import inserted_run, revision, track_mark
from stretto.teams.contract.references import own_number

_ATTACHMENT = re.compile(
    r"(?i)\b(schedule|exhibit|annex(ure)?|appendix|attachment|addendum)\b|附[件录表]|补充协议"
)
_SIGNING = re.compile(
    r"(?i)\W{0,9}(in witness|as witness|signed (by|for|on)|executed (as|by)|signature|by:"
    r"|(the )?remainder of (this |the )?page|.{0,12}(无正文|签[署字章]页)"
    r"|[甲乙]方.{0,40}[（(](签[名字章]|[盖公]章))"
)
_NUMERAL = re.compile(rf"\d{{1,6}}|{CHINESE_NUMERAL}|\b(?:[IVXL]+|[ivxl]+|[A-Za-z])\b")
_LETTERED = ("lowerLetter", "upperLetter", "lowerRoman", "upperRoman")
_LONGEST_MARKER = 30
_AFTER_A_HEADING = re.compile(r"[ \t.:。：–—-]*")
_USUAL_SEPARATOR = {"en": ". ", "zh": "："}
_NOT_INHERITED = ("sectPr", "pPrChange", "pageBreakBefore", "ins", "del", "moveFrom", "moveTo")


@dataclass(frozen=True)
class NewClause:
    edit: Edit
    after: Element
    depth: int
    paragraphs: list[Element]


def new_clauses(
    document: Document, passages: list[WordPassage], edits: Sequence[Edit]
) -> list[NewClause]:
    """Lay them out from the file as it stands. `insert` then puts them into it."""
    outline, made = _Outline(document, passages), []
    counts: dict[int, int] = {}
    for edit in edits:
        siblings = outline.siblings(edit.clause)
        last = siblings[-1]
        counts[last.id] = counts.get(last.id, 0) + 1
        own = list(outline.passages_under(last)) or passages[-1:]
        holders = [own[-1].paragraph, *own[-1].paragraph.iterancestors(W + "tbl", W + "p")]
        depth = sum(bool(above.number) for above in outline.ancestors(last))
        marker = _next_number(_marker(document, last, own[0]), len(siblings), counts[last.id])
        # A sub-clause has a heading only where its neighbours do.
        heading = writable(edit.heading or "") if last.heading or not depth else ""
        layout = _Layout(last, own, _USUAL_SEPARATOR[document.language])
        made.append(
            NewClause(edit, holders[-1], depth, layout.paragraphs(marker, heading, edit.new))
        )
    return made


def insert(clauses: Sequence[NewClause]) -> None:
    following: dict[Element, list[Element]] = {}
    for clause in sorted(clauses, key=lambda clause: -clause.depth):
        following.setdefault(clause.after, []).extend(clause.paragraphs)
    for previous, paragraphs in following.items():
        for paragraph in reversed(paragraphs):
            previous.addnext(paragraph)
        if name_of(previous) == "p" and not has(previous, "pPr/rPr/del"):
            # As when one presses Enter, the old mark moves to the end. Otherwise LibreOffice shows
            # the next clause as renumbered, and a mark that ends a section cannot be rejected.
            _hand_on_mark(previous, paragraphs[-1])
            paragraphs = [previous, *paragraphs[:-1]]
        for paragraph in paragraphs:
            track_mark(paragraph, "ins")


@dataclass(frozen=True)
class _Outline:
    document: Document
    passages: list[WordPassage]

    def ancestors(self, clause: Clause) -> Iterator[Clause]:
        while clause.parent:
            yield (clause := self.document.clause(clause.parent))

    def siblings(self, id: int | None) -> list[Clause]:
        """The numbered series that this clause is in, or else the clause alone."""
        start = self.document.clause(id) if id else self._last_of_the_terms()
        numbered = [each for each in (start, *self.ancestors(start)) if each.number]
        if not numbered:
            return [start]
        start = numbered[0] if id else numbered[-1]
        series: list[Clause] = []
        for clause in self.document.clauses:
            if clause.parent != start.parent or _shape(clause) != _shape(start):
                continue
            if any(clause.number == each.number for each in series[:1]):  # It starts again.
                if clause.id > start.id:
                    break
                series = []
            series.append(clause)
        # Numbers may run on through later chapters.
        for clause in self.document.clauses[series[-1].id :]:
            if _shape(clause) == _shape(start) and own_number(self.document, clause):
                if not self._runs_on(series[-1], clause):
                    break
                series.append(clause)
        return series

    def passages_under(self, clause: Clause) -> Iterator[WordPassage]:
        """Those of the clause and its sub-clauses, up to any signatures."""
        later = self.document.clauses[clause.id :]
        family = [clause, *takewhile(lambda each: clause in self.ancestors(each), later)]
        opening = {each.blocks[0] for each in family if each.number and each.blocks}
        for block in sorted({block for each in family for block in each.blocks}):
            passage = self.passages[block]
            if block not in opening and _SIGNING.match(passage.text):
                return
            if passage.anchor is None:
                yield passage

    def _runs_on(self, last: Clause, clause: Clause) -> bool:
        before, after = (
            marker_of_label(own_number(self.document, each), None).parses for each in (last, clause)
        )
        steps = [
            new.path[-1] - old.path[-1]
            for old, new in product(before, after)
            if old.path and (old.style, old.path[:-1]) == (new.style, new.path[:-1])
        ]
        if clause.parent == last.parent:
            return any(step > 0 for step in steps)
        # After a list that ends at (h), the next may still start at (i).
        return 1 in steps and all(new.path[-1] != 1 for new in after)

    def _last_of_the_terms(self) -> Clause:
        """The last numbered clause before any schedule, or the last before the signatures."""
        clauses, last = self.document.clauses, None
        for clause in clauses:
            if not _ATTACHMENT.search(clause.number):
                last = clause if clause.number else last
            elif last:
                break
        unsigned = takewhile(lambda clause: not _SIGNING.match(clause.text), clauses[1:])
        return last or [clauses[0], *unsigned][-1]


@dataclass(frozen=True)
class _Layout:
    """How `model`, whose passages are `own`, is set."""

    model: Clause
    own: list[WordPassage]
    usual_separator: str

    def paragraphs(self, marker: str, heading: str, text: str) -> list[Element]:
        first, title = self.own[0], self.model.heading
        line = self.model.text.partition("\n")[0]
        separator = match[0] if (match := _AFTER_A_HEADING.match(line, len(title))) else ""
        is_alone = bool(title) and line == title + separator
        body = next(iter(self.own[1:]), first) if is_alone else first
        heading = heading.upper() if title.isupper() else heading
        opening = [inserted_run(marker, _node_at(first, 0))] if marker else []
        lines = [[inserted_run(each, _plainest(body))] for each in text.split("\n") if each.strip()]
        if heading:
            looks = _node_at(first, first.text.find(title)) if title else _node_at(first, 0)
            ending = separator if title else self.usual_separator
            opening.append(inserted_run(heading + ending, looks))
        if not (heading and is_alone):
            opening += lines.pop(0) if lines else []
        is_like_first = first.kind != "row" and (bool(heading) or not is_alone or bool(first.label))
        lead = _same_properties(first) if is_like_first else _plain_properties(body)
        rest = (make("p", _plain_properties(body), revision("ins", *runs)) for runs in lines)
        return [make("p", lead, revision("ins", *opening)), *rest]


def _shape(clause: Clause) -> str:
    return _NUMERAL.sub("#", clause.number)


def _marker(document: Document, clause: Clause, first: WordPassage) -> str:
    """Its number as it was typed, with the space after it. Empty if Word does the numbering."""
    if not clause.number or (first.label and first.kind != "row"):
        return ""
    typed = first.text[: max(first.text.find(clause.text.partition("\n")[0]), 0)]
    is_number = len(typed) <= _LONGEST_MARKER and _NUMERAL.search(typed)
    return typed if is_number else f"{own_number(document, clause)} "


def _next_number(marker: str, place: int, step: int) -> str:
    """`place` is the marker's in its series, which tells the letter (i) from the numeral."""
    if not (found := list(_NUMERAL.finditer(marker))):
        return ""
    last = found[-1]
    if last[0].isdigit():
        following = str(int(last[0]) + step).zfill(len(last[0]))
    elif not last[0].isascii():
        following = numeral((chinese(last[0]) or place) + step, "chineseCounting")
    else:
        readings = [(n, s) for s in _LETTERED for n in range(1, 90) if numeral(n, s) == last[0]]
        value, style = min(readings, key=lambda r: abs(r[0] - place), default=(place, "decimal"))
        following = numeral(value + step, style)
    return marker[: last.start()] + following + marker[last.end() :]


def _node_at(passage: WordPassage, offset: int) -> Element | None:
    for fragment in passage.fragments:
        if (offset := offset - len(fragment.text)) < 0:
            return fragment.node
    return None


def _plainest(passage: WordPassage) -> Element | None:
    """The longest run is neither a heading nor a defined term."""
    longest = max(passage.fragments, key=lambda fragment: len(fragment.text), default=None)
    return longest.node if longest and passage.kind != "heading" else None


def _same_properties(passage: WordPassage) -> Element:
    if (properties := find(passage.paragraph, "pPr")) is None:
        return make("pPr")
    copy = deepcopy(properties)
    for element in list(copy.iter(*(W + name for name in (*_NOT_INHERITED, "rPrChange")))):
        if (parent := element.getparent()) is not None:
            parent.remove(element)
    return copy


def _plain_properties(like: WordPassage) -> Element:
    def inherited(*names: str) -> list[Element]:
        found = (find(like.paragraph, f"pPr/{name}") for name in names)
        return [deepcopy(e) for e in found if e is not None and like.kind == "paragraph"]

    unnumbered = make("numPr", make("ilvl", val="0"), make("numId", val="0"))
    layout = inherited("spacing", "jc") if like.label else inherited("spacing", "ind", "jc")
    return make("pPr", *inherited("pStyle"), unnumbered, *layout, make("outlineLvl", val="9"))


def _hand_on_mark(old: Element, new: Element) -> None:
    properties = list(old.iterfind(f"{W}pPr/*"))
    before = [deepcopy(e) for e in properties if name_of(e) not in ("rPr", "sectPr", "pPrChange")]
    mark = [e for e in properties if name_of(e) in ("rPr", "sectPr")]
    for own in new[0].findall(W + "rPr"):
        new[0].remove(own)
    new[0].extend([*mark, revision("pPrChange", make("pPr", *before))])
