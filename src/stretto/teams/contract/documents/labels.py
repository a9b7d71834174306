"""Names each clause as its reader would find it: by number, or by heading and first words."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from stretto.report.translation import Language
from stretto.teams.contract.documents.lines import CHINESE_NUMERAL, HAN
from stretto.teams.contract.documents.model import Clause, first_words

_REFERENCE = re.compile(r"(?i)\b(section|clause|paragraph|article)s? \d")
_BARE = re.compile(rf"(?:\d+[A-Z]?|[A-Z](?=\.\d)|{CHINESE_NUMERAL}$)(?:\.\d+)*")
_LONGEST_TITLE = 60
_LEVELS = {"条": "款", "條": "款", "款": "项", "项": "目", "項": "目"}
"""The divisions of Chinese law, each with the one inside it."""


def labelled(clauses: Sequence[Clause], language: Language) -> tuple[Clause, ...]:
    labels = _Labels(clauses, language)
    return tuple(replace(clause, label=labels.add(clause)) for clause in clauses)


class _Labels:
    def __init__(self, clauses: Sequence[Clause], language: Language) -> None:
        self._clauses = clauses
        self._is_chinese = language == "zh"
        self._comma = "" if self._is_chinese else ", "
        self._labels: dict[int, str] = {}
        self._given: set[str] = set()
        # A contract that says "clause 8" is not cited by "Section 8".
        words = Counter(word.title() for c in clauses for word in _REFERENCE.findall(c.text))
        del words["Article"]  # Most often that of a statute.
        self._word = max(words, key=words.__getitem__, default="Section")

    def add(self, clause: Clause) -> str:
        """Parents come first."""
        parent = self._clauses[clause.parent - 1] if clause.parent else None
        label = (self._numbered if clause.number else self._unnumbered)(clause, parent)
        self._labels[clause.id] = label
        if label in self._given and clause.number and clause.text:
            label += self._comma + first_words(clause.text)
        self._given.add(label)
        return label

    def _unnumbered(self, clause: Clause, parent: Clause | None) -> str:
        first_line = clause.text.partition("\n")[0]
        is_title = first_line == clause.heading and 0 < len(first_line) <= _LONGEST_TITLE
        own = first_line.rstrip(":：") if is_title else first_words(clause.heading or first_line)
        if parent is None or (is_title and not parent.number and own not in self._given):
            return own
        return self._labels[parent.id] + (self._comma or " " * is_title) + own

    def _numbered(self, clause: Clause, parent: Clause | None) -> str:
        number = clause.number
        if parent and parent.number and number.startswith(parent.number):
            outer, rest = self._labels[parent.id], number.removeprefix(parent.number)
            if not rest:
                return outer
            if not (parent.number[-1] + rest[0]).isalnum() or HAN.match(rest):
                return self._inside(outer, rest)
        scope, _, own = number.rpartition(" ")
        if scope and self._is_scope(scope, parent):
            return scope + self._comma + self._with_word(own)
        if parent and not parent.number and not _BARE.match(number) and len(number) <= 5:
            # "(a)" or "B" says nothing without the title over it.
            return number if number[0] == "第" else f"{self._labels[parent.id]} {number}"
        return self._with_word(number)

    def _inside(self, outer: str, rest: str) -> str:
        """`rest` is what a number adds to that of its parent."""
        own = rest.strip()
        if own[0] == "." and outer.endswith("条"):
            return f"{outer[:-1]}{own}条"
        if own[0] != "." and "." not in own and (unit := _LEVELS.get(outer[-1])):
            is_item = own[0] in "(（" and unit == "款"
            unit = ("項" if "條" in outer else "项") if is_item or unit == "项" else unit
            return outer + (own if own[0] == "第" else f"第{own}{unit}")
        return outer + self._comma + self._with_word(own) if rest[0] == " " else outer + own

    def _with_word(self, number: str) -> str:
        if not (bare := _BARE.match(number)):
            return number
        if self._is_chinese or HAN.match(number):
            return f"第{bare[0]}条{number[bare.end() :]}"
        return f"{self._word} {number}"

    def _is_scope(self, words: str, around: Clause | None) -> bool:
        """Whether they name a schedule or a title that the clause stands in."""
        while around and words not in (around.number, around.text.rstrip(":：")):
            around = self._clauses[around.parent - 1] if around.parent else None
        return around is not None
