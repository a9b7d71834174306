"""A question as a person is shown it.

The store keeps only a question's text and schema, so approvals and conflicts are known by their
wording. Whatever is recognised, every word that the run wrote is still shown.
"""

import json
import re
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Literal

from stretto.coordination.people import REFUSED
from stretto.core import Question
from stretto.documents.strict_json import read_json
from stretto.server.dashboard.forms import Field, form_for

MAX_HEADING_LENGTH = 300
CUT_HEADING_LENGTH = 60
MAX_SCHEMA_SHOWN = 20_000

_APPROVAL = re.compile(r"(May [^\n]{1,500}? call \S+) with (\{.*\})\?")
_CONFLICT = re.compile(r"No rule settles [^\n]*\. Whose position stands\?")


@dataclass(frozen=True, kw_only=True)
class Presented:
    kind: Literal["question", "approval", "conflict"] = "question"
    heading: str
    material: str
    """What the heading asks about, such as a tool's arguments or a plan."""
    refusal: str
    """Why the run did not take the last answer."""
    positions: dict[str, str] = field(default_factory=dict)
    """In a conflict, what each source holds."""
    is_overdue: bool
    form: Field
    schema: str


def presented(question: Question) -> Presented:
    text, _, refusal = question.text.partition(REFUSED)
    heading, _, material = text.strip().partition("\n")
    schema = json.dumps(question.schema, indent=2, ensure_ascii=False)
    plain = Presented(
        heading=heading,
        material=material.strip("\n"),
        refusal=refusal,
        is_overdue=is_overdue(question),
        form=form_for(question.schema),
        schema=schema if len(schema) <= MAX_SCHEMA_SHOWN else f"{schema[:MAX_SCHEMA_SHOWN]}…",
    )
    if plain.form.kind == "boolean" and (call := _APPROVAL.fullmatch(text)):
        with suppress(ValueError, RecursionError):
            arguments = json.dumps(read_json(call[2]), indent=2, ensure_ascii=False)
            return replace(plain, kind="approval", heading=f"{call[1]}?", material=arguments)
    if plain.form.kind == "choice" and _CONFLICT.fullmatch(heading):
        positions = _positions(f"\n{material}", [choice.label for choice in plain.form.choices])
        rest = "" if positions else plain.material
        return replace(plain, kind="conflict", material=rest, positions=positions)
    if len(heading) > MAX_HEADING_LENGTH:
        return replace(plain, heading=f"{heading[:CUT_HEADING_LENGTH]}…", material=text)
    return plain


def is_overdue(question: Question) -> bool:
    """The store has it as open until its run next wakes, but takes no answer to it."""
    return question.deadline is not None and question.deadline <= time.time()


def _positions(text: str, sources: list[str]) -> dict[str, str]:
    """Empty unless it is certain who holds what, since a position may quote another's line."""
    marks = [f"\n- {source}: " for source in sources]
    starts = [text.find(mark) for mark in marks]
    if any(text.count(mark) != 1 for mark in marks) or starts != sorted(starts) or starts[0]:
        return {}
    spans = zip(sources, marks, pairwise([*starts, len(text)]), strict=True)
    return {source: text[start + len(mark) : end] for source, mark, (start, end) in spans}
