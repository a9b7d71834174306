"""The values of numerals. Each function gives None for text that is not of its kind."""

import re
from string import ascii_uppercase

ROMAN = "[ivxl]{1,8}"
CHINESE = "[〇○零一二三四五六七八九十百千]{1,7}"

_UNITS = ["", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"]
_TENS = ["", "x", "xx", "xxx", "xl", "l", "lx", "lxx", "lxxx"]
_ROMAN = {_TENS[n // 10] + _UNITS[n % 10]: n for n in range(1, 90)}
_WORDS = (
    "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen twenty"
).split()
_POWERS = {"十": 10, "百": 100, "千": 1000}


def ordinal(text: str) -> int | None:
    """For what follows a word such as Article: 4, 4A, IV, Four, D or 四."""
    if digits := re.match(r"\d+", text):
        return int(digits[0])
    if text.lower() in _WORDS:
        return _WORDS.index(text.lower()) + 1
    return roman(text) or letter(text) or chinese(text)


def roman(text: str) -> int | None:
    return _ROMAN.get(text.lower())


def letter(text: str) -> int | None:
    """After (z) come (aa) and (bb)."""
    if len(set(text)) != 1 or not (text.isascii() and text.isalpha()):
        return None
    return ascii_uppercase.index(text[0].upper()) + 1 + 26 * (len(text) - 1)


def chinese(text: str) -> int | None:
    if not re.fullmatch(CHINESE, text):
        return None
    total = digits = 0
    for character in text:
        if power := _POWERS.get(character):
            total, digits = total + (digits or 1) * power, 0
        else:
            digits = digits * 10 + "一二三四五六七八九".find(character) + 1
    return total + digits
