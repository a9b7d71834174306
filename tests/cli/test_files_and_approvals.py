"""Files and approvals, from a team file and the command line."""

import base64
import json

import pytest

from tests.support.chat_server import completion, tool_calls

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 8
ENCODED = base64.b64encode(PNG).decode()
LOGIC = """
from stretto import File, Key, Post, context, step

PHOTO, POST = Key("photo", File), Post(["ann", "bob"])


def refund(order: str, amount: int) -> str:
    return f"paid {amount}"


def is_large(amount: int) -> bool:
    return amount > 50


def enlarge(photo: File) -> File:
    return photo


@step
async def share(photo: File) -> File:
    await context().board.set(PHOTO, photo)
    await POST.mailbox("ann").send("bob", photo, type="status")
    assert (await POST.mailbox("bob").receive()).payload == photo
    return await context().board.get(PHOTO)
"""


@pytest.fixture
def team(folder, server, monkeypatch):
    monkeypatch.setenv("STRETTO_BASE_URL", server.url)
    monkeypatch.setenv("STRETTO_MODEL", "stand-in")
    (folder / "photo.png").write_bytes(PNG)
    (folder / "logic.py").write_text(LOGIC)

    def write(flow="desk", **agent):
        agents = {"desk": {"instructions": "Help."} | agent}
        (folder / "team.yaml").write_text(json.dumps({"agents": agents, "flow": flow}))
        return "team.yaml"

    return write


TICKET = {
    "properties": {"photos": {"type": "array", "items": {"type": "file"}}},
    "required": ["photos"],
}


@pytest.mark.parametrize(
    ("agent", "given"),
    [
        ({}, "@photo.png"),
        ({"input": "file"}, "@photo.png"),
        ({"input": {"type": "array", "items": {"type": "file"}}}, "@photo.png"),
        ({}, '{"to": "@ann", "photo": "@photo.png"}'),
        ({"input": {"type": "object"}}, '{"photo": "@photo.png"}'),
        ({"input": TICKET, "prompt": "See {{ photos[0] }}"}, '{"photos": ["@photo.png"]}'),
        ({"input": TICKET}, json.dumps({"photos": [{"data": ENCODED}]})),
    ],
    ids=range(7),
)
def test_a_picture_reaches_the_model(stretto, team, server, agent, given):
    assert stretto("check", team(**agent)).code == 0
    assert stretto("run", "team.yaml", given, "--id", "r").code == 0
    assert stretto("rerun", "r").code == 0  # The stored input makes the same request.
    (seen,) = server.seen
    assert seen.body["messages"][-1]["content"][1]["image_url"]["url"].endswith(ENCODED)


@pytest.mark.parametrize(
    ("takes", "given", "error"),
    [
        ({"type": "string"}, "@photo.png", "photo.png is image/png, and no text"),
        ("file", "@absent.png", "absent.png cannot be read"),
        (TICKET, '{"photos": ["@absent.png"]}', "the name of a file that exists"),
        (TICKET, "@ticket.json", "does not fit"),  # Only what is typed may name a file.
    ],
)
def test_a_misfit_is_refused(stretto, team, folder, takes, given, error):
    (folder / "ticket.json").write_text('{"photos": ["@photo.png"]}')
    ended = stretto("run", team(input=takes), given)
    assert ended.code == 2
    assert error in ended.err


def test_nothing_shows_a_files_bytes(stretto, team, server, monkeypatch):
    def respond(seen):
        shown = seen.body["messages"][1]["content"][0]["text"]
        call = ("enlarge", json.dumps({"photo": shown[-13:-1]}))
        return completion("fine") if len(server.seen) > 1 else tool_calls(call)

    server.respond = respond
    file = team(["logic.py:share", "desk"], tools=["logic.py:enlarge"])
    ran = stretto("run", file, "@photo.png", "--id", "r", "--log-format", "json")
    assert (ran.code, str(server.seen[1].body).count(ENCODED)) == (0, 2)
    for shown in (
        ran,
        stretto("runs"),
        stretto("show", "r", "--prompts"),
        stretto("show", "r", "--prompts", "--format", "json"),
    ):
        assert ENCODED[:20] not in shown.out + shown.err
    assert "photo.png, image/png, 2 kB" in shown.out


@pytest.mark.parametrize(
    ("typed", "told"), [("yes amount=30", "paid 30"), ("no, offer a voucher", "offer a voucher")]
)
def test_a_call_is_changed_or_refused(stretto, team, server, typed, told):
    server.script(tool_calls(("refund", '{"order": "A1", "amount": 80}')), completion("done"))
    file = team(tools=[{"tool": "logic.py:refund", "approval": "logic.py:is_large"}])

    (question,) = json.loads(stretto("run", file, "hi", "--id", "r", "--format", "json").out)[
        "questions"
    ]
    assert (question["tool"], question["arguments"]["amount"]) == ("refund", 80)
    assert "yes NAME=VALUE" in stretto("show", "r").out
    assert stretto("answer", "r", "q1", typed).code == 0
    assert server.seen[1].body["messages"][-1]["content"].endswith(told)
