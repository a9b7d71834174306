"""A PDF's paragraphs, with their pages, and the pages that could not be read."""

from dataclasses import replace

from stretto.core import UsageError
from stretto.documents.outline import Caveat, Source, Unread, caveats_of
from stretto.documents.pdf.characters import is_gibberish, is_unreadable
from stretto.documents.pdf.furniture import removed, without_furniture
from stretto.documents.pdf.layout import Page
from stretto.documents.pdf.pages import contents_of
from stretto.documents.pdf.paragraphs import blocks_of
from stretto.documents.pdf.pictures import pictured

__all__ = ["read_pdf"]

_USE_OCR = "It needs OCR (for example with ocrmypdf --force-ocr), or ask for the original file."


def read_pdf(data: bytes, name: str) -> Source:
    """Raises `UsageError` if the file is encrypted, damaged, too long or without readable text."""
    contents = contents_of(data, name)
    pages = without_furniture(contents.pages)
    caveats = caveats_of(
        [
            *(Caveat("struck", text) for page in contents.pages for text in page.struck),
            *(Caveat("margin", text) for text in removed(contents.pages, pages)),
            *(Caveat("comment", text) for text in contents.notes),
        ]
    )
    causes = {part.page: part for part in pictured(pages, contents.artworks)}
    for index, page in enumerate(pages):
        pages[index] = _legible(page)
        if len(pages[index].lines) < len(page.lines):
            causes[page.number] = Unread("garbled", page.number)
    unread = [causes[page.number] for page in pages if page.number in causes]
    scans = {part.page for part in unread if part.cause == "scanned"}
    if unread and not any(page.lines for page in pages if page.number not in scans):
        if scans:
            raise UsageError(f"{name} is scanned: its pages are pictures, not text. {_USE_OCR}")
        raise UsageError(
            f"{name} has garbled text: its fonts do not name their letters. {_USE_OCR}"
        )
    if contents.attachments:
        unread.append(Unread("embedded"))
    # What is stamped on the edge of a scan is no part of the contract.
    pages = [page.inside_margins() if page.number in scans else page for page in pages]
    return Source(tuple(blocks_of(pages)), len(pages), tuple(unread), caveats=caveats)


def _legible(page: Page) -> Page:
    lines = tuple(line for line in page.lines if not is_unreadable(line.text))
    return replace(page, lines=() if is_gibberish([line.text for line in lines]) else lines)
