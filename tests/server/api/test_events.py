import json
import socket
import threading
from itertools import islice

import stretto
from stretto import Agent, Model
from stretto.server import streams
from stretto.testing import ScriptedModel
from tests.server.api.flows import echo, fetch, many, release
from tests.support.chat_server import DONE, ChatServer, chunk, stream
from tests.support.site import Site, eventually


def messages(lines):
    """The id and the data of each message. The first has an id alone."""
    data = None
    for line in lines:
        if line.startswith("data: "):
            data = json.loads(line.removeprefix("data: "))
        elif line.startswith("id: "):
            yield line.removeprefix("id: "), data


def read(site, path, count=None, **headers):
    with site.client.stream("GET", path, headers=headers) as response:
        return list(islice(messages(response.iter_lines()), count))


def test_a_stream_continues_with_no_gap_and_no_repeat(folder, monkeypatch):
    monkeypatch.setattr(streams, "PAGE", 2)
    with Site(release, fetch) as site:
        run = site.start("release", "a-secret")
        path = f"/api/v1/runs/{run}/events"
        with site.client.stream("GET", path) as response:
            live = []
            for message in islice(messages(response.iter_lines()), 1, None):
                live.append(message)
                if message[1].get("questions"):
                    site.post(f"/api/v1/runs/{run}/questions/q1/answer", json={"value": True})
        ends = [data["status"] for _, data in live if data["type"] == "run_ended"]
        assert ends == ["waiting", "ok"]
        assert [data["type"] for _, data in live].count("run_started") == 2
        assert read(site, f"{path}?after=0", **{"Last-Event-ID": live[2][0]})[1:] == live[3:]
        assert site.get(path, headers={"Last-Event-ID": live[-1][0]}).status_code == 204
        assert site.get(path, headers={"Last-Event-ID": "soon"}).status_code == 422

        # Cut off before any event, a client still has the place to continue from.
        ((place, _),) = read(site, "/api/v1/events", 1)
        stretto.run(fetch, "a-secret", id="elsewhere")
        later = read(site, "/api/v1/events", 5, **{"Last-Event-ID": place})[1:]
        assert {data["run"] for _, data in later} == {"elsewhere"}
        assert (later[0][1]["type"], later[-1][1]["status"]) == ("run_started", "failed")
        assert "a-secret" not in json.dumps([live, later])

        monkeypatch.setattr(streams, "MAX_STREAMS", 1)  # Every client so far has left.
        eventually(lambda: site.get(path).status_code == 200)


def test_text_is_sent_as_it_is_written_and_again_to_a_client_that_comes_back(folder):
    more, end = threading.Event(), threading.Event()

    def texts(path, count, **headers):
        with site.client.stream("GET", path, headers=headers) as response:
            said = (m for m in messages(response.iter_lines()) if m[1] and "text" in m[1])
            return [(id, m["type"], m["step"], m["text"]) for id, m in islice(said, count)]

    with (
        ChatServer() as server,
        Site(Agent("w", "Write."), model=Model("m", base_url=server.url)) as site,
    ):
        server.script(stream(chunk("a\n\n"), more, chunk("b"), end, chunk("c", "stop"), DONE))
        path = f"/api/v1/runs/{site.start('w', 'x')}/events"
        ((id, *first),) = texts(path, 1)
        assert first == ["text", "w", "a\n\n"]
        more.set()
        eventually(lambda: texts(path, 1)[0][3] == "a\n\nb")
        again = [m[1:] for m in texts(path, 2, **{"Last-Event-ID": id})]
        assert again == [("discarded", "w", ""), ("text", "w", "a\n\nb")]
        end.set()
        assert "".join(m[3] for m in texts(path, None)) == "a\n\nbc"


def test_a_stalled_client_holds_up_neither_a_run_nor_the_end(folder, monkeypatch):
    monkeypatch.setattr(streams, "MAX_STREAMS", 1)
    monkeypatch.setattr("stretto.server.app.GRACE_SECONDS", 0.1)
    formatted = []
    monkeypatch.setattr(streams, "_formatted", lambda *e: formatted.append(e) or b"\n" * 50_000)
    with socket.socket() as stalled, Site(many, echo) as site:
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
        stalled.connect(("127.0.0.1", int(site.url.rpartition(":")[2])))
        head = f"GET /api/v1/events HTTP/1.1\nHost: localhost\nAuthorization: Bearer {site.token}"
        stalled.sendall(f"{head}\n\n".encode())
        assert stalled.recv(12) == b"HTTP/1.1 200"

        site.until(site.start("many", 400), "ok")
        eventually(lambda: formatted)
        assert site.get("/api/v1/events").status_code == 429
    assert len(formatted) <= 3 * streams.PAGE


def test_a_stream_passes_over_the_journals_own_bookkeeping(folder):
    model = ScriptedModel({"a": ["done"]})
    budget = stretto.Budget(tokens=10**6)  # Under it, each call is journaled as it is sent.
    stretto.run(stretto.Agent("a", "Go."), "x", id="r", model=model, budget=budget)
    with Site() as site:
        types = [data["type"] for _, data in read(site, "/api/v1/runs/r/events")[1:]]
    assert types[-1] == "run_ended" and "call_sent" not in types
