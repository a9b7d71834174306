"""What a Word file says besides its terms, of which a reviewer has to be told."""

import re
from collections.abc import Callable, Iterator
from itertools import groupby

from stretto.documents.outline import Caveat
from stretto.documents.word.markup import Element, W
from stretto.documents.word.package import WordFile
from stretto.documents.word.runs import shown
from stretto.documents.word.styles import Styles

_PAGE_NUMBER = re.compile(r"(?i)page|of|[\W\d第共页面]")


def caveats_in(file: WordFile, stories: list[Element]) -> Iterator[Caveat]:
    styles = Styles(file.part("styles"))
    for paragraph in _paragraphs(stories):
        if not styles.is_contents_entry(paragraph):
            yield from (Caveat("hidden", t) for t in _stretches(paragraph, styles.is_hidden))
            yield from (Caveat("struck", t) for t in _stretches(paragraph, styles.is_struck))
    for paragraph in _paragraphs(file.parts("header") + file.parts("footer")):
        if _PAGE_NUMBER.sub("", text := _text(paragraph)):
            yield Caveat("margin", text)
    yield from (Caveat("comment", _text(p)) for p in _paragraphs(file.parts("comments")))


def _paragraphs(stories: list[Element]) -> Iterator[Element]:
    return (paragraph for story in stories for paragraph in story.iter(W + "p"))


def _stretches(paragraph: Element, has_effect: Callable[[Element, Element], bool]) -> list[str]:
    """Word cuts a phrase into runs at will, so neighbours are joined."""
    groups = groupby(shown(paragraph, "r"), lambda run: has_effect(run, paragraph))
    return ["".join(map(_text, runs)) for is_on, runs in groups if is_on]


def _text(element: Element) -> str:
    """Without its text boxes, whose paragraphs come in their own turn."""
    nodes = shown(element, "t", "tab", "br", "txbxContent")
    return "".join(node.text or "" if node.tag == W + "t" else " " for node in nodes)
