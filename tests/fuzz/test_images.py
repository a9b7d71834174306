"""Image files to pages. A damaged one is read or refused, and never fails in another way."""

import io
from types import SimpleNamespace
from unicodedata import normalize

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from stretto.teams.contract.documents.pdf import ocr
from stretto.teams.contract.documents.pdf.layout import in_reading_order
from stretto.teams.contract.documents.pdf.ocr import PIXELS, pictures_in
from tests.fuzz.inputs import refusal_names


def saved(format):
    Image.linear_gradient("L").resize((8, 8)).save(file := io.BytesIO(), format)
    return file.getvalue()


@given(
    st.sampled_from(["PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP"]),
    st.dictionaries(st.integers(0, 200), st.integers(0, 255), min_size=1, max_size=3),
)
def test_a_damaged_image_is_refused_or_gives_pages_of_a_bounded_size(format, changes):
    data = bytes(changes.get(at, byte) for at, byte in enumerate(saved(format)))
    with refusal_names("scan.png"):
        for picture in pictures_in(data, "scan.png"):
            assert picture.ndim == 2 and max(picture.shape) <= PIXELS


@st.composite
def boxes(draw):
    """What the engine may find: text of any size and slope, and sometimes only spaces."""
    left, top, width, height = (draw(st.integers(least, 290)) for least in (0, 0, 4, 4))
    rise = draw(st.sampled_from([0, 0, 5, -60]))
    corners = [(0, 0), (width, rise), (width, height + rise), (0, height)]
    text = draw(st.sampled_from(["Pay it.", "1.", "(a)", "付款(一)", " "]))
    return (
        text,
        draw(st.sampled_from([0.99, 0.99, 0.3])),
        np.add(corners, (left, top), dtype=np.float32),
    )


@given(st.lists(boxes(), max_size=6))
def test_each_legible_word_that_the_engine_finds_is_on_the_page_once(monkeypatch, found):
    texts, scores, corners = zip(*found, strict=True) if found else ((), (), ())
    answer = SimpleNamespace(txts=texts, scores=scores, boxes=corners)
    monkeypatch.setattr(ocr, "_engine", lambda: lambda picture: answer)
    picture = np.full((300, 300), 255, np.uint8)
    picture[::40] = 0
    page, _ = ocr.recognised(picture, 1)
    read = "".join(line.text for line in in_reading_order(page))
    legible = "".join(text for text, score, _ in found if score > 0.5)
    assert sorted(normalize("NFKC", read).replace(" ", "")) == sorted(legible.replace(" ", ""))
