"""The specialists on a capable model: many clauses and the whole playbook in one request."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, Field

from stretto import Agent, Step, context
from stretto.teams.contract.briefing import Briefing, briefed
from stretto.teams.contract.opinions import OTHER, TEMPLATE, Comparison, Match, Readers, Risk
from stretto.teams.contract.passages import Excerpt, Sheet
from stretto.teams.contract.prompts import prompt
from stretto.teams.contract.quotes import located, telling
from stretto.teams.contract.report import Side, Specialist

Name = TypeVar("Name", bound=str)
Remark = TypeVar("Remark", bound="OnAClause[Any]")

_SIDES: dict[str, Side] = {"client": "you", "counterparty": "them", "both": "both"}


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


class OpenReaders(Readers):
    async def risk(self, sheet: Sheet) -> list[Risk]:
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
        rules, language = self.case.rules, self.case.document.language
        task = [f"- {name}: {rule.question(language)}" for name, rule in rules.items()]
        return [
            Match(clause=excerpt.clause, rule=remark.topic, quote=self._quote(remark, excerpt))
            for excerpt, remark in await self._ask("compliance", Quoted, tuple(rules), sheet, task)
        ]

    async def comparison(self, sheet: Sheet) -> list[Comparison]:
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
        reply = await _agent(specialist, shape, topics)(briefed(self.case, sheet.excerpts, task))
        return list(_placed(reply.remarks, sheet.excerpts))

    def _quote(self, remark: Quoted[str], excerpt: Excerpt) -> str:
        check, clause = (
            self.case.checks.get(remark.topic),
            self.case.document.clause(excerpt.clause),
        )
        terms = check.search if check else ()
        return located(remark.quote, excerpt.text) or telling(terms, excerpt.text, clause)[0]

    def _side(self, remark: Suspected[str]) -> Side:
        side = _SIDES.get(remark.burdens, "unknown")
        return side if self.case.parties or side == "both" else "unknown"

    def _without_statutes(self, text: str) -> str:
        if self.case.statutes.unknown_in(text):
            context().warn("a remark was left out: it cites a law that the playbook does not hold")
            return ""
        return text.strip()


def _placed(remarks: list[Remark], excerpts: Sequence[Excerpt]) -> Iterator[tuple[Excerpt, Remark]]:
    """A model may misnumber a clause, so its quote outranks its number."""
    for remark in remarks:
        named = [excerpts[remark.clause - 1]] if 1 <= remark.clause <= len(excerpts) else []
        quote = remark.quote if isinstance(remark, Quoted) else ""
        quoted = (excerpt for excerpt in (*named, *excerpts) if located(quote, excerpt.text))
        if excerpt := next(quoted, None) or next(iter(named), None):
            yield excerpt, remark
        else:
            context().warn(f"a remark was dropped: it is about no clause ({remark.clause})")


@lru_cache(maxsize=64)
def _agent(
    specialist: Specialist, shape: Any, topics: tuple[str, ...]
) -> Step[Briefing, Remarks[Any]]:
    return Agent(
        specialist,
        prompt("counsel"),
        input=Briefing,
        output=Remarks[shape[Literal[topics]]],
        prompt=prompt("sheet") + prompt(specialist),
        temperature=0,
    )
