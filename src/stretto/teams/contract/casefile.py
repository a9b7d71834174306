"""A matter, with all that code can work out from it before any model is asked."""

from collections.abc import Iterable, Mapping
from functools import cached_property

from stretto.teams.contract.documents.model import Clause
from stretto.teams.contract.matter import Matter
from stretto.teams.contract.parties import parties_of
from stretto.teams.contract.playbook import Check, Rule
from stretto.teams.contract.references import References
from stretto.teams.contract.search import found
from stretto.teams.contract.statutes import Statutes
from stretto.teams.contract.template import Pairing, paired, words


class CaseFile:
    def __init__(self, matter: Matter) -> None:
        self.matter, self.document, self.language = matter, matter.document, matter.language
        self.topics = matter.playbook.topics
        self.parties = None if matter.party is None else parties_of(self.document, matter.party)
        self.references = References(self.document)
        self.pairing = (
            paired(self.document, matter.template) if matter.template else Pairing({}, ())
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
