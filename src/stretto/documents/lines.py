"""Puts wrapped lines together again."""

import re

HAN = re.compile(r"[\u3400-\u9fff]")
_WRITTEN_WITHOUT_SPACES = re.compile(r"[\u3000-\u9fff\uff00-\uffef]")
_SENTENCE_END = re.compile(r"[.!?:;。！？：；][\"'”’)\]）」』]{0,3}$|[;；] ?(?:and|or|and/or)$")


def joined(first: str, second: str) -> str:
    """The result ends with `second`, stripped, which tells the caller where that starts."""
    first, second = first.rstrip(), second.strip()
    return first + separator(first, second) + second


def separator(first: str, second: str) -> str:
    """What the line break between two stripped lines stood for."""
    if not first or not second or _WRITTEN_WITHOUT_SPACES.search(first[-1] + second[0]):
        return ""
    # The hyphen stays: in a contract, it is usually that of a word such as "non-exclusive".
    is_compound = first[-1] == "-" and first[-2:-1].isalnum()
    if is_compound and not second.startswith(("and ", "or ")):
        return ""
    return "" if HAN.search(first[-8:]) and HAN.search(second[:8]) else " "


def ends_sentence(line: str) -> bool:
    """Whether a paragraph or a list's item could end as this stripped line does."""
    return bool(_SENTENCE_END.search(line[-10:]))
