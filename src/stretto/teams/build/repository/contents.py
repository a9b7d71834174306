"""A file's bytes as plain text for the agents, and their text as the file's bytes."""

import re
from collections import Counter
from difflib import SequenceMatcher

from stretto.documents.text import encoding_of, with_plain_ends

_BOM = "\ufeff"
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_LINE_END = re.compile(r"\r\n?|\n")


def plain_text(data: bytes) -> str | None:
    """With no byte order mark, and LF line ends. None if it could not be written back as it is."""
    exact = _exact_text(data)
    return exact and with_plain_ends(exact[0].removeprefix(_BOM))


def in_form_of(original: bytes | None, text: str) -> bytes:
    """`text` in the encoding of `original`, where each unchanged line keeps its own line end.

    Raises `UnicodeEncodeError` if that encoding lacks one of its characters.
    """
    if not (original and (exact := _exact_text(original))):
        return text.encode()
    before, encoding = exact
    ends = Counter(_LINE_END.findall(before)).most_common(1)
    usual_end = ends[0][0] if ends else "\n"
    old, new = _LINE.findall(before.removeprefix(_BOM)), _LINE.findall(text)
    lines = [line.replace("\n", usual_end) for line in new]
    if len(set(_LINE_END.findall(before))) > 1:
        plain = [with_plain_ends(line) for line in old]
        for start, place, size in SequenceMatcher(None, plain, new).get_matching_blocks():
            lines[place : place + size] = old[start : start + size]
    return (_BOM * before.startswith(_BOM) + "".join(lines)).encode(encoding)


def _exact_text(data: bytes) -> tuple[str, str] | None:
    if not (encoding := encoding_of(data)):
        return None
    text = data.decode(encoding, errors="replace")
    is_exact = "\0" not in text and text.encode(encoding, errors="replace") == data
    return (text, encoding) if is_exact else None
