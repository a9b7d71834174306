"""Image files to pages. A damaged one is read or refused, and never fails in another way."""

import io

from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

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
