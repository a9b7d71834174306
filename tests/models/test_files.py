"""Pictures and PDFs reach each provider in its own format, or fail clearly."""

import base64
import io
import json
import random
import re
import sys
from pathlib import Path

import pypdfium2
import pytest
from PIL import ExifTags, Image
from pydantic import BaseModel
from pydantic_ai import BinaryContent, ImageUrl

import stretto
from stretto import Agent, Budget, File, Profile, Reply, step, tokens_in, tool
from stretto.testing import ScriptedModel, call
from tests.models.test_requests import PATHS, check_all
from tests.support.chat_server import error
from tests.support.provider_apis import reply_to

pytestmark = pytest.mark.usefixtures("quick_backoff")


def picture(colour="red"):
    Image.new("RGB", (9, 9), colour).save(saved := io.BytesIO(), "PNG")
    return File(saved.getvalue(), name=f"{colour}.png")


def pdf(pages):
    document = pypdfium2.PdfDocument.new()
    for _ in range(pages):
        document.new_page(100, 100)
    document.save(saved := io.BytesIO())
    return File(saved.getvalue(), name="bill.pdf")


def encoded(file):
    return base64.b64encode(file.data).decode()


RED, BLUE, BILL = picture(), picture("blue"), pdf(2)
TEXT_ONLY = {"deepseek": (BILL,), "ollama": (BILL,), "qwen": (BILL,)}
viewer = Agent("viewer", "Look.")


class Ticket(BaseModel):
    text: str
    photos: list[File]


def reason(agent, value, model):
    result = stretto.run(agent, value, model=model)
    assert result.status == "failed"
    return result.problems[0].reason


def seen_by(agent, value):
    with ScriptedModel({agent.name: ["fine"]}) as model:
        assert stretto.run(agent, value, model=model).problems == []
    return model.requests[0]


def binary_fields(node):
    """The names of the fields of a request that hold a file."""
    for key, part in node.items() if isinstance(node, dict) else enumerate(node):
        if isinstance(part, dict | list):
            yield from binary_fields(part)
        elif isinstance(part, str) and ("iVBORw0KGg" in part or "JVBERi" in part):
            yield key


@pytest.mark.parametrize("name", PATHS)
@pytest.mark.parametrize("file", [RED, BILL], ids=["picture", "pdf"])
def test_a_file_reaches_the_provider_as_input_and_as_a_result(server, model, name, file):
    calls, given = iter([("fetch", {})]), File(file.data + b"\n")
    server.respond = lambda seen: reply_to(seen, "fine", next(calls, None))
    agent = Agent("a", "Look.", tools=[tool(lambda: {"found": file}, name="fetch")])

    result = stretto.run(agent, {"given": given}, model=model(name))

    if file in TEXT_ONLY.get(name.partition(":")[0].partition("-")[0], ()):
        assert "it reads no PDF" in result.problems[0].reason
        assert not server.seen
        return
    assert (result.status, result.problems) == ("ok", [])
    check_all(server, name)
    fields = list(binary_fields(server.seen[1].body))
    assert len(fields) == 2
    assert set(fields) <= {"url", "image_url", "file_data", "data", "bytes"}
    sent = json.dumps(server.seen[1].body).replace("_", "/").replace("-", "+")  # Gemini's base64.
    assert encoded(file) in sent
    assert encoded(given) in sent


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (400, "Invalid content type. image_url is only supported by certain models."),
        (404, "No endpoints found that support image input"),
        (500, "image input is not supported - hint: you may need to provide the mmproj"),
        (400, "qwen3 is not a multimodal model"),
    ],
)
def test_a_servers_refusal_is_not_retried_and_spares_other_calls(server, model, status, words):
    @step
    async def both(photo: File) -> list[str]:
        return [str(await viewer.retry(3).optional()(photo)), await viewer("no picture")]

    server.respond = lambda seen: (
        error(status, words) if "iVBOR" in str(seen.body) else reply_to(seen, "fine")
    )
    refused, other = stretto.run(both, RED, model=model()).output
    assert "cannot take the file red.png" in refused
    assert words[:30] in refused
    assert (other, len(server.seen)) == ("fine", 2)


class OwnSource:
    name, profile = "own", Profile()

    async def connect(self):
        raise AssertionError("it is never needed")


@pytest.mark.parametrize("model", ["local", OwnSource()])
def test_a_text_only_model_is_not_even_started(model):
    assert "red.png: it reads only text" in reason(viewer, RED, model)


@pytest.mark.parametrize(
    ("file", "why"),
    [
        (File(b"", "image/png"), "not really image/png"),
        (File(b"....ftypheic", "image/heic"), "not really image/heic"),
        (File(b"II*\0", "image/tiff"), "convert that to PNG or JPEG"),
        (File(b"PK\3\4", name="a.zip"), "this is application/zip"),
    ],
)
def test_a_kind_that_the_model_cannot_read_is_not_sent(server, model, file, why):
    assert why in reason(viewer, file, model("anthropic:claude-sonnet-5-5"))
    assert not server.seen


def test_files_are_found_at_any_depth_and_sent_once():
    request = seen_by(viewer, [Ticket(text="torn", photos=[RED, BLUE]), {"again": RED}])
    assert request.files == (RED, BLUE)
    assert (request.text.count(str(RED)), "sha256" in request.text) == (2, False)


@pytest.mark.parametrize(
    ("instructions", "prompt", "sent"),
    [
        ("Look.", "{{ text }}: {{ photos[1] }}", (BLUE,)),
        ("Look.", "{{ photos | join(' and ') }}", (RED, BLUE)),
        ("Compare with {{ photos[0] }}.", "{{ text }}", (RED,)),
        ("Look.", "{{ photos[0].name }}", ()),
    ],
)
def test_a_template_sends_the_files_that_it_shows(instructions, prompt, sent):
    agent = Agent("a", instructions, input=Ticket, prompt=prompt)
    assert seen_by(agent, Ticket(text="torn", photos=[RED, BLUE])).files == sent


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_a_text_file_is_sent_as_text(encoding):
    text = "订单号,金额\r\n这个杯子在运输途中摔碎了,请给我退款\r\n"
    request = seen_by(viewer, File(text.encode(encoding), name="orders.csv"))
    assert (text.replace("\r", "") in request.text, request.files) == (True, ())


@pytest.mark.parametrize(
    "value",
    [
        encoded(RED),
        {"photo": f"data:image/png;base64,{encoded(RED)}"},
        b"%PDF-1.4 all of it in ASCII",
        ["What is this?", BinaryContent(RED.data, media_type="image/png")],
        [ImageUrl("https://example.com/a.png")],
        [{"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}],
        [{"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}}],
        Image.new("RGB", (9, 9)),
        RED.data,
        Path("photo.png"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_only_looks_like_a_file_gets_the_right_call(value):
    with ScriptedModel({}) as model:
        try:
            told = reason(viewer, value, model)
        except stretto.UsageError as refusal:
            told = str(refusal)
    assert "File.read(" in told


def test_a_file_that_became_text_is_reported():
    result = stretto.run(viewer, f"See {RED}", model=ScriptedModel({"viewer": ["fine"]}))
    assert "the model lacks it" in result.problems[0].reason


@pytest.mark.parametrize("native", [True, False])
def test_a_model_hands_a_file_to_a_tool_by_its_id(native):
    def compare(photo: File) -> list[File]:
        return [photo, BLUE]

    script = {"a": [call("compare", photo="nonsense"), call("compare", photo=RED.id), "fine"]}
    with ScriptedModel(script, profile=Profile(native_tools=native)) as model:
        stretto.run(Agent("a", "Look.", tools=[compare]), RED, model=model, id="one")
        stretto.run(Agent("a", "Look.", tools=[compare]), RED, model=model, id="one")
    assert f"There are: {RED.id}" in model.requests[1].text
    assert model.requests[2].files == (RED, RED, BLUE)
    assert "base64" not in model.requests[0].text


def test_a_resume_shows_the_model_the_same_files():
    agent = Agent("a", "Look.", tools=[tool(lambda: BLUE, name="shoot", effects=True)])
    broken = ScriptedModel({"a": [call("shoot")]})
    assert stretto.run(agent, RED, model=broken, id="one").status == "failed"
    with ScriptedModel({"a": ["fine"]}) as model:
        assert stretto.run(agent, RED, model=model, id="one").output == "fine"
    assert [file.data for file in model.requests[0].files] == [RED.data, BLUE.data]


def test_old_pictures_are_set_aside_when_the_context_is_full():
    def shoot(colour: str) -> File:
        return picture(colour)

    shots = [call("shoot", colour=c) for c in ("red", "blue", "green", "black", "white")]
    script = {"a": [*shots, call("recall_result", number=1), Reply("fine")]}
    with ScriptedModel(script, profile=Profile(context_tokens=8000)) as model:
        assert stretto.run(Agent("a", "Look.", tools=[shoot]), "go", model=model).status == "ok"
    assert max(len(request.files) for request in model.requests) == 3
    assert (RED in model.requests[-2].files, model.requests[-1].files[-1]) == (False, RED)


def test_a_file_counts_by_its_pages_and_not_by_its_bytes():
    assert 1600 < tokens_in(File(RED.data + bytes(5_000_000))) < 1700
    assert 23_000 < tokens_in(pdf(10)) < 23_100
    with ScriptedModel({"viewer": ["fine"]}) as model:
        result = stretto.run(viewer >> viewer, pdf(10), model=model, budget=Budget(tokens=20_000))
    assert result.problems[0].kind == "budget"


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "Could not process image"),
        error(400, "图片输入格式/解析错误"),
        error(400, "Input data may contain inappropriate content."),
        error(413, "Request Entity Too Large"),
        error(500, "Internal Server Error"),
    ],
    ids=lambda refusal: str(refusal.status),
)
def test_a_refused_picture_costs_a_conversation_nothing_else(server, model, refusal):
    def say(*message):
        return stretto.run(chat, list(message), conversation="c", model=model())

    chat = Agent("chat", "Look.", history=True)
    server.respond = lambda seen: (
        refusal if encoded(RED) in str(seen.body) else reply_to(seen, "fine")
    )
    turns = say("I am Ann.", BLUE), say("And this?", RED), say("Never mind.")
    assert [turn.status for turn in turns] == ["ok", "failed", "ok"]
    assert "not sent: red.png" in turns[-1].problems[0].reason
    assert all(part in str(server.seen[-1].body) for part in ("I am Ann.", encoded(BLUE)))


def photo(kind, size):
    """As a phone held upright saves it: on its side, with a tag. Its top half is red."""
    width, height = size
    taken = Image.frombytes("RGB", size, random.Random(0).randbytes(3 * width * height))
    taken.paste("red", (0, 0, width // 2, height))
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    if kind == "HEIF":
        from pillow_heif import from_pillow

        from_pillow(taken).save(saved := io.BytesIO(), exif=exif.tobytes())
    else:
        taken.save(saved := io.BytesIO(), kind, exif=exif, quality=95)
    return File(saved.getvalue())


def picture_sent(server, model, file):
    assert stretto.run(viewer, file, model=model()).problems == []
    body = str(server.seen[0].body)
    assert file.id in body  # By which it is given to a tool.
    return base64.b64decode(re.search(r"image/jpeg;base64,([^']+)", body)[1])


@pytest.mark.parametrize(
    ("kind", "size", "shown"),
    [
        ("JPEG", (4032, 3024), (1732, 2309)),
        *((kind, (96, 64), (64, 96)) for kind in ("JPEG", "PNG", "WEBP", "AVIF", "HEIF")),
    ],
)
def test_a_phones_photo_is_sent_small_and_upright(server, model, kind, size, shown):
    sent = Image.open(io.BytesIO(data := picture_sent(server, model, photo(kind, size))))
    assert (sent.size, dict(sent.getexif()), len(data) < 1_500_000) == (shown, {}, True)
    assert sent.getpixel((sent.width - 9, 9)) == pytest.approx((255, 0, 0), abs=20)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_the_place_where_a_photo_was_taken_is_not_sent(server, model, kind):
    (exif := Image.Exif())[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitudeRef: "N"}
    Image.new("RGB", (8, 8)).save(saved := io.BytesIO(), kind, exif=exif)
    assert not Image.open(io.BytesIO(picture_sent(server, model, File(saved.getvalue())))).getexif()


def test_a_long_transparent_picture_is_sent_on_white(server, model):
    Image.new("RGBA", (20, 10_000)).save(saved := io.BytesIO(), "PNG")
    sent = Image.open(io.BytesIO(picture_sent(server, model, File(saved.getvalue()))))
    assert (sent.size, sent.getpixel((0, 0))) == ((16, 8000), (255, 255, 255))


def test_heic_without_its_extra_names_it(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    assert "the heic extra" in reason(viewer, File(b"\0\0\0\x18ftypheic"), model())
