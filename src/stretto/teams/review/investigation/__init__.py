"""How capable models review a change: they read it whole, investigate, and verify."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from stretto import Failed, Profile, each, model_profile, step
from stretto.teams.review.agents import prompt
from stretto.teams.review.change import Change
from stretto.teams.review.findings import SPECIALTIES, Finding
from stretto.teams.review.investigation import specialists, verifier
from stretto.teams.review.investigation.briefing import (
    MAX_TURNS,
    Briefing,
    BriefingsFor,
    briefed_agent,
    briefings_of,
    group_finder,
    room_in,
)
from stretto.teams.review.investigation.citations import Citation, Locator
from stretto.teams.review.investigation.listing import groups_of
from stretto.teams.review.investigation.specialists import Reading
from stretto.teams.review.investigation.verifier import Verified, Verifier
from stretto.teams.review.settings import Settings
from stretto.teams.review.versions import Versions
from stretto.teams.settings import Adjustment

if TYPE_CHECKING:
    from stretto.teams.review.proof.written_tests import WrittenTests

GROUPS_AT_ONCE = 4


@dataclass
class Outcome:
    findings: list[Finding] = field(default_factory=list)
    dismissed: list[Finding] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    """By file, why it was not fully reviewed."""


class Investigation:
    """Call `write_overview` if one is wanted, `read`, then `verify`. The constructor blocks."""

    def __init__(
        self,
        change: Change,
        versions: Versions,
        settings: Settings,
        profiles: dict[str, Profile],
        briefings_for: BriefingsFor,
    ) -> None:
        """`profiles` has the model of each specialist who takes part. There may be none."""
        self._change, self._settings, self._specialists = change, settings, list(profiles)
        self._locator, self._versions = Locator(change, versions), versions
        self.briefings: list[Briefing] = []
        self._at_once = min([GROUPS_AT_ONCE, *(each.concurrency for each in profiles.values())])
        self._profile = min(profiles.values(), key=lambda p: p.context_tokens, default=None)
        if self._profile:
            self.briefings = briefings_for(self._profile)
        self._readings: list[Reading] = []
        self.overview = change.earlier.overview if change.earlier else ""

    async def write_overview(self) -> None:
        if not self.briefings:
            return
        adjustment = self._capable(self._settings.agents.writer)
        template = adjustment.brief(prompt("writer"))
        writer = briefed_agent("writer", self._versions, adjustment, template, str)
        if not isinstance(words := await writer(self.briefings[0].assignment()), Failed):
            self.overview = words.strip()

    async def read(self) -> None:
        if not self.briefings:
            return
        team = [
            specialists.agent(name, self._versions, self._settings) for name in self._specialists
        ]

        async def read(group: int) -> Reading:
            return await specialists.read(self.briefings[group], team, self._locator)

        groups = list(range(len(self.briefings)))
        self._readings = await each(step(read), limit=self._at_once)(groups)

    async def verify(self, analysed: Sequence[Finding], tests: "WrittenTests | None") -> Outcome:
        """All that stands of the specialists' claims, of `analysed` and of the last review."""
        earlier = await asyncio.to_thread(self._earlier_findings) if self._specialists else []
        if not self.briefings and self._profile and self._is_unsettled(analysed):
            # Nothing is new to the specialists, but what the verifier dismissed is found again.
            whole = replace(self._change, earlier=None)
            self.briefings = await asyncio.to_thread(
                briefings_of, whole, self._versions, self._settings, self._profile
            )
            self._readings = [Reading([], None)] * len(self.briefings)
        if not self.briefings:
            return Outcome([*analysed, *earlier])
        group_of = group_finder(self.briefings)
        claims = defaultdict(list, {n: list(r.claims) for n, r in enumerate(self._readings)})
        for finding in (*analysed, *earlier):
            claims[group_of(finding)].append(finding)
        adjustment, rules = self._capable(self._settings.agents.verifier), self._settings.rules
        agent = verifier.agent(self._versions, adjustment, tests)

        async def verify(work: tuple[int, list[Finding]]) -> Verified:
            group, own = work
            judge = Verifier(self.briefings[group], agent, self._locator, tests)
            return await judge.verify(own)

        work = [(group, rules.rate(own)) for group, own in claims.items()]
        results = await each(step(verify), limit=self._at_once)(work)
        outcome = Outcome()
        old = {finding.fingerprint for finding in earlier}
        for briefing, reading, result in zip(self.briefings, self._readings, results, strict=True):
            outcome.findings += rules.rate(result.findings)
            # One of the last review's was true then, and the report lists it as fixed.
            outcome.dismissed += [each for each in result.dismissed if each.fingerprint not in old]
            if failure := reading.failure or result.failure:
                outcome.failures |= {file.path: failure for file in briefing.group.files}
        return outcome

    def _is_unsettled(self, analysed: Sequence[Finding]) -> bool:
        earlier = self._change.earlier.findings if self._change.earlier else ()
        settled = {(f.file, f.message, f.severity) for f in earlier}
        disputable = filter(verifier.is_disputable, analysed)
        return any((f.file, f.message, f.severity) not in settled for f in disputable)

    def _capable(self, adjustment: Adjustment) -> Adjustment:
        """A small model could not take the brief, so a specialist's model stands in for it."""
        if not model_profile(adjustment.model).small:
            return adjustment
        model = getattr(self._settings.agents, self._specialists[0]).model
        return adjustment.model_copy(update={"model": model})

    def _earlier_findings(self) -> list[Finding]:
        """Those that capable models made, where their lines are now. Code finds its own again."""
        findings = []
        for old in self._change.earlier.findings if self._change.earlier else ():
            if old.rule or old.evidence == "analyser" or (old.proof and not old.reason):
                continue
            files = {old.file, *(place.file for place in old.places)}
            if self._versions.has_repository and not any(map(self._versions.head.text, files)):
                continue  # Its code is gone, so the verifier would have no line to cite.
            now = self._locator.place(Citation(file=old.file, line=old.line, quote=old.quote))
            now = self._locator.in_head(now) if now else self._locator.line(old.file, old.line)
            others = (Citation(file=p.file, line=p.line, quote=p.quote) for p in old.places)
            places = tuple(self._locator.places(others))
            moved = replace(old, line=now.line, quote=now.quote) if now else old
            findings.append(replace(moved, places=places, citations=()))
        return findings


def max_calls(change: Change, profile: Profile) -> int:
    """Every agent of every group, with all of its turns."""
    verifiers = verifier.TRIES * verifier.MAX_CLAIMS // verifier.CLAIMS_AT_ONCE
    groups = len(groups_of(change.files, room_in(profile)))
    return (groups * (len(SPECIALTIES) + verifiers) + 1) * (MAX_TURNS + 1)
