"""What a paragraph or a run inherits from its style."""

import re

from stretto.documents.word.markup import Element, W, find, integer, name_of, switch, value

MAX_ANCESTRY = 32


class Styles:
    def __init__(self, root: Element | None) -> None:
        styles = [] if root is None else root.findall(W + "style")
        self._by_id = {style.get(W + "styleId"): style for style in styles}
        self._ancestries: dict[str | None, list[Element]] = {}
        self._effects = {name_of(e) for style in styles for e in style.iterfind(f"{W}rPr/*")}

    def ancestry(self, style_id: str | None) -> list[Element]:
        """A style, then the one that it is based on, and so on."""
        if style_id not in self._ancestries:
            line: list[Element] = []
            style = self._by_id.get(style_id)
            while style is not None and style not in line and len(line) < MAX_ANCESTRY:
                line.append(style)
                style = self._by_id.get(value(style, "basedOn"))
            self._ancestries[style_id] = line
        return self._ancestries[style_id]

    def layers(self, paragraph: Element) -> list[Element]:
        """Whatever may hold its properties, the strongest first."""
        return [paragraph, *self.ancestry(value(paragraph, "pPr/pStyle"))]

    def outline_level(self, paragraph: Element) -> int | None:
        for layer in self.layers(paragraph):
            if (level := integer(value(layer, "pPr/outlineLvl"))) is not None:
                return level if 0 <= level < 9 else None
            # A style's id is translated, but a built-in name never is.
            if heading := re.fullmatch(r"(?i)heading ([1-9])", value(layer, "name") or ""):
                return int(heading[1]) - 1
        return None

    def is_contents_entry(self, paragraph: Element) -> bool:
        names = (value(layer, "name") or "" for layer in self.layers(paragraph))
        return any(re.fullmatch(r"(?i)toc [1-9]", name) for name in names)

    def is_hidden(self, run: Element | None, paragraph: Element) -> bool:
        """`run` may be the paragraph's `pPr`, which holds the formatting of its mark."""
        return self._is_on("vanish", run, paragraph)

    def is_struck(self, run: Element, paragraph: Element) -> bool:
        return self._is_on("strike", run, paragraph) or self._is_on("dstrike", run, paragraph)

    def _is_on(self, effect: str, run: Element | None, paragraph: Element) -> bool:
        layers = [run]
        if effect in self._effects:
            layers += self.ancestry(value(find(run, "rPr"), "rStyle"))
            layers += self.layers(paragraph)[1:]
        settings = (switch(layer, f"rPr/{effect}") for layer in layers)
        return next((is_on for is_on in settings if is_on is not None), False)
