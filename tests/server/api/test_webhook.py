import asyncio
import logging
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Annotated

import pytest
from pydantic import AfterValidator

import stretto
from stretto.documents.strict_json import read_json
from stretto.server import webhook
from stretto.store.location import locate
from tests.server.api.flows import release
from tests.support.site import Site, eventually

SECRET = "/hooks/very-secret"
HANG_UP, SILENCE = "hang up", "silence"


class Receiver(BaseHTTPRequestHandler):
    """Replies with the statuses that are listed for a run, in turn."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.server.raw.append(f"{self.path}\n{self.headers}\n{body}")
        self.server.posts.append(post := read_json(body))
        status = self.server.statuses.get(post["run"], [SILENCE]).pop(0)
        if status is SILENCE:
            self.rfile.read()
        elif status is not HANG_UP:
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.posts, server.raw = [], []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_each_question_of_any_process_is_announced_once(receiver, folder, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setattr(webhook, "PAUSES_SECONDS", (0, 0))
    receiver.statuses = {"taken": [200], "cut": [HANG_UP, 204], "down": [503] * 3, "moved": [307]}

    with Site(webhook=f"http://127.0.0.1:{receiver.server_port}{SECRET}") as site:
        for run in receiver.statuses:
            stretto.run(release, "<!channel> @all 版本", id=run)
        eventually(lambda: caplog.text.count("did not take") == 2)
        stretto.run(release, "<!channel> @all 版本", id="taken")
        eventually(lambda: not any(receiver.statuses.values()))
        monkeypatch.setattr(webhook, "TIMEOUT_SECONDS", 0.02)
        stretto.run(release, "v1", id="silent")
        eventually(lambda: "of run silent: TimeoutError" in caplog.text)

    posts = [post for post in receiver.posts if post["run"] != "silent"]
    assert sorted(post["run"] for post in posts) == ["cut"] * 2 + ["down"] * 3 + ["moved", "taken"]
    assert len({post["id"] for post in posts}) == 4
    taken = next(post for post in posts if post["run"] == "taken")
    assert taken["question"]["text"] == "Deploy <!channel> @all 版本?"
    line = "Run taken of release asks: Deploy ‹!channel› ＠all 版本?"
    assert taken["text"] == f"{line}\n{site.url}/runs/taken"
    assert all(raw.startswith(SECRET) and site.token not in raw for raw in receiver.raw)
    assert "status 307" in caplog.text and SECRET not in caplog.text


@stretto.step
async def count(_: str) -> str:
    return await stretto.ask("How many?", Annotated[str, AfterValidator(lambda t: str(int(t)))])


def test_a_restart_announces_what_was_missed_and_nothing_twice(receiver, folder, monkeypatch):
    monkeypatch.setattr(webhook, "MAX_MISSED", 2)
    address = f"http://127.0.0.1:{receiver.server_port}{SECRET}"
    receiver.statuses = {"refused": [404, 200], "taken": [200, 200], "later": [200]}

    def served_until(taken):
        with Site(webhook=address):
            (file,) = Path(locate(None)).parent.glob("*-announced-*")
            eventually(lambda: len(file.read_text().split()) == taken and len(receiver.posts) > 1)
        return sorted(receiver.posts.pop()["run"] for _ in receiver.posts[:])

    async def answer_wrongly():
        async with stretto.Runtime() as runtime:
            await runtime.answer("taken", "q1", "some")
            await runtime.run(count, "", id="taken")

    for run in ("too old", "refused", "taken"):
        stretto.run(count, "", id=run)
    assert served_until(2) == ["refused", "taken"]
    stretto.run(count, "", id="later")
    assert served_until(4) == ["later", "refused"]

    receiver.statuses["last"] = [200]
    asyncio.run(answer_wrongly())
    stretto.run(count, "", id="last")
    assert served_until(5) == ["last", "taken"]
