"""A sheet as a capable model reads it, with the definitions and cited clauses that it needs."""

from collections.abc import Sequence
from dataclasses import dataclass

from stretto import model_profile
from stretto.teams.contract.casefile import CaseFile
from stretto.teams.contract.passages import Excerpt, sheet_size, size

_LANGUAGES = {"en": "English", "zh": "Chinese"}


@dataclass(frozen=True, kw_only=True)
class Briefing:
    """All but `task` is the same for each specialist, and comes first for the prefix cache."""

    party: str | None
    background: str
    clauses: str
    language: str
    task: str


def briefed(case: CaseFile, excerpts: Sequence[Excerpt], task: Sequence[str]) -> Briefing:
    """Clauses are named by their place on the sheet, as a contract's numbers may repeat."""
    listed = []
    for place, excerpt in enumerate(excerpts, 1):
        lead_in = f"(under: {excerpt.lead_in}) " if excerpt.lead_in else ""
        number = case.document.clause(excerpt.clause).number
        listed.append(f"[{place}] {number} {lead_in}{excerpt.text}")
    return Briefing(
        party=case.parties.you if case.parties else None,
        background=_background(case, excerpts),
        clauses="\n\n".join(listed),
        language=_LANGUAGES[case.language],
        task="\n".join(task),
    )


def _background(case: CaseFile, excerpts: Sequence[Excerpt]) -> str:
    clause, shown = case.document.clause, {excerpt.text for excerpt in excerpts}
    entries = (entry for e in excerpts for entry in case.references.of(clause(e.clause), e.text))
    lines, room = [], sheet_size(model_profile()) // 2
    for id, text in dict.fromkeys(entries):
        if size(text) <= room and not any(text in excerpt for excerpt in shown):
            lines.append(f"{clause(id).citation}: {text}")
            room -= size(text)
    return "\n".join(lines)
