"""Names and values in Word's XML."""

import re
from typing import TypeAlias

from lxml import etree

Element: TypeAlias = etree._Element

NAMESPACES = {
    "w": "http://schemas.openxmlformats.org/wordprocessingml/2006/main",
    "mc": "http://schemas.openxmlformats.org/markup-compatibility/2006",
}
W = f"{{{NAMESPACES['w']}}}"
FORBIDDEN = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


def name_of(element: Element) -> str:
    """Its name without the namespace. An XML comment has none."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def find(parent: Element | None, path: str) -> Element | None:
    """The first element at a path of Word's names, such as `pPr/numPr`."""
    for name in path.split("/"):
        if parent is None:
            break
        parent = next(parent.iterchildren(W + name), None)
    return parent


def has(parent: Element | None, path: str) -> bool:
    return find(parent, path) is not None


def value(parent: Element | None, path: str) -> str | None:
    found = find(parent, path)
    return None if found is None else found.get(W + "val")


def switch(parent: Element | None, path: str) -> bool | None:
    """A setting that is on, off or left to a style."""
    return value(parent, path) not in ("0", "false", "off") if has(parent, path) else None


def integer(text: str | None) -> int | None:
    return int(text) if text and re.fullmatch(r"-?[0-9]{1,10}", text) else None


def parent_of(element: Element) -> Element:
    parent = element.getparent()
    assert parent is not None
    return parent


def make(name: str, *children: Element, **attributes: str) -> Element:
    qualified = {W + key: text for key, text in attributes.items()}
    element = etree.Element(W + name, qualified, nsmap={"w": NAMESPACES["w"]})
    element.extend(children)
    return element


def writable(text: str) -> str:
    """With a space for each character that XML cannot hold."""
    return FORBIDDEN.sub(" ", text.replace("\r\n", "\n"))
