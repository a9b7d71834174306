"""A file is a value like any other, which is stored once and never shown as its bytes."""

import base64
import io
import json
import random
from dataclasses import dataclass

import pytest
from pydantic import BaseModel, ValidationError

from stretto import File, Runtime, Schema, UsageError, step
from stretto.core import files
from stretto.core.values import canonical, portable, shown

PNG = b"\x89PNG\r\n\x1a\n" + random.Random(1).randbytes(300_000)
PHOTO = File(PNG, "image/png", "photo.png")
ENCODED = base64.b64encode(PNG).decode()


class Ticket(BaseModel):
    text: str = ""
    photos: list[File] = []
    other: object = None


@dataclass
class Claim:
    receipt: File | str | None


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (File, PHOTO),
        (object, PHOTO),
        (object, {"a": [1, PHOTO], "b": File(PNG, name="copy.png")}),
        (Ticket, Ticket(photos=[PHOTO, File(b"", "text/plain")])),
        (Ticket, Ticket(other=(PHOTO,))),
        (object, Ticket(photos=[PHOTO])),
        (Claim, Claim(PHOTO)),
        (dict[str, File], {"front": PHOTO}),
    ],
)
def test_a_file_is_read_back_whole_and_shown_as_a_description(kind, value):
    back, text = Schema(kind).write(value)

    assert back == value == Schema(kind).read(text) == Schema(kind).read(Schema(kind).dump(value))
    assert Schema(kind).read(portable(text)) == value
    assert text.count(ENCODED) == 1
    for seen in (shown(text), canonical(value), repr(value)):
        assert "photo.png" in seen
        assert len(seen) < 600


def test_json_gives_a_file_in_base64():
    given = {"data": ENCODED, "name": "photo.png"}

    assert Schema(Ticket).parse_input(json.dumps({"photos": [given]})).photos == [PHOTO]
    assert Schema(object).parse_input(json.dumps([given | {"type": "stretto.File"}])) == [PHOTO]
    assert Schema(object).parse_input(json.dumps(given)) == given


@pytest.mark.parametrize(
    ("given", "error"),
    [
        ({"data": "data:image/png;base64,AAAA"}, "must be base64"),
        ({"data": "", "media_type": "png"}, "not a media type"),
        ("photo.png", "File.read"),
        (files.describe(PHOTO), "not a file"),  # Knowing a file's digest does not give its bytes.
    ],
)
def test_other_json_is_refused(given, error):
    with pytest.raises(ValidationError, match=error):
        Schema(File).parse(json.dumps(given))


def test_the_bytes_decide_the_media_type(tmp_path):
    (tmp_path / "照片.JPG").write_bytes(PNG)
    (tmp_path / "notes.TXT").write_text("hello")

    assert str(File.read(tmp_path / "照片.JPG")).startswith("[File 照片.JPG, image/png, 300 kB,")
    assert File.read(tmp_path / "notes.TXT").media_type == "text/plain"
    assert File(PNG, "application/octet-stream").media_type == "image/png"
    assert File(b"a,b", "Text/CSV; charset=utf-8").media_type == "text/csv"


@pytest.mark.parametrize(
    ("name", "kept"),
    [("../../a.png", "a.png"), ("C:\\me\\a.png", "a.png"), ("..", None), ("a\x1b\n.png", "a.png")],
)
def test_a_name_is_never_a_path(name, kept):
    assert File(PNG, name=name).name == kept


def test_what_is_no_file_is_refused(tmp_path):
    with pytest.raises(UsageError, match="larger than 32 MB"):
        File(bytes(files.MAX_BYTES + 1))
    with pytest.raises(UsageError, match=r"File\.read"):
        File("photo.png", "image/png")
    with pytest.raises(UsageError, match="No such file"):
        File.read(tmp_path / "absent.png")


@pytest.mark.parametrize("raw", [PNG, {"photo": io.BytesIO(PNG)}, [bytearray(PNG)]], ids=type)
async def test_raw_bytes_get_the_right_call(raw):
    async with Runtime(store=":memory:") as runtime:
        with pytest.raises(UsageError, match=r'File\(data, "image/png"\)'):
            await runtime.run(forward, raw)


@step
def forward(value: object) -> object:
    return value


@step
def attach(photo: File) -> Ticket:
    return Ticket(text="broken", photos=[photo])


@pytest.mark.parametrize("is_server", [False, True])
async def test_it_is_stored_once_and_pruned_with_its_last_run(request, tmp_path, is_server):
    place = request.getfixturevalue("postgres_url") if is_server else tmp_path / "runs.db"
    flow = forward >> attach >> forward

    async def copies(runtime):
        stored = "SELECT coalesce(sum(length(text)), 0) FROM contents"
        return round((await runtime.store.call(runtime.store.db.one, stored))[0] / len(ENCODED), 1)

    async with Runtime(store=place) as runtime:
        await runtime.run(flow, PHOTO, id="one")
        await runtime.run(flow, File(PNG, name="again.png"), id="two")
        assert await copies(runtime) == 1
    async with Runtime(store=place) as runtime:
        await runtime.store.prune(["two"], 0, False)
        assert (await runtime.resume(flow, "one")).output.photos == [PHOTO]
        assert (await runtime.get("one")).input == files.describe(PHOTO)
        await runtime.store.prune(["one"], 0, False)
        assert await copies(runtime) == 0
