"""A file to its numbered clauses."""

import io
import os
import re
from pathlib import Path, PurePath

from stretto.core import UsageError
from stretto.documents import limits
from stretto.documents.clauses import clauses_of
from stretto.documents.formats import format_of, text_format
from stretto.documents.lines import HAN
from stretto.documents.outline import Document, Format, Language, Source
from stretto.documents.text import require_encoding, text_in, with_plain_ends

MAX_BYTES = limits.MAX_MEGABYTES * 10**6
_WORD = re.compile(r"[A-Za-z]{2,}")


def read_document(path: str | os.PathLike[str], encoding: str | None = None) -> Document:
    """Read a Word, PDF, Markdown or text file. Raises `UsageError` if it cannot be read."""
    return document_from_bytes(read_bytes(path), os.fspath(path), encoding)


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    """A file's content, for `document_from_bytes`."""
    file, name = Path(path), os.fspath(path)
    try:
        if file.is_dir():
            raise UsageError(f"{name} is a folder. Give the contract's own file.")
        limits.require_within(file.stat().st_size / 10**6, limits.MAX_MEGABYTES, "MB", name)
        with file.open("rb") as stream:
            # A pipe has no size, so the read has a bound of its own.
            return stream.read(MAX_BYTES + 1)
    except FileNotFoundError:
        raise UsageError(f"{name} does not exist. Check the path.") from None
    except OSError as error:
        raise UsageError(f"{name} cannot be read: {error.strerror}.") from None


def document_from_bytes(data: bytes, name: str, encoding: str | None = None) -> Document:
    """As `read_document`. The document takes `name` without its folders."""
    if not data:
        raise UsageError(f"{name} is empty. Check that it was saved or downloaded whole.")
    limits.require_within(len(data) / 10**6, limits.MAX_MEGABYTES, "MB", name)
    encoding = encoding and require_encoding(encoding)
    match format := format_of(data, name):
        case "pdf":
            from stretto.documents.pdf import read_pdf

            source = read_pdf(data, name)
        case "docx":
            from stretto.documents.word import read_word

            source = read_word(data, name)
        case _:
            text = text_in(io.BytesIO(data), name, encoding, limits.MAX_TEXT_MEGABYTES * 10**6)
            source = _read_text(text, name)
    return _document(source, format, name)


def document_from_text(text: str, name: str = "contract") -> Document:
    """Read plain text, or Markdown if `name` ends in `.md` or `.markdown`."""
    source = _read_text(with_plain_ends(text.removeprefix("\ufeff")), name)
    return _document(source, text_format(name), name)


def _read_text(text: str, name: str) -> Source:
    limits.require_within(len(text), limits.MAX_CHARACTERS, "characters", name)
    if text_format(name) == "markdown":
        from stretto.documents.commonmark import read_markdown

        return read_markdown(text)
    from stretto.documents.plain import read_plain

    return read_plain(text)


def _document(source: Source, format: Format, name: str) -> Document:
    text = "\n".join(block.text for block in source.blocks)
    limits.require_within(len(text), limits.MAX_CHARACTERS, "characters", name)
    if not any(map(str.isalnum, text)):
        if source.unread:
            raise UsageError(
                f"{name} holds pictures or embedded files, but no text. "
                "Run OCR on it, or ask for the original file."
            )
        raise UsageError(f"{name} holds no text. Check that it is the right file.")
    clauses = clauses_of(source.blocks)
    limits.require_within(len(clauses), limits.MAX_CLAUSES, "clauses", name)
    return Document(
        name=PurePath(name).name,
        format=format,
        language=_language_of(text),
        clauses=clauses,
        pages=source.pages,
        unread=source.unread,
        tracked_changes=source.tracked_changes,
        caveats=source.caveats,
    )


def _language_of(text: str) -> Language:
    # A translation takes under two characters for each English word, so a contract that is in
    # both languages counts as English.
    return "zh" if HAN.subn("", text)[1] > 2 * _WORD.subn("", text)[1] else "en"
