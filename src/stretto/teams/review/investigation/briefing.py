"""What every capable agent is told of a change: their shared prefix, which providers cache."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import itemgetter
from typing import Any, TypeVar

from stretto import Agent, Failed, Profile, Step, context
from stretto.report.translation import N_, gettext
from stretto.teams.review.agents import prompt
from stretto.teams.review.change import FILE_DIGITS, Change, SourceFile
from stretto.teams.review.findings import Finding
from stretto.teams.review.investigation.listing import Group, groups_of, one_line
from stretto.teams.review.settings import Settings
from stretto.teams.review.sources.project import USUAL_GUIDELINES
from stretto.teams.review.verdict import deletion_ids
from stretto.teams.review.versions import Versions
from stretto.teams.settings import Adjustment, temperature_for

Out = TypeVar("Out")

MAX_TURNS = 10
# Instructions, tools and the answer's format.
_FIXED_TOKENS = 2500
_LEAST_ROOM = 400
# The usual files are mostly about other things than code, so a long one is read on demand.
MAX_UNASKED_GUIDELINE_BYTES = 3000
_ALWAYS_READ = ("REVIEW.md", "STYLE.md")
_GUIDELINE_HEADING = re.compile(rf"(?m)^# ({'|'.join(map(re.escape, USUAL_GUIDELINES))})\n")


@dataclass(frozen=True)
class Assignment:
    brief: str
    task: str = ""
    """What only this agent is told."""


@dataclass(frozen=True)
class Briefing:
    """One group of a change, with all that bears on it."""

    change: Change
    versions: Versions
    settings: Settings
    group: Group
    room: int
    """The tokens that a group may take. The rest of the brief takes a share of that beside it."""

    @property
    def label(self) -> str:
        first = self.group.parts[0]
        return f"{first.file.path}:{first.line}"

    def assignment(self, task: str = "") -> Assignment:
        return Assignment(self._brief, task)

    def failure(self) -> str | None:
        """Why the running step's agents fell short. One whose tools broke may answer anyway."""
        problem = next((each for each in context().problems if each.kind != "warning"), None)
        message = N_("an agent could not finish: {reason}")
        return gettext(self.settings.lang, message, reason=problem.reason) if problem else None

    @cached_property
    def _brief(self) -> str:
        sections = (
            self._guidelines(),
            self._purpose(),
            self._history(),
            self._other_files(),
            self._listing(),
        )
        return "\n\n".join(part for section in sections for part in section)

    def _guidelines(self) -> Iterator[str]:
        text, on_demand = self.change.guidelines, []
        if self.settings.guidelines is None and self.versions.has_repository:
            text, *pieces = _GUIDELINE_HEADING.split(text)
            for name, rules in zip(pieces[::2], pieces[1::2], strict=True):
                is_short = len((text + rules).encode()) <= MAX_UNASKED_GUIDELINE_BYTES
                if is_short or name in _ALWAYS_READ:
                    text += f"# {name}\n{rules}"
                else:
                    on_demand.append(name)
        if text:
            yield f"The change must follow these guidelines:\n{self._quoted(text, 2)}"
        if on_demand:
            yield (
                f"The project has guidelines in {', '.join(on_demand)}. If you need a rule, "
                "search them as they are in the base."
            )

    def _purpose(self) -> Iterator[str]:
        messages = (passage.why for file in self.group.files for passage in file.passages)
        paragraphs = (
            p for text in (self.change.description, *messages) for p in text.split("\n\n")
        )
        if said := "\n".join(dict.fromkeys(filter(None, paragraphs))):
            yield f"What the author says of it, which may be wrong:\n{self._quoted(said, 4)}"

    def _history(self) -> Iterator[str]:
        if (earlier := self.change.earlier) and earlier.overview:
            yield f"What the last review said that it does:\n{self._quoted(earlier.overview, 8)}"
        # One whose file was renamed has to be found again.
        if still := [f for f in earlier.findings if self._has(f.file)] if earlier else []:
            found = self._listed(f"{f.file}: {f.message}" for f in still)
            yield f"The last review reported these. Do not report them again:\n{found}"
        if self.change.rejections:
            rejected = self._listed(
                f"{each.file}: {each.message}" + (f" Why not: {each.reason}" if each.reason else "")
                for each in self.change.rejections
            )
            yield (
                "The maintainers rejected these findings of earlier reviews. Report neither them "
                f"nor others to which the same reason applies:\n{rejected}"
            )

    def _has(self, path: str) -> bool:
        return not self.versions.has_repository or bool(self.versions.head.text(path))

    def _other_files(self) -> Iterator[str]:
        shown = {file.path for file in self.group.files}
        others = [f"{f.path} ({_size(f)})" for f in self.change.files if f.path not in shown]
        others += [f"{entry.file} ({entry.reason})" for entry in self.change.unread]
        if others:
            yield (
                "The change also touches these files, which are not in your listing. They are "
                f"skipped, or reviewed separately:\n{self._listed(others)}"
            )

    def _listing(self) -> Iterator[str]:
        if not self.versions.has_repository:
            yield (
                "There is no repository here: the tools reach at most the changed files. Assume "
                "that code which you cannot see exists and is right."
            )
        if self.settings.lang == "zh":
            yield "Write all that people will read in Simplified Chinese (简体中文)."
        key = "Every line is under review, and starts with its number."
        if any(file.is_diff for file in self.group.files):
            key = (
                "Each line starts with its number in the head (the project after the change), "
                "then + if it is added. A removed line has - and no number."
            )
        yield f"The listing follows. {key} Blank lines are left out, and ⋮ marks a gap."
        yield self.group.listing
        yield "=== End of the listing"

    def _quoted(self, text: str, fraction: int) -> str:
        data, size = text.strip().encode(errors="replace"), self.room // fraction
        lines = data[:size].decode(errors="ignore").splitlines()
        return "\n".join([*(f"> {line}" for line in lines), *["(cut)"] * (len(data) > size)])

    def _listed(self, items: Iterable[str]) -> str:
        lines, room = [], self.room // 6
        for line in (remaining := (f"- {one_line(item)}" for item in items)):
            if (room := room - len(line.encode(errors="replace"))) < 0:
                lines.append(f"- and {1 + sum(1 for _ in remaining):,} more")
                break
            lines.append(line)
        return "\n".join(lines)


BriefingsFor = Callable[[Profile], list[Briefing]]
"""Those of one change, by the model that is to read them. It blocks."""


def briefed_agent(
    name: str,
    versions: Versions,
    adjustment: Adjustment,
    template: str,
    output: type[Out],
    more_tools: Sequence[Callable[..., Any]] = (),
) -> Step[Assignment, Out | Failed]:
    """`template` follows the brief, and may use `task`. Any `more_tools` forgo the cache."""
    agent = Agent(
        name,
        prompt("reviewer"),
        description=f"The review's {name}.",
        prompt=template,
        input=Assignment,
        output=output,
        tools=[*versions.tools, *more_tools],
        max_turns=MAX_TURNS,
        temperature=temperature_for(adjustment.model),
        **adjustment.options,
    )
    return agent.within_budget().optional()


def room_in(profile: Profile) -> int:
    """A quarter of the context is for the reply. The listing shares the rest with tool results."""
    return max((profile.context_tokens * 3 // 4 - _FIXED_TOKENS) * 3 // 5, _LEAST_ROOM)


def briefings_of(
    change: Change, versions: Versions, settings: Settings, profile: Profile
) -> list[Briefing]:
    room = room_in(profile)
    groups = groups_of(_unreviewed(change), room)
    return [Briefing(change, versions, settings, group, room) for group in groups]


def group_finder(briefings: Sequence[Briefing]) -> Callable[[Finding], int]:
    """Gives the position of the briefing that shows a finding's line, or else 0."""
    starts: dict[str, list[tuple[int, int]]] = {}
    for position, briefing in enumerate(briefings):
        for part in briefing.group.parts:
            starts.setdefault(part.file.path, []).append((part.line, position))

    def group_of(finding: Finding) -> int:
        own = starts.get(finding.file, [(0, 0)])
        return own[max(bisect_right(own, finding.line, key=itemgetter(0)) - 1, 0)][1]

    return group_of


def _unreviewed(change: Change) -> list[SourceFile]:
    """The files, with only the hunks that no earlier review has read."""
    written = [file for file in change.files if not file.is_generated]
    if not change.earlier:
        return written
    read, now, files = set(change.earlier.hunks), set(deleted := deletion_ids(change)), []
    for file in written:
        now.update(ids := file.hunk_ids())
        if new := [p for p, hunk in zip(file.passages, ids, strict=True) if hunk not in read]:
            files.append(replace(file, passages=tuple(new)))
    gone, come = (Counter(id[:FILE_DIGITS] for id in ids) for ids in (read - now, now - read))
    # The rest of the change may have depended on a hunk or a file that a push takes away.
    return written if gone - come or not read.issuperset(deleted) else files


def _size(file: SourceFile) -> str:
    marks = "".join(passage.marks or "" for passage in file.passages)
    return f"+{marks.count('+')} -{marks.count('-')}" if marks else "whole"
