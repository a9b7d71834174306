"""How a small model reviews: code finds the lines with a warning sign, and it judges each."""

import asyncio
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import BaseModel

from stretto import Failed, Profile, context, each, model_profile, step
from stretto.report.translation import N_, gettext
from stretto.teams.review.agents import agent, prompt
from stretto.teams.review.analysers.files import run_ruff
from stretto.teams.review.change import Change
from stretto.teams.review.checklist.checks import checklist
from stretto.teams.review.chunks import Chunk, chunk_size, split
from stretto.teams.review.filetypes import is_python
from stretto.teams.review.findings import (
    SPECIALTIES,
    FileResult,
    Finding,
    by_urgency,
    quote,
    repeats,
)
from stretto.teams.review.secrets.masking import finding_of
from stretto.teams.review.settings import Settings
from stretto.teams.settings import Adjustment

LEADS_AT_ONCE = 8
# For one chunk. Leads beyond these stay unconfirmed.
MAX_LEADS = 20
REPLY_TOKENS = 100


@dataclass(frozen=True)
class Question:
    """About one line of the code. It is worded so that yes means a problem."""

    code: str
    quote: str
    text: str


class YesOrNo(BaseModel):
    answer: Literal["yes", "no"]


@dataclass(frozen=True)
class Lead:
    finding: Finding
    specialist: str
    questions: tuple[Question, ...]
    """One yes confirms it, since a small model's answer turns on the wording."""
    is_over_limit: bool = False


async def check_change(
    change: Change, settings: Settings, specialists: Sequence[str], known: Iterable[Finding]
) -> list[FileResult]:
    """What the checklist finds for these specialists, apart from what is `known` already."""
    profile, language = settings.weakest(model_profile), settings.lang

    async def follow(lead: Lead) -> FileResult:
        finding, adjustment = lead.finding, settings.agents.verifier
        if lead.is_over_limit and finding.severity in ("critical", "high"):
            context().degrade(f"{finding.file} has more than {MAX_LEADS} serious claims")
            failure = N_("it has more serious claims than can be checked; fix these first")
            return FileResult(finding.file, [finding], [failure])
        if adjustment == Adjustment():
            adjustment = getattr(settings.agents, lead.specialist)
        verifier = agent(
            "verifier",
            adjustment,
            adjustment.brief(prompt("checker")),
            prompt("narrow_question"),
            input=Question,
            output=YesOrNo,
            max_tokens=REPLY_TOKENS,
        )
        for question in lead.questions:
            reply = await verifier.optional()(question, branch=f"{finding.file}:{finding.line}")
            if isinstance(reply, Failed):
                name, message = (
                    gettext(language, lead.specialist),
                    N_("{specialty} failed: {reason}"),
                )
                failure = gettext(language, message, specialty=name, reason=reply.reason)
                return FileResult(finding.file, [finding], [failure])
            if reply.answer == "yes":
                return FileResult(finding.file, [replace(finding, evidence="verified")], [])
        return FileResult(finding.file, [finding], [])

    found = await asyncio.to_thread(leads, change, settings, profile, known)
    # A model with one slot keeps a lead's code in its cache only if it takes them one by one.
    follow_all = each(step(follow), limit=min(LEADS_AT_ONCE, profile.concurrency))
    return await follow_all([lead for lead in found if lead.specialist in specialists], branch=0)


def has_questions(change: Change, settings: Settings, profile: Profile) -> bool:
    """Whether a lead is left once the secrets and ruff's findings are known. It blocks."""
    rules, paths = settings.rules, {lead.finding.file for lead in leads(change, settings, profile)}
    change = replace(change, files=tuple(file for file in change.files if file.path in paths))
    known = rules.rate(map(finding_of, change.secrets))
    python = [file for file in change.files if is_python(file.path)]
    with ThreadPoolExecutor(1) as thread:  # The caller's own thread may have an event loop.
        known += thread.submit(asyncio.run, run_ruff(rules, python)).result()
    return any(lead.questions for lead in leads(change, settings, profile, known))


def max_calls(change: Change, profile: Profile) -> int:
    # The settings can only make fewer leads.
    return 2 * len(leads(change, Settings(), profile))


def leads(
    change: Change, settings: Settings, profile: Profile, known: Iterable[Finding] = ()
) -> list[Lead]:
    """The lines that have a check's warning sign, and that no analyser has rated as highly."""
    by_line: defaultdict[tuple[str, int], list[Finding]] = defaultdict(list)
    for finding in known:
        by_line[finding.file, finding.line].append(finding)

    def is_known(claim: Finding) -> bool:
        verified = replace(claim, evidence="verified")
        others = by_line[claim.file, claim.line]
        return any(repeats(verified, f) and by_urgency(f) <= by_urgency(claim) for f in others)

    found = []
    for file in (file for file in change.files if not file.is_generated):
        for chunk in split(file, chunk_size(profile)):
            new = [lead for lead in _leads_in(chunk, settings) if not is_known(lead.finding)]
            new.sort(key=lambda lead: by_urgency(lead.finding))
            found += new[:MAX_LEADS]
            found += [replace(lead, questions=(), is_over_limit=True) for lead in new[MAX_LEADS:]]
    return found


def _leads_in(chunk: Chunk, settings: Settings) -> Iterator[Lead]:
    for check in (check for check in checklist() if check.applies_to(chunk.path)):
        specialist = next(name for name, own in SPECIALTIES.items() if check.category in own)
        wordings = (
            f"{check.message} Could that be true here?",
            f"{check.question}\nyes: {check.yes}\nno: {check.no}",
        )
        for row in check.leads(chunk.rows):
            claim = Finding(
                file=chunk.path,
                line=row.number,
                severity=check.severity,
                category=check.category,
                cwe=check.cwe,
                message=check.message,
                quote=quote(row.text),
                suggestion=check.suggestion,
                evidence="unconfirmed",
            )
            code = textwrap.dedent("\n".join(r.text for r in check.excerpt(chunk.rows, row)))
            for rated in settings.rules.rate([claim]):
                asked = wordings if rated.severity != "low" else ()
                yield Lead(rated, specialist, tuple(Question(code, claim.quote, w) for w in asked))
