"""The risk, compliance and comparison specialists. They give opinions, and code concludes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, Field

from stretto import Agent, Step, context
from stretto.report.translation import Language
from stretto.teams.contract.matter import CaseFile
from stretto.teams.contract.passages import Briefing, Excerpt, Sheet, briefing_for
from stretto.teams.contract.playbook import OTHER, TEMPLATE, Check, Rule, Topic
from stretto.teams.contract.references import first_named
from stretto.teams.contract.report import Side, Specialist
from stretto.teams.contract.search import key_sentences, locate_quote
from stretto.teams.ratings import Severity
from stretto.teams.settings import Prompts, temperature_for

prompt = Prompts("stretto.teams.contract")

Name = TypeVar("Name", bound=str)
Remark = TypeVar("Remark", bound="OnAClause[Any]")

_SIDES: dict[str, Side] = {"client": "you", "counterparty": "them", "both": "both"}

_YES, _PARTLY, _NO = "yes", "partly", "no"
_NONE, _BOTH, _THE_OTHER = "none of these", "both parties", "the other party"
_REPLY_TOKENS = 60
_MUTUAL = re.compile(
    r"\b(?:either|neither|each|both|no) part(?:y|ies)\b|任何?一方|双方均|各方", re.IGNORECASE
)


@dataclass(frozen=True, kw_only=True)
class Risk:
    clause: int
    topic: str
    quote: str
    burdens: Side
    is_harmless: bool = False
    severity: Severity | None = None
    """Only for a risk that is not in the playbook."""
    message: str = ""


@dataclass(frozen=True, kw_only=True)
class Match:
    """A yes to a compliance rule's question."""

    clause: int
    rule: str
    quote: str


@dataclass(frozen=True, kw_only=True)
class Comparison:
    clause: int
    topic: str
    meets: bool
    message: str = ""


class OnAClause(BaseModel, Generic[Name]):
    clause: int = Field(description="the number in square brackets")
    topic: Name


class Quoted(OnAClause[Name], Generic[Name]):
    quote: str = Field(description="the deciding sentence, word for word")


class Suspected(Quoted[Name], Generic[Name]):
    why: str = Field(description="what it means for the side that it burdens, in one sentence")
    burdens: Literal["client", "counterparty", "both", "unclear"]
    severity: Literal["high", "medium", "low", "harmless"]


class Compared(OnAClause[Name], Generic[Name]):
    difference: str = Field(description="in one sentence; empty if there is none")
    meets: bool


class Remarks(BaseModel, Generic[Remark]):
    remarks: list[Remark]


@dataclass(frozen=True)
class ChoiceQuestion:
    """The clause comes first in the prompt, so that the model reads it once for all questions."""

    lead_in: str
    text: str
    question: str


class ChoiceAnswer(BaseModel, Generic[Name]):
    answer: Name


@dataclass(frozen=True)
class OpenSpecialists:
    """For a capable model: many clauses and the whole playbook in one request."""

    case: CaseFile

    async def risk(self, sheet: Sheet) -> list[Risk]:
        """Find the risky clauses, and the side that each burdens."""
        topics, language = self.case.topics, self.case.document.language
        task = [f"- {name}: {topic.question(language)}" for name, topic in topics.items()]
        return [
            Risk(
                clause=excerpt.clause,
                topic=remark.topic,
                quote=self._quote(remark, excerpt),
                burdens=self._side(remark),
                is_harmless=remark.severity == "harmless",
                severity=remark.severity if remark.topic == OTHER else None,
                message=self._without_statutes(remark.why),
            )
            for excerpt, remark in await self._ask("risk", Suspected, (*topics, OTHER), sheet, task)
            if (remark.topic, remark.severity) != (OTHER, "harmless")
        ]

    async def compliance(self, sheet: Sheet) -> list[Match]:
        """Check the clauses against the compliance rules."""
        rules, language = self.case.rules, self.case.document.language
        task = [f"- {name}: {rule.question(language)}" for name, rule in rules.items()]
        return [
            Match(clause=excerpt.clause, rule=remark.topic, quote=self._quote(remark, excerpt))
            for excerpt, remark in await self._ask("compliance", Quoted, tuple(rules), sheet, task)
        ]

    async def comparison(self, sheet: Sheet) -> list[Comparison]:
        """Compare the clauses with the standard positions, or with the user's template."""
        language = self.case.document.language
        standards = {n: t.standard for n, t in self.case.topics.items() if t.standard}
        task = [f"- {name}: {standard.position(language)}" for name, standard in standards.items()]
        task += [
            f"- {TEMPLATE}, for [{place}] only, the client's own wording: {excerpt.counterpart}"
            for place, excerpt in enumerate(sheet.excerpts, 1)
            if excerpt.counterpart
        ]
        topics = (*standards, TEMPLATE)
        return [
            Comparison(
                clause=excerpt.clause,
                topic=remark.topic,
                meets=remark.meets,
                message=self._without_statutes(remark.difference),
            )
            for excerpt, remark in await self._ask("comparison", Compared, topics, sheet, task)
        ]

    async def _ask(
        self,
        specialist: Specialist,
        shape: type[OnAClause[Any]],
        topics: tuple[str, ...],
        sheet: Sheet,
        task: Sequence[str],
    ) -> list[tuple[Excerpt, Any]]:
        if not task:
            return []
        reply = await _sheet_agent(specialist, shape, topics, temperature_for())(
            briefing_for(self.case, sheet.excerpts, task)
        )
        return list(_placed(reply.remarks, sheet.excerpts))

    def _quote(self, remark: Quoted[str], excerpt: Excerpt) -> str:
        check = self.case.checks.get(remark.topic)
        clause = self.case.document.clause(excerpt.clause)
        terms = check.search if check else ()
        return (
            locate_quote(remark.quote, excerpt.text)
            or key_sentences(terms, excerpt.text, clause)[0]
        )

    def _side(self, remark: Suspected[str]) -> Side:
        side = _SIDES.get(remark.burdens, "unknown")
        return side if self.case.parties or side == "both" else "unknown"

    def _without_statutes(self, text: str) -> str:
        if self.case.statutes.unknown_in(text):
            context().warn("a remark was left out: it cites a law that the playbook does not hold")
            return ""
        return text.strip()


@dataclass(frozen=True)
class ChecklistSpecialists:
    """For a small model: one clause and one narrow question at a time."""

    case: CaseFile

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
                meets = await ask_choice("comparison", excerpt, question) == _YES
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
            picked = await ask_choice(specialist, excerpt, prompt("subject"), (*titled, _NONE))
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
        you, them = parties.you, parties.them or _THE_OTHER
        sides = you, them
        subject = first_named(quote, sides) or first_named(
            f"{excerpt.lead_in} {excerpt.text}", sides
        )
        if not subject:
            return "unknown"
        choices = (*sorted(sides), _BOTH)  # Sorted, so that either side gets one answer.
        answer = await ask_choice("risk", excerpt, question(self.case.document.language), choices)
        if answer == _BOTH:
            return "both"
        if (answer == you) == bool(topic.burdens):
            return "you"
        # A slip in the user's favour would hide a risk, so the sentence's subject has to agree.
        return "them" if answer == subject else "unknown"

    def _quote(self, check: Check, excerpt: Excerpt) -> str:
        return key_sentences(check.search, excerpt.text, self.case.document.clause(excerpt.clause))[
            0
        ]


async def ask_choice(
    specialist: Specialist, excerpt: Excerpt, question: str, choices: tuple[str, ...] = (_YES, _NO)
) -> str:
    asked = ChoiceQuestion(excerpt.lead_in, excerpt.text, question.strip())
    return (await _choice_agent(specialist, choices, temperature_for())(asked)).answer


def _placed(remarks: list[Remark], excerpts: Sequence[Excerpt]) -> Iterator[tuple[Excerpt, Remark]]:
    """A model may misnumber a clause, so its quote outranks its number."""
    for remark in remarks:
        named = [excerpts[remark.clause - 1]] if 1 <= remark.clause <= len(excerpts) else []
        quote = remark.quote if isinstance(remark, Quoted) else ""
        quoted = (excerpt for excerpt in (*named, *excerpts) if locate_quote(quote, excerpt.text))
        if excerpt := next(quoted, None) or next(iter(named), None):
            yield excerpt, remark
        else:
            context().warn(f"a remark was dropped: it is about no clause ({remark.clause})")


@lru_cache(maxsize=64)
def _sheet_agent(
    specialist: Specialist, shape: Any, topics: tuple[str, ...], temperature: float | None
) -> Step[Briefing, Remarks[Any]]:
    return Agent(
        specialist,
        prompt("counsel"),
        input=Briefing,
        output=Remarks[shape[Literal[topics]]],
        prompt=prompt("sheet") + prompt(specialist),
        temperature=temperature,
    )


async def _holds(
    specialist: Specialist, excerpt: Excerpt, check: Check, language: Language
) -> bool:
    # With only yes and no to choose from, a small model says no to many a plain case.
    asked = prompt("graded").format(question=check.question(language))
    answer = await ask_choice(specialist, excerpt, asked, (_YES, _PARTLY, _NO))
    # Doubt counts against the contract: a risk is shown, and a requirement is not met.
    is_required = isinstance(check, Rule) and check.kind == "requires"
    return answer == _YES or (answer == _PARTLY and not is_required)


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
