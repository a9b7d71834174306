"""The narrow questions that a small model is asked about one excerpt."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Generic, Literal, TypeVar

from pydantic import BaseModel

from stretto import Agent, Step
from stretto.teams.contract.checklist.screening import Excerpt, Lead, Strength
from stretto.teams.contract.matter import CaseFile, prompt
from stretto.teams.contract.playbook import Check, Rule, Topic
from stretto.teams.contract.references import first_named
from stretto.teams.contract.report import Side, Specialist
from stretto.teams.contract.search import key_sentences
from stretto.teams.settings import temperature_for

Name = TypeVar("Name", bound=str)

_YES, _PARTLY, _NO = "yes", "partly", "no"
_NONE, _BOTH, _THE_OTHER = "none of these", "both parties", "the other party"
_SOMETHING_ELSE = "something else"
_REPLY_TOKENS = 60
_MUTUAL = re.compile(
    r"\b(?:either|neither|each|both|no) part(?:y|ies)\b|任何?一方|双方均|各方", re.IGNORECASE
)


@dataclass(frozen=True)
class ChoiceQuestion:
    """The clause comes first in the prompt, so that the model reads it once for all questions."""

    lead_in: str
    text: str
    question: str


class ChoiceAnswer(BaseModel, Generic[Name]):
    answer: Name


@dataclass(frozen=True)
class Questions:
    case: CaseFile
    excerpt: Excerpt

    async def confirmed(
        self, specialist: Specialist, checks: Mapping[str, Check]
    ) -> dict[str, Lead]:
        """Those of `checks` whose question the excerpt answers with yes, and where it does."""
        leads = [lead for lead in self.excerpt.leads if lead.check in checks]
        if self.case.matter.thorough and checks:
            language = self.case.document.language
            titled = {check.title(language): name for name, check in checks.items()}
            picked = await self._ask(specialist, prompt("subject"), (*titled, _NONE))
            if name := titled.get(picked):
                sentence = self._candidates(checks[name])[0]
                leads.append(Lead(name, Strength.SEARCH, sentence, self.excerpt.text))
        distinct: dict[tuple[str, str], Lead] = {}
        for lead in leads:
            distinct.setdefault((lead.check, lead.passage), lead)
        confirmed: dict[str, Lead] = {}
        for (name, _), lead in distinct.items():
            if name not in confirmed and await self._holds(specialist, checks[name], lead):
                confirmed[name] = lead
        return confirmed

    async def burdened_side(self, topic: Topic, lead: Lead) -> Side:
        parties, excerpt, quote = self.case.parties, self.excerpt, lead.sentence
        if not (question := topic.burdens or topic.protects):
            return "unknown"
        if _MUTUAL.search(f"{excerpt.lead_in} {quote}"):
            return "both"
        if not parties:
            return "unknown"
        sides = parties.you, parties.them or _THE_OTHER
        whole = f"{excerpt.lead_in} {excerpt.text}"
        if not (subject := first_named(quote, sides) or first_named(whole, sides)):
            return "unknown"
        choices = (*sorted(sides), _BOTH)  # Sorted, so that either side gets one answer.
        shown = lead.passage if first_named(lead.passage, sides) else excerpt.text
        answer = await self._ask("risk", question(self.case.document.language), choices, shown)
        if answer == _BOTH:
            return "both"
        if (answer == parties.you) == bool(topic.burdens):
            return "you"
        # A slip in the user's favour would hide a risk, so the sentence's subject has to agree.
        return "them" if answer == subject else "unknown"

    async def meets_standard(self, topic: Topic) -> bool:
        if not (topic.standard and topic.standard.question):
            return False
        question = topic.standard.question(self.case.document.language)
        return await self._ask("comparison", question) == _YES

    async def means_what_the_template_does(self) -> bool:
        question = prompt("same_meaning").format(counterpart=self.excerpt.counterpart)
        return await self._ask("comparison", question) == _YES

    async def sentence_at_fault(self, topic: Topic) -> str:
        if len(candidates := self._candidates(topic)) == 1:
            return candidates[0]
        numbered = {str(place): sentence for place, sentence in enumerate(candidates, 1)}
        question = prompt("sentence").format(
            sentences="\n".join(f"{place}. {sentence}" for place, sentence in numbered.items()),
            question=topic.question(self.case.document.language),
        )
        return numbered[await self._ask("amendments", question, tuple(numbered))]

    def _candidates(self, check: Check) -> list[str]:
        """The sentences that may be the deciding one, the likeliest first."""
        clause = self.case.document.clause(self.excerpt.clause)
        return key_sentences(check.search, self.excerpt.text, clause)

    async def _holds(self, specialist: Specialist, check: Check, lead: Lead) -> bool:
        if lead.strength is Strength.CONCLUSIVE:
            return True
        language = self.case.document.language
        if (contrast := check.contrast) and (does := getattr(contrast.does, language)):
            # Offered first, the answer that repeats the clause's words is nearly always taken.
            choices = (*(each(language) for each in contrast.lookalikes), does, _SOMETHING_ELSE)
            return bool(
                await self._ask(specialist, prompt("contrast"), choices, lead.passage) == does
            )
        # With only yes and no to choose from, a small model says no to many a plain case.
        asked = prompt("graded").format(question=check.question(language))
        answer = await self._ask(specialist, asked, (_YES, _PARTLY, _NO), lead.passage)
        # Doubt counts against the contract: a risk is shown, and a requirement is not met.
        is_required = isinstance(check, Rule) and check.kind == "requires"
        is_doubt_enough = lead.strength is Strength.SEARCH and not is_required
        return answer == _YES or (answer == _PARTLY and is_doubt_enough)

    async def _ask(
        self,
        specialist: Specialist,
        question: str,
        choices: tuple[str, ...] = (_YES, _NO),
        passage: str = "",
    ) -> str:
        text, lead_in = passage or self.excerpt.text, self.excerpt.lead_in
        asked = ChoiceQuestion("" if text.startswith(lead_in) else lead_in, text, question.strip())
        return (await _choice_agent(specialist, choices, temperature_for())(asked)).answer


@lru_cache(maxsize=64)
def _choice_agent(
    specialist: Specialist, choices: tuple[str, ...], temperature: float | None
) -> Step[ChoiceQuestion, ChoiceAnswer[str]]:
    return Agent(
        specialist,
        prompt("reader"),
        input=ChoiceQuestion,
        output=ChoiceAnswer[Literal[choices]],  # type: ignore[valid-type]
        prompt=prompt("narrow_question"),
        temperature=temperature,
        max_tokens=_REPLY_TOKENS,
    )
