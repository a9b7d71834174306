"""The ways in which a clause's number is written, and what each may mean."""

import re
import unicodedata
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from stretto.documents.clauses.numerals import CHINESE, ROMAN, chinese, letter, ordinal, roman


class Rank(IntEnum):
    """What usually contains what, outermost first."""

    SCHEDULE = 0
    PART = 1
    ARTICLE = 2
    SECTION = 3
    WHOLE = 4  # 7.  七、
    DOTTED = 5  # 7.1  Section 7.1
    ITEM = 6  # (a)  A.  (一)  ①


class Reading(NamedTuple):
    style: str
    """The same for all the numbers of one list."""
    path: tuple[int, ...]


@dataclass(frozen=True)
class Marker:
    cited: str
    """Without the punctuation that sets it off."""
    rank: Rank
    readings: tuple[Reading, ...]
    """There are two for `(i)`, which is a letter and a numeral."""
    end: int
    """Where the text after it starts."""
    doubtful: bool = False
    """Whether ordinary text, such as an address or an initial, also starts like this."""


_WORDS = {
    Rank.SCHEDULE: "schedule exhibit annexure annex appendix attachment addendum 附件 附录 附表",
    Rank.PART: "part chapter 编 章 部分",
    Rank.ARTICLE: "article 节",
    Rank.SECTION: "section clause § 条",
    Rank.ITEM: "款 项",
}
_RANKS = {word: rank for rank, words in _WORDS.items() for word in words.split()}
_ENGLISH = "|".join(word for word in _RANKS if word.isascii())
_DOTTED = r"(?:\d{1,3}[A-Z]?|[A-Z])(?:[.．]\d{1,3}){1,5}"
_ITEM = rf"\d{{1,3}}|(?i:{ROMAN}|[a-z]{{1,2}})|[ａ-ｚＡ-Ｚ]|{CHINESE}"
_APART = r"(?![A-Za-z\d]|[.．,/-]\d)"
NUMBER = re.compile(
    rf"(?P<word>(?i:{_ENGLISH})(?=\s)|§)\s{{0,9}}"
    rf"(?P<named>{_DOTTED}|\d{{1,3}}[A-Z]?|[A-Z]-\d\d?|(?i:{ROMAN}|[a-z]{{1,9}})){_APART}"
    rf"|第\s?(?P<nth>{CHINESE}|\d{{1,4}})\s?(?P<unit>部分|[编章节条款项])"
    rf"|(?P<annex>附[件录表])\s?(?:(?P<which>{CHINESE}|\d{{1,2}}|[A-Z]){_APART}|$)"
    rf"|(?P<dotted>{_DOTTED})(?![a-z\d]|[.．,/-]\d)"
    rf"|(?P<open>[(（])?(?P<item>{_ITEM})(?P<close>[)）])"
    rf"|(?P<whole>{_ITEM})(?P<stop>、|[.．](?!\d{{1,3}}(?!\d)(?![年个日]))(?![A-Za-z]\.))"
    r"|(?P<circled>[①-⒛])"
    r"|(?P<bare>\d{1,3})(?=\s+[A-Z\u3400-\u9fff])"
)
_SETTING_OFF = re.compile(r"[.．、:：]?\s*(?:[-–—|]{1,2}\s+|[–—]+)?")
_MONTH = "January|February|March|April|May|June|July|August|September|October|November|December"
_DATE_OR_AMOUNT = re.compile(
    rf"(?i:{_MONTH}),? \d|(?:million|billion|percent|per cent)\b|[%％]"
    r"|[万亿]?元|[万亿倍](?!一)|个(?:月|工作日)|[年月日天](?:\s|\d|内|$)"
)
_PERIOD = re.compile(r"\(\d+\) (?:(?:business|calendar|working) )?(?:hour|day|week|month|year)s?\b")
_REFERENCE = re.compile(
    r"(?:\(\w{1,4}\) ?){0,4}(?:[,;)），。]"
    r"|(?:of|and|or|to|through|above|below|here\w+|shall|will|is|are|does|applies|sets|in)\b)"
    r"|(?<!\s)(?:[的之和或至及中]|所[述列称]|[规约]定的|第.{1,4}[条款项])"
)


def starts_with_number(line: str) -> bool:
    """Whether the line starts as a numbered clause does. Only the sequence can tell for sure."""
    marker = marker_at(line.strip())
    return marker is not None and not marker.readings[0].style.startswith("bare")


def marker_at(text: str, start: int = 0) -> Marker | None:
    """The number typed at `start`, unless it is plainly a date, an amount or a reference."""
    if (match := NUMBER.match(text, start)) is None or (marker := _marker(match)) is None:
        return None
    if not (match["close"] or match["circled"] or match["stop"] == "、"):
        if marker.rank >= Rank.WHOLE and _DATE_OR_AMOUNT.match(text, marker.end):
            return None
        if not match["stop"] and _REFERENCE.match(text, marker.end):
            return None
    elif text.startswith((",", ")", "，"), match.end()) or _PERIOD.match(text, start):
        return None
    return marker


def marker_of_label(label: str, level: int | None) -> Marker:
    """An automatic number is one for certain, even in a style that is not known here."""
    label = " ".join(label.split())
    for written in (label, label + "."):
        match = NUMBER.match(written)
        if match and (marker := _marker(match)) and marker.end == len(written):
            return marker
    rank = Rank.ITEM if level else Rank.WHOLE
    return Marker(label.rstrip(".、:："), rank, (Reading(f"level {level}", ()),), len(label))


def _marker(match: re.Match[str]) -> Marker | None:
    parts = {k: unicodedata.normalize("NFKC", v) for k, v in match.groupdict().items() if v}
    setting_off = _SETTING_OFF.match(match.string, match.end())
    end = setting_off.end() if setting_off else match.end()
    if word := parts.get("word"):
        return _named(word.capitalize(), parts["named"], end)
    if unit := parts.get("unit"):
        path = (ordinal(parts["nth"]) or 0,)
        runs_on = end == match.end() < len(match.string)
        if match.string.startswith("、第", match.end()):
            return None
        return Marker(f"第{parts['nth']}{unit}", _RANKS[unit], (Reading(unit, path),), end, runs_on)
    if annex := parts.get("annex"):
        which = parts.get("which", "")
        return Marker(annex + which, Rank.SCHEDULE, (Reading(annex, (ordinal(which) or 1,)),), end)
    if dotted := parts.get("dotted"):
        return _dotted(dotted, dotted, end)
    if circled := parts.get("circled"):
        reading = Reading("①", (int(circled.strip("().")),))
        return Marker(match["circled"], Rank.ITEM, (reading,), end)
    if bare := parts.get("bare"):
        return Marker(bare, Rank.WHOLE, (Reading("bare", (int(bare),)),), end, doubtful=True)
    return _listed(match, parts.get("item") or parts["whole"], end)


def _named(word: str, value: str, end: int) -> Marker | None:
    style, rank = word.lower(), _RANKS[word.lower()]
    if "." in value:
        # "Exhibit 10.1" is a filing's name for the whole contract.
        return None if rank is Rank.SCHEDULE else _dotted(f"{word} {value}", value, end)
    if not (usual := ordinal(value.partition("-")[0])):
        return None
    readings = tuple(Reading(style, (n,)) for n in sorted({usual, letter(value) or usual}))
    return Marker(f"{word} {value}", rank, readings, end)


def _dotted(cited: str, value: str, end: int) -> Marker:
    first, *rest = value.split(".")
    path = (letter(first) or ordinal(first) or 0, *map(int, rest))
    if path[1:] == (0,):
        return Marker(cited, Rank.WHOLE, (Reading("1.", path[:1]),), end)
    return Marker(cited, Rank.DOTTED, (Reading("1.1", path),), end)


def _listed(match: re.Match[str], value: str, end: int) -> Marker | None:
    if value.isdecimal():
        meanings = {"1": int(value) or None}
    elif value.isascii():
        a, i = "AI" if value.isupper() else "ai"
        meanings = {a: letter(value), i: roman(value)}
    else:
        meanings = {"一": chinese(value)}
    form = "({})" if match["open"] else "{})" if match["close"] else "{}."
    readings = tuple(Reading(form.format(first), (n,)) for first, n in meanings.items() if n)
    if not readings:
        return None
    if match["close"]:
        is_wide = match["close"] == "）" or "一" in meanings
        return Marker(f"（{value}）" if is_wide else f"({value})", Rank.ITEM, readings, end)
    is_letter = value.isascii() and value.isalpha()
    return Marker(value, Rank.ITEM if is_letter else Rank.WHOLE, readings, end, is_letter)
