"""Reads a contract's file: finds its format, calls that format's reader, and makes the clauses."""

import io
import os
import re
import zipfile
from dataclasses import replace
from pathlib import Path, PurePath

from stretto import UsageError
from stretto.documents.text import require_encoding, text_in, with_plain_ends
from stretto.report.translation import Language
from stretto.teams.contract.documents.clauses import clauses_of
from stretto.teams.contract.documents.labels import labelled
from stretto.teams.contract.documents.lines import HAN
from stretto.teams.contract.documents.model import (
    MAX_CHARACTERS,
    MAX_CLAUSES,
    MAX_MEGABYTES,
    MAX_TEXT_MEGABYTES,
    Document,
    Format,
    Source,
    require_within,
)

_MAX_BYTES = MAX_MEGABYTES * 10**6
_WORD = re.compile(r"[A-Za-z]{2,}")

_SAVE_AS_DOCX = "Open it in Word or LibreOffice and save it as .docx."
_OLE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_PDF = re.compile(rb"%PDF-\d")
_IMAGE = rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|BM.{4}\0{4}|RIFF.{4}WEBP"
_SIGNATURES = {
    rb".{4}ftyp(hei|avif)": "is an image in HEIC or AVIF. Export it as JPEG or PDF.",
    rb"\x1f\x8b|Rar!\x1a|7z\xbc\xaf": "is an archive. Unpack it, and give the contract's own file.",
}
_MARKUP = {
    r"\{\\rtf": "is in Rich Text Format (RTF)",
    r"(<\?xml[^>]*>\s*)?<(!doctype html|html|head|body|meta)\b": "is a web page (HTML)",
    r"(from: <saved by|mime-version:).*multipart/related": "is a web archive (MHTML)",
    r"<\?xml\b": "is XML",
}
_PACKAGES = {
    "xl/": "is an Excel workbook. Export it as PDF.",
    "ppt/": "is a PowerPoint presentation. Export it as PDF.",
    "META-INF/manifest.xml": f"is an OpenDocument file. {_SAVE_AS_DOCX}",
    "Index/Document.iwa": "is an Apple Pages file. Export it as .docx.",
    "OFD.xml": "is an OFD file. Export it as PDF.",
}
_PROMISES = {".pdf": "a PDF", ".docx": "a Word file"}


def read_document(path: str | os.PathLike[str], encoding: str | None = None) -> Document:
    """Read a Word, PDF, Markdown, text or image file. Raises `UsageError` if it cannot be read."""
    return document_from_bytes(read_bytes(path), os.fspath(path), encoding)


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    """A file's content, for `document_from_bytes`."""
    file, name = Path(path), os.fspath(path)
    try:
        if file.is_dir():
            raise UsageError(f"{name} is a folder. Give the contract's own file.")
        require_within(file.stat().st_size / 10**6, MAX_MEGABYTES, "MB", name)
        with file.open("rb") as stream:
            # A pipe has no size, so the read has a bound of its own.
            return stream.read(_MAX_BYTES + 1)
    except FileNotFoundError:
        raise UsageError(f"{name} does not exist. Check the path.") from None
    except OSError as error:
        raise UsageError(f"{name} cannot be read: {error.strerror}.") from None


def document_from_bytes(data: bytes, name: str, encoding: str | None = None) -> Document:
    """As `read_document`. The document takes `name` without its folders."""
    if not data:
        raise UsageError(f"{name} is empty. Check that it was saved or downloaded whole.")
    require_within(len(data) / 10**6, MAX_MEGABYTES, "MB", name)
    encoding = encoding and require_encoding(encoding)
    match format := _format_of(data, name):
        case "pdf":
            from stretto.teams.contract.documents.pdf import read_pdf

            source = read_pdf(data, name)
        case "image":
            from stretto.teams.contract.documents.pdf import read_image

            source = read_image(data, name)
        case "docx":
            from stretto.teams.contract.documents.word.markup import read_markup
            from stretto.teams.contract.documents.word.reading import read_word

            document = _document(read_word(data, name), format, name)
            return replace(document, markup=read_markup(data, name, document.clauses))
        case _:
            text = text_in(io.BytesIO(data), name, encoding, MAX_TEXT_MEGABYTES * 10**6)
            source = _read_text(text, name)
    return _document(source, format, name)


def document_from_text(text: str, name: str = "contract") -> Document:
    """Read plain text, or Markdown if `name` ends in `.md` or `.markdown`."""
    source = _read_text(with_plain_ends(text.removeprefix("\ufeff")), name)
    return _document(source, _text_format(name), name)


def _read_text(text: str, name: str) -> Source:
    require_within(len(text), MAX_CHARACTERS, "characters", name)
    if _text_format(name) == "markdown":
        from stretto.teams.contract.documents.markdown import read_markdown

        return read_markdown(text)
    from stretto.teams.contract.documents.plain import read_plain

    return read_plain(text)


def _document(source: Source, format: Format, name: str) -> Document:
    text = "\n".join(block.text for block in source.blocks)
    require_within(len(text), MAX_CHARACTERS, "characters", name)
    if not any(map(str.isalnum, text)):
        if source.unread:
            advice = "Export it as PDF" if format == "docx" else "Scan it again"
            raise UsageError(
                f"{name} holds pictures or embedded files, but no text that can be read. "
                f"{advice}, or ask for the original file."
            )
        raise UsageError(f"{name} holds no text. Check that it is the right file.")
    clauses = clauses_of(source.blocks)
    require_within(len(clauses), MAX_CLAUSES, "clauses", name)
    language = _language_of(text)
    return Document(
        name=PurePath(name).name,
        format=format,
        language=language,
        clauses=labelled(clauses, language),
        pages=source.pages,
        unread=source.unread,
        tracked_changes=source.tracked_changes,
        caveats=source.caveats,
    )


def _language_of(text: str) -> Language:
    # A translation takes under two characters for each English word, so a contract that is in
    # both languages counts as English.
    return "zh" if HAN.subn("", text)[1] > 2 * _WORD.subn("", text)[1] else "en"


def _format_of(data: bytes, name: str) -> Format:
    """Names mislead, so the content decides first. Raises `UsageError` for an unknown format."""
    suffix = PurePath(name).suffix.lower()
    if data.startswith((b"PK\3\4", b"PK\5\6")):
        _require_word(data, name)
        return "docx"
    if data.startswith(_OLE):
        raise UsageError(f"{name} {_about_ole(data)}")
    # Mail and web servers put bytes before a PDF's header, but a text may only be quoting one.
    if _PDF.match(data) or (_PDF.search(data, 0, 1024) and b"%%EOF" in data[-1024:]):
        return "pdf"
    if re.match(_IMAGE, data, re.DOTALL):
        return "image"
    for signature, refusal in _SIGNATURES.items():
        if re.match(signature, data, re.DOTALL):
            raise UsageError(f"{name} {refusal}")
    if _text_format(name) == "text":
        _refuse_markup(data, name)
    if suffix in _PROMISES:
        raise UsageError(
            f"{name} is named {suffix} but is not {_PROMISES[suffix]}, or is damaged. "
            "Get the file again or, if it is plain text, rename it to .txt."
        )
    return _text_format(name)


def _text_format(name: str) -> Format:
    return "markdown" if name.lower().endswith((".md", ".markdown")) else "text"


def _require_word(data: bytes, name: str) -> None:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            parts = archive.namelist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise UsageError(f"{name} is damaged or cut short. Get the file again.") from None
    if any(part.lower().startswith(("word/", "word\\")) for part in parts):
        return
    for prefix, refusal in _PACKAGES.items():
        if any(part.startswith(prefix) for part in parts):
            raise UsageError(f"{name} {refusal}")
    raise UsageError(
        f"{name} is a ZIP archive, not a Word file. Unpack it, and give the contract's own file."
    )


def _about_ole(data: bytes) -> str:
    """The container's directory names its streams in UTF-16."""
    if "EncryptedPackage".encode("utf_16_le") in data:
        return "is encrypted. Open it with its password, and save a copy that has none."
    return f"is an old Word file (.doc) or another old Office file. {_SAVE_AS_DOCX}"


def _refuse_markup(data: bytes, name: str) -> None:
    # Without its zeros and its byte order mark, markup looks the same in every encoding.
    opening = (
        data[:2048].replace(b"\0", b"").decode("latin_1").lstrip("\xef\xbb\xbf\xff\xfe \t\r\n")
    )
    for pattern, what in _MARKUP.items():
        if re.match(pattern, opening, re.DOTALL | re.IGNORECASE):
            raise UsageError(f"{name} {what}. {_SAVE_AS_DOCX}")
