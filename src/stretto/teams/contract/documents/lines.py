"""What a line of a contract is, judged by its words alone.

Does it start with a clause number, and what could that number mean? Is it a title? Does a sentence
end there? Every format's reader asks these to join wrapped lines, and to find clauses.
"""

import re
import unicodedata
from dataclasses import dataclass, replace
from enum import IntEnum
from string import ascii_uppercase
from typing import NamedTuple

HAN = re.compile(r"[\u3400-\u9fff]")
_WRITTEN_WITHOUT_SPACES = re.compile(r"[\u3000-\u9fff\uff00-\uffef]")
_SENTENCE_END = re.compile(r"[.!?:;。！？：；][\"'”’)\]）」』]{0,3}$|[;；] ?(?:and|or|and/or)$")

SIGNATURES = re.compile(
    r"(?![a-z])(?i:in witness where?of|as witness\b|(?:signed|executed) (?:by|for and|as a deed)"
    r"|[\[(](?:signatures?|remainder of)\b|signatures?:?$|agreed and accepted|accepted and agreed)"
    r"|By: ?(?:_|/s/|$)|[（(【]?(?:以下|本页|下接)[^，。]{0,12}(?:无正文|签[署字章]页)"
    r"|[甲乙丙]方(?=[：:（(盖签])[^，。]{0,40}(?:[盖签公]章|签[字名])[)）:：]"
)
LEGEND = re.compile(
    r"\b(?:Page|PAGE) \d+\b|\b(?=[CDE])(?i:confidential(?! [a-z]*(?:information|data|material))"
    r"|draft|execution (?:version|copy))\b|(?i:envelope id|\bdoc(?:ument)? id\b|\binitials?:)"
    r"|(?i:all rights reserved)|©|://\S+(?<!\.)(?: \d+/\d+)?$|^Source: |\b[A-Z]{2,}[-_ ]?0\d{4,}$"
    r"|\d/\d+/\d\d, \d+:\d\d|第 ?\d+ ?[页頁]|^(?:机密|草稿|草案|样本)$|版权所有"
)
"""What printers, signing services and law firms put on a page."""
NAME_OF_CONTRACT = re.compile(r"(?:合同|协议)书?$|\b(?:AGREEMENT|ADDENDUM|CONTRACT)$")
_SMALL_WORDS = set(
    "a an and or nor of to for in on at by the with without from upon under as into per after "
    "before between against during not no etc".split()
)
_VERB = re.compile(
    r"(?i)\b(?:shall|will|must|may|is|are|means|agrees?|has|hereby|whereas)\b|应当|不得|有权|同意|[□☐_]"
)
_TICK_BOX = re.compile(r"\[[\sxX]*\]")
_SUBJECT = re.compile(r"(?:The|This|These|Each|Either|Neither|Both|All|It|We|You|They) ")
_RUN_IN = re.compile(r"(.{2,120}?)(?:(?<!\b[A-Z])\.(?:\s|$)|:(?:\s|$)|\s[-–—]+\s|[：。])")
_CAPITALS = re.compile(r"([A-Z][A-Z ,;&/'’-]{3,120}) (?=[A-Z][a-z])")
_CHINESE_RUN_IN = re.compile(r"【[^】]{1,20}】|[\u3400-\u9fff、]{2,10}(?=[：:。]|\s\S{8})")
# In "1.2024年", a year follows the number.
_DOTTED = r"(?:\d{1,5}[A-Z]?|[A-Z])(?:[.．](?:\d{4,5}(?=\.?\s(?!年))|\d{1,3})){1,5}"
_LARGE = re.compile(r"\d{4}")
_YEAR = re.compile(r"[(（]?(?:19|20)\d\d\b")

_ROMAN_NUMERAL = "[ivxl]{1,8}"
CHINESE_NUMERAL = "[〇○零一二三四五六七八九十百千]{1,7}"
_ITEM = rf"\d{{1,5}}|(?i:{_ROMAN_NUMERAL}|[a-z]{{1,2}})|[ａ-ｚＡ-Ｚ]|{CHINESE_NUMERAL}"
_APART = r"(?![A-Za-z\d]|[.．,/-]\d)"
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
    r"|(?<!\s)(?:[的之和或至及中]|所[述列称]|[规约規約]定的|第.{1,4}[条款项條項])"
)
_OPEN_REFERENCE = re.compile(
    r"(?:(?<!this )(?<!the )(?:\b(?:sub-?)?(?:section|clause|article|paragraph)s?|§)"
    r"(?: \d[\w.()]*(?: \([^()]*\))?(?:,|,? (?:and|or|to|through)))*"
    r"|\b(?:in|under|of|to|see|and|or) (?:exhibit|schedule|annex|appendix)|第)$",
    re.IGNORECASE,
)

_UNITS = ["", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"]
_TENS = ["", "x", "xx", "xxx", "xl", "l", "lx", "lxx", "lxxx"]
_ROMAN = {_TENS[n // 10] + _UNITS[n % 10]: n for n in range(1, 90)}
_NUMBER_WORDS = (
    "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen twenty"
).split()
_POWERS = {"十": 10, "百": 100, "千": 1000}


class Rank(IntEnum):
    """What usually contains what, outermost first."""

    SCHEDULE = 0
    PART = 1
    ARTICLE = 2
    SECTION = 3
    WHOLE = 4  # 7.  七、
    DOTTED = 5  # 7.1  Section 7.1
    ITEM = 6  # (a)  A.  (一)  ①


class Parse(NamedTuple):
    """One possible meaning of a marker."""

    style: str
    """The same for all the numbers of one list."""
    path: tuple[int, ...]


@dataclass(frozen=True)
class Marker:
    """A clause's number as it is written."""

    cited: str
    """Without the punctuation that sets it off."""
    rank: Rank
    parses: tuple[Parse, ...]
    """There are two for `(i)`, which is a letter and a numeral."""
    end: int
    """Where the text after it starts."""
    doubtful: bool = False
    """Whether ordinary text, such as an address or an initial, also starts like this."""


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


def has_verb(text: str) -> bool:
    return bool(_VERB.search(text))


def is_title(text: str) -> bool:
    if not 1 < len(text) <= 120 or has_verb(text) or text[-1] in ",;" or _TICK_BOX.match(text):
        return False
    if HAN.search(text):
        return len(text) <= 24 and not re.search("[，。；：:]", text)
    words = re.findall(r"[^\W\d_][\w'’()/-]*", text)
    if not 0 < len(words) <= 14 or not words[0][0].isupper():
        return False
    return all(word[0].isupper() or word in _SMALL_WORDS for word in words)


def heading_of(line: str, *, is_section: bool) -> str:
    """The title that a clause's first line is, or starts with.

    That of a numbered section may have only its first word in capitals.
    """
    if HAN.search(line[:4]):
        run_in = None if is_title(line) else _CHINESE_RUN_IN.match(line)
        title = run_in[0] if run_in else line
        return title if is_title(title) else ""
    run_in, capitals = _RUN_IN.match(line), _CAPITALS.match(line)
    title = (run_in[1] if run_in else line).rstrip()
    if is_title(title):
        return title
    if is_section and capitals and is_title(capitals[1]):
        return capitals[1].rstrip()
    is_short = len(title.split()) <= (4 if run_in else 8)
    is_label = is_section and is_short and title[:1].isupper() and is_title(title.title())
    return title if is_label and not _SUBJECT.match(title) else ""


def starts_with_number(line: str) -> bool:
    """Whether the line starts as a numbered clause does. Only the sequence can tell for sure."""
    marker = marker_at(line.strip())
    if marker is None or _YEAR.match(marker.cited):
        return False
    return not marker.parses[0].style.startswith("bare")


def ends_in_reference(line: str) -> bool:
    """Whether a number after this line would finish a cross-reference, and start no clause."""
    return bool(_OPEN_REFERENCE.search(line[-80:])) and not is_title(line.lstrip("0123456789. "))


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
    # Years, amounts and sections of statutes are commoner than a thousandth clause.
    return replace(marker, doubtful=True) if _LARGE.search(marker.cited) else marker


def marker_of_label(label: str, level: int | None) -> Marker:
    """An automatic number is one for certain, even in a style that is not known here."""
    label = " ".join(label.split())
    for written in (label, label + "."):
        match = NUMBER.match(written)
        if match and (marker := _marker(match)) and marker.end == len(written):
            return marker
    rank = Rank.ITEM if level else Rank.WHOLE
    return Marker(label.rstrip(".、:："), rank, (Parse(f"level {level}", ()),), len(label))


def chinese(text: str) -> int | None:
    if not re.fullmatch(CHINESE_NUMERAL, text):
        return None
    total = digits = 0
    for character in text:
        if power := _POWERS.get(character):
            total, digits = total + (digits or 1) * power, 0
        else:
            digits = digits * 10 + "一二三四五六七八九".find(character) + 1
    return total + digits


_RANK_WORDS = {
    Rank.SCHEDULE: "schedule exhibit annexure annex appendix attachment addendum "
    "附件 附录 附錄 附表",
    Rank.PART: "part chapter 编 編 章 部分",
    Rank.ARTICLE: "article 节 節",
    Rank.SECTION: "section clause § 条 條",
    Rank.ITEM: "款 项 項",
}
_RANKS = {word: rank for rank, words in _RANK_WORDS.items() for word in words.split()}
_ENGLISH = "|".join(word for word in _RANKS if word.isascii())
NUMBER = re.compile(
    rf"(?P<word>(?i:{_ENGLISH})(?=\s)|§)\s{{0,9}}"
    rf"(?P<named>{_DOTTED}|\d{{1,5}}[A-Z]?|[A-Z]-\d\d?|(?i:{_ROMAN_NUMERAL}|[a-z]{{1,9}})){_APART}"
    rf"|第\s?(?P<nth>{CHINESE_NUMERAL}|\d{{1,5}})\s?(?P<unit>部分|[编章节条款项編節條項])"
    rf"|(?P<annex>附[件录錄表])\s?(?:(?P<which>{CHINESE_NUMERAL}|\d{{1,2}}|[A-Z]){_APART}|$)"
    rf"|(?P<dotted>{_DOTTED})(?![a-z\d]|[.．,/-]\d)"
    rf"|(?P<open>[(（])?(?P<item>{_ITEM})(?P<close>[)）])"
    rf"|(?P<whole>{_ITEM})(?P<stop>、|[.．](?!\d{{1,3}}(?!\d)(?![年个日]))(?![A-Za-z]\.))"
    r"|(?P<circled>[①-⒛])"
    r"|(?P<bare>\d{1,5})(?=\s+[A-Z\u3400-\u9fff])"
)


def _marker(match: re.Match[str]) -> Marker | None:
    parts = {k: unicodedata.normalize("NFKC", v) for k, v in match.groupdict().items() if v}
    setting_off = _SETTING_OFF.match(match.string, match.end())
    end = setting_off.end() if setting_off else match.end()
    if word := parts.get("word"):
        return _named(word.capitalize(), parts["named"], end)
    if unit := parts.get("unit"):
        path = (_ordinal(parts["nth"]) or 0,)
        runs_on = end == match.end() < len(match.string)
        if match.string.startswith("、第", match.end()):
            return None
        return Marker(f"第{parts['nth']}{unit}", _RANKS[unit], (Parse(unit, path),), end, runs_on)
    if annex := parts.get("annex"):
        which = parts.get("which", "")
        return Marker(annex + which, Rank.SCHEDULE, (Parse(annex, (_ordinal(which) or 1,)),), end)
    if dotted := parts.get("dotted"):
        return _dotted(dotted, dotted, end)
    if circled := parts.get("circled"):
        parse = Parse("①", (int(circled.strip("().")),))
        return Marker(match["circled"], Rank.ITEM, (parse,), end)
    if bare := parts.get("bare"):
        return Marker(bare, Rank.WHOLE, (Parse("bare", (int(bare),)),), end, doubtful=True)
    return _listed(match, parts.get("item") or parts["whole"], end)


def _named(word: str, value: str, end: int) -> Marker | None:
    style, rank = word.lower(), _RANKS[word.lower()]
    if "." in value:
        # "Exhibit 10.1" is a filing's name for the whole contract.
        return None if rank is Rank.SCHEDULE else _dotted(f"{word} {value}", value, end)
    if not (usual := _ordinal(value.partition("-")[0])):
        return None
    parses = tuple(Parse(style, (n,)) for n in sorted({usual, _letter(value) or usual}))
    return Marker(f"{word} {value}", rank, parses, end)


def _dotted(cited: str, value: str, end: int) -> Marker:
    first, *rest = value.split(".")
    path = (_letter(first) or _ordinal(first) or 0, *map(int, rest))
    if path[1:] == (0,):
        return Marker(cited, Rank.WHOLE, (Parse("1.", path[:1]),), end)
    return Marker(cited, Rank.DOTTED, (Parse("1.1", path),), end)


def _listed(match: re.Match[str], value: str, end: int) -> Marker | None:
    if value.isdecimal():
        meanings = {"1": int(value) or None}
    elif value.isascii():
        a, i = "AI" if value.isupper() else "ai"
        meanings = {a: _letter(value), i: _roman(value)}
    else:
        meanings = {"一": chinese(value)}
    form = "({})" if match["open"] else "{})" if match["close"] else "{}."
    parses = tuple(Parse(form.format(first), (n,)) for first, n in meanings.items() if n)
    if not parses:
        return None
    if match["close"]:
        is_wide = match["close"] == "）" or "一" in meanings
        return Marker(f"（{value}）" if is_wide else f"({value})", Rank.ITEM, parses, end)
    is_letter = value.isascii() and value.isalpha()
    return Marker(value, Rank.ITEM if is_letter else Rank.WHOLE, parses, end, is_letter)


def _ordinal(text: str) -> int | None:
    """For what follows a word such as Article: 4, 4A, IV, Four, D or 四."""
    if digits := re.match(r"\d+", text):
        return int(digits[0])
    if text.lower() in _NUMBER_WORDS:
        return _NUMBER_WORDS.index(text.lower()) + 1
    return _roman(text) or _letter(text) or chinese(text)


def _roman(text: str) -> int | None:
    return _ROMAN.get(text.lower())


def _letter(text: str) -> int | None:
    """After (z) come (aa) and (bb)."""
    if len(set(text)) != 1 or not (text.isascii() and text.isalpha()):
        return None
    return ascii_uppercase.index(text[0].upper()) + 1 + 26 * (len(text) - 1)
