import logging
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import stretto
from stretto.coordination.answers import read_json
from stretto.server import webhook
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


def test_each_new_question_of_any_process_is_announced_once(receiver, folder, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setattr(webhook, "PAUSES_SECONDS", (0, 0))
    receiver.statuses = {"taken": [200], "cut": [HANG_UP, 204], "down": [503] * 3, "moved": [307]}
    stretto.run(release, "v0", id="earlier")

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
