"""Scores OCR: scans the first pages of PDFs that have text, and compares the two readings.

    python evals/contract/scans.py CONTRACT.pdf [...] --pages 2

Needs the ocr extra, and pdftoppm from Poppler.
"""

import argparse
import io
import re
import subprocess
import time
import unicodedata
from pathlib import Path

import numpy as np
import pypdfium2 as pdfium
from PIL import Image

from stretto.teams.contract.documents.reading import document_from_bytes

QUOTES = str.maketrans("“”‘’–—", "\"\"''--")


def first_pages(path, count):
    pdf, saved = pdfium.PdfDocument.new(), io.BytesIO()
    source = pdfium.PdfDocument(path)
    pdf.import_pages(source, list(range(min(count, len(source)))))
    pdf.save(saved)
    return saved.getvalue()


def scanned(data, dpi, skew):
    """Grey, skewed one way and then the other, with noise, and compressed as JPEG."""
    random, pages, saved = np.random.default_rng(0), [], io.BytesIO()
    for number in range(1, len(pdfium.PdfDocument(data)) + 1):
        command = ["pdftoppm", "-gray", "-r", str(dpi), "-f", str(number), "-l", str(number), "-"]
        drawn = subprocess.run(command, input=data, capture_output=True, check=True).stdout
        page = Image.open(io.BytesIO(drawn))
        page = page.rotate(skew * (-1) ** number, Image.Resampling.BICUBIC, fillcolor=255)
        noisy = np.asarray(page) * 0.94 + random.normal(0, 6, page.size[::-1])
        pages.append(Image.fromarray(noisy.clip(0, 255).astype(np.uint8)))
    pages[0].save(saved, "PDF", save_all=True, append_images=pages[1:], resolution=dpi, quality=60)
    return saved.getvalue()


def characters(document):
    """Without white space, blanks, and the difference between forms of one punctuation mark."""
    text = "".join(clause.text for clause in document.clauses)
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", text).translate(QUOTES))


def distance(first, second):
    """Levenshtein's, a row at a time."""
    other, steps = np.array(second, dtype=object), np.arange(len(second) + 1)
    row = steps
    for count, item in enumerate(first, 1):
        best = np.minimum(row[1:] + 1, row[:-1] + (other != item))
        row = np.minimum.accumulate(np.r_[count, best] - steps) + steps
    return int(row[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--pages", type=int, default=2)
    parser.add_argument("--dpi", type=int, default=200)
    parser.add_argument("--skew", type=float, default=1.5, help="in degrees")
    options = parser.parse_args()
    for path in options.files:
        data = first_pages(path, options.pages)
        truth, scan = document_from_bytes(data, path.name), scanned(data, options.dpi, options.skew)
        started = time.process_time()
        read = document_from_bytes(scan, path.name)
        seconds = (time.process_time() - started) / truth.pages
        wanted = characters(truth)
        errors = distance(list(wanted), list(characters(read)))
        numbers = [[c.number for c in each.clauses if c.number] for each in (truth, read)]
        print(
            f"{path.name}: {1 - errors / len(wanted):.2%} of {len(wanted):,} characters, "
            f"{distance(*numbers)} errors in {len(numbers[0])} clause numbers, "
            f"{len(read.unread)} of {truth.pages} pages not read whole, {seconds:.0f} CPU s a page"
        )


if __name__ == "__main__":
    main()
