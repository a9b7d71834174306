"""Stores each long text once, however many inputs, prompts and outputs hold it."""

import re
from collections.abc import Callable

from stretto.core.values import digest

LONG = 400
LONG_ENOUGH_TO_SPLIT = 16 * LONG
SHORTEST_PIECE = LONG // 2

# JSON has no raw control characters, so these marks cannot occur in a value. Only runs that were
# migrated into format 7 have the second.
_MARK, _OLD_MARK = "\x01", "\x02"
_DIGEST_LENGTH = len(digest(""))
_REFERENCE = re.compile(f"[{_MARK}{_OLD_MARK}](.{{{_DIGEST_LENGTH}}})", re.DOTALL)
_JSON_STRING = re.compile(r'"(?>(?:[^"\\]++|\\.)*)"')


def pack(value: str, contents: dict[str, str]) -> str:
    """Shorten the JSON `value` by moving its long parts into `contents`."""

    def moved(text: str) -> str:
        contents[key := digest(text)] = text
        return _MARK + key

    def in_pieces(text: str) -> str:
        """Their lengths are falling powers of two, so texts that start alike share most of them.

        A conversation that is passed on whole after each turn would otherwise grow as a square.
        """
        pieces, start = [], 0
        while (units := (len(text) - start) // SHORTEST_PIECE) > 0:
            end = start + (SHORTEST_PIECE << (units.bit_length() - 1))
            if (mark := text.rfind(_MARK, end - _DIGEST_LENGTH, end)) >= 0:
                end = mark  # A reference stays whole.
            pieces.append(moved(text[start:end]))
            start = end
        return "".join(pieces) + text[start:]

    def string(found: re.Match[str]) -> str:
        if len(text := found[0]) < LONG:
            return text
        return moved(text if len(text) < LONG_ENOUGH_TO_SPLIT else in_pieces(text))

    return in_pieces(_JSON_STRING.sub(string, value))


def unpack(packed: str, fetch: Callable[[str], str]) -> str:
    return _REFERENCE.sub(lambda reference: unpack(fetch(reference[1]), fetch), packed)


def references(packed: str) -> list[str]:
    """The contents that it names. Each of them may name others in turn."""
    return _REFERENCE.findall(packed)
