"""The paragraphs of a PDF or a scan, with their pages, and the pages that could not be read."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from stretto import UsageError
from stretto.extras import has_extra, how_to_install, require_extra
from stretto.teams.contract.documents.model import (
    MAX_SCANNED_PAGES,
    Caveat,
    Source,
    Unread,
    caveats_of,
    require_within,
)
from stretto.teams.contract.documents.pdf.extraction import Graphics, contents_of, picture_of
from stretto.teams.contract.documents.pdf.headers_footers import (
    removed_text,
    without_headers_footers,
    without_line_numbers,
)
from stretto.teams.contract.documents.pdf.layout import CHINESE, Page
from stretto.teams.contract.documents.pdf.paragraphs import blocks_of

_UNREADABLE = re.compile(r"[\ue000-\uf8ff\ufffd-\uffff\U000f0000-\U0010ffff]")
_RULING = re.compile(r"[\[({<][\s*#xX†+•●._]*[\])}>]|#{2,}|[\s._*=|+\-–—…·•\u2500-\u27bf]")
"""Rules, blanks, tick boxes, and the marks that stand for what was redacted."""
_LATIN_WORD = re.compile(r"[A-Za-z]{3,}")
_ACCENTED = re.compile(r"[\xa1-\u024f]")
_STAMP = 200
"""More characters than this, inside the margins, are a page's own text."""


def read_pdf(data: bytes, name: str) -> Source:
    """Raises `UsageError` if the file is encrypted, damaged, too long or without readable text."""
    contents = contents_of(data, name)
    pages = list(contents.pages)
    body, left_out = _body_of(pages)
    causes = {part.page: part for part in _unread_pictures(body, contents.all_graphics)}
    causes |= _garbled(body)
    scans = [p for p in pages if p.number in causes and causes[p.number].cause != "picture"]
    if scans and has_extra("ocr"):
        require_within(len(scans), MAX_SCANNED_PAGES, "scanned pages", name)
        for scan in scans:
            pages[scan.number - 1], missed = _recognised(data, name, scan, causes.pop(scan.number))
            causes |= {scan.number: missed} if missed else {}
        body, left_out = _body_of(pages)
        causes |= _garbled(body)
    body = [_legible(page) for page in body]
    unread = [causes[page.number] for page in pages if page.number in causes]
    stamped = {part.page for part in unread if part.cause == "scanned"}
    if scans and unread and not any(page.lines for page in body if page.number not in stamped):
        advice = "OCR finds no words in it. Ask for the original file."
        if not has_extra("ocr"):
            advice = how_to_install("Reading it", "ocr")
        if stamped:
            raise UsageError(f"{name} is scanned: its pages are pictures, not text. {advice}")
        raise UsageError(f"{name} has garbled text: its fonts do not name their letters. {advice}")
    if contents.attachments:
        unread.append(Unread("embedded"))
    # What is stamped on the edge of a scan is no part of the contract.
    body = [page.inside_margins() if page.number in stamped else page for page in body]
    caveats = caveats_of([*left_out, *(Caveat("comment", text) for text in contents.notes)])
    return Source(tuple(blocks_of(body)), len(pages), tuple(unread), caveats=caveats)


def read_image(data: bytes, name: str) -> Source:
    """Read a scan or a photograph of a page, or a TIFF of many."""
    require_extra(f"{name} is an image, not text. Reading it", "ocr")
    from stretto.teams.contract.documents.pdf import ocr

    found = [ocr.recognised(each, n) for n, each in enumerate(ocr.pictures_in(data, name), 1)]
    body, left_out = _body_of([page for page, _ in found])
    unread = tuple(part for _, part in found if part)
    return Source(tuple(blocks_of(body)), len(body), unread, caveats=caveats_of(left_out))


def _recognised(data: bytes, name: str, page: Page, cause: Unread) -> tuple[Page, Unread | None]:
    """The page as OCR reads it, or as it was if that finds nothing more."""
    from stretto.teams.contract.documents.pdf import ocr

    read, missed = ocr.recognised(picture_of(data, name, page.number, ocr.PIXELS), page.number)
    own, found = (sum(len(line.text) for line in each.lines) for each in (page, read))
    # A picture that cannot be decoded is drawn as nothing, and only its stamp would be read.
    is_only_stamp = cause.cause == "scanned" and 0 < found < 1.2 * own
    return (page, cause) if is_only_stamp or (not found and (missed or own)) else (read, missed)


def _body_of(pages: Sequence[Page]) -> tuple[list[Page], list[Caveat]]:
    """The pages without their headers and the like, and the words that no clause will hold."""
    pages = without_line_numbers(pages)
    body = without_headers_footers(pages)
    struck = (Caveat("struck", text) for page in pages for text in page.struck)
    return body, [*struck, *(Caveat("margin", text) for text in removed_text(pages, body))]


def _garbled(pages: Sequence[Page]) -> dict[int | None, Unread]:
    return {p.number: Unread("garbled", p.number) for p in pages if _legible(p).lines != p.lines}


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
    # Each word counts once, or a table of "$ %" would be gibberish, as would prices in USD and GBP.
    distinct = "".join(set(_RULING.sub(" ", text).split()))
    if sum(map(str.isalnum, distinct)) < 0.4 * len(distinct):
        return True
    if len(_ACCENTED.findall(marks)) > 0.5 * len(marks):
        return True
    # About 38% of English letters are vowels, and 20% of letters taken by chance.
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
