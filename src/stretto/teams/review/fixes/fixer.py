"""Asks a capable model for patches."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from pydantic import BaseModel, Field

from stretto import Failed, StepFailed, model_profile
from stretto.teams.review.agents import agent, prompt
from stretto.teams.review.change import Change, Edit, SourceFile
from stretto.teams.review.chunks import CONTEXT_LINES, functions_by_line
from stretto.teams.review.findings import Finding, Proof
from stretto.teams.review.fixes.patches import PatchSet
from stretto.teams.review.investigation.briefing import (
    MAX_TURNS,
    Briefing,
    BriefingsFor,
    briefed_agent,
    group_finder,
)
from stretto.teams.review.investigation.listing import one_line
from stretto.teams.review.report import Report
from stretto.teams.review.secrets.detection import MASK
from stretto.teams.review.settings import Settings
from stretto.teams.review.versions import Versions
from stretto.teams.settings import Adjustment
from stretto.workspace.edits import FileEdit, InvalidEdit
from stretto.workspace.syntax import parses

FINDINGS_AT_ONCE = 15
MAX_CONVERSATIONS = 4
TRIES = 2
MAX_CALLS = MAX_CONVERSATIONS * TRIES * (MAX_TURNS + 1)
MAX_EDITS = 30
MAX_NOTE_LENGTH = 400
MAX_FUNCTION_BYTES = 8000


class Proposal(BaseModel):
    finding: int
    edits: list[FileEdit] = Field(description="Empty to decline.")
    note: str = Field("", description="for the author: why you decline, or what is left undone")


class Proposals(BaseModel):
    patches: list[Proposal]


async def with_patches(
    report: Report,
    change: Change,
    versions: Versions,
    settings: Settings,
    briefings_for: BriefingsFor | None,
) -> Report:
    """No two of its patches conflict. Those that it has already come first, the tested ahead.

    Without `briefings_for`, no model is asked.
    """
    findings = dict(enumerate(report.findings, 1))
    if not any(f.fix or (briefings_for and _wants_a_patch(f)) for f in findings.values()):
        return report
    patches = await asyncio.to_thread(_kept, findings, change, versions)
    wanted = {n: f for n, f in findings.items() if n not in patches.edits and _wants_a_patch(f)}
    profile = model_profile(settings.agents.fixer.model)
    if briefings_for and wanted and not profile.small:
        briefings = await asyncio.to_thread(briefings_for, profile)
        # In turn, so that each is told which lines the others have taken.
        for briefing, batch in _batches(wanted, briefings)[:MAX_CONVERSATIONS]:
            findings |= await _ask(briefing, batch, patches)
    patched = await asyncio.to_thread(
        lambda: tuple(replace(f, fix=patches.fix(n, f)) for n, f in findings.items())
    )
    return replace(report, findings=patched)


def _wants_a_patch(finding: Finding) -> bool:
    return finding.counts and finding.severity != "low" and MASK not in finding.quote


def _kept(findings: Mapping[int, Finding], change: Change, versions: Versions) -> PatchSet:
    patches = PatchSet(change, versions)
    fixes = {number: finding.fix for number, finding in findings.items() if finding.fix}
    for number in sorted(fixes, key=lambda number: not fixes[number].is_tested):
        with suppress(InvalidEdit):
            patches.keep(number, fixes[number])
    return patches


def _batches(
    wanted: Mapping[int, Finding], briefings: list[Briefing]
) -> list[tuple[Briefing, dict[int, Finding]]]:
    """Findings go with the group that shows their line, and the most serious come first."""
    group_of = group_finder(briefings)
    excerpts = {f.path for each in briefings[:1] for f in each.change.files if f.whole is None}
    open_batches: defaultdict[int, dict[int, Finding]] = defaultdict(dict)
    batches = []
    for number, finding in wanted.items():
        if briefings and finding.file not in excerpts:
            group = group_of(finding)
            if not open_batches[group]:
                batches.append((briefings[group], open_batches[group]))
            open_batches[group][number] = finding
            if len(open_batches[group]) == FINDINGS_AT_ONCE:
                del open_batches[group]
    return batches


async def _ask(
    briefing: Briefing, findings: Mapping[int, Finding], patches: PatchSet
) -> dict[int, Finding]:
    """Adds to `patches`, and gives the findings on which the fixer has a note.

    A second try is a call of its own, for only the refused patches. So the good ones are not
    written twice, and they stand if that call fails.
    """
    adjustment = briefing.settings.agents.fixer
    template = f"{adjustment.brief(prompt('fixer'))}\n{prompt('patches')}"
    fixer = briefed_agent("fixer", briefing.versions, adjustment, template, Proposals)
    tasks = {number: _described(number, finding) for number, finding in findings.items()}
    noted = {}
    for attempt in range(TRIES):
        task = "\n\n".join([*tasks.values(), *_taken(patches)])
        reply = await fixer(briefing.assignment(task), branch=f"{min(findings)}.{attempt}")
        if isinstance(reply, Failed):  # The run is degraded until a resume gets the patches.
            break
        asked, tasks = tasks, await asyncio.to_thread(_refused, reply, tasks, patches)
        for each in reply.patches:
            if each.note and each.finding in asked.keys() - tasks.keys():
                noted[each.finding] = _with_note(findings[each.finding], each.note)
        if not tasks:
            break
    return noted


def _with_note(finding: Finding, note: str) -> Finding:
    if finding.is_carried_over:  # It has the last review's note.
        return finding
    return replace(finding, suggestion=f"{finding.suggestion} {note[:MAX_NOTE_LENGTH]}".strip())


def _refused(reply: Proposals, tasks: Mapping[int, str], patches: PatchSet) -> dict[int, str]:
    """Takes in the patches that pass. Gives the others' tasks, each with what was wrong."""
    again = {}
    for number, task in tasks.items():
        edits = [edit for each in reply.patches if each.finding == number for edit in each.edits]
        try:
            if len(edits) > MAX_EDITS:
                raise InvalidEdit(f"it has more than {MAX_EDITS} edits")
            if edits:
                patches.propose(number, edits)
        except InvalidEdit as error:
            given = Proposal(finding=number, edits=edits[:MAX_EDITS], note="").model_dump_json()
            again[number] = f"{task}\nYou gave: {given}\nIt was refused: {error}."
    return again


def _described(number: int, finding: Finding) -> str:
    lines = [
        f"Finding {number}, at {finding.file}:{finding.line}: {finding.quote}",
        finding.message,
    ]
    lines += [f"Also at {p.file}:{p.line}: {p.quote}" for p in finding.places if not p.in_base]
    if finding.reason:
        lines.append(f"The verifier found: {finding.reason}")
    lines += [f"See {p.file}:{p.line}: {p.quote}" for p in finding.citations if not p.in_base]
    if proof := finding.proof:
        right = proof.expected or proof.before
        lines.append(f"{proof.input} gives {proof.after}" + (f", not {right}" if right else ""))
    if finding.suggestion:
        lines.append(f"Advice: {finding.suggestion}")
    return "\n".join(map(one_line, lines))


def _taken(patches: PatchSet) -> Iterator[str]:
    places = (f"{one_line(e.place)} (finding {n})" for n, own in patches.edits.items() for e in own)
    if listed := ", ".join(places):
        yield f"Other patches change these lines, so leave them alone: {listed}"


@dataclass(frozen=True)
class _FixRequest:
    path: str
    code: str
    quote: str
    message: str
    suggestion: str
    proof: Proof | None


class Lines(BaseModel):
    first_line: int
    last_line: int
    code: str = Field(description="what replaces those lines, with its indentation")


async def propose_edit(finding: Finding, file: SourceFile, adjustment: Adjustment) -> Edit | None:
    """For a proof, which needs one edit of one function at once, to run it."""
    # No patch can be checked in a file that does not parse.
    if model_profile(adjustment.model).small or not (file.whole and parses(file.path, file.whole)):
        return None
    near = range(max(finding.line - CONTEXT_LINES, 1), finding.line + CONTEXT_LINES + 1)
    span = functions_by_line(file, MAX_FUNCTION_BYTES).get(finding.line, near)
    lines = file.whole.removesuffix("\n").split("\n")[span.start - 1 : span.stop - 1]
    code = "\n".join(f"{number}|{line}" for number, line in enumerate(lines, 1))
    if len(code.encode()) > 2 * MAX_FUNCTION_BYTES:
        return None
    request = _FixRequest(
        file.path, code, finding.quote, finding.message, finding.suggestion, finding.proof
    )
    role = adjustment.brief(prompt("fixer"))
    fixer = agent("fixer", adjustment, role, prompt("flaw"), input=_FixRequest, output=Lines)
    try:
        reply = await fixer(request, branch=f"{file.path}:{span.start}")
    except StepFailed:  # The finding stands, and the run is degraded until a resume gets its patch.
        return None
    if not 1 <= reply.first_line <= reply.last_line <= len(lines):
        return None
    removed = tuple(lines[reply.first_line - 1 : reply.last_line])
    return Edit(span.start + reply.first_line - 1, removed, tuple(reply.code.splitlines()))
