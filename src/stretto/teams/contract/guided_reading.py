"""The specialists on a small model: one clause and one narrow question at a time."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Generic, Literal, TypeVar

from pydantic import BaseModel

from stretto import Agent, Step
from stretto.report.translation import Language
from stretto.teams.contract.opinions import TEMPLATE, Comparison, Match, Readers, Risk
from stretto.teams.contract.parties import first_named
from stretto.teams.contract.passages import Excerpt, Sheet
from stretto.teams.contract.playbook import Check, Rule, Topic
from stretto.teams.contract.prompts import prompt
from stretto.teams.contract.quotes import telling
from stretto.teams.contract.report import Side, Specialist

Choice = TypeVar("Choice", bound=str)

YES, PARTLY, NO = "yes", "partly", "no"
NONE, BOTH, THE_OTHER = "none of these", "both parties", "the other party"
REPLY_TOKENS = 60
_MUTUAL = re.compile(
    r"\b(?:either|neither|each|both|no) part(?:y|ies)\b|任何?一方|双方均|各方", re.IGNORECASE
)


@dataclass(frozen=True)
class Question:
    """The clause comes first in the prompt, so that the model reads it once for all questions."""

    lead_in: str
    text: str
    question: str


class Answer(BaseModel, Generic[Choice]):
    answer: Choice


class GuidedReaders(Readers):
    async def risk(self, sheet: Sheet) -> list[Risk]:
        risks = []
        for excerpt in sheet.excerpts:
            for name in await self._confirmed("risk", self.case.topics, excerpt):
                topic = self.case.topics[name]
                quote = self._quote(topic, excerpt)
                burdens = await self._side(topic, excerpt, quote)
                risks.append(Risk(clause=excerpt.clause, topic=name, quote=quote, burdens=burdens))
        return risks

    async def compliance(self, sheet: Sheet) -> list[Match]:
        rules = self.case.rules
        return [
            Match(clause=excerpt.clause, rule=name, quote=self._quote(rules[name], excerpt))
            for excerpt in sheet.excerpts
            for name in await self._confirmed("compliance", rules, excerpt)
        ]

    async def comparison(self, sheet: Sheet) -> list[Comparison]:
        comparisons = []
        for excerpt in sheet.excerpts:
            for topic, question in self._standards(excerpt).items():
                meets = await ask("comparison", excerpt, question) == YES
                comparisons.append(Comparison(clause=excerpt.clause, topic=topic, meets=meets))
        return comparisons

    def _standards(self, excerpt: Excerpt) -> dict[str, str]:
        if excerpt.counterpart:
            return {TEMPLATE: prompt("same_meaning").format(counterpart=excerpt.counterpart)}
        standards = ((n, t.standard) for n, t in self.case.topics.items() if n in excerpt.leads)
        language = self.case.document.language
        return {name: s.question(language) for name, s in standards if s and s.question}

    async def _confirmed(
        self, specialist: Specialist, checks: Mapping[str, Check], excerpt: Excerpt
    ) -> list[str]:
        language = self.case.document.language
        leads = [name for name in excerpt.leads if name in checks]
        if self.case.matter.thorough and checks:
            titled = {check.title(language): name for name, check in checks.items()}
            picked = await ask(specialist, excerpt, prompt("subject"), (*titled, NONE))
            leads += [titled[picked]] if picked in titled else []
        return [
            name
            for name in dict.fromkeys(leads)
            if await _holds(specialist, excerpt, checks[name], language)
        ]

    async def _side(self, topic: Topic, excerpt: Excerpt, quote: str) -> Side:
        parties, question = self.case.parties, topic.burdens or topic.protects
        if not question:
            return "unknown"
        if _MUTUAL.search(f"{excerpt.lead_in} {quote}"):
            return "both"
        if not parties:
            return "unknown"
        you, them = parties.you, parties.them or THE_OTHER
        sides = you, them
        subject = first_named(quote, sides) or first_named(
            f"{excerpt.lead_in} {excerpt.text}", sides
        )
        if not subject:
            return "unknown"
        choices = (*sorted(sides), BOTH)  # Sorted, so that either side gets one answer.
        answer = await ask("risk", excerpt, question(self.case.document.language), choices)
        if answer == BOTH:
            return "both"
        if (answer == you) == bool(topic.burdens):
            return "you"
        # A slip in the user's favour would hide a risk, so the sentence's subject has to agree.
        return "them" if answer == subject else "unknown"

    def _quote(self, check: Check, excerpt: Excerpt) -> str:
        return telling(check.search, excerpt.text, self.case.document.clause(excerpt.clause))[0]


async def _holds(
    specialist: Specialist, excerpt: Excerpt, check: Check, language: Language
) -> bool:
    # With only yes and no to choose from, a small model says no to many a plain case.
    asked = prompt("graded").format(question=check.question(language))
    answer = await ask(specialist, excerpt, asked, (YES, PARTLY, NO))
    # Doubt counts against the contract: a risk is shown, and a requirement is not met.
    is_required = isinstance(check, Rule) and check.kind == "requires"
    return answer == YES or (answer == PARTLY and not is_required)


async def ask(
    specialist: Specialist, excerpt: Excerpt, question: str, choices: tuple[str, ...] = (YES, NO)
) -> str:
    asked = Question(excerpt.lead_in, excerpt.text, question.strip())
    return (await _agent(specialist, choices)(asked)).answer


@lru_cache(maxsize=64)
def _agent(specialist: Specialist, choices: tuple[str, ...]) -> Step[Question, Answer[str]]:
    return Agent(
        specialist,
        prompt("reader"),
        input=Question,
        output=Answer[Literal[choices]],  # type: ignore[valid-type]
        prompt=prompt("narrow_question"),
        temperature=0,
        max_tokens=REPLY_TOKENS,
    )
