"""Which kind of file some bytes are. Names mislead, so the content decides first."""

import io
import re
import zipfile
from pathlib import PurePath

from stretto.core import UsageError
from stretto.documents.outline import Format

_SAVE_AS_DOCX = "Open it in Word or LibreOffice and save it as .docx."
_OLE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_PDF = re.compile(rb"%PDF-\d")
_SIGNATURES = {
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|BM.{4}\0{4}|RIFF.{4}WEBP|.{4}ftyp(hei|avif)": (
        "is an image, and holds no text. Run OCR on it, or ask for the original file."
    ),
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


def format_of(data: bytes, name: str) -> Format:
    """Raises `UsageError` for a kind of file that has no reader."""
    suffix = PurePath(name).suffix.lower()
    if data.startswith((b"PK\3\4", b"PK\5\6")):
        _require_word(data, name)
        return "docx"
    if data.startswith(_OLE):
        raise UsageError(f"{name} {_about_ole(data)}")
    # Mail and web servers put bytes before a PDF's header, but a text may only be quoting one.
    if _PDF.match(data) or (_PDF.search(data, 0, 1024) and b"%%EOF" in data[-1024:]):
        return "pdf"
    for signature, refusal in _SIGNATURES.items():
        if re.match(signature, data, re.DOTALL):
            raise UsageError(f"{name} {refusal}")
    if text_format(name) == "text":
        _refuse_markup(data, name)
    if suffix in _PROMISES:
        raise UsageError(
            f"{name} is named {suffix} but is not {_PROMISES[suffix]}, or is damaged. "
            "Get the file again or, if it is plain text, rename it to .txt."
        )
    return text_format(name)


def text_format(name: str) -> Format:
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
