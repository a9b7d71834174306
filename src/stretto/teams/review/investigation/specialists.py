"""The specialists, who read a group of the change, look around it, and make claims."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel, Field

from stretto import Failed, Step
from stretto.teams.ratings import Severity
from stretto.teams.review.agents import prompt
from stretto.teams.review.findings import Category, Evidence, Finding, Place, quote
from stretto.teams.review.investigation.briefing import Assignment, Briefing, briefed_agent
from stretto.teams.review.investigation.citations import Citation, Locator
from stretto.teams.review.settings import Settings
from stretto.teams.review.versions import Versions


class Claim(BaseModel):
    message: str = Field(description="what goes wrong, when, and why, in one or two sentences")
    places: list[Citation] = Field(
        min_length=1, description="first the line that is at fault, then any other to be changed"
    )
    category: Category
    severity: Severity
    suggestion: str = Field(description="one sentence")
    cwe: str | None = Field(None, description="such as CWE-89")

    def as_finding(self, main: Place, others: Sequence[Place], evidence: Evidence) -> Finding:
        cwe = re.search(r"\d{1,4}", self.cwe or "")
        return Finding(
            file=main.file,
            line=main.line,
            severity=self.severity,
            category=self.category,
            cwe=f"CWE-{int(cwe[0])}" if cwe else None,
            message=self.message,
            quote=main.quote,
            suggestion=self.suggestion,
            evidence=evidence,
            places=tuple(others),
        )


class Claims(BaseModel):
    findings: list[Claim]


@dataclass(frozen=True)
class Reading:
    """What a group's specialists claim, and why they could not finish, if so."""

    claims: list[Finding]
    failure: str | None


Specialist = Step[Assignment, Claims | Failed]


def agent(name: str, versions: Versions, settings: Settings) -> Specialist:
    adjustment = getattr(settings.agents, name)
    template = adjustment.brief(prompt(name)) + prompt("specialist")
    return briefed_agent(name, versions, adjustment, template, Claims)


async def read(briefing: Briefing, team: Sequence[Specialist], locator: Locator) -> Reading:
    asked = (specialist(briefing.assignment(), branch=briefing.label) for specialist in team)
    answers = await asyncio.gather(*asked)
    claims = [claim for each in answers if isinstance(each, Claims) for claim in each.findings]
    findings = await asyncio.to_thread(lambda: [_finding(c, briefing, locator) for c in claims])
    return Reading(findings, briefing.failure())


def _finding(claim: Claim, briefing: Briefing, locator: Locator) -> Finding:
    """A claim whose places are all wrong may still be true, and the verifier can place it."""
    cited = claim.places[0]
    places = locator.places(claim.places) or [
        locator.line(cited.file, cited.line) or _start_of(briefing)
    ]
    main, *others = dict.fromkeys(map(locator.in_head, places))
    return claim.as_finding(main, others, "unconfirmed")


def _start_of(briefing: Briefing) -> Place:
    file = briefing.group.files[0]
    line = min(file.lines_under_review(), default=1)
    return Place(file.path, line, quote(file.known_lines().get(line, "")))
