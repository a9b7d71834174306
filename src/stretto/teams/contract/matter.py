"""What the team is asked to review, and what code works out from it before asking a model."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from stretto.report.translation import Language
from stretto.teams.contract.documents.model import Clause, Document
from stretto.teams.contract.playbook import Check, Playbook
from stretto.teams.contract.references import References, is_called, parties_of
from stretto.teams.contract.report import Round
from stretto.teams.contract.rounds.comparison import compare
from stretto.teams.contract.search import found
from stretto.teams.contract.template import Pairing, pair_clauses, words
from stretto.teams.settings import Prompts

prompt = Prompts("stretto.teams.contract")

_LAW = r"(?:Act|Code|Regulations?|Directive|Ordinance|Convention|Statute)"
_STATUTE = re.compile(
    rf"\b[A-Z][\w-]{{1,30}} {_LAW}\b|\b{_LAW} (?:of \d{{4}}|\(\w+\) ?[\d/]+|\d+/[\w/]+)"
    r"|\b\d+ (?:U\.?S\.?C|C\.?F\.?R)\b|\b[A-Z][\w.]{1,30} v\.? [A-Z]\w+"
    r"|\b(?:GDPR|CCPA|CPRA|HIPAA|PIPL|U\.?C\.?C|FCPA|UCTA|CISG|DTSA|DMCA|ERISA|BGB|TUPE)\b"
    r"|《[^《》]{1,40}(?:法|典|条例|规定|解释)》|民法典|(?:合同|保护|安全|垄断|竞争|劳动|公司)法"
)
_ARTICLE = re.compile(r"\b(?:Art(?:icle|\.)? ?|§ ?)(\d+)|第([\d一二三四五六七八九十百千零]+)条")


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

    def compared(self) -> Round | None:
        if self.previous is None:
            return None
        return compare(self.previous, self.document, self.author, self.party)


class Statutes:
    """Models invent citations, so a statute is accepted only if the user's own files name it."""

    def __init__(self, texts: Iterable[str]) -> None:
        text = "\n".join(texts)
        self._known = {*_STATUTE.findall(text), *_ARTICLE.findall(text)}

    def unknown_in(self, text: str) -> str | None:
        """A citation that only the model vouches for. An article counts if a law is named too."""
        if not (laws := _STATUTE.findall(text)):
            return None
        if any(article not in self._known for article in _ARTICLE.findall(text)):
            return str(laws[0])
        return next((law for law in laws if law not in self._known), None)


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
        return Statutes([self.matter.playbook.model_dump_json(), *(c.text for c in clauses)])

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
