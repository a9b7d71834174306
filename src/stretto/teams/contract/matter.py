"""What the team is asked to review, and what code works out from it before asking a model."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from stretto import File
from stretto.report.translation import Language
from stretto.teams.contract.documents.lines import CHINESE_NUMERAL, chinese
from stretto.teams.contract.documents.model import Clause, Document
from stretto.teams.contract.playbook import Check, Playbook
from stretto.teams.contract.references import References, is_called, parties_of
from stretto.teams.contract.report import Round
from stretto.teams.contract.rounds.comparison import compare
from stretto.teams.contract.search import found
from stretto.teams.contract.template import Pairing, pair_clauses, words
from stretto.teams.settings import Prompts

prompt = Prompts("stretto.teams.contract")

_LAW = "Act|Regulations?|Directive|Ordinance|Convention|Statute"
# In a contract, most other "Code" is software.
_CODE = (
    "Administrative|Bankruptcy|Civil|Commerce|Commercial|Companies|Consumer|Corporations|Criminal"
    "|Customs|Employment|Government|Insurance|Labou?r|Penal|Procedure|Professions|Property|Revenue"
    "|Revised|Safety|States|Tax"
)
_STATUTE = re.compile(
    rf"\b[A-Z][\w-]{{1,30}} (?:{_LAW}|Code(?=,? (?:§|Ann\.)))\b|\b(?:{_CODE}) Code\b"
    rf"|\b(?:{_LAW}|Code) (?:of \d{{4}}|\(\w+\) ?[\d/]+|\d+/[\w/]+)"
    r"|\bCode of (?:Civil|Commerce|Criminal|Federal|Obligations)\b"
    r"|\b\d+ (?:U\.?S\.?C|C\.?F\.?R)\b|\b[A-Z][\w.]{1,30} v\.? [A-Z]\w+"
    r"|\b(?:GDPR|CCPA|CPRA|HIPAA|PIPL|U\.?C\.?C|FCPA|UCTA|CISG|DTSA|DMCA|ERISA|BGB|TUPE)\b"
    r"|《[^《》]{1,40}(?:法|典|条例|规定|解释)》|民法典|(?:合同|保护|安全|垄断|竞争|劳动|公司)法"
)
_ARTICLE = re.compile(rf"(?:\bArt(?:icle|\.)?|§) ?(\d+)|第(\d+|{CHINESE_NUMERAL})[条條]")
_NEAR = 80
_LAW_BEFORE = re.compile(
    rf"(?:{_STATUTE.pattern})"
    r"(?:[》,()（）的、和及第条條款项§ \d一二三四五六七八九十百千零]|and|of|Art(?:icle|\.)?)*$"
)
_LAW_AFTER = re.compile(
    rf"(?:\(\w+\))* (?:of (?:the )?)?(?:[A-Z][\w-]* ){{0,6}}(?:{_STATUTE.pattern})"
)


@dataclass(frozen=True)
class Matter:
    document: Document
    playbook: Playbook
    party: str | None = None
    """The user's side. Without one, each risk is judged for whichever side bears it."""
    template: Document | None = None
    """The user's own form, to compare the contract with."""
    thorough: bool = False
    """Whether a small model reads every clause, as any other always does."""
    language: Language = "en"
    """The report's. Amendments are in the contract's own."""
    side: str | None = None
    """Which of the playbook's sides the party is on. By default it is told from the contract."""
    previous: Document | None = None
    """The draft that was sent to the other side, if `document` is what came back."""
    author: str | None = None
    """The name on the user's tracked changes in `previous`. By default it is told from the file."""
    original: File | None = None
    """The Word file that `document` was read from, for a redline to mark up later."""

    def compared(self) -> Round | None:
        if self.previous is None:
            return None
        return compare(self.previous, self.document, self.author, self.party)


class Statutes:
    """Models invent citations, so a statute is accepted only if the user's own files name it."""

    def __init__(self, texts: Iterable[str], document: Document) -> None:
        text = "\n".join(texts)
        self._known = {*_STATUTE.findall(text), *map(_number, _ARTICLE.finditer(text))}
        self._own = {clause.number for clause in document.clauses}
        self._own |= {_number(a) for c in document.clauses for a in _ARTICLE.finditer(c.label)}

    def unknown_in(self, text: str) -> str | None:
        """A citation that only the model vouches for. An article counts if a law is named too."""
        if not (laws := _STATUTE.findall(text)):
            return None
        if not all(_number(a) in self._known or self._is_own(a) for a in _ARTICLE.finditer(text)):
            return str(laws[0])
        return next((law for law in laws if law not in self._known), None)

    def _is_own(self, article: re.Match[str]) -> bool:
        """Whether the contract has a clause of that number, and no law's name is joined to it."""
        text, (start, end) = article.string, article.span()
        is_joined = _LAW_BEFORE.search(text, max(start - _NEAR, 0), start) or _LAW_AFTER.match(
            text, end
        )
        return _number(article) in self._own and not is_joined


def _number(article: re.Match[str]) -> str:
    written = article[1] or article[2]
    return str(chinese(written) or written)


class CaseFile:
    """A matter, with all that code can work out from it before any model is asked."""

    def __init__(self, matter: Matter) -> None:
        self.matter, self.document, self.language = matter, matter.document, matter.language
        self.parties = None if matter.party is None else parties_of(self.document, matter.party)
        self.references = References(self.document)
        self.pairing = (
            pair_clauses(self.document, matter.template) if matter.template else Pairing({}, ())
        )
        self.round = matter.compared()
        self.take_side(matter.playbook.side_named(matter.side) if matter.side else self._side())

    def take_side(self, side: str | None) -> None:
        playbook = self.matter.playbook.for_side(side)
        self.side, self.topics = side, playbook.topics
        self.rules = {
            n: rule for n, rule in playbook.compliance.items() if self.is_about(rule.when)
        }
        self.checks: dict[str, Check] = {**self.topics, **self.rules}
        self.required = [
            *(n for n, t in self.topics.items() if t.missing and self.is_about(t.missing.when)),
            *(name for name, rule in self.rules.items() if rule.kind == "requires"),
        ]

    def _side(self) -> str | None:
        """The one side whose name the contract gives the party."""
        if not self.parties:
            return None
        sides = [
            side
            for side, names in self.matter.playbook.sides.items()
            if is_called(self.document, self.parties.you, (side, *names))
        ]
        return sides[0] if len(sides) == 1 else None

    @cached_property
    def text(self) -> str:
        return "\n".join(clause.text for clause in self.document.clauses)

    @cached_property
    def statutes(self) -> Statutes:
        clauses = (*self.document.clauses, *self.pairing.counterparts.values())
        texts = [self.matter.playbook.model_dump_json(), *(clause.text for clause in clauses)]
        return Statutes(texts, self.document)

    def is_about(self, terms: Iterable[str]) -> bool:
        """Whether any clause matches, or there are no terms to match."""
        return not terms or any(found(terms, clause.text) for clause in self.document.clauses)

    def differing_counterpart(self, clause: Clause) -> Clause | None:
        counterpart = self.pairing.counterparts.get(clause.id)
        return (
            counterpart if counterpart and words(counterpart.text) != words(clause.text) else None
        )

    def is_in_template(self, clause: Clause) -> bool:
        return clause.id in self.pairing.counterparts and not self.differing_counterpart(clause)
