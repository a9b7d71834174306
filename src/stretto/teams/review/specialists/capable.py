"""Specialists for a capable model, which is asked an open question about each chunk."""

import re
from typing import Generic, Literal, TypeVar

from pydantic import BaseModel, Field

from stretto import Step, context
from stretto.teams.ratings import Severity
from stretto.teams.review.agents import agent, prompt
from stretto.teams.review.findings import Category, Finding, quote
from stretto.teams.review.specialists.base import SPECIALTIES, Claim, Listing, Query, Specialist
from stretto.teams.review.specialists.chunks import Chunk
from stretto.teams.settings import Adjustment

Kind = TypeVar("Kind", bound=Category)


class ModelFinding(BaseModel, Generic[Kind]):
    line: int
    category: Kind
    message: str = Field(description="what is wrong and what follows from it, in one sentence")
    suggestion: str
    severity: Severity
    cwe: str | None = Field(None, description="such as CWE-89")


class ModelFindings(BaseModel, Generic[Kind]):
    findings: list[ModelFinding[Kind]]


class Judgement(BaseModel):
    is_problem: bool


class CapableSpecialist(Specialist):
    def reader(self, chunk: Chunk) -> Step[Listing, ModelFindings[Category]]:
        task = prompt("listing") + self.adjustment.brief(prompt(self.name)) + prompt("findings")
        categories = SPECIALTIES[self.name]
        output = ModelFindings[Literal[categories]]  # type: ignore[valid-type]
        return agent(
            self.name, self.adjustment, prompt("reviewer"), task, input=Listing, output=output
        )

    def verifier(self, adjustment: Adjustment) -> Step[Query, Judgement]:
        role, task = adjustment.brief(prompt("reviewer")), prompt("listing") + prompt("verifier")
        return agent("verifier", adjustment, role, task, input=Query, output=Judgement)

    def claims(
        self, chunk: Chunk, listing: Listing, answer: ModelFindings[Category] | None
    ) -> list[Claim]:
        claims = {}
        for found in answer.findings if answer else ():
            if not 1 <= found.line <= len(chunk.rows):
                context().warn(f"a finding was dropped: {chunk.label} has no line {found.line}")
            if row := chunk.row(found.line):
                cwe = re.search(r"\d{1,4}", found.cwe or "")
                finding = Finding(
                    file=chunk.path,
                    line=row.number,
                    severity=found.severity,
                    category=found.category,
                    cwe=cwe and f"CWE-{int(cwe[0])}",
                    message=found.message,
                    quote=quote(row.text),
                    suggestion=found.suggestion,
                    evidence="unconfirmed",
                )
                question = Query(**vars(listing), quote=finding.quote, text=finding.message)
                claims[finding] = Claim(finding, (question,))
        return list(claims.values())
