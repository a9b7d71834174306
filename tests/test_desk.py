"""The support desk of examples/desk, as a real server that is killed, with its page in Chromium."""

import json
import shutil
import sqlite3
import sys
import threading
from base64 import b64encode
from contextlib import closing, suppress
from io import BytesIO
from pathlib import Path
from uuid import uuid4

import httpx2
import pytest
from PIL import Image

from tests.support.browser import chromium, expect
from tests.support.chat_server import DONE, chunk, completion, stream, tool_calls
from tests.support.servers import HOST, Server

EXAMPLE = Path(__file__).parents[1] / "examples/desk"
Image.new("RGB", (4, 4), "red").save(_file := BytesIO(), "PNG")
PICTURE = _file.getvalue()


class Desk(Server):
    @property
    def url(self):
        return f"http://{HOST}:{self.port}"

    def call(self, user, method, path, **options):
        return httpx2.request(method, self.url + path, headers={"X-User": user}, **options)

    def send(self, user, text):
        self.call(user, "PUT", f"/messages/{(id := uuid4())}", data={"text": text})
        return self.call(user, "GET", f"/messages/{id}/reply", timeout=60).text.splitlines()

    def edit(self, old, new):
        source = (app := self.folder / "app.py").read_text()
        assert old in source
        app.write_text(source.replace(old, new))

    def refunds(self):
        with closing(sqlite3.connect(self.folder / "shop.db")) as db:
            return db.execute("SELECT rowid, user, number, dollars FROM refunds").fetchall()

    def _prepare(self):
        shutil.copytree(EXAMPLE, self.folder, dirs_exist_ok=True)

    def _options(self):
        return {"cwd": self.folder}

    def _command(self):
        return [sys.executable, "-m", "uvicorn", "app:app", "--port", str(self.port)]

    def _is_ready(self):
        with suppress(httpx2.TransportError):
            return httpx2.get(self.url).is_success


@pytest.fixture
def desk(server, monkeypatch):
    """Triage hands over. Billing refunds when it is asked to, and stalls in its first answer."""
    stalls = [threading.Event()]

    def respond(seen):
        last = seen.body["messages"][-1]
        if "You handle refunds" not in seen.text:
            return tool_calls(("transfer_to_billing", "{}"))
        if last["content"] == "Refund it.":
            return tool_calls(("refund", '{"order": 7, "dollars": 12}'))
        if stalls:
            return stream(chunk("That lamp "), stalls.pop(), DONE)
        if last["role"] == "tool" and "Refunded" in last["content"]:
            return completion(last["content"])
        return stream(chunk("It is "), chunk("<b>broken</b>.", "stop"), DONE)

    server.respond = respond
    monkeypatch.setenv("STRETTO_BASE_URL", server.url)
    monkeypatch.setenv("STRETTO_MODEL", "stand-in")
    with Desk() as desk:
        yield desk


@pytest.fixture
async def browser():
    async with chromium() as browser:
        yield browser


async def test_a_conversation_outlasts_kills_and_an_edit_and_refunds_once(desk, server, browser):
    ann, staff = await browser.new_page(), await browser.new_page()
    replies = ann.locator("main p")

    async def say(text):
        await ann.get_by_label("Message").fill(text)
        await ann.get_by_role("button", name="Send").click()

    await ann.goto(f"{desk.url}/?user=ann")
    upload = {"name": "lamp.png", "mimeType": "image/png", "buffer": PICTURE}
    await ann.get_by_label("Picture").set_input_files(upload)
    await say("Look at my lamp.")
    await expect(replies).to_have_text(["That lamp "])
    desk.restart()
    await expect(replies).to_have_text(["It is <b>broken</b>."])

    await say("Refund it.")
    await expect(replies.last).to_contain_text("(waiting)")
    desk.stop()
    desk.edit("Be brief.", "Be kind.")
    desk.start()
    assert json.loads(desk.send("bob", "Hello.")[-1]) == {"kind": "end", "text": "ok"}
    assert desk.call("bob", "GET", "/approvals").status_code == 403 and desk.refunds() == []

    await staff.goto(f"{desk.url}/?user=staff")
    await expect(staff.locator("main p")).to_have_text('ann: refund {"order":7,"dollars":12}')
    await staff.get_by_role("button", name="Approve").click()
    await expect(replies.last).to_have_text("Refunded $12.00.")
    desk.restart()
    await ann.reload()
    await expect(replies).to_have_text(["It is <b>broken</b>.", "Refunded $12.00."])

    last = json.dumps(server.seen[-1].body["messages"])
    assert all(
        text in last for text in ("Be kind.", "Look at my lamp.", b64encode(PICTURE).decode())
    )
    assert "Hello." not in last
    assert sum("You handle refunds" not in seen.text for seen in server.seen) == 2  # One a user.
    assert desk.refunds() == [(1, "ann", 7, 12.0)]  # A second try would replace the row.


def test_it_has_under_150_lines_with_its_page():
    assert sum((EXAMPLE / f).read_text().count("\n") for f in ("app.py", "page.html")) < 150
