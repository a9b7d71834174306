"""The verifier, who tries to refute each claim. Code checks and applies its rulings."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import ceil
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, Field

from stretto import Failed, Step
from stretto.report.translation import N_, gettext
from stretto.teams.ratings import Severity
from stretto.teams.review.agents import prompt
from stretto.teams.review.change import Rejection
from stretto.teams.review.findings import Finding, Place, Proof, by_urgency, joined, with_places
from stretto.teams.review.investigation.briefing import Assignment, Briefing, briefed_agent
from stretto.teams.review.investigation.citations import Citation, Locator
from stretto.teams.review.investigation.listing import one_line
from stretto.teams.review.versions import Versions
from stretto.teams.settings import Adjustment

if TYPE_CHECKING:
    from stretto.teams.review.proof.written_tests import WrittenTests

CLAIMS_AT_ONCE = 24
# For one group. The least severe claims beyond these stay unconfirmed.
MAX_CLAIMS = 96
MAX_OTHERS_SHOWN = 40
TRIES = 2
_NO_RULING = N_("The verifier gave no ruling that its evidence supports.")


class Ruling(BaseModel):
    id: str
    same_as: str | None = None
    evidence: list[Citation] = []
    reason: str = Field("", description="one or two sentences, for the author")
    verdict: Literal["confirmed", "refuted", "unsure"] = "unsure"
    severity: Severity | None = None
    is_preexisting: bool = Field(
        False, description="it was there before, and defeats the change's purpose"
    )
    message: str | None = Field(None, description="only if the claim's words need correcting")
    place: Citation | None = Field(None, description="only if the claim is at the wrong line")


class Rulings(BaseModel):
    rulings: Sequence[Ruling]


class TestedRuling(Ruling):
    test: str = Field("", description="the id of a test that shows it, such as T1")
    why_unintended: str = Field("", description="one sentence, for the author")


class TestedRulings(Rulings):
    rulings: Sequence[TestedRuling]


@dataclass
class Verified:
    findings: list[Finding] = field(default_factory=list)
    dismissed: list[Finding] = field(default_factory=list)
    failure: str | None = None


def agent(
    versions: Versions, adjustment: Adjustment, tests: "WrittenTests | None"
) -> Step[Assignment, Rulings | Failed]:
    parts = ["tests", "rulings"] if tests else ["rulings"]
    template = adjustment.brief(prompt("verifier")) + "".join(map(prompt, parts))
    output: type[Rulings] = TestedRulings if tests else Rulings
    tools = [tests.tool] if tests else []
    return briefed_agent("verifier", versions, adjustment, template, output, tools)


class Verifier:
    """Rules on one group's claims: the specialists', the analysers', and the last review's."""

    def __init__(
        self,
        briefing: Briefing,
        agent: Step[Assignment, Rulings | Failed],
        locator: Locator,
        tests: "WrittenTests | None",
    ) -> None:
        self._agent, self._tests = agent, tests
        self._proofs: dict[str, Proof] = {}
        self._briefing, self._locator = briefing, locator
        self._claims: dict[str, Finding] = {}
        self._rulings: dict[str, tuple[Ruling, list[Place]]] = {}
        rejections = briefing.change.rejections[:MAX_OTHERS_SHOWN]
        self._rejections = {f"R{number}": each for number, each in enumerate(rejections, 1)}

    async def verify(self, claims: Sequence[Finding]) -> Verified:
        self._claims = {f"C{n}": each for n, each in enumerate(sorted(claims, key=by_urgency), 1)}
        disputed = [name for name, claim in self._claims.items() if is_disputable(claim)]
        # Claims on one file are likely to need the same code, and to repeat each other.
        names = sorted(disputed[:MAX_CLAIMS], key=lambda name: self._claims[name].file)
        size = ceil(len(names) / ceil(len(names) / CLAIMS_AT_ONCE)) if names else 1
        batches = (names[n : n + size] for n in range(0, len(names), size))
        await asyncio.gather(*map(self._rule_on, batches))
        return await asyncio.to_thread(self._outcome)

    async def _rule_on(self, names: list[str]) -> None:
        for attempt in range(TRIES):
            assignment = self._briefing.assignment(self._task(names, is_again=attempt > 0))
            answer = await self._agent(assignment, branch=f"{self._briefing.label} {names[0]}")
            if isinstance(answer, Failed):
                return
            for ruling in (each for each in answer.rulings if each.id in names):
                evidence = await asyncio.to_thread(self._locator.places, ruling.evidence)
                if evidence or ruling.verdict == "unsure" or self._is_repeat(ruling):
                    self._rulings[ruling.id] = await self._with_proof(ruling), evidence
            # What an analyser or the last review found stands with no ruling.
            names = [n for n in names if n not in self._rulings and not self._claims[n].counts]
            if not names:
                return

    async def _with_proof(self, ruling: Ruling) -> Ruling:
        """Notes the proof of a change in behaviour that the verifier says is unintended."""
        self._proofs.pop(ruling.id, None)
        if not (self._tests and isinstance(ruling, TestedRuling) and ruling.why_unintended.strip()):
            return ruling
        if ruling.is_preexisting or not (proof := await self._tests.proof(ruling.test)):
            return ruling
        self._proofs[ruling.id] = proof
        return ruling.model_copy(
            update={"reason": f"{ruling.reason} {ruling.why_unintended}".strip()}
        )

    def _task(self, names: Sequence[str], *, is_again: bool) -> str:
        lines = ["The claims:", *(_described(n, c) for n, c in self._claims.items() if n in names)]
        files = {self._claims[name].file for name in names}
        rest = (name for name in self._claims if name not in names)
        near = sorted(rest, key=lambda name: self._claims[name].file not in files)
        others = [_briefly(name, self._claims[name]) for name in near[:MAX_OTHERS_SHOWN]]
        others += [_briefly(name, each) for name, each in self._rejections.items()]
        if others:
            lines += ["", "Give no ruling on these, but a claim may be the same as one:", *others]
        if is_again:
            lines += ["", "An earlier try skipped these claims, or cited lines that do not exist."]
        return "\n".join(lines)

    def _is_repeat(self, ruling: Ruling) -> bool:
        is_known = ruling.same_as in self._claims or ruling.same_as in self._rejections
        return is_known and ruling.same_as != ruling.id

    def _outcome(self) -> Verified:
        judged = {name: self._proved(name, self._judged(name)) for name in self._claims}
        originals = self._originals()
        for name, original in originals.items():
            repeat = judged[name]
            if rejection := self._rejections.get(original):
                judged[name] = replace(repeat, fingerprint=rejection.fingerprint)
            elif not self._would_be_lost(repeat, original):
                judged[original] = _with_repeat(judged[original], judged.pop(name))
        outcome = Verified(failure=self._briefing.failure())
        for name, finding in judged.items():
            ruling, _ = self._rulings.get(name, (None, None))
            is_refuted = ruling and ruling.verdict == "refuted" and not self._is_repeat(ruling)
            (outcome.dismissed if is_refuted else outcome.findings).append(finding)
        return outcome

    def _originals(self) -> Mapping[str, str]:
        """For each repeat, the claim that stays. None gives way in a ring."""
        originals: dict[str, str] = {}
        for name in self._claims:
            ruling, _ = self._rulings.get(name, (None, None))
            if not (ruling and ruling.same_as and self._is_repeat(ruling)):
                continue
            repeat, original = name, originals.get(ruling.same_as, ruling.same_as)
            if not self._gives_way(repeat, original):
                repeat, original = original, repeat
            if repeat != original and self._gives_way(repeat, original):
                originals = {k: original if v == repeat else v for k, v in originals.items()}
                originals[repeat] = original
        return originals

    def _would_be_lost(self, repeat: Finding, original: str) -> bool:
        """A serious claim that nobody has judged must not vanish into a slight finding."""
        known = self._claims[original]
        return repeat.is_serious and not repeat.counts and known.counts and not known.is_serious

    def _gives_way(self, repeat: str, original: str) -> bool:
        """A new claim gives way to any other, and an analyser's finding only to an analyser's."""
        claim, other = self._claims.get(repeat), self._claims.get(original)
        if claim and other and claim.evidence == other.evidence == "analyser":
            return is_disputable(claim)
        return claim is not None and not claim.counts

    def _judged(self, name: str) -> Finding:
        claim = self._claims[name]
        if name not in self._rulings:
            return claim if claim.counts else self._doubted(claim)
        ruling, evidence = self._rulings[name]
        if claim.counts and (ruling.verdict == "unsure" or self._is_repeat(ruling)):
            return claim
        claim = replace(claim, reason=ruling.reason, citations=tuple(evidence))
        if ruling.verdict == "refuted":
            return claim
        if claim.evidence == "analyser":
            return replace(claim, severity=ruling.severity or claim.severity)
        if ruling.place and (place := self._locator.place(ruling.place)):
            place = self._locator.in_head(place)
            claim = replace(claim, file=place.file, line=place.line, quote=place.quote)
        if claim.counts:  # It was posted in these words already.
            return claim
        claim = replace(
            claim,
            severity=ruling.severity or claim.severity,
            message=ruling.message or claim.message,
            is_preexisting=ruling.is_preexisting
            and any(f.is_diff for f in self._briefing.change.files),
        )
        is_confirmed = ruling.verdict == "confirmed" and evidence
        return replace(claim, evidence="verified") if is_confirmed else self._doubted(claim)

    def _proved(self, name: str, finding: Finding) -> Finding:
        ruling, evidence = self._rulings.get(name, (None, None))
        if ruling and ruling.verdict == "confirmed" and evidence and name in self._proofs:
            return replace(finding, evidence="reproduced", proof=self._proofs[name])
        return finding

    def _doubted(self, claim: Finding) -> Finding:
        language = self._briefing.settings.lang
        return replace(claim, reason=claim.reason or gettext(language, _NO_RULING))


def is_disputable(claim: Finding) -> bool:
    """No model may dismiss what an analyser found about security, and a low one is not worth it."""
    is_beyond_dispute = claim.category == "security" or claim.severity == "low"
    return not (claim.evidence == "analyser" and is_beyond_dispute)


def _with_repeat(original: Finding, repeat: Finding) -> Finding:
    # An analyser's words are general, and a specialist's say why it matters here.
    is_graver = repeat.is_serious and original.counts and not original.is_serious
    if repeat.counts and (original.evidence == "analyser" or is_graver):
        original = joined(original, repeat)
    return with_places(original, repeat)


def _described(name: str, claim: Finding) -> str:
    places = [Place(claim.file, claim.line, claim.quote), *claim.places]
    lines = [f"{name} ({', '.join(_labels(claim))}): {claim.message}"]
    lines += [f"  {place.file}:{place.line}: {place.quote}" for place in places]
    return "\n".join(map(one_line, lines))


def _labels(claim: Finding) -> Iterator[str]:
    yield from (claim.severity, claim.category)
    if claim.evidence == "analyser":
        yield "from an analyser, which sees little context"
    elif claim.counts:
        yield "found before the latest edits; refute it if they have fixed it"


def _briefly(name: str, each: Finding | Rejection) -> str:
    line = f":{each.line}" if isinstance(each, Finding) else ""
    return one_line(f"{name}: {each.file}{line}: {each.message}")
