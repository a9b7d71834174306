"""From what fonts draw to what people type, and text that maps to nothing that they do."""

import re
import unicodedata
from collections.abc import Sequence

UNKNOWN = "\ufffd"
CHINESE = re.compile(r"[\u2e80-\u2fdf\u3001-\u303f\u3400-\u9fff\uff00-\uffef]")

_LIGATURES = range(0xFB00, 0xFB07)
# Fonts use one glyph for a radical and for the character like it, and PDFs may name the radical.
_RADICALS = range(0x2F00, 0x2FD6)
_PLAIN: dict[int, str | int] = {
    **{code: unicodedata.normalize("NFKC", chr(code)) for code in (*_LIGATURES, *_RADICALS)},
    **str.maketrans("⺠⻄⻅⻆⻉⻋⻓⻔⻘⻚⻛⻜⻝⻢⻩⻬⻰", "民西见角贝车长门青页风飞食马黄齐龙"),
    # Symbol and Wingdings, as Word writes their bullets and tick boxes.
    **str.maketrans("\uf0b7\uf0a7\uf0d8\uf0a8\uf06f\uf0fe\uf0fd\uf0fc", "•••☐☐☑☒✓"),
    **str.maketrans("\u2010\u2011", "--"),
    **dict.fromkeys([*range(0x20), *range(0x7F, 0xA0)], UNKNOWN),
}
_UNREADABLE = re.compile(r"[\ue000-\uf8ff\ufffd-\uffff\U000f0000-\U0010ffff]")
_RULING = re.compile(r"[\s._*=|+\-–—…·\u2500-\u257f]")
_LATIN_WORD = re.compile(r"[A-Za-z]{3,}")
_ACCENTED = re.compile(r"[\xa1-\u024f]")


def plain(text: str) -> str:
    if text.isascii() and text.isprintable():
        return text
    paired = text.encode("utf_16", "surrogatepass").decode("utf_16", "replace")
    # Composing also turns the Greek question mark, which shares a glyph with it, into a semicolon.
    return unicodedata.normalize("NFC", paired).translate(_PLAIN)


def is_unreadable(line: str) -> bool:
    """Whether much of a line has no meaning in Unicode. An odd symbol or two does not count."""
    return len(_UNREADABLE.findall(line)) > max(3, len(line) / 4)


def is_gibberish(lines: Sequence[str]) -> bool:
    """Whether a page's font maps to the wrong characters, which only their mix can show."""
    text = " ".join(lines)
    if len(marks := _RULING.sub("", text)) < 100:
        return False
    if sum(map(str.isalnum, marks)) < 0.4 * len(marks):
        return True
    if len(_ACCENTED.findall(marks)) > 0.5 * len(marks):
        return True
    # About 38% of English letters are vowels, and 20% of letters taken by chance. Each word
    # counts once, or a price list in USD and GBP would be gibberish.
    letters = "".join(set(_LATIN_WORD.findall(text.lower())))
    is_latin = len(letters) > 100 and not CHINESE.search(marks)
    return is_latin and sum(map(letters.count, "aeiou")) < 0.24 * len(letters)
