"""Files on their way to a model: as JSON, in a form, as pictures to convert and pages to count."""

import io
import json
import zlib
from dataclasses import dataclass

import pillow_heif
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import ExifTags, Image
from pydantic import TypeAdapter, ValidationError

from stretto import File, step
from stretto.core.files import MAX_NAME_LENGTH, as_input
from stretto.models.attachments import PAGE_TOKENS, file_tokens
from stretto.models.pictures import MAX_SIDE, as_sent
from tests.fuzz.inputs import AWKWARD, damaged, misshapen, strung
from tests.support.site import Site

FILE = TypeAdapter(File)
NAMES = strung(*AWKWARD, "/", "..", "C:", "a.png", ".gz", "\ud800", "a" * 250, " " * 250, most=5)


@given(st.binary(max_size=9), st.sampled_from([None, "Text/Plain; charset=gbk"]), NAMES)
@example(b"", None, "C:C:a.png")
@example(b"", None, " C:a.png")
@example(b"", None, "a" + " " * 300 + "..")
def test_any_name_leads_to_no_other_folder_and_the_file_survives_json(data, media_type, name):
    file = File(data, media_type, name)
    assert FILE.validate_json(json.dumps(as_input(file))) == file
    if file.name is not None:
        assert file.name.strip(".") and file.name.isprintable()
        assert len(file.name) <= MAX_NAME_LENGTH and set(file.name).isdisjoint("/\\")


@given(misshapen(st.just(as_input(File(b"GIF89a", name="a.gif"))), ["image/png", "AAAA", "A"]))
def test_misshapen_json_is_a_file_or_is_refused_in_our_words(given):
    try:
        file = FILE.validate_json(json.dumps(given))
    except ValidationError as error:
        assert [each["type"] for each in error.errors()] == ["file"]
    else:
        assert as_input(file)["data"] == "".join(given["data"].split())


def photo(format, mode="RGB", orientation=6):
    """Its left half is black and its right half white, until it is turned upright."""
    pillow_heif.register_heif_opener()
    picture = Image.new("L", (32, 16), "white")
    picture.paste("black", (0, 0, 16, 16))
    (exif := Image.Exif())[ExifTags.Base.Orientation] = orientation
    picture.convert(mode).save(saved := io.BytesIO(), format, exif=exif.tobytes())
    return saved.getvalue()


KINDS = [
    *(("PNG", mode) for mode in ("1", "L", "LA", "P", "RGBA")),
    *(("JPEG", mode) for mode in ("L", "RGB", "CMYK")),
    ("WEBP", "RGBA"),
    ("AVIF", "RGB"),
    ("HEIF", "RGB"),
]


@given(st.sampled_from(KINDS), st.sampled_from([1, 3, 6, 8]))
def test_a_picture_of_any_kind_is_sent_upright(kind, orientation):
    sent = Image.open(io.BytesIO(as_sent(File(photo(*kind, orientation))).data)).convert("L")
    corners = (0, 0), (sent.width - 1, sent.height - 1)
    assert sent.size == ((32, 16) if orientation in (1, 3) else (16, 32))
    assert [sent.getpixel(at) < 128 for at in corners] == [
        orientation in (1, 6),
        orientation in (3, 8),
    ]


@pytest.mark.filterwarnings("ignore:::PIL")
@given(
    st.sampled_from([*KINDS, ("GIF", "P")]),
    st.dictionaries(st.integers(0, 400), st.integers(0, 255), max_size=3),
    st.none() | st.integers(0, 400),
)
def test_a_damaged_picture_is_sent_as_it_is_or_as_a_sound_jpeg(kind, changes, end):
    file = File(bytes(changes.get(at, byte) for at, byte in enumerate(photo(*kind)))[:end])
    if (sent := as_sent(file)) is not file:
        picture = Image.open(io.BytesIO(sent.data), formats=["JPEG"])
        assert picture.load() and max(picture.size) <= MAX_SIDE


@st.composite
def pdfs(draw):
    """A PDF's bytes and its number of pages, some of which are in compressed object streams."""
    page = st.sampled_from([b"<</Type/Page>>", b"<< /Type /Page\r\n>>", b"<</Type\n/Page/A 1>>"])
    plain, *packed = draw(st.lists(st.lists(page, min_size=1, max_size=3), min_size=1, max_size=4))
    parts = [b"%PDF-1.7", b"<</Type/Pages>> <</Type/PageLabel>>", *plain]
    for pages in packed:
        end = draw(st.sampled_from([b"\n", b"\r\n"]))
        stream = zlib.compress(b" ".join(pages) + b" " * 99)
        parts.append(b"<</Type/ObjStm/Filter/FlateDecode>>stream%s%s\nendstream" % (end, stream))
    return b"\n".join(parts), len(plain) + sum(map(len, packed))


@given(pdfs(), st.data())
def test_a_pdfs_pages_are_counted_and_a_damaged_one_has_some(pdf, data):
    whole, pages = pdf
    assert file_tokens([File(whole)]) == pages * PAGE_TOKENS
    rest = data.draw(damaged(st.just(whole.decode("latin-1")), ["/ObjStm", "stream\n"]))
    broken = File(b"%PDF-" + rest.encode("latin-1", "replace"))
    assert PAGE_TOKENS <= file_tokens([broken]) <= 16 * pages * PAGE_TOKENS


@dataclass
class Claim:
    photos: list[File]
    amount: int = 0


@step
def claim(given: Claim) -> list[str]:
    return [str(given.amount), *(file.data.hex() for file in given.photos)]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(claim, store=tmp_path_factory.mktemp("forms") / "runs.db") as site:
        yield site


PHOTO = 'name="photos"; filename="a.txt"\r\nContent-Type: text/plain\r\n\r\nSeen.'
INPUT = 'name="input"\r\n\r\n{"amount": 7}'


def form(*parts):
    opening = "--edge\r\nContent-Disposition: form-data; "
    return "".join(f"{opening}{part}\r\n" for part in parts) + "--edge--\r\n"


def post(site, path, body):
    headers = {"Content-Type": "multipart/form-data; boundary=edge"}
    return site.post(f"/api/v1/teams/claim/{path}", content=body.encode(), headers=headers)


FORMS = st.permutations([PHOTO, INPUT]).map(lambda parts: form(*parts))


@given(
    damaged(FORMS, ["deps", "input", "photos", "filename*", "edge", "null", "[" * 400]),
    st.sampled_from(["runs", "preview"]),
)
def test_a_damaged_form_is_taken_or_refused_with_a_reason(site, body, path):
    response = post(site, path, body)
    assert response.status_code in (200, 202, 400, 422), response.text
    assert response.is_success or 0 < len(response.json()["detail"]) < 1000


@given(FORMS, st.integers(0, 30))
def test_a_form_that_is_cut_short_never_starts_a_run_on_less(site, body, lost):
    response = post(site, "runs", body[: len(body) - lost])
    assert response.is_success == (lost <= len("\r\n"))
    if response.is_success:
        assert site.until(response.json()["run"], "ok")["output"] == ["7", b"Seen.".hex()]


@given(st.sampled_from([INPUT, INPUT.replace('"\r', '"; filename="a.json"\r')]), st.integers(1, 2))
def test_no_part_of_a_form_is_passed_over(site, part, times):
    response = post(site, "runs", form(PHOTO, *[part] * times))
    assert response.is_success == (part == INPUT and times == 1), response.text
