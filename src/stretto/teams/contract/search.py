"""Finds sentences in a clause, by a playbook's search terms or by a model's quote.

Search terms are not regular expressions, so none can be slow. A report's quotes are always cut from
the contract: a model's quote only says where.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import accumulate, groupby

from stretto.teams.contract.documents.model import Clause

# A full stop after a capital, a digit or a usual abbreviation seldom ends a sentence.
_SENTENCE_END = re.compile(
    r"(?<!\b[A-Z])(?<!\b(?:No|Co|Mr|Ms|St))(?<!\b(?:Inc|Ltd|Art|Sec|e\.g|i\.e))(?<!\bCorp)"
    r"[.!?][\"')”’]?(?= +[A-Z(\"“\d])|[。！？][”’」』）]?|\n"
)
_NOT_IN_A_WORD = r"(?<![a-z0-9])", r"(?![a-z0-9])"
_WORD = re.compile(r"[!-~]{1,30}\s*|.", re.DOTALL)

_PLAIN_MARKS = str.maketrans("“”‘’–—", "\"\"''--")


def sentences(text: str) -> list[str]:
    """Each is a part of `text`, exactly."""
    ends = [match.end() for match in _SENTENCE_END.finditer(text)]
    parts = (text[start:end] for start, end in zip([0, *ends], [*ends, None], strict=True))
    return [part.strip() for part in parts if part.strip()]


def found(terms: Iterable[str], text: str) -> list[str]:
    """The sentences of `text` that match any of the terms.

    In `assign*|transfer + consent`, `+` joins what one sentence must all have, `|` gives
    alternatives, and `*` is any ending of a word. A hyphen and a space are alike. A part that
    starts with `!` is one that the sentence must not have.
    """
    lowered = text.lower()
    possible = [_compiled(term) for term in terms if _has_the_words(term, lowered)]
    if not possible:
        return []
    return [s for s in sentences(text) if any(_has(parts, s.lower()) for parts in possible)]


def abridged(terms: Iterable[str], sentence: str, length: int) -> str:
    """About `length` characters of it: its opening, and the words around a term's match."""
    if len(sentence) <= length:
        return sentence
    lowered = _lowered(sentence)
    parts = next((p for p in map(_compiled, terms) if _has(p, lowered)), ())
    places = [0, *(match.start() for part, _ in parts if (match := part.search(lowered)))]
    words = list(_WORD.finditer(sentence))
    nearest = sorted(words, key=lambda w: min(_distance(w.start(), place) for place in places))
    sizes = accumulate(len(word[0]) for word in nearest)
    kept = {word for word, size in zip(nearest, sizes, strict=True) if size <= length}
    runs = groupby(words, kept.__contains__)
    return "".join("".join(w[0] for w in run) if keep else "… " for keep, run in runs).strip()


def require_term(term: str) -> str:
    if not all(re.search(r"[^\s*!-]", phrase) for phrase in re.split(r"[+|]", term)):
        raise ValueError("a search term needs words on both sides of each + and |")
    return term


def locate_quote(quote: str, text: str) -> str | None:
    """`quote` if `text` has it, or else a part that differs in case, spacing or kinds of mark."""
    if (exact := quote.strip()) and exact in text:
        return exact
    wanted = _bare(quote)
    if not wanted or (start := _bare(text).find(wanted)) < 0:
        return None
    places = [place for place, character in enumerate(text) if not character.isspace()]
    return text[places[start] : places[start + len(wanted) - 1] + 1]


def key_sentences(terms: Iterable[str], text: str, clause: Clause) -> list[str]:
    """The sentences of `text` that the search points to, or else all. Never just the heading."""

    def beyond_the_heading(candidates: list[str]) -> list[str]:
        return [c for c in candidates if c.strip(" .:。：") != clause.heading.strip(" .:。：")]

    return beyond_the_heading(found(terms, text)) or beyond_the_heading(sentences(text)) or [text]


def _distance(word: int, place: int) -> int:
    """A condition or an exception more often follows a match than precedes it."""
    return word - place if word >= place else 2 * (place - word)


def _has_the_words(term: str, lowered: str) -> bool:
    """Rules out most terms in a fraction of the time that their patterns take."""
    return all(any(word in lowered for word in words) for words in _longest_words(term))


@lru_cache(maxsize=4096)
def _longest_words(term: str) -> list[set[str]]:
    return [
        {max(re.split(r"[\s*'-]+", phrase), key=len) for phrase in phrases}
        for phrases in _parts(term)
    ]


def _parts(term: str) -> list[list[str]]:
    """Those that a sentence must have."""
    return [part.split("|") for part in term.lower().split("+") if not _is_excluded(part)]


def _is_excluded(part: str) -> bool:
    return part.lstrip().startswith("!")


def _has(parts: Iterable[tuple[re.Pattern[str], bool]], lowered: str) -> bool:
    return all(bool(part.search(lowered)) is is_wanted for part, is_wanted in parts)


@lru_cache(maxsize=4096)
def _compiled(term: str) -> tuple[tuple[re.Pattern[str], bool], ...]:
    """Each part's pattern, and whether a sentence must have it."""

    def compiled(part: str) -> re.Pattern[str]:
        return re.compile("|".join(map(_pattern, part.strip().removeprefix("!").split("|"))))

    return tuple((compiled(part), not _is_excluded(part)) for part in term.lower().split("+"))


def _pattern(phrase: str) -> str:
    words: list[str] = re.findall(r"[^\s-]+", phrase)
    body = r"[\s-]+".join(
        re.escape(word.rstrip("*")).replace("'", "['’]") + "[a-z]*" * word.endswith("*")
        for word in words
    )
    before, after = _NOT_IN_A_WORD
    # Chinese has no spaces between words, and a digit may touch one.
    return before * words[0][0].isascii() + body + after * words[-1][-1].isascii()


def _bare(text: str) -> str:
    return _lowered(re.sub(r"\s", "", text)).translate(_PLAIN_MARKS)


def _lowered(text: str) -> str:
    # By character, because a few grow longer when lowered, which would shift the places.
    return "".join(c.lower()[0] for c in text)
