"""Pairs a contract's clauses with those of the user's template, by their words."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from stretto.teams.contract.documents.model import Clause, Document

_MIN_SIMILARITY = 0.3
# A word in more clauses than this says little, and would make the pairing quadratic.
_COMMON = 40
_FEWEST_WORDS = 6
_SIGNS = "$€£¥￥%％‰<>≤≥☐□☒☑■✓✗"
_WORD = re.compile(rf"[a-z]+(?:['’]t\b)?|\d+(?:\.\d+)*|[^\W_]|[{_SIGNS}]")
_DECIDING = re.compile(
    rf"[\d.]+|[{_SIGNS}]|no|not|none|never|neither|nor|without|cannot|[a-z]+['’]t|[不无未非]"
    r"|zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|half|twice|double"
    r"|(?:twen|thir|fou?r|fif|six|seven|eigh|nine)(?:teen|ty)|hundred|thousand|[mb]illion"
    r"|(?:hour|day|week|month|year)s?|usd|eur|gbp|cny|rmb"
    r"|[零一二两三四五六七八九十百千万亿半壹贰叁肆伍陆柒捌玖拾佰仟日天周月年]"
)


@dataclass(frozen=True)
class Pairing:
    counterparts: Mapping[int, Clause]
    """The template's clause, by the id of the contract's."""
    missing: tuple[Clause, ...]
    """The template's clauses that the contract has nothing like."""


def words(text: str) -> list[str]:
    """Case, spacing and punctuation are left out. A sign or a Chinese character is a word."""
    return _WORD.findall(text.casefold())


def is_substantial(clause: Clause) -> bool:
    """Titles, names and signature lines differ in every contract."""
    return not clause.is_heading and len(words(clause.text)) >= _FEWEST_WORDS


def changes_a_figure_or_negation(before: str, after: str) -> bool:
    """Such a change always matters, whatever a model makes of it."""

    def deciding(text: str) -> list[str]:
        return list(filter(_DECIDING.fullmatch, words(text)))

    return deciding(before) != deciding(after)


def pair_clauses(document: Document, template: Document) -> Pairing:
    index = _Index(clause for clause in template.clauses if not clause.is_heading)
    counterparts = {}
    for clause in document.clauses:
        if not clause.is_heading and (closest := index.closest(clause)):
            counterparts[clause.id] = template.clause(closest)
    present = {tuple(words(clause.text)) for clause in counterparts.values()}
    absent = (c for c in template.clauses if tuple(words(c.text)) not in present)
    return Pairing(counterparts, tuple(filter(is_substantial, absent)))


class _Index:
    def __init__(self, clauses: Iterable[Clause]) -> None:
        self._holders: dict[str, list[int]] = defaultdict(list)
        self._exact: dict[tuple[str, ...], int] = {}
        self._headed: dict[tuple[str, ...], int] = {}
        terms = {}
        for clause in clauses:
            self._exact.setdefault(tuple(words(clause.text)), clause.id)
            if heading := tuple(words(clause.heading)):
                self._headed.setdefault(heading, clause.id)
            terms[clause.id] = _terms(clause)
            for term in terms[clause.id]:
                self._holders[term].append(clause.id)
        self._count = len(terms)
        self._lengths = {id: self._length(held) for id, held in terms.items()}

    def closest(self, clause: Clause) -> int | None:
        """By the same words, else similar words, else the same heading."""
        if exact := self._exact.get(tuple(words(clause.text))):
            return exact
        terms = _terms(clause)
        scores: dict[int, float] = defaultdict(float)
        for term in terms:
            if len(holders := self._holders.get(term, ())) <= _COMMON:
                for id in holders:
                    scores[id] += self._weight(term) ** 2
        length = self._length(terms)
        cosines = {id: score / (length * self._lengths[id]) for id, score in scores.items()}
        if max(cosines.values(), default=0) >= _MIN_SIMILARITY:
            return max(cosines, key=cosines.__getitem__)
        return self._headed.get(tuple(words(clause.heading)))

    def _weight(self, term: str) -> float:
        return math.log(1 + self._count / max(len(self._holders.get(term, ())), 1))

    def _length(self, terms: list[str]) -> float:
        return math.hypot(*map(self._weight, terms))


def _terms(clause: Clause) -> list[str]:
    """Stems of English words, and pairs of Chinese characters."""
    found = words(clause.text)
    following = [*found[1:], ""]
    terms = (a[:6] if a.isascii() else a + b for a, b in zip(found, following, strict=False))
    return list(dict.fromkeys(terms))
