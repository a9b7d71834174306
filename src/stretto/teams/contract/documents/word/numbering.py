"""Word's automatic numbers. A file does not store them, so they are counted as Word does."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from stretto.teams.contract.documents.word.package import (
    Element,
    Styles,
    W,
    find,
    integer,
    switch,
    value,
)

_DEPTHS = range(9)
_MAX_PATTERN = 255

_LARGEST = 32_767
_ROMAN = {
    **{"M": 1000, "CM": 900, "D": 500, "CD": 400, "C": 100, "XC": 90},
    **{"L": 50, "XL": 40, "X": 10, "IX": 9, "V": 5, "IV": 4, "I": 1},
}
_UNITS = (
    "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
).split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_IRREGULAR_ORDINALS = {
    **{"one": "first", "two": "second", "three": "third", "five": "fifth"},
    **{"eight": "eighth", "nine": "ninth", "twelve": "twelfth"},
}
_CHINESE = "〇一二三四五六七八九"


@dataclass(frozen=True)
class _ListLevel:
    start: int = 0
    format: str = "decimal"
    pattern: str = ""
    """Such as `%1.%2`, where `%1` stands for the count at the first level."""
    style: str | None = None
    restarts_after: int | None = None
    """Only this many of the top levels restart it. By default all above it do."""
    legal: bool = False


@dataclass
class _NumberedList:
    levels: dict[int, _ListLevel]
    counts: dict[int, int]
    """Shared by all the lists that have one definition: each continues the others."""
    restarts: set[int] = field(default_factory=set)
    """The levels that start again when this list first uses them."""

    def advance(self, depth: int) -> None:
        for above in range(depth):
            self.counts.setdefault(above, self._level(above).start)
        if depth in self.counts and depth not in self.restarts:
            self.counts[depth] += 1
        else:
            self.counts[depth] = self._level(depth).start
        self.restarts.discard(depth)
        for below in _DEPTHS[depth + 1 :]:
            limit = self._level(below).restarts_after
            if limit is None or depth < limit:
                self.counts.pop(below, None)

    def label(self, depth: int) -> str:
        own = self._level(depth)

        def count(placeholder: re.Match[str]) -> str:
            at = int(placeholder[1]) - 1
            level = self._level(at)
            in_digits = own.legal and level.format not in ("decimalZero", "none")
            style = "decimal" if in_digits else level.format
            return numeral(self.counts.get(at, level.start), style)

        return "" if own.format == "bullet" else re.sub(r"%([1-9])", count, own.pattern).strip()

    def _level(self, depth: int) -> _ListLevel:
        return self.levels.get(depth) or _ListLevel()


class Numbering:
    def __init__(self, root: Element | None, styles: Styles) -> None:
        self._styles = styles
        self._instances = _by_number(root, "num", "numId")
        self._definitions = _by_number(root, "abstractNum", "abstractNumId")
        self._by_style = {value(each, "styleLink"): each for each in self._definitions.values()}
        self._lists: dict[int, _NumberedList] = {}
        self._counts: dict[Element | None, dict[int, int]] = {}

    def take(self, paragraph: Element) -> tuple[str, int | None]:
        """Count the paragraph, and give its label and level if it shows a number."""
        layers = self._styles.layers(paragraph)
        list_id = _inherited(layers, "pPr/numPr/numId")
        if not list_id or list_id not in self._instances:
            return "", None
        if list_id not in self._lists:
            self._lists[list_id] = self._list(self._instances[list_id])
        numbered = self._lists[list_id]
        depth = _depth(layers, numbered)
        if depth not in numbered.levels:
            return "", None
        numbered.advance(depth)
        label = numbered.label(depth)
        return label, depth if label else None

    def _list(self, instance: Element) -> _NumberedList:
        definition = self._definition(instance)
        levels = {at: _level(lvl) for at, lvl in _by_depth(definition, "lvl").items()}
        restarts = set()
        for at, override in _by_depth(instance, "lvlOverride").items():
            if (lvl := find(override, "lvl")) is not None:
                levels[at] = _level(lvl)
            if at in levels and (start := integer(value(override, "startOverride"))) is not None:
                levels[at] = replace(levels[at], start=start)
                restarts.add(at)
        levels = {at: level for at, level in levels.items() if at in _DEPTHS}
        return _NumberedList(levels, self._counts.setdefault(definition, {}), restarts)

    def _definition(self, instance: Element | None) -> Element | None:
        def named_by(instance: Element | None) -> Element | None:
            number = integer(value(instance, "abstractNumId"))
            return None if number is None else self._definitions.get(number)

        definition = named_by(instance)
        if link := value(definition, "numStyleLink"):
            list_id = _inherited(self._styles.ancestry(link), "pPr/numPr/numId")
            linked = named_by(self._instances.get(list_id or 0))
            # The definition names the style too, which serves where the style is lost.
            return self._by_style.get(link) if find(linked, "lvl") is None else linked
        return definition


def numeral(number: int, style: str) -> str:
    """In plain digits if the format is unknown or has no sign for the number."""
    if style == "none":
        return ""
    if style in FORMATS and 0 < number <= _LARGEST:
        return FORMATS[style](number)
    return f"{number:02}" if style == "decimalZero" else str(number)


def _by_number(parent: Element | None, name: str, key: str) -> dict[int, Element]:
    children = () if parent is None else parent.iterchildren(W + name)
    keyed = ((integer(child.get(W + key)), child) for child in children)
    return {number: child for number, child in keyed if number is not None}


def _by_depth(parent: Element | None, name: str) -> dict[int, Element]:
    """A level that does not give its depth is the one after the last."""
    levels, depth = {}, -1
    for child in () if parent is None else parent.iterchildren(W + name):
        given = (integer(each.get(W + "ilvl")) for each in (child, *child.iterchildren(W + "lvl")))
        depth = next((each for each in given if each is not None), depth + 1)
        levels[depth] = child
    return levels


def _inherited(layers: list[Element], path: str) -> int | None:
    numbers = (integer(value(layer, path)) for layer in layers)
    return next((number for number in numbers if number is not None), None)


def _depth(layers: list[Element], numbered: _NumberedList) -> int:
    linked = {level.style: at for at, level in numbered.levels.items() if level.style}
    for layer in layers:
        if (style := layer.get(W + "styleId")) in linked:
            return linked[style]
        if (depth := integer(value(layer, "pPr/numPr/ilvl"))) is not None:
            return depth
    return 0


def _level(lvl: Element) -> _ListLevel:
    # A format that came after Word 2007 is wrapped, with an older one as the last choice.
    formats = [found.get(W + "val", "decimal") for found in lvl.iter(W + "numFmt")]
    return _ListLevel(
        start=integer(value(lvl, "start")) or 0,
        format=formats[-1] if formats else "decimal",
        pattern=(value(lvl, "lvlText") or "")[:_MAX_PATTERN],
        style=value(lvl, "pStyle"),
        restarts_after=integer(value(lvl, "lvlRestart")),
        legal=bool(switch(lvl, "isLgl")),
    )


def _roman(number: int) -> str:
    text = ""
    for letters, worth in _ROMAN.items():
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
        return _UNITS[number - 1]
    return _TENS[number // 10 - 2] + (f"-{_words(number % 10)}" if number % 10 else "")


def _ordinal_words(number: int) -> str:
    words = _words(number)
    last = words.replace("-", " ").split()[-1]
    regular = f"{last[:-1]}ieth" if last.endswith("y") else f"{last}th"
    return words.removesuffix(last) + _IRREGULAR_ORDINALS.get(last, regular)


def _chinese(signs: str, powers: str, number: int, *, zero: str | None = None) -> str:
    text, gap = "", False
    for power, digit in reversed(list(enumerate(reversed(str(number))))):
        if digit != "0":
            text += (signs[0] if zero is None else zero) * gap
            text += signs[int(digit)] + ("", *powers)[power]
        gap = digit == "0"
    return text.removeprefix("一") if 10 <= number < 20 else text


def _chinese_counting(number: int) -> str:
    return _chinese(_CHINESE, "十", number) if number < 100 else _digits(_CHINESE, number)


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
    "ideographDigital": partial(_digits, _CHINESE),
    "taiwaneseDigital": partial(_digits, _CHINESE),
    "chineseCounting": _chinese_counting,
    "taiwaneseCounting": _chinese_counting,
    "chineseCountingThousand": partial(_chinese, _CHINESE, "十百千万"),
    "taiwaneseCountingThousand": partial(_chinese, _CHINESE, "十百千萬", zero="零"),
    # Word gives this format to a Chinese list that was begun by typing 一、 or 第一条.
    "japaneseCounting": partial(_chinese, _CHINESE, "十百千万", zero=""),
    "chineseLegalSimplified": partial(_chinese, "零壹贰叁肆伍陆柒捌玖", "拾佰仟萬"),
    "ideographLegalTraditional": partial(_chinese, "零壹貳參肆伍陸柒捌玖", "拾佰仟萬"),
}
