"""Stores each long text once, however many inputs, prompts and outputs hold it."""

import re
from collections.abc import Callable

from stretto.core.values import digest

LONG = 400

# JSON has no raw control characters, so these marks cannot occur in a value.
_STRING, _WHOLE = "\x01", "\x02"
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_REFERENCE = re.compile(f"{_STRING}([0-9a-f]+)")


def pack(value: str, contents: dict[str, str]) -> str:
    """Shorten the JSON `value` by moving its long parts into `contents`."""

    def moved(text: str, mark: str) -> str:
        if len(text) < LONG:
            return text
        contents[key := digest(text)] = text
        return mark + key

    if len(value) < LONG:
        return value
    return moved(_JSON_STRING.sub(lambda string: moved(string[0], _STRING), value), _WHOLE)


def unpack(packed: str, fetch: Callable[[str], str]) -> str:
    if packed.startswith(_WHOLE):
        packed = fetch(packed[1:])
    return _REFERENCE.sub(lambda reference: fetch(reference[1]), packed)


def references(packed: str) -> list[str]:
    """The contents that it names. One that is a whole value may name others in turn."""
    return [packed[1:]] if packed.startswith(_WHOLE) else _REFERENCE.findall(packed)
