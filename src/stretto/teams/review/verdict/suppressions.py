"""Comments that silence findings. Code reads them, and none works unseen."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from itertools import pairwise

from stretto.teams.review.change import ADDED, KEPT, REMOVED, Change, SourceFile
from stretto.teams.review.filetypes import kind_of
from stretto.teams.review.findings import Finding, quote
from stretto.teams.review.report import Suppression

STILL_THE_SAME_LINE = 0.7
MAX_TWINS_TRIED = 20

_OPENER = r"(?:#|//|/\*|--|;|%)"
_OURS = re.compile(rf"{_OPENER} ?stretto: ?ignore\b(?: ?\[([^\]]*)\]|(?! ?\[))", re.IGNORECASE)
# These hide nothing here, but they do in the analyses that a review takes in.
_OTHERS = re.compile(
    rf"{_OPENER} ?(?:(?:ruff: )?noqa|#?nosec|nosemgrep|nolint|nosonar|eslint-disable|lgtm ?\[)",
    re.IGNORECASE,
)
_COMMENT_LINE = re.compile(rf"\s*(?:<!|\{{)?{_OPENER}")


@dataclass(frozen=True)
class _Comment:
    listed: Suppression
    covers: int | None
    """The line that it is about. None if it is another tool's."""
    names: frozenset[str] = frozenset()
    hidden: list[Finding] = field(default_factory=list)

    def hides(self, finding: Finding) -> bool:
        rule = finding.rule or ""
        own = {finding.category, finding.cwe or "", rule, rule.partition("/")[2]}
        return not self.names or not self.names.isdisjoint(name.lower() for name in own)


def suppress(
    findings: Sequence[Finding], change: Change
) -> tuple[list[Finding], list[Suppression]]:
    """The findings that stand, and the comments that hide one or that the change adds."""
    comments = [comment for file in change.files for comment in _comments(file)]
    by_place: defaultdict[tuple[str, int | None], list[_Comment]] = defaultdict(list)
    for comment in sorted(comments, key=lambda comment: comment.listed.is_new):
        by_place[comment.listed.file, comment.covers].append(comment)
    standing: list[Finding] = []
    for finding in findings:
        candidates = by_place.get((finding.file, finding.line), ())
        next((c.hidden for c in candidates if c.hides(finding)), standing).append(finding)
    shown = (comment for comment in comments if comment.hidden or comment.listed.is_new)
    return standing, [replace(comment.listed, hides=tuple(comment.hidden)) for comment in shown]


def _comments(file: SourceFile) -> Iterator[_Comment]:
    added = file.added_lines()
    lines, had = file.known_lines(), _before(file)
    for number, text in lines.items():
        if not (found := _found(text)):
            continue
        covers = number + bool(_COMMENT_LINE.match(text))
        is_touched = number in added or covers in added
        is_new = is_touched and not _take_twin(had[found], _code(lines.get(covers, "")))
        listed = Suppression(file=file.path, line=number, comment=quote(found), is_new=is_new)
        if ours := _OURS.match(found):
            names = frozenset(filter(None, map(str.strip, (ours[1] or "").lower().split(","))))
            yield _Comment(listed, covers, names)
        elif kind_of(file.path) == "code":
            yield _Comment(listed, None)


def _before(file: SourceFile) -> defaultdict[str, list[str]]:
    """By comment, the code that it covered, where the change took either of them away."""
    covered = defaultdict(list)
    for passage in file.passages:
        old = [(mark, text) for mark, text in passage.marked() if mark != ADDED]
        for line, below in pairwise([*old, (KEPT, "")]):
            subject = below if _COMMENT_LINE.match(line[1]) else line
            if REMOVED in (line[0], subject[0]) and (found := _found(line[1])):
                covered[found].append(_code(subject[1]))
    return covered


def _take_twin(old_lines: list[str], code: str) -> bool:
    """An edited or moved line keeps the comment that it had, but cannot lend it to another."""
    for position, old in enumerate(old_lines[:MAX_TWINS_TRIED]):
        if SequenceMatcher(None, old, code).ratio() >= STILL_THE_SAME_LINE:
            del old_lines[position]
            return True
    return False


def _code(text: str) -> str:
    return quote(text.rstrip().removesuffix(_found(text)))


def _found(text: str) -> str:
    """The comment, to the end of its line."""
    match = _OURS.search(text) or _OTHERS.search(text)
    return text[match.start() :].strip() if match else ""
