"""What all specialists share: one reads a chunk and makes claims, and a verifier checks each."""

import asyncio
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from stretto import Failed, Step, context
from stretto.report.translation import N_, gettext
from stretto.teams.review.chunks import Chunk
from stretto.teams.review.findings import FileResult, Finding, by_urgency, repeats
from stretto.teams.review.settings import Settings
from stretto.teams.settings import Adjustment

# For one specialist and chunk. Claims beyond these stay unconfirmed.
MAX_CLAIMS = 20


@dataclass(frozen=True)
class Listing:
    """A chunk as every specialist sees it. It comes first in each prompt, for the prefix cache."""

    path: str
    is_diff: bool
    code: str


@dataclass(frozen=True, kw_only=True)
class Query(Listing):
    """About one line of the listing."""

    quote: str
    text: str


@dataclass(frozen=True)
class Claim:
    finding: Finding
    questions: tuple[Query, ...]
    """Each is worded so that yes means a problem."""
    needs: int = 1
    """How many of them must be answered yes."""


class Specialist(Step[Chunk, FileResult]):
    kind = "specialist"

    def __init__(self, name: str, settings: Settings, known: Sequence[Finding]) -> None:
        """`known` is what the analysers have found in the file so far."""
        super().__init__(name)
        self.adjustment: Adjustment = getattr(settings.agents, name)
        self._settings, self._known = settings, known

    @abstractmethod
    def reader(self, chunk: Chunk) -> Step[Listing, Any] | None:
        """The agent that reads the chunk, or None if there is nothing to ask about it."""

    @abstractmethod
    def claims(self, chunk: Chunk, listing: Listing, answer: Any) -> list[Claim]:
        """What to check, given the reader's answer, which is None if there was none."""

    @abstractmethod
    def verifier(self, adjustment: Adjustment) -> Step[Query, Any]:
        """The agent that checks a claim. Its answer has an `is_problem`."""

    async def perform(self, chunk: Chunk, /) -> FileResult:
        is_diff = any(row.mark for row in chunk.rows)
        listing = Listing(chunk.path, is_diff, chunk.listing)
        reader = self.reader(chunk)
        answer = await reader.optional()(listing, branch=chunk.label) if reader else None
        claims = [
            replace(claim, finding=finding)
            for claim in self.claims(chunk, listing, None if isinstance(answer, Failed) else answer)
            for finding in self._settings.rules.rate([claim.finding])
            if self._is_new(finding)
        ]
        claims.sort(key=lambda claim: by_urgency(claim.finding))
        verdicts = await asyncio.gather(*map(self._verify, claims[:MAX_CLAIMS]))

        findings = [claim.finding for claim in claims[MAX_CLAIMS:]]
        for claim, verdict in zip(claims, verdicts, strict=False):
            verified = replace(claim.finding, evidence="verified")
            findings.append(verified if verdict is True else claim.finding)
        failed = [outcome for outcome in (answer, *verdicts) if isinstance(outcome, Failed)]
        language, message = self._settings.lang, N_("{specialty} failed: {reason}")
        name = gettext(language, self.name)
        failures = [gettext(language, message, specialty=name, reason=f.reason) for f in failed]
        if any(claim.finding.severity in ("critical", "high") for claim in claims[MAX_CLAIMS:]):
            failures.append("it has more serious claims than can be checked; fix these first")
            context().degrade(f"{chunk.label} has more than {MAX_CLAIMS} serious claims")
        return FileResult(chunk.path, findings, failures)

    def _is_new(self, claimed: Finding) -> bool:
        """False if an analyser has reported this problem already, at this severity or higher."""
        verified = replace(claimed, evidence="verified")
        return not any(
            repeats(verified, known) and by_urgency(known) <= by_urgency(claimed)
            for known in self._known
        )

    async def _verify(self, claim: Claim) -> bool | Failed:
        verifier = self.verifier(self._settings.agents.verifier).optional()
        place, needs = f"{claim.finding.file}:{claim.finding.line}", claim.needs
        for asked, question in enumerate(claim.questions):
            if not 0 < needs <= len(claim.questions) - asked:
                break  # It is settled either way.
            verdict = await verifier(question, branch=place)
            if isinstance(verdict, Failed):
                return verdict
            needs -= verdict.is_problem
        return needs == 0
