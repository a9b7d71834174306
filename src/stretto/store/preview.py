"""One short line that tells a run's input from others."""

from collections.abc import Iterator
from itertools import islice

PREVIEW_CHARACTERS = 120


def preview_of(given: object) -> str:
    """`given` is plain JSON data. Its numbers are shown only if it has no text."""
    for kinds in ((str,), (int, float)):
        if parts := list(islice(_leading(given, kinds), PREVIEW_CHARACTERS)):
            line = ", ".join(parts)
            return line if len(line) <= PREVIEW_CHARACTERS else f"{line[: PREVIEW_CHARACTERS - 1]}…"
    return ""


def _leading(value: object, kinds: tuple[type, ...]) -> Iterator[str]:
    """Each item of a list, but of an object only the first field that has any, such as its name."""
    if isinstance(value, list):
        for item in value:
            yield from _leading(item, kinds)
    elif isinstance(value, dict):
        for field in value.values():
            if first := next(parts := _leading(field, kinds), None):
                yield first
                yield from parts
                return
    elif type(value) in kinds and (line := _one_line(str(value))):
        yield line


def _one_line(text: str) -> str:
    words = " ".join(text.split(maxsplit=PREVIEW_CHARACTERS))[: PREVIEW_CHARACTERS + 1]
    return "".join(filter(str.isprintable, words))
