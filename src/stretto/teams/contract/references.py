"""What a clause leans on: the headings above it, the clauses that it cites, and definitions."""

import re
from collections.abc import Iterator
from functools import cache

from stretto.teams.contract.documents.lines import CHINESE_NUMERAL, chinese
from stretto.teams.contract.documents.model import Clause, Document
from stretto.teams.contract.search import sentences

MAX_RELATED = 12
_LEAD_IN = 300
_LONGEST_TERM = 5
_DEFINITION = re.compile(
    r"[\"“]([^\"“”\n]{2,50}?) ?[\"”] ?(?:[)）]|means|shall mean|has the meaning|，?(?:是|系)?指)"
)
_KIND = r"(?:sections?|clauses?|articles?|paragraphs?|§)"
_CITATION = re.compile(
    rf"{_KIND} ?((?:\d+(?:\.\d+)*|[IVXL]+\b)(?: ?\(\w{{1,4}}\))*)"
    rf"|(第(?:{CHINESE_NUMERAL}|[\d.]{{1,8}})条|(?:exhibit|schedule|annex|appendix) \w{{1,3}}\b)",
    re.IGNORECASE,
)
_WORD = re.compile(r"[\w'-]+", re.ASCII)


class References:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._numbered: dict[str, Clause] = {}
        self._children: dict[int | None, list[Clause]] = {}
        self._defined: dict[str, tuple[int, str]] = {}
        for clause in document.clauses:
            self._numbered.setdefault(_bare(clause.number), clause)
            self._children.setdefault(clause.parent, []).append(clause)
            for sentence in sentences(clause.text):
                for term in _DEFINITION.findall(sentence):
                    self._defined.setdefault(term, (clause.id, sentence))
        self._lengths = {len(term) for term in self._defined if not term.isascii()}
        self._used_by = cache(self._find_used_by)  # Each specialist asks about the same text.

    def lead_in(self, clause: Clause) -> str:
        """What a sub-clause continues, such as `Liability. Neither party is liable for:`."""
        if clause.parent is None:
            return ""
        parent = self._document.clause(clause.parent)
        opens_a_list = not parent.text.endswith((".", "。"))
        last = sentences(parent.text)[-1:] if opens_a_list and not parent.is_heading else []
        return " ".join(dict.fromkeys([parent.heading, *last])).strip()[-_LEAD_IN:]

    def of(self, clause: Clause, text: str) -> list[tuple[int, str]]:
        """The id and the words of what `text`, a part of `clause`, cites or uses."""
        return [entry for entry in self._used_by(text) if entry[0] != clause.id][:MAX_RELATED]

    def _find_used_by(self, text: str) -> list[tuple[int, str]]:
        found = [(other.id, other.text) for other in self._cited(text)]
        found += [self._defined[term] for term in self._terms(text) if term in self._defined]
        return list(dict.fromkeys(found))

    def _cited(self, text: str) -> Iterator[Clause]:
        for number, named in _CITATION.findall(text):
            cited = _bare(number or named)
            clause = self._numbered.get(cited) or self._numbered.get(cited.partition("(")[0])
            if clause and clause.is_heading:
                yield from self._children.get(clause.id, [])[:MAX_RELATED]
            elif clause:
                yield clause

    def _terms(self, text: str) -> Iterator[str]:
        """Every run of words that could be a term, so that more definitions cost no more time."""
        words = _WORD.findall(text)
        for start, word in enumerate(words):
            if word[0].isupper():
                for end in range(start + 1, min(start + _LONGEST_TERM, len(words)) + 1):
                    yield " ".join(words[start:end])
        for length in sorted(self._lengths):
            yield from (text[start : start + length] for start in range(len(text)))


def _bare(number: str) -> str:
    """`Section 7.1 (a)`, `7.1(a)` and `第7.1条` are cited alike, as are 一百零一 and 一〇一."""
    bare = re.sub(rf"^{_KIND}|[\s第条]|\.$", "", number.lower())
    return re.sub(CHINESE_NUMERAL, lambda numeral: f"第{chinese(numeral[0])}", bare)
