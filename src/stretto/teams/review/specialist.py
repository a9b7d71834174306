"""A specialist reads a chunk and makes claims, and a second question checks each of them."""

import asyncio
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Generic, Protocol, TypeVar

from stretto import Failed, Step, context
from stretto.teams.review.background import Background
from stretto.teams.review.change import Row
from stretto.teams.review.chunks import Chunk
from stretto.teams.review.findings import Category, Finding, by_urgency, repeats
from stretto.teams.review.later import later
from stretto.teams.review.prompts import prompt
from stretto.teams.review.settings import Settings
from stretto.teams.settings import Adjustment

Answer = TypeVar("Answer")

SPECIALTIES: Mapping[str, tuple[Category, ...]] = {
    "security": ("security",),
    "correctness": ("logic", "performance"),
    "quality": ("structure", "complexity", "naming", "readability"),
}
# For one specialist and chunk. Claims beyond these stay unconfirmed.
MAX_CLAIMS = 20


@dataclass(frozen=True)
class Listing:
    """A chunk as every specialist sees it. It comes first in each prompt, for the prefix cache."""

    path: str
    is_diff: bool
    code: str
    background: Background | None = later(None)


@dataclass(frozen=True, kw_only=True)
class Question(Listing):
    """About one line of the listing."""

    quote: str
    text: str


class Verdict(Protocol):
    @property
    def is_problem(self) -> bool: ...


@dataclass(frozen=True)
class Claim:
    finding: Finding
    questions: tuple[Question, ...]
    """Each is put so that yes means a problem."""
    needs: int = 1
    """How many of them must be answered yes."""


@dataclass(frozen=True)
class Reading:
    """What was found in a part of a file, and why it was not all read, if so."""

    path: str
    findings: list[Finding]
    failures: list[str]


class Specialist(Step[Chunk, Reading], Generic[Answer]):
    kind = "specialist"

    def __init__(
        self, name: str, settings: Settings, background: Background | None, known: Sequence[Finding]
    ) -> None:
        """`known` is what the analysers have found in the file so far."""
        super().__init__(name)
        self._background, self._known = background, known
        self.heading = (prompt("background") if background else "") + prompt("listing")
        """The template of all that comes before the task."""
        self.adjustment: Adjustment = getattr(settings.agents, name)
        self._settings = settings

    @abstractmethod
    def verifier(self, adjustment: Adjustment) -> Step[Question, Verdict]:
        """The agent that checks a claim."""

    @abstractmethod
    def reader(self, chunk: Chunk) -> Step[Listing, Answer] | None:
        """The agent that reads the chunk, or None if there is nothing to ask about it."""

    @abstractmethod
    def claims(self, chunk: Chunk, answer: Answer | None) -> list[Claim]:
        """What to check, given the reader's answer, or None if there is none."""

    async def perform(self, chunk: Chunk, /) -> Reading:
        answer: Answer | Failed | None = None
        if reader := self.reader(chunk):
            listing = self.listing_of(chunk)
            answer = await reader.within_budget().optional()(listing, branch=chunk.label)
        claims = [
            replace(claim, finding=finding)
            for claim in self.claims(chunk, None if isinstance(answer, Failed) else answer)
            if (finding := self._settings.rules.apply(claim.finding)) and self._is_news(finding)
        ]
        claims.sort(key=lambda claim: by_urgency(claim.finding))
        verdicts = await asyncio.gather(*map(self._verify, claims[:MAX_CLAIMS]))

        findings = [claim.finding for claim in claims[MAX_CLAIMS:]]
        for claim, verdict in zip(claims, verdicts, strict=False):
            verified = replace(claim.finding, evidence="verified")
            findings.append(verified if verdict is True else claim.finding)
        failed = [outcome for outcome in (answer, *verdicts) if isinstance(outcome, Failed)]
        failures = [f"{self.name} failed: {outcome.reason}" for outcome in failed]
        if any(claim.finding.severity in ("critical", "high") for claim in claims[MAX_CLAIMS:]):
            failures.append("it has more serious claims than can be checked; mend these first")
            context().degrade(f"{chunk.label} has more than {MAX_CLAIMS} serious claims")
        return Reading(chunk.path, findings, failures)

    def listing_of(self, chunk: Chunk) -> Listing:
        is_diff = any(row.mark for row in chunk.rows)
        return Listing(chunk.path, is_diff, chunk.listing, self._background)

    def locate(self, chunk: Chunk, number: int) -> Row | None:
        """The line that a model means. It may name one that is unchanged, or that is not there."""
        if not 1 <= number <= len(chunk.rows):
            context().warn(f"a finding was dropped: {chunk.label} has no line {number}")
        return chunk.row(number)

    def _is_news(self, claimed: Finding) -> bool:
        """Whether an analyser has yet to report this problem, at this severity."""
        verified = replace(claimed, evidence="verified")
        return not any(
            repeats(verified, known) and by_urgency(known) <= by_urgency(claimed)
            for known in self._known
        )

    async def _verify(self, claim: Claim) -> bool | Failed:
        verifier = self.verifier(self._settings.agents.verifier).within_budget().optional()
        place, needs = f"{claim.finding.file}:{claim.finding.line}", claim.needs
        for asked, question in enumerate(claim.questions):
            if not 0 < needs <= len(claim.questions) - asked:
                break  # It is settled either way.
            verdict = await verifier(question, branch=place)
            if isinstance(verdict, Failed):
                return verdict
            needs -= verdict.is_problem
        return needs == 0
