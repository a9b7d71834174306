"""Specialists for a capable model, which is asked an open question about each chunk."""

import re
from functools import lru_cache
from typing import Generic, Literal, TypeVar

from pydantic import BaseModel, Field

from stretto import Agent, Step
from stretto.teams.ratings import Severity
from stretto.teams.review.findings import Category, Finding, quote
from stretto.teams.review.prompts import prompt
from stretto.teams.review.specialists.base import SPECIALTIES, Claim, Listing, Question, Specialist
from stretto.teams.review.specialists.chunks import Chunk
from stretto.teams.settings import Adjustment

Kind = TypeVar("Kind", bound=Category)


class Suspicion(BaseModel, Generic[Kind]):
    line: int
    category: Kind
    message: str = Field(description="what is wrong and what follows from it, in one sentence")
    suggestion: str
    severity: Severity
    cwe: str | None = Field(None, description="such as CWE-89")


class Suspicions(BaseModel, Generic[Kind]):
    findings: list[Suspicion[Kind]]


class Judgement(BaseModel):
    is_problem: bool


class OpenSpecialist(Specialist[Suspicions[Category]]):
    def verifier(self, adjustment: Adjustment) -> Step[Question, Judgement]:
        return _verifier(adjustment, self.heading)

    def reader(self, chunk: Chunk) -> Step[Listing, Suspicions[Category]]:
        return _reader(self.name, self.adjustment, self.heading)

    def claims(self, chunk: Chunk, answer: Suspicions[Category] | None) -> list[Claim]:
        listing, claims = self.listing_of(chunk), {}
        for suspicion in answer.findings if answer else ():
            if row := self.locate(chunk, suspicion.line):
                cwe = re.search(r"\d{1,4}", suspicion.cwe or "")
                finding = Finding(
                    file=chunk.path,
                    line=row.number,
                    severity=suspicion.severity,
                    category=suspicion.category,
                    cwe=cwe and f"CWE-{int(cwe[0])}",
                    message=suspicion.message,
                    quote=quote(row.text),
                    suggestion=suspicion.suggestion,
                    evidence="unconfirmed",
                )
                question = Question(**vars(listing), quote=finding.quote, text=finding.message)
                claims[finding] = Claim(finding, (question,))
        return list(claims.values())


@lru_cache
def _verifier(adjustment: Adjustment, heading: str) -> Step[Question, Judgement]:
    return Agent(
        "verifier",
        adjustment.brief(prompt("reviewer")),
        input=Question,
        output=Judgement,
        prompt=heading + prompt("verifier"),
        temperature=0,
        **adjustment.options,
    )


@lru_cache(maxsize=256)
def _reader(name: str, adjustment: Adjustment, heading: str) -> Step[Listing, Suspicions[Category]]:
    return Agent(
        name,
        prompt("reviewer"),
        input=Listing,
        output=Suspicions[Literal[SPECIALTIES[name]]],  # type: ignore[valid-type]
        prompt=heading + adjustment.brief(prompt(name)) + prompt("findings"),
        **adjustment.options,
        temperature=0,
    )
