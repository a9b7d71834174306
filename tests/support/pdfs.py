"""Small PDFs, written by hand so that a test controls every line's place and drawing order."""

import hashlib
import textwrap

from stretto.teams.contract.documents.pdf import read_pdf

WIDTH, HEIGHT = 612, 792
LEFT, TOP, LEADING = 72, 100, 12
LETTER = 6
"""The width of a character of 10-point Courier."""

FEES = (
    "1. Fees. The Customer shall pay every invoice within thirty days of its date, without "
    "set-off, and late sums bear interest at one percent a month until they are paid in full."
)
TERM = (
    "2. Term. This agreement starts on the day of the last signature and renews for a year at a "
    "time, unless either party gives notice at least ninety days before the current year ends."
)
LAW = (
    "3. Law. The laws of England govern this agreement and any dispute that arises from it, and "
    "each party submits to the courts of London, which alone may hear such a dispute."
)

_COURIER = "/Type/Font/Subtype/Type1/BaseFont/Courier"
_CHINESE = (
    "/Type/Font/Subtype/Type0/BaseFont/STSong-Light/Encoding/{}/DescendantFonts[<</Type/Font"
    "/Subtype/CIDFontType0/BaseFont/STSong-Light/W[1 95 500]"
    "/CIDSystemInfo<</Registry(Adobe)/Ordering({})/Supplement 2>>>>]"
)
_RESOURCES = (
    f"<</Font<</Latin<<{_COURIER}/Encoding<</BaseEncoding/WinAnsiEncoding/Differences[1/fi]>>>>"
    f"/Chinese<<{_CHINESE.format('UniGB-UCS2-H', 'GB1')}>>"
    f"/Unmapped<<{_CHINESE.format('Identity-H', 'Identity')}>>>>>>"
)
_PASSWORD_PADDING = bytes.fromhex(
    "28bf4e5e4e758a4164004e56fffa01082e2e00b6d0683e802f0ca9fe6453697a"
)
_UPRIGHT = {
    0: "1 0 0 1 0 0",
    90: f"0 1 -1 0 {HEIGHT} 0",
    180: f"-1 0 0 -1 {WIDTH} {HEIGHT}",
    270: f"0 -1 1 0 0 {WIDTH}",
}


def text(words, x=LEFT, y=TOP, *, size=10, font=None, matrix="1 0 0 1", invisible=False):
    """One line, `y` points from the top."""
    font = font or ("Chinese" if any("一" <= c <= "龥" for c in words) else "Latin")
    data = words.replace("ﬁ", "\1").encode("cp1252" if font == "Latin" else "utf_16_be")
    place = f"{matrix} {x} {HEIGHT - y} Tm"
    return f"BT /{font} {size} Tf {3 * invisible} Tr {place} <{data.hex()}> Tj ET\n"


def lines(rows, x=LEFT, y=TOP, *, leading=LEADING, **style):
    """An empty row is a gap, and leading spaces are an indent."""
    return "".join(
        text(row.strip(), x + LETTER * (len(row) - len(row.lstrip())), y + at * leading, **style)
        for at, row in enumerate(rows)
        if row
    )


def wrapped(*paragraphs, width=78, gap=True, **indents):
    rows = []
    for paragraph in paragraphs:
        rows += textwrap.wrap(paragraph, width, **indents) + [""] * gap
    return rows


def prose(*paragraphs, **style):
    return lines(wrapped(*paragraphs), **style)


def image(x=0, y=0, width=WIDTH, height=HEIGHT, *, shade=1):
    pixel = f"BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID {shade:02x}> EI"
    return f"q {width} 0 0 {height} {x} {y} cm {pixel} Q\n"


def outlines(letters):
    """Filled curves, as a printer driver draws letters."""
    shape = "0 0 m " + "1 3 2 6 3 7 c 4 6 5 3 6 0 c " * 3 + "f"
    return "".join(f"q 1 0 0 1 {LEFT + 7 * at} 600 cm {shape} Q\n" for at in range(letters))


def field(value, x, y):
    """A filled form field with no stored appearance."""
    box = f"{x} {HEIGHT - y - 3} {x + 100} {HEIGHT - y + 10}"
    return f"<</Subtype/Widget/FT/Tx/T(f{x}-{y})/F 4/V({value})/DA(/Latin 10 Tf)/Rect[{box}]>>"


def pdf(*pages, turn=0, rotate=0, password=None, fields=(), catalog=""):
    """`turn` turns the drawing, and `rotate` the display. An empty `password` only restricts."""
    key, security = (None, "") if password is None else _security(password)
    first = 3 + len(fields)
    widgets = " ".join(f"{number} 0 R" for number in range(3, first))
    form = f"/AcroForm<</Fields[{widgets}]/DR{_RESOURCES}>>" if fields else ""
    kids = " ".join(f"{first + 2 * at} 0 R" for at in range(len(pages)))
    box = f"{HEIGHT} {WIDTH}" if turn % 180 else f"{WIDTH} {HEIGHT}"
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{form}{catalog}>>",
        f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]/Resources{_RESOURCES}>>",
        *fields,
    ]
    for at, page in enumerate(pages):
        number, stream = len(objects) + 2, f"{_UPRIGHT[turn]} cm\n{page}".encode()
        if key:
            stream = _rc4(_md5(key + number.to_bytes(3, "little") + bytes(2))[:10], stream)
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 {box}]/Rotate {rotate}"
            f"/Contents {number} 0 R/Annots[{'' if at else widgets}]>>",
            f"<</Length {len(stream)}>>stream\n{stream.decode('latin_1')}\nendstream",
        ]
    return _file(objects, security)


def _file(objects, security):
    parts, table, size = ["%PDF-1.7\n"], ["0000000000 65535 f \n"], 9
    for number, body in enumerate(objects, 1):
        table.append(f"{size:010} 00000 n \n")
        parts.append(f"{number} 0 obj\n{body}\nendobj\n")
        size += len(parts[-1])
    trailer = f"trailer<</Size {len(table)}/Root 1 0 R{security}>>\nstartxref\n{size}\n%%EOF\n"
    return "".join([*parts, f"xref\n0 {len(table)}\n", *table, trailer]).encode("latin_1")


def _security(password):
    """The standard security handler, revision 2, with copying forbidden."""
    padded, permissions = (password.encode() + _PASSWORD_PADDING)[:32], -64
    owner = _rc4(_md5((b"owner" + _PASSWORD_PADDING)[:32])[:5], padded)
    key = _md5(padded + owner + permissions.to_bytes(4, "little", signed=True) + b"id")[:5]
    entries = f"/O<{owner.hex()}>/U<{_rc4(key, _PASSWORD_PADDING).hex()}>/P {permissions}"
    return key, f"/ID[(id)(id)]/Encrypt<</Filter/Standard/V 1/R 2{entries}>>"


def _md5(data):
    return hashlib.md5(data, usedforsecurity=False).digest()


def _rc4(key, data):
    state, j = list(range(256)), 0
    for i in range(256):
        j = (j + state[i] + key[i % len(key)]) % 256
        state[i], state[j] = state[j], state[i]
    result, j = bytearray(), 0
    for at, byte in enumerate(data, 1):
        i = at % 256
        j = (j + state[i]) % 256
        state[i], state[j] = state[j], state[i]
        result.append(byte ^ state[(state[i] + state[j]) % 256])
    return bytes(result)


def texts_of(*pages, **options):
    return [block.text for block in read_pdf(pdf(*pages, **options), "deal.pdf").blocks]
