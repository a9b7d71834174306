"""Fits a playbook's wording to a contract, and tells whether two amendments collide."""

import re

from stretto.teams.contract.documents.model import Document
from stretto.teams.contract.matter import CaseFile
from stretto.teams.contract.playbook import Text
from stretto.teams.contract.report import Amendment, Finding

_NAMES_FOR_ITSELF = (
    ("his Agreement", "his Contract", "his agreement", "his contract"),
    ("本合同", "本协议"),
)
_AMERICAN_FOR = {
    "wilful": "willful",
    "licence": "license",
    "defence": "defense",
    "authoris": "authoriz",
    "organis": "organiz",
}
_NO_PARTY = {"en": ("each party", "the other party"), "zh": ("各方", "对方")}


def wording_for(case: CaseFile, finding: Finding) -> Text | None:
    """The playbook's contract text for a finding, if it has any."""
    name = finding.points[0].topic
    if rule := case.rules.get(name):
        return rule.wording
    if not (topic := case.topics.get(name)):
        return None
    added = topic.missing.wording if topic.missing and finding.clause is None else None
    return added or (topic.standard.wording if topic.standard else None)


def adapted(case: CaseFile, wording: Text) -> str:
    """In the contract's language, with its names for the parties and itself, and its spelling."""
    language, body = case.document.language, case.text
    text, (anyone, other) = wording(language), _NO_PARTY[language]
    for names in _NAMES_FOR_ITSELF:
        if (usual := max(names, key=body.count)) in body:
            text = re.sub("|".join(names), usual, text)
    if sum(map(body.count, _AMERICAN_FOR.values())) > sum(map(body.count, _AMERICAN_FOR)):
        text = re.sub("|".join(_AMERICAN_FOR), lambda word: _AMERICAN_FOR[word[0]], text)
    us = them = anyone
    if parties := case.parties:
        us = _as_written(parties.you, body)
        them = _as_written(parties.them, body) if parties.them else other
    for mark, name in (("{us}", us), ("{them}", them)):
        opening = name[:1].upper() + name[1:]
        text = opening.join(re.split(rf"(?:^|(?<=\. )){re.escape(mark)}", text)).replace(mark, name)
    return text


def overlap(document: Document, one: Amendment, other: Amendment) -> bool:
    """Whether they change any of the same words."""
    if not (one.clause and one.clause == other.clause and one.old and other.old):
        return False
    text = document.clause(one.clause).text
    start, other_start = text.find(one.old), text.find(other.old)
    return start < other_start + len(other.old) and other_start < start + len(one.old)


def _as_written(party: str, body: str) -> str:
    """`the Supplier` or `Supplier`."""
    has_article = 2 * (body.count(f"the {party}") + body.count(f"The {party}")) > body.count(party)
    return f"the {party}" if has_article else party
