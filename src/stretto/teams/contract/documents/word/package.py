"""A Word file's archive, XML and styles. Opening a bad file says what is wrong with it."""

import io
import posixpath
import re
import zipfile
import zlib
from dataclasses import dataclass
from typing import TypeAlias

from docx.opc.constants import CONTENT_TYPE, RELATIONSHIP_TYPE
from docx.opc.part import PartFactory, XmlPart
from docx.oxml.parser import parse_xml
from docx.package import Package
from docx.parts.document import DocumentPart
from lxml import etree

from stretto import UsageError

_MAX_MEMBERS = 5_000
_MAX_UNPACKED_MB = 300
_MAX_XML_MB = 100
_SAVE_AGAIN = "Open it in Word, save it as a Word Document (.docx), and try again."
_OTHER_MAIN_TYPES = (
    b"application/vnd.ms-word.document.macroEnabled.main+xml",
    b"application/vnd.ms-word.template.macroEnabledTemplate.main+xml",
    b"application/vnd.openxmlformats-officedocument.wordprocessingml.template.main+xml",
)
_PARTS_WITH_TERMS = ("footnotes", "endnotes")
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(etree.XMLSyntaxError, LookupError, ValueError, AttributeError, TypeError),
)
"""What zipfile and python-docx raise when a part is cut short, missing or of the wrong shape."""

# python-docx would keep notes as bytes, which cannot be edited in place.
PartFactory.part_type_for.setdefault(CONTENT_TYPE.WML_FOOTNOTES, XmlPart)
PartFactory.part_type_for.setdefault(CONTENT_TYPE.WML_ENDNOTES, XmlPart)

Element: TypeAlias = etree._Element

_NAMESPACES = {
    "w": "http://schemas.openxmlformats.org/wordprocessingml/2006/main",
    "mc": "http://schemas.openxmlformats.org/markup-compatibility/2006",
}
W = f"{{{_NAMESPACES['w']}}}"
_FORBIDDEN = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")

_MAX_ANCESTRY = 32


@dataclass(frozen=True)
class WordFile:
    main: DocumentPart
    body: Element

    def part(self, kind: str) -> Element | None:
        """The XML of the `styles`, `numbering`, `footnotes` and so on, if the file has them."""
        return next(iter(self.parts(kind)), None)

    def parts(self, kind: str) -> list[Element]:
        """A file may have many a `header` and `footer`."""
        links = (link for link in self.main.rels.values() if link.reltype.endswith(f"/{kind}"))
        targets = (link.target_part for link in links if not link.is_external)
        return [part.element for part in targets if isinstance(part, XmlPart)]

    def save(self) -> bytes:
        saved = io.BytesIO()
        self.main.save(saved)
        return saved.getvalue()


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
            while style is not None and style not in line and len(line) < _MAX_ANCESTRY:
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


def open_word(data: bytes, name: str) -> WordFile:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            _check_size(archive.infolist(), name)
            package = Package.open(_as_plain_document(archive))
        return _word_file(package, name)
    except UsageError:
        raise
    except _DAMAGE as error:
        deep = isinstance(error, etree.XMLSyntaxError) and "depth" in str(error)
        fault = "nests its content too deeply" if deep else "is damaged, or is not a Word file"
        raise UsageError(f"{name} {fault}. {_SAVE_AGAIN}") from error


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
    element = etree.Element(W + name, qualified, nsmap={"w": _NAMESPACES["w"]})
    element.extend(children)
    return element


def writable(text: str) -> str:
    """With a space for each character that XML cannot hold."""
    return _FORBIDDEN.sub(" ", text.replace("\r\n", "\n"))


def _check_size(members: list[zipfile.ZipInfo], name: str) -> None:
    xml = [member for member in members if member.filename.lower().endswith((".xml", ".rels"))]
    if len(members) > _MAX_MEMBERS:
        excess = f"holds more than {_MAX_MEMBERS:,} files"
    elif sum(member.file_size for member in members) > _MAX_UNPACKED_MB << 20:
        excess = f"unpacks to more than {_MAX_UNPACKED_MB} MB"
    elif sum(member.file_size for member in xml) > _MAX_XML_MB << 20:
        excess = f"unpacks to more than {_MAX_XML_MB} MB of text"
    else:
        return
    raise UsageError(f"{name} is too large: it {excess}. Split it, or remove its pictures.")


def _as_plain_document(archive: zipfile.ZipFile) -> io.BytesIO:
    """A copy that is no template and has no macros, since a redline is saved as a .docx."""
    copy = io.BytesIO()
    members = {member.filename.lower(): member for member in archive.infolist()}
    names = {f"/{folded}": f"/{member.filename}" for folded, member in members.items()}
    with zipfile.ZipFile(copy, "w") as plain:
        for member in members.values():
            # Word knows no other method, and zipfile unpacks the others without a limit.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise zipfile.BadZipFile(member.filename)
            with archive.open(member) as packed:
                # The size that was checked is only a claim, so no more than that is unpacked.
                content = packed.read(member.file_size)
            if member.filename == "[Content_Types].xml":
                for other in _OTHER_MAIN_TYPES:
                    content = content.replace(other, CONTENT_TYPE.WML_DOCUMENT_MAIN.encode())
            elif member.filename.endswith(".rels"):
                content = _live_links(content, member.filename, names)
            plain.writestr(member.filename, content)
    return copy


def _live_links(content: bytes, path: str, names: dict[str, str]) -> bytes:
    """Word forgives a link to a lost picture or in another letter case. python-docx does not."""
    links = parse_xml(content)
    folder = posixpath.dirname(posixpath.dirname(f"/{path}"))
    for link in links.findall("{*}Relationship"):
        if link.get("TargetMode") == "External":
            continue
        target = posixpath.normpath(posixpath.join(folder, link.get("Target", ""))).lower()
        kind = link.get("Type", "").rpartition("/")[2]
        if target in names and kind != "vbaProject":
            link.set("Target", names[target])
        elif kind not in _PARTS_WITH_TERMS:
            links.remove(link)
    return etree.tostring(links)


def _word_file(package: Package, name: str) -> WordFile:
    if any("purl.oclc.org" in link.reltype for link in package.rels.values()):
        raise UsageError(f"{name} is in the Strict Open XML format. {_SAVE_AGAIN}")
    main = package.part_related_by(RELATIONSHIP_TYPE.OFFICE_DOCUMENT)
    if not isinstance(main, DocumentPart) or (body := find(main.element, "body")) is None:
        raise UsageError(f"{name} is not a Word document. Save the text as a .docx or a PDF.")
    for part in package.iter_parts():
        # Entities are never expanded, so the text that they stand for would go unread.
        if isinstance(part, XmlPart) and part.element.getroottree().docinfo.doctype:
            raise UsageError(f"{name} declares XML entities, which Word never does. {_SAVE_AGAIN}")
    return WordFile(main, body)
