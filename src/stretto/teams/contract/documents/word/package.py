"""A Word file's archive, XML and styles. Opening a bad file says what is wrong with it."""

import copy
import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from mimetypes import guess_type
from typing import TypeAlias
from urllib.parse import unquote

from docx.opc.constants import CONTENT_TYPE, NAMESPACE, RELATIONSHIP_TYPE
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
_TYPES = {
    "officeDocument": CONTENT_TYPE.WML_DOCUMENT_MAIN,
    "styles": CONTENT_TYPE.WML_STYLES,
    "numbering": CONTENT_TYPE.WML_NUMBERING,
    "footnotes": CONTENT_TYPE.WML_FOOTNOTES,
    "endnotes": CONTENT_TYPE.WML_ENDNOTES,
    "comments": CONTENT_TYPE.WML_COMMENTS,
    "header": CONTENT_TYPE.WML_HEADER,
    "footer": CONTENT_TYPE.WML_FOOTER,
    "settings": CONTENT_TYPE.WML_SETTINGS,
}
"""By the kind of link that leads to the part."""
_WITH_TERMS = _TYPES.keys() - {"settings"}
_NOTES = ("footnotes", "endnotes")
_PARSED = ("settings", "core-properties", "relationships", "types")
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
            package = Package.open(_mended(archive))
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
    match = re.fullmatch(r"\s*([-+]?[0-9]{1,10})(?:\.0*)?\s*", text or "")
    return int(match[1]) if match else None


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


def _mended(archive: zipfile.ZipFile) -> io.BytesIO:
    """A copy without the slips that Word forgives and python-docx does not.

    It is no template and has no macros, since a redline is saved as a .docx.
    """
    members = {_key(member.filename): member for member in archive.infolist()}
    names = {key: "/" + m.filename.replace("\\", "/").lstrip("/") for key, m in members.items()}
    parts: dict[str, bytes] = {}
    kinds: dict[str, str] = {}

    def follow(source: str) -> Iterator[str]:
        """Keeps the links from a part that lead somewhere, and gives the parts not yet seen."""
        folder, file = posixpath.split(names.get(source, source))
        if (path := _key(f"{folder}/_rels/{file}.rels")) not in members:
            return
        has_terms = source == "/" or kinds[source] == "officeDocument"
        content = _unpacked(archive, members[path], "relationships", has_terms=has_terms)
        links = parse_xml(content or b"<Relationships/>")
        for link in links.findall("{*}Relationship"):
            if link.get("TargetMode") == "External":
                continue
            target = _key(posixpath.join(folder, link.get("Target", "").replace("\\", "/")))
            kind = link.get("Type", "").rpartition("/")[2]
            if target not in parts and target in members and kind != "vbaProject":
                content = _unpacked(archive, members[target], kind, has_terms=kind in _WITH_TERMS)
                if content is not None:
                    parts[target], kinds[target] = content, kind
                    yield target
            if target in parts:
                link.set("Target", names[target])
            elif kind in _NOTES:
                raise zipfile.BadZipFile(target)
            else:
                links.remove(link)
        parts[path] = etree.tostring(links)
        names[path] = posixpath.join(folder, "_rels", f"{file}.rels")

    waiting = ["/"]
    while waiting:
        waiting += follow(waiting.pop())
    listed = members.get("/[content_types].xml")
    declared = _unpacked(archive, listed, "types", has_terms=False) if listed else None
    mended = io.BytesIO()
    with zipfile.ZipFile(mended, "w") as plain:
        typed = {names[key]: kind for key, kind in kinds.items()}
        plain.writestr("[Content_Types].xml", _content_types(declared, typed))
        for key, content in parts.items():
            plain.writestr(names[key][1:], content)
    return mended


def _key(name: str) -> str:
    """The same for all the ways in which files spell the name of one part."""
    return posixpath.normpath("/" + unquote(name).replace("\\", "/").lstrip("/")).lower()


def _unpacked(
    archive: zipfile.ZipFile, member: zipfile.ZipInfo, kind: str, *, has_terms: bool
) -> bytes | None:
    """None for a damaged part that the text does not depend on."""
    if not has_terms:
        member = copy.copy(member)
        del member.CRC  # Word shows a picture whatever its checksum.
    try:
        # Word knows no other method, and zipfile unpacks the others without a limit.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise zipfile.BadZipFile(member.filename)
        with archive.open(member) as packed:
            # The size that was checked is only a claim, so no more than that is unpacked.
            content = packed.read(member.file_size)
        if not has_terms and kind in _PARSED:
            parse_xml(content)
    except _DAMAGE:
        if has_terms:
            raise
        # The text refers to a picture, so a redline must still have a part for it.
        return b"" if kind == "image" else None
    return content or None


def _content_types(declared: bytes | None, kinds: dict[str, str]) -> bytes:
    """A type for each part. The link to one says what it is, more surely than the list does."""
    entries = [] if declared is None else parse_xml(declared).findall("*")
    known = {
        (entry.get("PartName") or entry.get("Extension", "")).lower(): entry.get("ContentType")
        for entry in entries
    }
    types = etree.Element(f"{{{NAMESPACE.OPC_CONTENT_TYPES}}}Types")
    for name, kind in kinds.items():
        said = known.get(name.lower()) or known.get(name.rpartition(".")[2].lower())
        chosen = _TYPES.get(kind) or said or guess_type(name)[0] or "application/octet-stream"
        tag = f"{{{NAMESPACE.OPC_CONTENT_TYPES}}}Override"
        etree.SubElement(types, tag, PartName=name, ContentType=chosen)
    return etree.tostring(types)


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
