"""Whether a hyphen at a line's end is spelling, as in "set-off", or only the typesetter's."""

import re
from collections.abc import Iterable

from stretto.documents.lines import separator

SOFT_HYPHEN = "\xad"
_WORD = re.compile(r"[a-z]+")
_PAIR = re.compile(r"(?<![a-z])(?=([a-z]+-[a-z]+))")
_BROKEN = re.compile(r"(?<![A-Za-z])([A-Za-z]+)-\n([A-Za-z]+)")
_STARTS_COMPOUNDS = frozenset(
    "non self third cross well twenty thirty forty fifty sixty seventy eighty ninety".split()
)
_ENDS_COMPOUNDS = frozenset("free based related party term year month day up in out of".split())
_LARGE_VOCABULARY = 400


class Hyphens:
    """Decides by how the document spells the word elsewhere."""

    def __init__(self, lines: Iterable[str]) -> None:
        text = "\n".join(lines).lower()
        whole = _BROKEN.sub(" ", text)
        self._known = {*_WORD.findall(whole), *_PAIR.findall(whole)}
        # Most word processors break no words. If a long text does, it also has one of them whole.
        self._breaks_words = len(self._known) < _LARGE_VOCABULARY or any(
            head + tail in self._known for head, tail in _BROKEN.findall(text)
        )

    def ended(self, line: str, following: str) -> str:
        """The line, as it stands before the next one in running text."""
        if line.endswith(SOFT_HYPHEN):
            return line[:-1]
        space = separator(line, following)
        broken = not space and _BROKEN.search(f"{line[-40:]}\n{following[:40]}")
        return line[:-1] if broken and not self._is_compound(broken[1], broken[2]) else line + space

    def _is_compound(self, head: str, tail: str) -> bool:
        if not self._breaks_words or (head[-1].islower() and tail[0].isupper()):
            return True
        head, tail = head.lower(), tail.lower()
        if f"{head}-{tail}" in self._known:
            return True
        if head + tail in self._known:
            return False
        are_words = len(head) > 3 and head in self._known and tail in self._known
        return are_words or head in _STARTS_COMPOUNDS or tail in _ENDS_COMPOUNDS
