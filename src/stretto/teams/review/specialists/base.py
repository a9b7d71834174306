"""What all specialists share: one reads a chunk and makes claims, and a verifier checks each.

`capable.py` and `checklist.py` say what is asked, for the two sizes of model.
"""

import asyncio
import re
from abc import abstractmethod
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from stretto import Failed, Profile, Step, context
from stretto.report.translation import N_, Language, gettext
from stretto.teams.review.change import REMOVED, Change, Excerpt, SourceFile
from stretto.teams.review.findings import Category, FileResult, Finding, by_urgency, repeats
from stretto.teams.review.settings import Settings
from stretto.teams.review.specialists.chunks import Chunk, chunk_size
from stretto.teams.settings import Adjustment

SPECIALTIES: Mapping[str, tuple[Category, ...]] = {
    "security": ("security",),
    "correctness": ("logic", "performance", "omission"),
    "quality": ("structure", "complexity", "naming", "readability"),
}
# For one specialist and chunk. Claims beyond these stay unconfirmed.
MAX_CLAIMS = 20


@dataclass(frozen=True)
class Background:
    """What a specialist is told in addition to the chunk."""

    guidelines: str = ""
    purpose: str = ""
    related: tuple[Excerpt, ...] = ()
    language: Language = "en"


class BackgroundBuilder:
    """Each part has a fixed share of the prompt, so that editing one does not cut another."""

    def __init__(self, change: Change, profile: Profile, language: Language) -> None:
        room = chunk_size(profile) // 2
        self._change, self._is_small = change, profile.small
        self._shares = {"guidelines": room // 2, "description": room // 6, "related": room // 3}
        # A small model only picks from the checklist, which has no guidelines and is translated.
        self._language: Language = "en" if profile.small else language
        self._guidelines = "" if profile.small else change.guidelines
        self._files = {file.path: _FileIndex(file) for file in change.files}

    def warn_of_cuts(self) -> None:
        for name in ("guidelines", "description"):
            size, share = len(getattr(self._change, name).encode()), self._shares[name]
            if size > share and not self._is_small:
                context().warn(f"the model read {share:,} of the {size:,} bytes of the {name}")

    def for_chunk(self, chunk: Chunk) -> Background:
        index, share = self._files[chunk.path], self._shares["description"]
        description = _cut(self._change.description, share)
        purposes = dict.fromkeys(filter(None, [description, *index.commit_messages(chunk)]))
        related, room = [], self._shares["related"]
        for excerpt in index.excerpts(chunk):
            size = len(excerpt.text.encode())
            if size <= room and not (self._is_small and excerpt.kind == "use"):
                related.append(excerpt)
                room -= size
        return Background(
            _cut(self._guidelines, self._shares["guidelines"]),
            _cut("\n\n".join(purposes), 2 * share),
            tuple(related),
            self._language,
        )


class _FileIndex:
    def __init__(self, file: SourceFile) -> None:
        self._passages, self._starts = file.passages, [p.start for p in file.passages]
        self._by_name: defaultdict[str, list[Excerpt]] = defaultdict(list)
        for excerpt in file.related:
            self._by_name[excerpt.name].append(excerpt)

    def commit_messages(self, chunk: Chunk) -> Iterator[str]:
        for row in chunk.rows:
            if row.under_review:
                yield self._passages[max(bisect_right(self._starts, row.number) - 1, 0)].why

    def excerpts(self, chunk: Chunk) -> list[Excerpt]:
        """The excerpts that the changed lines name and the chunk does not show, callers first."""
        changed = (row.text for row in chunk.rows if row.under_review or row.mark == REMOVED)
        names = dict.fromkeys(re.findall(r"[\w$]+", "\n".join(changed)))
        shown = {row.text.strip() for row in chunk.rows}
        named = (excerpt for name in names for excerpt in self._by_name.get(name, ()))
        new = (e for e in named if not shown.issuperset(re.findall(r"\S(?:.*\S)?", e.text)[:3]))
        return sorted(new, key=lambda excerpt: excerpt.kind != "use")


def _cut(text: str, size: int) -> str:
    return text.encode()[:size].decode(errors="ignore").strip()


@dataclass(frozen=True)
class Listing:
    """A chunk as every specialist sees it. It comes first in each prompt, for the prefix cache."""

    path: str
    is_diff: bool
    code: str
    background: Background = Background()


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

    def __init__(
        self, name: str, settings: Settings, background: Background, known: Sequence[Finding]
    ) -> None:
        """`known` is what the analysers have found in the file so far."""
        super().__init__(name)
        self.adjustment: Adjustment = getattr(settings.agents, name)
        self._settings, self._background, self._known = settings, background, known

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
        listing = Listing(chunk.path, is_diff, chunk.listing, self._background)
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
