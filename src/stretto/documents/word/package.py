"""Opening the archive that a Word file is, or saying why it cannot be opened."""

import io
import posixpath
import zipfile
import zlib
from dataclasses import dataclass

from docx.opc.constants import CONTENT_TYPE, RELATIONSHIP_TYPE
from docx.opc.part import PartFactory, XmlPart
from docx.oxml.parser import parse_xml
from docx.package import Package
from docx.parts.document import DocumentPart
from lxml import etree

from stretto.core import UsageError
from stretto.documents.word.markup import Element, find

MAX_MEMBERS = 5_000
MAX_UNPACKED_MB = 300
MAX_XML_MB = 100
SAVE_AGAIN = "Open it in Word, save it as a Word Document (.docx), and try again."
OTHER_MAIN_TYPES = (
    b"application/vnd.ms-word.document.macroEnabled.main+xml",
    b"application/vnd.ms-word.template.macroEnabledTemplate.main+xml",
    b"application/vnd.openxmlformats-officedocument.wordprocessingml.template.main+xml",
)
PARTS_WITH_TERMS = ("footnotes", "endnotes")
DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(etree.XMLSyntaxError, LookupError, ValueError, AttributeError, TypeError),
)
"""What zipfile and python-docx raise when a part is cut short, missing or of the wrong shape."""

# python-docx would keep notes as bytes, which cannot be edited in place.
PartFactory.part_type_for.setdefault(CONTENT_TYPE.WML_FOOTNOTES, XmlPart)
PartFactory.part_type_for.setdefault(CONTENT_TYPE.WML_ENDNOTES, XmlPart)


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


def open_word(data: bytes, name: str) -> WordFile:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            _check_size(archive.infolist(), name)
            package = Package.open(_as_plain_document(archive))
        return _word_file(package, name)
    except UsageError:
        raise
    except DAMAGE as error:
        deep = isinstance(error, etree.XMLSyntaxError) and "depth" in str(error)
        fault = "nests its content too deeply" if deep else "is damaged, or is not a Word file"
        raise UsageError(f"{name} {fault}. {SAVE_AGAIN}") from error


def _check_size(members: list[zipfile.ZipInfo], name: str) -> None:
    xml = [member for member in members if member.filename.lower().endswith((".xml", ".rels"))]
    if len(members) > MAX_MEMBERS:
        excess = f"holds more than {MAX_MEMBERS:,} files"
    elif sum(member.file_size for member in members) > MAX_UNPACKED_MB << 20:
        excess = f"unpacks to more than {MAX_UNPACKED_MB} MB"
    elif sum(member.file_size for member in xml) > MAX_XML_MB << 20:
        excess = f"unpacks to more than {MAX_XML_MB} MB of text"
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
                for other in OTHER_MAIN_TYPES:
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
        elif kind not in PARTS_WITH_TERMS:
            links.remove(link)
    return etree.tostring(links)


def _word_file(package: Package, name: str) -> WordFile:
    if any("purl.oclc.org" in link.reltype for link in package.rels.values()):
        raise UsageError(f"{name} is in the Strict Open XML format. {SAVE_AGAIN}")
    main = package.part_related_by(RELATIONSHIP_TYPE.OFFICE_DOCUMENT)
    if not isinstance(main, DocumentPart) or (body := find(main.element, "body")) is None:
        raise UsageError(f"{name} is not a Word document. Save the text as a .docx or a PDF.")
    for part in package.iter_parts():
        # Entities are never expanded, so the text that they stand for would go unread.
        if isinstance(part, XmlPart) and part.element.getroottree().docinfo.doctype:
            raise UsageError(f"{name} declares XML entities, which Word never does. {SAVE_AGAIN}")
    return WordFile(main, body)
