"""Reads a Word file with its tracked changes left open: who inserted or deleted which words."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from docx.opc.part import XmlPart
from docx.oxml.ns import qn

from stretto.teams.contract.documents.model import Clause, Markup, Stretch
from stretto.teams.contract.documents.word.package import (
    Element,
    W,
    WordFile,
    find,
    name_of,
    open_word,
    switch,
)
from stretto.teams.contract.documents.word.reading import (
    CELL_SEPARATOR,
    Fragment,
    WordPassage,
    WordReader,
    shown,
)

_INSERTIONS = ("ins", "moveTo", "cellIns")
_DELETIONS = ("del", "moveFrom", "cellDel")
_REVIVED = "revived"
"""What a deletion is renamed to, so that the reader takes its text."""
_PROPERTIES = {"tr": "trPr", "tc": "tcPr"}
_NUMBER = re.compile(
    r"\s*(?:(?i:section|article|clause) [\dIVXL.]+|\d+(?:\.\d+)+\.?|\d+[.)、．]|[(（]\w{1,4}[)）]"
    r"|[a-z]{1,4}[.)](?=\s)|第.{1,6}?[条章节]|[一二三四五六七八九十]+、)"
)
_PAGE_FIELD = re.compile(r"\s*(?:PAGE|NUMPAGES|SECTIONPAGES|DATE|TIME|SAVEDATE|FILENAME)\b")

_Owners = list[tuple[int, bool]]
"""For each character, its clause and whether it is of that clause's number."""


def read_markup(data: bytes, name: str, clauses: Sequence[Clause]) -> Markup:
    file = open_word(data, name)
    margins = list(_shown_margins(file))
    stories = [file.body, *file.parts("footnotes"), *file.parts("endnotes")]
    marks = [mark for story in stories for mark in _marks_in(story)]
    passages = WordReader(file).passages()
    # A clause's text has the automatic numbers of its table, and does not say which they are.
    is_needed = marks or any(_is_label(f) for passage in passages for f in passage.fragments)
    owners = _owners(passages, clauses) if is_needed else {}
    every = [*marks, *(mark for margin in margins for mark in _marks_in(margin))]
    every.sort(key=lambda mark: mark.get(W + "date", ""))
    for story in (*stories, *margins):
        for mark in list(story.iter(*(W + each for each in _DELETIONS))):
            mark.tag = W + _REVIVED
        for text in list(story.iter(W + "delText", W + "delInstrText")):
            text.tag = W + ("t" if name_of(text) == "delText" else "instrText")
    lines = (tuple(_joined(_margin(p))) for margin in margins for p in margin.iter(W + "p"))
    return Markup(
        body=tuple(_joined(_body(WordReader(file).passages(), owners))) if is_needed else (),
        margins=tuple(dict.fromkeys(line for line in lines if any(s.text.strip() for s in line))),
        authors=tuple(dict.fromkeys(mark.get(W + "author", "") for mark in reversed(every))),
    )


def _shown_margins(file: WordFile) -> Iterator[Element]:
    """A file can keep a header for first or even pages that it never shows, and saving drops it."""
    is_used = {"even": switch(file.part("settings"), "evenAndOddHeaders"), "first": False}
    dormant: dict[Element, bool] = {}
    for section in reversed(list(file.body.iter(W + "sectPr"))):
        # A later section inherits what it does not set.
        is_used["first"] = is_used["first"] or switch(section, "titlePg")
        for reference in section.iterchildren(W + "headerReference", W + "footerReference"):
            if isinstance(part := file.main.related_parts.get(reference.get(qn("r:id"))), XmlPart):
                is_off = not is_used.get(reference.get(W + "type", ""), True)
                dormant[part.element] = dormant.get(part.element, True) and is_off
    return (e for e in (*file.parts("header"), *file.parts("footer")) if not dormant.get(e))


def _marks_in(story: Element) -> Iterator[Element]:
    return story.iter(*(W + name for name in (*_INSERTIONS, *_DELETIONS)))


def _is_label(fragment: Fragment) -> bool:
    return fragment.node is None and fragment.text not in (" ", CELL_SEPARATOR)


def _owners(passages: Sequence[WordPassage], clauses: Sequence[Clause]) -> dict[Element, _Owners]:
    """By node, for the text that stands when the changes are accepted."""
    texts = [passage.text for passage in passages]
    owners: list[_Owners] = [[] for _ in passages]
    # From the end, since what precedes a clause in its block is a number or another clause.
    for clause in reversed(clauses):
        lines = clause.text.split("\n")
        for before, block in reversed(list(enumerate(clause.blocks))):
            owners[block] = owners[block] or [(clause.id, False)] * len(texts[block])
            while lines and lines[-1] and (start := texts[block].rfind(lines[-1])) >= 0:
                end = start + len(lines.pop())
                owners[block][:end] = [(clause.id, at < start) for at in range(end)]
                texts[block] = texts[block][:start]
                if len(lines) <= before:
                    break
    by_node, last = {}, (clauses[0].id, True)
    for passage, own in zip(passages, owners, strict=True):
        own = own or [(last[0], True)] * len(passage.text)
        last, offset = own[-1] if own else last, 0
        for fragment in passage.fragments:
            if fragment.node is not None:
                by_node[fragment.node] = own[offset : offset + len(fragment.text)]
            offset += len(fragment.text)
    return by_node


def _body(passages: Iterable[WordPassage], owners: dict[Element, _Owners]) -> Iterator[Stretch]:
    clause = 1
    for passage in passages:
        live = (
            own for f in passage.fragments if f.node is not None and (own := owners.get(f.node))
        )
        clause = next(live, [(clause, False)])[0][0]
        is_opening = True
        for fragment in passage.fragments:
            text, node = fragment.text, fragment.node
            stretch = Stretch(text, clause, *_authors(node, passage.anchor), _is_label(fragment))
            if node is not None and (own := owners.get(node)):
                for (clause, is_number), group in groupby(own):
                    length = len(list(group))
                    yield replace(stretch, text=text[:length], clause=clause, is_number=is_number)
                    is_opening, text = is_opening and is_number, text[length:]
            elif is_opening and stretch.deleted_by is not None:
                # No clause holds deleted text, so nothing else has told its number from it.
                number = match[0] if (match := _NUMBER.match(text)) else ""
                number = text if re.fullmatch(r"[\d.\s]{1,6}", text) else number
                yield replace(stretch, text=number, is_number=True)
                yield replace(stretch, text=text[len(number) :])
                is_opening = number == text
            else:
                yield stretch
        yield Stretch("\n", clause)


def _margin(paragraph: Element) -> Iterator[Stretch]:
    """Without the fields that a word processor fills in afresh, such as the page's number."""
    is_filled = False
    for node in shown(paragraph, "t", "tab", "instrText", "fldChar", "txbxContent"):
        simple = (field.get(W + "instr", "") for field in node.iterancestors(W + "fldSimple"))
        match name_of(node):
            case "instrText":
                is_filled = is_filled or bool(_PAGE_FIELD.match(node.text or ""))
            case "fldChar":
                is_filled = is_filled and node.get(W + "fldCharType") != "end"
            case "t" | "tab" if not is_filled and not any(map(_PAGE_FIELD.match, simple)):
                yield Stretch(node.text or " ", None, *_authors(node))


def _authors(*nodes: Element | None) -> tuple[str | None, str | None]:
    """Who inserted it and who deleted it, with its run, its cell, its row or its note."""
    inserter = deleter = None
    for above in (each for node in nodes if node is not None for each in node.iterancestors()):
        properties = (
            find(above, _PROPERTIES[name]) if (name := name_of(above)) in _PROPERTIES else None
        )
        for mark in [above] if properties is None else properties:
            if name_of(mark) in _INSERTIONS and inserter is None:
                inserter = mark.get(W + "author", "")
            elif name_of(mark) == _REVIVED and deleter is None:
                deleter = mark.get(W + "author", "")
    return inserter, deleter


def _joined(stretches: Iterable[Stretch]) -> Iterator[Stretch]:
    """Word cuts a phrase into runs at will. A line's end stays a stretch of its own."""
    filled = (stretch for stretch in stretches if stretch.text)
    for (blank, _), group in groupby(filled, lambda s: (replace(s, text=""), s.text == "\n")):
        yield replace(blank, text="".join(stretch.text for stretch in group))
