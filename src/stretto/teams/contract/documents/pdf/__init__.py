"""A PDF's paragraphs, with their pages, and the pages that could not be read."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from stretto import UsageError
from stretto.teams.contract.documents.model import Caveat, Source, Unread, caveats_of
from stretto.teams.contract.documents.pdf.extraction import Graphics, contents_of
from stretto.teams.contract.documents.pdf.headers_footers import (
    removed_text,
    without_headers_footers,
)
from stretto.teams.contract.documents.pdf.layout import CHINESE, Page
from stretto.teams.contract.documents.pdf.paragraphs import blocks_of

_UNREADABLE = re.compile(r"[\ue000-\uf8ff\ufffd-\uffff\U000f0000-\U0010ffff]")
_RULING = re.compile(r"[\s._*=|+\-–—…·\u2500-\u257f]")
_LATIN_WORD = re.compile(r"[A-Za-z]{3,}")
_ACCENTED = re.compile(r"[\xa1-\u024f]")
_STAMP = 200
"""More characters than this, inside the margins, are a page's own text."""
_USE_OCR = "It needs OCR (for example with ocrmypdf --force-ocr), or ask for the original file."


def read_pdf(data: bytes, name: str) -> Source:
    """Raises `UsageError` if the file is encrypted, damaged, too long or without readable text."""
    contents = contents_of(data, name)
    pages = without_headers_footers(contents.pages)
    caveats = caveats_of(
        [
            *(Caveat("struck", text) for page in contents.pages for text in page.struck),
            *(Caveat("margin", text) for text in removed_text(contents.pages, pages)),
            *(Caveat("comment", text) for text in contents.notes),
        ]
    )
    causes = {part.page: part for part in _unread_pictures(pages, contents.all_graphics)}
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
    lines = tuple(line for line in page.lines if not _is_unreadable(line.text))
    return replace(page, lines=() if _is_gibberish([line.text for line in lines]) else lines)


def _is_unreadable(line: str) -> bool:
    """Whether much of a line has no meaning in Unicode. An odd symbol or two does not count."""
    return len(_UNREADABLE.findall(line)) > max(3, len(line) / 4)


def _is_gibberish(lines: Sequence[str]) -> bool:
    """Whether a page's font maps to the wrong characters, which only their mix can show."""
    text = " ".join(lines)
    if len(marks := _RULING.sub("", text)) < 100:
        return False
    if sum(map(str.isalnum, marks)) < 0.4 * len(marks):
        return True
    if len(_ACCENTED.findall(marks)) > 0.5 * len(marks):
        return True
    # About 38% of English letters are vowels, and 20% of letters taken by chance. Each word
    # counts once, or a price list in USD and GBP would be gibberish.
    letters = "".join(set(_LATIN_WORD.findall(text.lower())))
    is_latin = len(letters) > 100 and not CHINESE.search(marks)
    return is_latin and sum(map(letters.count, "aeiou")) < 0.24 * len(letters)


def _unread_pictures(pages: Sequence[Page], all_graphics: Sequence[Graphics]) -> Iterator[Unread]:
    """The scans and large pictures. `pages` have lost their running heads already."""
    characters = [sum(len(line.text) for line in page.inside_margins().lines) for page in pages]
    letterhead = _letterhead(all_graphics, characters)
    for page, graphics, count in zip(pages, all_graphics, characters, strict=True):
        if graphics.has_ocr and count > 20:
            continue
        share = sum(image.share for image in graphics.images if image.checksum not in letterhead)
        is_scan = share > (0.5 if count else 0.03) or graphics.outlined_letters > 20 + 3 * count
        if is_scan and count <= _STAMP:
            yield Unread("scanned", page.number)
        # Some scanners put their OCR under the image, in place of making it invisible.
        elif (
            share > 0.15 and not (share > 0.8 and count > 4 * _STAMP)
        ) or graphics.outlined_letters > 1000:
            yield Unread("picture", page.number)


def _letterhead(all_graphics: Sequence[Graphics], characters: Sequence[int]) -> set[int]:
    """Logos and letterheads: the images that repeat, and that share a page with its own text."""
    pages, beside_text = Counter[int](), set[int]()
    for graphics, count in zip(all_graphics, characters, strict=True):
        pages.update(checksums := {image.checksum for image in graphics.images})
        if count > _STAMP and not graphics.has_ocr:
            beside_text |= checksums
    return {checksum for checksum in beside_text if pages[checksum] > 1}
