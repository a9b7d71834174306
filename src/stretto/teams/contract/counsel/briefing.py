"""What every capable agent is told of a contract: their shared prefix, which providers cache."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import TypeVar

from stretto import Agent, Failed, Profile, tokens_in
from stretto.documents.splitting import split_text
from stretto.teams.contract.documents.model import Clause
from stretto.teams.contract.matter import CaseFile, prompt
from stretto.teams.contract.references import own_number
from stretto.teams.settings import temperature_for

Out = TypeVar("Out")

MAX_TURNS = 6
_MAX_HITS = 12
_LONGEST_HIT = 3000
# Instructions, the playbook and the answer's format.
_FIXED_TOKENS = 3000
_LEAST_ROOM = 300
_OPENING_SHARE = 5
# After a mark, a number may also be an amount: "¶7, 30 days".
_ID = (
    r"\d{1,6}(?!\d|\.\d|,000| ?[%％日天年个個万萬元倍]"
    r"|[ -](?:business |calendar |working )?(?:hour|day|week|month|year)s?\b)"
)
_MARKS = re.compile(
    rf"¶¶ ?\d{{1,6}}(?:(?: ?[-–—~,，、/&和及与至或] ?|,? (?:and|or|to|through) ){_ID})*"
    rf"|¶ ?\d{{1,6}}(?:[-–~、至]{_ID}|, ?{_ID}(?=[,.;:)）]|$))*"
)
_RANGE = re.compile(r"(\d+)([-–])(\d+)")
_MARKED_ID = re.compile(r"(?:¶+ ?)?(\d+)")
_LANGUAGES = {"en": "English", "zh": "Simplified Chinese"}


@dataclass(frozen=True)
class Assignment:
    brief: str
    task: str
    """What only this agent is told."""


@dataclass(frozen=True)
class Entry:
    """A clause as the model is shown it, or a piece of one that is longer than a part."""

    clause: Clause
    text: str
    tokens: int


@dataclass(frozen=True)
class Briefing:
    """The whole contract or, if that does not fit the model's context, one part of it."""

    case: CaseFile
    entries: Sequence[Entry]
    opening: Sequence[Entry] | None
    """For a later part, the contract's start, which has the parties. None if it is whole."""
    room: int

    @cached_property
    def clauses(self) -> dict[int, Clause]:
        return {entry.clause.id: entry.clause for entry in self.entries}

    def prompt(self, name: str) -> str:
        """In the contract's language, as the playbook's questions are."""
        return prompt(f"{name}.zh" if self.case.document.language == "zh" else name)

    async def ask(self, name: str, output: type[Out], task: str) -> Out | Failed:
        """All agents have the same instructions and tool, so each finds the contract cached."""
        agent = Agent(
            name,
            self.prompt("counsel"),
            description=f"The contract review's {name} agent.",
            prompt=self.prompt(name),
            input=Assignment,
            output=output,
            tools=[self.look_up],
            max_turns=MAX_TURNS,
            temperature=temperature_for(),
        )
        branch = "" if self.opening is None else self.entries[0].clause.citation
        return await agent.within_budget().optional()(Assignment(self._brief, task), branch=branch)

    def look_up(self, text: str) -> str:
        """Find clauses by words, a defined term or a number."""
        wanted, clauses = " ".join(text.casefold().split()), self.case.document.clauses
        named = [*self.cited_in(text), *self.case.references.named(text)]
        holding = (c.id for c in clauses if wanted and wanted in c.text.casefold())
        hits = list(dict.fromkeys([*named, *holding]))
        shown = [_listed(self.case, clauses[id - 1]) for id in hits[:_MAX_HITS]]
        lines = [_around(wanted, each) for each in shown]
        if rest := hits[_MAX_HITS:]:
            lines.append(f"And {len(rest)} more: {' '.join(f'¶{id}' for id in rest[:100])}")
        return "\n".join(lines) or "No clause has that."

    def clause(self, id: int | None) -> Clause | None:
        """None if a model's number is that of no clause."""
        clauses = self.case.document.clauses
        return clauses[id - 1] if id and 0 < id <= len(clauses) else None

    def cited_in(self, text: str) -> list[int]:
        ids = (id for marks in _MARKS.findall(text) for id in _MARKED_ID.findall(_in_full(marks)))
        return [id for id in map(int, ids) if self.clause(id)]

    def for_people(self, text: str) -> str:
        """A model's prose, with the places as a reader would find them."""

        def place(mark: re.Match[str]) -> str:
            clause = self.clause(int(mark[1]))
            return clause.label or clause.citation if clause else "?"

        return _MARKS.sub(lambda marks: _MARKED_ID.sub(place, _in_full(marks[0])), text).strip()

    @cached_property
    def _brief(self) -> str:
        case, document = self.case, self.case.document
        client = "The client's side is not known: take it to be whichever side a term hurts."
        if case.parties:
            client = f"The client is {case.parties.you}."
        lines = [f"{client} Write in {_LANGUAGES[case.language]}."]
        if document.unread:
            lines.append("Some of the file could not be read, and may hold what seems lacking.")
        if document.recognised:
            lines.append("It was read by OCR, so raise no misprints.")
        if self.opening is None:
            lines.append("This is all of it, so you need look nothing up.")
        else:
            lines.append(
                "This is one part of it, and others review the rest. Look up the definitions and "
                "clauses that it relies on, and search before you call anything lacking."
            )
        if self.opening:
            lines += ["=== Its opening, for reference", *(entry.text for entry in self.opening)]
        return "\n".join([*lines, "=== Contract", *(e.text for e in self.entries), "=== End"])


def room_in(profile: Profile) -> int:
    """A quarter of the context is for the reply. The contract shares the rest with the work."""
    return max((profile.context_tokens * 3 // 4 - _FIXED_TOKENS) * 3 // 4, _LEAST_ROOM)


def briefings_of(case: CaseFile, profile: Profile) -> list[Briefing]:
    room = room_in(profile)
    spare = room // _OPENING_SHARE
    entries = [entry for c in case.document.clauses for entry in _entries(case, c, room - spare)]
    if sum(entry.tokens for entry in entries) <= room:
        return [Briefing(case, entries, None, room)]
    opening = [entry for part in islice(_packed(entries, spare), 1) for entry in part]
    opening = opening if sum(entry.tokens for entry in opening) <= spare else []
    return [
        Briefing(case, part, opening if place else (), room)
        for place, part in enumerate(_packed(entries, room - spare))
    ]


def _entries(case: CaseFile, clause: Clause, room: int) -> Iterator[Entry]:
    counterpart = case.differing_counterpart(clause)
    beside = min(tokens_in(counterpart.text), room // 2) if counterpart else 0
    for place, piece in enumerate(split_text(_listed(case, clause), room - beside, tokens_in)):
        text = f"¶{clause.id} (continued) {piece}" if place else piece
        yield Entry(clause, text, tokens_in(text) + beside)


def _packed(entries: Iterable[Entry], room: int) -> Iterator[list[Entry]]:
    part: list[Entry] = []
    used = 0
    for entry in entries:
        if part and used + entry.tokens > room:
            yield part
            part, used = [], 0
        part.append(entry)
        used += entry.tokens
    yield part


def _listed(case: CaseFile, clause: Clause) -> str:
    """Its later lines are indented, so that none can pass for a clause or for the end."""
    parts = f"¶{clause.id}", own_number(case.document, clause), clause.text.replace("\n", "\n ")
    return " ".join(filter(None, parts))


def _in_full(marks: str) -> str:
    """`¶¶112-14` ends at 114."""
    return _RANGE.sub(lambda ends: ends[1] + ends[2] + ends[1][: -len(ends[3])] + ends[3], marks)


def _around(wanted: str, listed: str) -> str:
    if len(listed) <= _LONGEST_HIT:
        return listed
    start = max(listed.casefold().find(wanted) - _LONGEST_HIT // 2, 0)
    mark = f"{listed.partition(' ')[0]} …" if start else ""
    return f"{mark}{listed[start : start + _LONGEST_HIT]}…"
