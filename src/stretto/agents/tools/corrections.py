"""Tells a model that corrects a call's arguments from one that goes on to something else.

It reads only what the journal keeps, the arguments and a failure's text, so a resume agrees.
"""

import re
from difflib import get_close_matches

from stretto.agents.tools.arguments import Arguments

LIKENESS = 0.75
SHORTEST_STEM = 3

_WORD = re.compile(r"\d+|[^\W\d_]+")
_EXCEPTION = re.compile(r"(\w*(?:Error|Exception)|error)(?::|$)")
# What Python raises for a value that is malformed, or that names nothing. `error` is that of `re`.
_MALFORMED = re.compile(r"(Value|Type|Syntax|Pattern|Validation)Error|error")
_UNKNOWN = re.compile(r"(Key|Index|Lookup|\w*NotFound|IsADirectory|NotADirectory)Error")
_BLAMES_ARGUMENTS = re.compile(
    r"no such|not found|does not exist|unknown|invalid|must be|syntax", re.IGNORECASE
)


def corrects(before: Arguments, after: Arguments, failure: str) -> bool:
    """Whether the arguments were at fault, and `after` asks for the same thing in a better form."""
    kind = match[1] if (match := _EXCEPTION.match(failure)) else ""
    is_malformed = _MALFORMED.fullmatch(kind)
    if not (is_malformed or _UNKNOWN.fullmatch(kind) or _BLAMES_ARGUMENTS.search(failure)):
        return False
    return all(
        _is_respelled(before[name], after[name]) or (is_malformed and _is_refused(name, failure))
        for name in before.keys() & after.keys()
    )


def narrows(before: Arguments, after: Arguments) -> bool:
    """Whether `after` asks for less of the same thing."""
    return all(
        _is_respelled(before[name], after[name]) or _is_smaller(before[name], after[name])
        for name in before.keys() & after.keys()
    )


def _is_refused(parameter: str, failure: str) -> bool:
    """A value for which the tool states a rule, as for a limit or a format, may change freely."""
    return bool(re.search(rf"\b{re.escape(parameter)}\b.*\b(must|should|expected)\b", failure))


def _is_smaller(old: object, new: object) -> bool:
    return old is None or (isinstance(old, int) and isinstance(new, int) and new < old)


def _is_respelled(old: object, new: object) -> bool:
    """Whether the two differ only in typos, punctuation, order, and words added or left out."""
    fewer, more = sorted((_words(old), _words(new)), key=len)
    return all(_is_typo_of_any(word, more - fewer) for word in fewer - more)


def _is_typo_of_any(word: str, others: set[str]) -> bool:
    if word.isdigit():  # Another number is another thing, however alike it looks.
        return False
    stems = (sorted((word, other), key=len) for other in others)
    return any(len(stem) >= SHORTEST_STEM and stem in whole for stem, whole in stems) or bool(
        get_close_matches(word, others, 1, LIKENESS)
    )


def _words(value: object) -> set[str]:
    return {word.lstrip("0") or "0" for word in _WORD.findall(str(value).casefold())}
