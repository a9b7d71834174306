"""Word's automatic numbers, which a file does not hold: they are counted as it is shown."""

import re
from dataclasses import dataclass, field, replace

from stretto.documents.word.markup import Element, W, find, integer, switch, value
from stretto.documents.word.numerals import numeral
from stretto.documents.word.styles import Styles

DEPTHS = range(9)
MAX_PATTERN = 255


@dataclass(frozen=True)
class Level:
    start: int = 0
    format: str = "decimal"
    pattern: str = ""
    """Such as `%1.%2`, where `%1` stands for the count at the first level."""
    style: str | None = None
    restarts_after: int | None = None
    """Only this many of the top levels restart it. By default all above it do."""
    legal: bool = False


@dataclass
class NumberedList:
    levels: dict[int, Level]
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
        for below in DEPTHS[depth + 1 :]:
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

    def _level(self, depth: int) -> Level:
        return self.levels.get(depth) or Level()


class Numbering:
    def __init__(self, root: Element | None, styles: Styles) -> None:
        self._styles = styles
        self._instances = _by_number(root, "num", "numId")
        self._definitions = _by_number(root, "abstractNum", "abstractNumId")
        self._lists: dict[int, NumberedList] = {}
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

    def _list(self, instance: Element) -> NumberedList:
        definition = self._definition(instance)
        levels = {at: _level(lvl) for at, lvl in _by_number(definition, "lvl", "ilvl").items()}
        restarts = set()
        for at, override in _by_number(instance, "lvlOverride", "ilvl").items():
            if (lvl := find(override, "lvl")) is not None:
                levels[at] = _level(lvl)
            if at in levels and (start := integer(value(override, "startOverride"))) is not None:
                levels[at] = replace(levels[at], start=start)
                restarts.add(at)
        levels = {at: level for at, level in levels.items() if at in DEPTHS}
        return NumberedList(levels, self._counts.setdefault(definition, {}), restarts)

    def _definition(self, instance: Element | None) -> Element | None:
        def named_by(instance: Element | None) -> Element | None:
            number = integer(value(instance, "abstractNumId"))
            return None if number is None else self._definitions.get(number)

        definition = named_by(instance)
        if link := value(definition, "numStyleLink"):
            list_id = _inherited(self._styles.ancestry(link), "pPr/numPr/numId")
            return named_by(self._instances.get(list_id or 0))
        return definition


def _by_number(parent: Element | None, name: str, key: str) -> dict[int, Element]:
    children = () if parent is None else parent.iterchildren(W + name)
    keyed = ((integer(child.get(W + key)), child) for child in children)
    return {number: child for number, child in keyed if number is not None}


def _inherited(layers: list[Element], path: str) -> int | None:
    numbers = (integer(value(layer, path)) for layer in layers)
    return next((number for number in numbers if number is not None), None)


def _depth(layers: list[Element], numbered: NumberedList) -> int:
    linked = {level.style: at for at, level in numbered.levels.items() if level.style}
    for layer in layers:
        if (style := layer.get(W + "styleId")) in linked:
            return linked[style]
        if (depth := integer(value(layer, "pPr/numPr/ilvl"))) is not None:
            return depth
    return 0


def _level(lvl: Element) -> Level:
    # A format that came after Word 2007 is wrapped, with an older one as the last choice.
    formats = [found.get(W + "val", "decimal") for found in lvl.iter(W + "numFmt")]
    return Level(
        start=integer(value(lvl, "start")) or 0,
        format=formats[-1] if formats else "decimal",
        pattern=(value(lvl, "lvlText") or "")[:MAX_PATTERN],
        style=value(lvl, "pStyle"),
        restarts_after=integer(value(lvl, "lvlRestart")),
        legal=bool(switch(lvl, "isLgl")),
    )
