"""A number in each of the formats in which Word counts."""

from collections.abc import Callable
from functools import partial

LARGEST = 32_767
ROMAN = {
    **{"M": 1000, "CM": 900, "D": 500, "CD": 400, "C": 100, "XC": 90},
    **{"L": 50, "XL": 40, "X": 10, "IX": 9, "V": 5, "IV": 4, "I": 1},
}
UNITS = (
    "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
).split()
TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
IRREGULAR_ORDINALS = {
    **{"one": "first", "two": "second", "three": "third", "five": "fifth"},
    **{"eight": "eighth", "nine": "ninth", "twelve": "twelfth"},
}
CHINESE = "〇一二三四五六七八九"


def numeral(number: int, style: str) -> str:
    """In plain digits if the format is unknown or has no sign for the number."""
    if style == "none":
        return ""
    if style in FORMATS and 0 < number <= LARGEST:
        return FORMATS[style](number)
    return f"{number:02}" if style == "decimalZero" else str(number)


def _roman(number: int) -> str:
    text = ""
    for letters, worth in ROMAN.items():
        times, number = divmod(number, worth)
        text += letters * times
    return text


def _repeating(signs: str, number: int) -> str:
    """After z come aa, bb and cc. Word starts again after thirty rounds."""
    rounds, place = divmod(number - 1, len(signs))
    return signs[place] * (rounds % 30 + 1)


def _one_of(signs: str, number: int) -> str:
    return signs[number - 1] if number <= len(signs) else str(number)


def _enclosed(first: str, count: int) -> Callable[[int], str]:
    return partial(_one_of, "".join(chr(ord(first) + step) for step in range(count)))


def _digits(signs: str, number: int) -> str:
    return "".join(signs[int(digit)] for digit in str(number))


def _ordinal(number: int) -> str:
    last = 0 if 10 < number % 100 < 14 else number % 10
    return str(number) + {1: "st", 2: "nd", 3: "rd"}.get(last, "th")


def _words(number: int) -> str:
    for worth, word in ((1000, "thousand"), (100, "hundred")):
        if number >= worth:
            rest = f" {_words(number % worth)}" if number % worth else ""
            return f"{_words(number // worth)} {word}{rest}"
    if number < 20:
        return UNITS[number - 1]
    return TENS[number // 10 - 2] + (f"-{_words(number % 10)}" if number % 10 else "")


def _ordinal_words(number: int) -> str:
    words = _words(number)
    last = words.replace("-", " ").split()[-1]
    regular = f"{last[:-1]}ieth" if last.endswith("y") else f"{last}th"
    return words.removesuffix(last) + IRREGULAR_ORDINALS.get(last, regular)


def _chinese(signs: str, powers: str, number: int, *, zero: str | None = None) -> str:
    text, gap = "", False
    for power, digit in reversed(list(enumerate(reversed(str(number))))):
        if digit != "0":
            text += (signs[0] if zero is None else zero) * gap
            text += signs[int(digit)] + ("", *powers)[power]
        gap = digit == "0"
    return text.removeprefix("一") if 10 <= number < 20 else text


def _chinese_counting(number: int) -> str:
    return _chinese(CHINESE, "十", number) if number < 100 else _digits(CHINESE, number)


FORMATS: dict[str, Callable[[int], str]] = {
    "upperRoman": _roman,
    "lowerRoman": lambda number: _roman(number).lower(),
    "upperLetter": partial(_repeating, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"),
    "lowerLetter": partial(_repeating, "abcdefghijklmnopqrstuvwxyz"),
    "chicago": partial(_repeating, "*†‡§"),
    "ordinal": _ordinal,
    "cardinalText": lambda number: _words(number).capitalize(),
    "ordinalText": lambda number: _ordinal_words(number).capitalize(),
    "numberInDash": lambda number: f"- {number} -",
    "decimalFullWidth": partial(_digits, "０１２３４５６７８９"),
    "decimalFullWidth2": partial(_digits, "０１２３４５６７８９"),
    "decimalEnclosedCircle": _enclosed("①", 20),
    "decimalEnclosedCircleChinese": _enclosed("①", 10),
    "decimalEnclosedParen": _enclosed("⑴", 20),
    "decimalEnclosedFullstop": _enclosed("⒈", 20),
    "ideographEnclosedCircle": _enclosed("㈠", 10),
    "ideographTraditional": partial(_one_of, "甲乙丙丁戊己庚辛壬癸"),
    "ideographZodiac": partial(_one_of, "子丑寅卯辰巳午未申酉戌亥"),
    "ideographDigital": partial(_digits, CHINESE),
    "taiwaneseDigital": partial(_digits, CHINESE),
    "chineseCounting": _chinese_counting,
    "taiwaneseCounting": _chinese_counting,
    "chineseCountingThousand": partial(_chinese, CHINESE, "十百千万"),
    "taiwaneseCountingThousand": partial(_chinese, CHINESE, "十百千萬", zero="零"),
    # Word gives this format to a Chinese list that was begun by typing 一、 or 第一条.
    "japaneseCounting": partial(_chinese, CHINESE, "十百千万", zero=""),
    "chineseLegalSimplified": partial(_chinese, "零壹贰叁肆伍陆柒捌玖", "拾佰仟萬"),
    "ideographLegalTraditional": partial(_chinese, "零壹貳參肆伍陸柒捌玖", "拾佰仟萬"),
}
