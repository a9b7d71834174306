"""The fixer: a capable model rewrites a few lines, and code makes a patch of them."""

from dataclasses import dataclass, replace
from functools import lru_cache

from pydantic import BaseModel, Field

from stretto import Agent, Step, StepFailed, model_profile
from stretto.teams.review.change import Edit, SourceFile
from stretto.teams.review.code.syntax import parses
from stretto.teams.review.findings import Finding, Proof
from stretto.teams.review.fixes import fix_of
from stretto.teams.review.prompts import prompt
from stretto.teams.review.regions import CONTEXT_LINES, functions_by_line
from stretto.teams.review.secrets.detection import MASK
from stretto.teams.settings import Adjustment

MAX_FUNCTION_BYTES = 8000
# The other kinds are mended by a redesign or a rename, not by a few lines.
_PATCHED = ("security", "logic", "performance")


@dataclass(frozen=True)
class Flaw:
    path: str
    code: str
    quote: str
    message: str
    suggestion: str
    proof: Proof | None


class Repair(BaseModel):
    first_line: int
    last_line: int
    code: str = Field(description="what replaces those lines, with its indentation")


def wants_a_patch(finding: Finding) -> bool:
    is_worth_it = finding.counts and finding.severity != "low" and finding.category in _PATCHED
    return is_worth_it and finding.proof is None and MASK not in finding.quote


async def patched(finding: Finding, file: SourceFile, adjustment: Adjustment) -> Finding:
    edit = await proposed(finding, file, adjustment)
    return replace(finding, fix=fix_of(file, edit) if edit else None)


async def proposed(finding: Finding, file: SourceFile, adjustment: Adjustment) -> Edit | None:
    if model_profile(adjustment.model).small or (functions := _functions(file)) is None:
        return None
    near = range(max(finding.line - CONTEXT_LINES, 1), finding.line + CONTEXT_LINES + 1)
    span = functions.get(finding.line, near)
    lines = (file.whole or "").removesuffix("\n").split("\n")[span.start - 1 : span.stop - 1]
    code = "\n".join(f"{number}|{line}" for number, line in enumerate(lines, 1))
    if len(code.encode()) > 2 * MAX_FUNCTION_BYTES:
        return None
    flaw = Flaw(file.path, code, finding.quote, finding.message, finding.suggestion, finding.proof)
    try:
        repair = await _fixer(adjustment).within_budget()(flaw, branch=f"{file.path}:{span.start}")
    except StepFailed:  # The finding stands, and the run is degraded until a resume gets its patch.
        return None
    if not 1 <= repair.first_line <= repair.last_line <= len(lines):
        return None
    removed = tuple(lines[repair.first_line - 1 : repair.last_line])
    return Edit(span.start + repair.first_line - 1, removed, tuple(repair.code.splitlines()))


@lru_cache(maxsize=4)
def _functions(file: SourceFile) -> dict[int, range] | None:
    """None for a file in which no patch could be checked."""
    is_checkable = file.whole and parses(file.path, file.whole)
    return functions_by_line(file, MAX_FUNCTION_BYTES) if is_checkable else None


@lru_cache
def _fixer(adjustment: Adjustment) -> Step[Flaw, Repair]:
    return Agent(
        "fixer",
        adjustment.brief(prompt("fixer")),
        input=Flaw,
        output=Repair,
        prompt=prompt("flaw"),
        temperature=0,
        **adjustment.options,
    )
