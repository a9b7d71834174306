"""The Markdown of a post: its hidden first lines, and keeping its text from acting on the host."""

import base64
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, NamedTuple

from pydantic import TypeAdapter

from stretto.teams.review.change import Earlier

Kind = Literal["summary", "finding", "fixed", "more"]

KEY = r"[\w:./]{0,128}"
MAX_STATE_LENGTH = 24_000
MAX_STATE_BYTES = 1_000_000
# Only at the very start, where no quoted code can be.
_MARKER = re.compile(rf"<!-- stretto:(summary|finding|fixed|more) ({KEY}) -->", re.ASCII)
_STATE = re.compile(rf".*\n<!-- stretto:state ([A-Za-z0-9+/=]{{1,{MAX_STATE_LENGTH}}}) -->")

_ZERO_WIDTH_SPACE = "\u200b"
_FENCE = re.compile(r"( *)(`{3,}(?=[^`]*$)|~{3,})")
# GitHub looks for mentions after it has resolved backslashes and entities, so neither stops one.
_PROSE = re.compile(
    r"\\[\\`]|(`++).+?(?<!`)\1(?!`)|`++|&#8203;"
    r"|(?P<sign>(?:@|&commat;)(?=[^\s\u200b])|#(?=\d|x[0-9a-f]+;)|&num;|(?:GH-|!)(?=\d))",
    re.IGNORECASE,
)
_COMMAND = re.compile(r"^(\s*)(?=/)")


class Marker(NamedTuple):
    kind: str
    key: str
    """A finding's fingerprint, or the commit that a review is of."""


@dataclass(frozen=True)
class State:
    """What a summary keeps for the next review, which may run on a machine with an empty store."""

    conditions: str = ""
    """See `history.conditions_of`."""
    earlier: Earlier | None = None
    receipts: tuple[str, ...] = ()
    """Of the reports that were posted in full, the newest last."""


def marker(kind: Kind, key: str) -> str:
    return f"<!-- stretto:{kind} {key} -->"


def marker_in(body: str) -> Marker | None:
    return Marker(found[1], found[2]) if (found := _MARKER.match(body)) else None


def state_line(state: State) -> str:
    """The line after a summary's marker. What does not fit is left for the next review to redo."""
    data = _adapter().dump_json(state, exclude_defaults=True)
    text = base64.b64encode(zlib.compress(data, 9)).decode()
    if state.earlier and (len(text) > MAX_STATE_LENGTH or len(data) > MAX_STATE_BYTES):
        return state_line(replace(state, earlier=_lighter(state.earlier)))
    return f"<!-- stretto:state {text} -->"


def _lighter(earlier: Earlier) -> Earlier | None:
    """The findings go last: without them, a hunk that was read would pass for sound."""
    if any(finding.fix for finding in earlier.findings):
        return replace(earlier, findings=tuple(replace(f, fix=None) for f in earlier.findings))
    return replace(earlier, hunks=()) if earlier.hunks else None


def state_in(body: str) -> State:
    """An empty one if the summary has none that can be read."""
    inflater = zlib.decompressobj()
    try:
        packed = base64.b64decode(found[1] if (found := _STATE.match(body)) else "")
        data = inflater.decompress(packed, MAX_STATE_BYTES)
        # The checksum is at the end.
        return _adapter().validate_json(data) if inflater.eof else State()
    except (ValueError, zlib.error):
        return State()


@cache
def _adapter() -> TypeAdapter[State]:
    return TypeAdapter(State)


def defused(markdown: str) -> str:
    """It then mentions nobody, links no issue, and has no line that starts a quick action.

    Code keeps its text, since people copy it. Older GitLabs do not know a long fence, so code
    with such a line is indented together with its fence, which Markdown takes off again.
    """

    def spaced(match: re.Match[str]) -> str:
        return match[0] + _ZERO_WIDTH_SPACE if match["sign"] else match[0]

    lines = list(_fenced_lines(markdown))
    indent = " " * any(fence and re.match("/[A-Za-z]", line) for line, fence, _ in lines)
    return "\n".join(
        (line if fence.startswith(" ") else indent + line)
        if fence
        else _COMMAND.sub(rf"\1{_ZERO_WIDTH_SPACE}", _PROSE.sub(spaced, line))
        for line, fence, _ in lines
    )


def start_of(markdown: str, room: int) -> tuple[str, int]:
    """The whole lines that fit, and how many are left out."""
    kept, closing = [], ""
    for line, _, open_fence in _fenced_lines(markdown):
        room -= len(line) + 1
        if room + 1 < len(open_fence):
            break
        kept.append(line)
        closing = open_fence
    return "\n".join([*kept, closing]).rstrip(), markdown.count("\n") + 1 - len(kept)


def _fenced_lines(markdown: str) -> Iterator[tuple[str, str, str]]:
    """Each line, the fence of the code block that it is part of, and the one open after it."""
    indent = fence = ""
    for line in markdown.split("\n"):
        if line.strip() and not line.startswith(indent):  # The list item that held it has ended.
            indent = fence = ""
        found, before = _FENCE.match(line), indent + fence
        if found and not fence:
            indent, fence = found.groups()
        elif found and found[2].startswith(fence) and found[0] == line.rstrip():
            indent = fence = ""
        yield line, before or indent + fence, indent + fence
