"""Suggested fixes. A capable model rewrites a few lines, and code makes a patch that applies."""

import asyncio
import json
from dataclasses import dataclass, replace

from pydantic import BaseModel, Field

from stretto import StepFailed, model_profile
from stretto.teams.review.agents import agent, prompt
from stretto.teams.review.change import Change, Edit, SourceFile
from stretto.teams.review.chunks import CONTEXT_LINES, functions_by_line
from stretto.teams.review.findings import Finding, Fix, Proof
from stretto.teams.review.report import Report
from stretto.teams.review.secrets.detection import MASK
from stretto.teams.settings import Adjustment
from stretto.workspace.syntax import parses

MAX_PATCHES = 20
MAX_FUNCTION_BYTES = 8000
# The other kinds need a redesign or a rename, not a few lines.
_PATCHED = ("security", "logic", "performance")

PATCH_CONTEXT_LINES = 3
MAX_FIX_LINES = 200
_NO_FINAL_NEWLINE = "\n\\ No newline at end of file\n"


@dataclass(frozen=True)
class _FixRequest:
    path: str
    code: str
    quote: str
    message: str
    suggestion: str
    proof: Proof | None


class Replacement(BaseModel):
    first_line: int
    last_line: int
    code: str = Field(description="what replaces those lines, with its indentation")


async def with_patches(report: Report, change: Change, adjustment: Adjustment) -> Report:
    files = {file.path: file for file in change.files}

    async def patched(finding: Finding) -> Finding:
        edit = await propose_edit(finding, files[finding.file], adjustment)
        return replace(finding, fix=fix_of(files[finding.file], edit) if edit else None)

    wanted = [f for f in report.findings if _wants_a_patch(f) and f.file in files][:MAX_PATCHES]
    by_id = {f.fingerprint: f for f in await asyncio.gather(*map(patched, wanted))}
    return replace(report, findings=tuple(by_id.get(f.fingerprint, f) for f in report.findings))


def _wants_a_patch(finding: Finding) -> bool:
    is_worth_it = finding.counts and finding.severity != "low" and finding.category in _PATCHED
    return is_worth_it and finding.proof is None and MASK not in finding.quote


async def propose_edit(finding: Finding, file: SourceFile, adjustment: Adjustment) -> Edit | None:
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
    fixer = agent("fixer", adjustment, role, prompt("flaw"), input=_FixRequest, output=Replacement)
    try:
        reply = await fixer(request, branch=f"{file.path}:{span.start}")
    except StepFailed:  # The finding stands, and the run is degraded until a resume gets its patch.
        return None
    if not 1 <= reply.first_line <= reply.last_line <= len(lines):
        return None
    removed = tuple(lines[reply.first_line - 1 : reply.last_line])
    return Edit(span.start + reply.first_line - 1, removed, tuple(reply.code.splitlines()))


def apply_edit(file: SourceFile, edit: Edit) -> str:
    lines = (file.whole or "").split("\n")
    lines[edit.start - 1 : edit.start - 1 + len(edit.removed)] = edit.added
    return "\n".join(lines)


def is_valid_edit(file: SourceFile, text: str) -> bool:
    """Whether the text differs from the file and parses. False if there is no parser for it."""
    return text != file.whole and bool(parses(file.path, text))


def fix_of(file: SourceFile, edit: Edit) -> Fix | None:
    """None unless a patch can be written that applies, and after which the file parses."""
    if not file.whole or file.line_end not in ("\n", "\r\n"):
        return None
    is_outside = file.path.startswith("/") or ".." in file.path.split("/")
    if is_outside or len(edit.removed) + len(edit.added) > MAX_FIX_LINES:
        return None
    if not is_valid_edit(file, text := apply_edit(file, edit)):
        return None
    if not edit.removed:  # A suggestion has to replace a line.
        start = max(edit.start - 1, 1)
        anchor = (file.whole.split("\n")[start - 1],)
        edit = Edit(start, anchor, anchor + edit.added if edit.start > 1 else edit.added + anchor)
    hunk = _hunk(file, text, edit)
    if MASK in hunk:  # The file has a secret there, so the patch would not apply.
        return None
    is_ascii = hunk.isascii() and hunk.encode(file.encoding) == hunk.encode()
    if not (is_ascii or file.encoding.startswith("utf-8")):
        return None
    old, new = _quoted(f"a/{file.path}"), _quoted(f"b/{file.path}")
    return Fix(
        line=edit.start,
        last_line=edit.start + len(edit.removed) - 1,
        text="".join(f"{line}\n" for line in edit.added),
        patch=f"--- {old}\n+++ {new}\n{hunk}",
    )


def _hunk(file: SourceFile, text: str, edit: Edit) -> str:
    old, new = _as_saved(file, file.whole or ""), _as_saved(file, text)
    first = max(edit.start - 1 - PATCH_CONTEXT_LINES, 0)
    after = max(len(old) - (edit.start - 1 + len(edit.removed)) - PATCH_CONTEXT_LINES, 0)
    old, new = old[first : len(old) - after], new[first : len(new) - after]
    head = _common(old, new, edit.start - 1 - first)
    tail = _common(old[head:][::-1], new[head:][::-1], PATCH_CONTEXT_LINES)
    parts = [
        (" ", old[:head]),
        ("-", old[head : len(old) - tail]),
        ("+", new[head : len(new) - tail]),
        (" ", old[len(old) - tail :]),
    ]
    rows = [
        mark + line + ("" if line.endswith("\n") else _NO_FINAL_NEWLINE)
        for mark, lines in parts
        for line in lines
    ]
    return f"@@ -{first + 1},{len(old)} +{first + bool(new)},{len(new)} @@\n{''.join(rows)}"


def _common(old: list[str], new: list[str], most: int) -> int:
    """How many lines both start with, up to `most`."""
    return next(
        (n for n in range(most) if not old[n : n + 1] or old[n : n + 1] != new[n : n + 1]), most
    )


def _as_saved(file: SourceFile, text: str) -> list[str]:
    mark = "\ufeff" if file.encoding == "utf-8-sig" else ""
    *lines, last = (mark + text).split("\n")
    return [f"{line}{file.line_end}" for line in lines] + ([last] if last else [])


def _quoted(path: str) -> str:
    """The path as git quotes it. Its escapes for tabs, quotes and line ends are those of JSON."""
    quoted = json.dumps(path, ensure_ascii=False)
    return quoted if quoted != f'"{path}"' else path + "\t" * (" " in path)
