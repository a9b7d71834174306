"""What the team is asked to review, and what code works out from it before asking a model."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from stretto.report.translation import Language
from stretto.teams.contract.documents.model import Clause, Document
from stretto.teams.contract.playbook import Check, Playbook, Rule
from stretto.teams.contract.references import References, parties_of
from stretto.teams.contract.search import found
from stretto.teams.contract.template import Pairing, pair_clauses, words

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
    """Whether the model reads every clause, and no search sets any aside."""
    language: Language = "en"
    """The report's. Amendments are in the contract's own."""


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
        self.topics = matter.playbook.topics
        self.parties = None if matter.party is None else parties_of(self.document, matter.party)
        self.references = References(self.document)
        self.pairing = (
            pair_clauses(self.document, matter.template) if matter.template else Pairing({}, ())
        )

    @cached_property
    def rules(self) -> Mapping[str, Rule]:
        """The compliance rules that hold for this contract."""
        rules = self.matter.playbook.compliance.items()
        return {name: rule for name, rule in rules if self.is_about(rule.when)}

    @cached_property
    def checks(self) -> Mapping[str, Check]:
        return {**self.topics, **self.rules}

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
