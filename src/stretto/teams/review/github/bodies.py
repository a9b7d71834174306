"""Makes Markdown fit to post: it notifies nobody, and it is not too long."""

import re
from collections.abc import Iterator

# GitHub takes 65,536 characters. The rest is room for a marker and for notes.
MAX_BODY = 60_000

_ZERO_WIDTH_SPACE = "\u200b"
_FENCE = re.compile(r"( *)(`{3,}(?=[^`]*$)|~{3,})")
# GitHub looks for mentions after it has resolved backslashes and entities, so neither stops one.
_PROSE = re.compile(
    r"\\[\\`]|(`++).+?(?<!`)\1(?!`)|`++|&#8203;"
    r"|(?P<sign>(?:@|&commat;)(?=[^\s\u200b])|#(?=\d|x[0-9a-f]+;)|&num;|GH-(?=\d))",
    re.IGNORECASE,
)


def without_mentions(markdown: str) -> str:
    """Code is left as it is: GitHub finds no mention in it, and people copy it."""
    return "\n".join(
        line if fence else _PROSE.sub(_defused, line) for line, fence, _ in _lines(markdown)
    )


def start_of(markdown: str, room: int) -> tuple[str, int]:
    """The whole lines that fit, and how many are left out."""
    kept, closing = [], ""
    for line, _, open_fence in _lines(markdown):
        room -= len(line) + 1
        if room + 1 < len(open_fence):
            break
        kept.append(line)
        closing = open_fence
    return "\n".join([*kept, closing]).rstrip(), markdown.count("\n") + 1 - len(kept)


def _defused(match: re.Match[str]) -> str:
    return match[0] + _ZERO_WIDTH_SPACE if match["sign"] else match[0]


def _lines(markdown: str) -> Iterator[tuple[str, bool, str]]:
    """Each line, whether it is part of a code block, and the fence that is open after it."""
    indent = fence = ""
    for line in markdown.split("\n"):
        if line.strip() and not line.startswith(indent):  # The list item that held it has ended.
            indent = fence = ""
        found = _FENCE.match(line)
        is_code = bool(fence or found)
        if found and not fence:
            indent, fence = found.groups()
        elif found and found[2].startswith(fence) and found[0] == line.rstrip():
            indent = fence = ""
        yield line, is_code, indent + fence
