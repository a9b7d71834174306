import re
import time

from stretto import person
from stretto.server.dashboard import inbox
from tests.support import desk
from tests.support.reviewer import command
from tests.support.site import Site

ASKING = """
from stretto import person

deploy = person("Deploy?", bool)
"""


def states(page):
    return re.findall(r'data-state="(\w+)"', page.text)


def test_the_inbox_is_paged_with_what_can_still_be_answered_first(monkeypatch):
    monkeypatch.setattr(inbox, "PAGE_SIZE", 2)
    deadline = desk.parked(person("Soon?", bool, deadline_seconds=3600), 0, "late").deadline
    for run in ("a", "b"):
        desk.parked(desk.translate, run, run)
    with Site() as site:
        assert "closes <time" in site.get("/inbox").text
        monkeypatch.setattr(time, "time", lambda: deadline + 1)
        assert states(site.get("/inbox")) == ["open", "open"]
        last = site.get("/inbox?page=9")
    assert states(last) == ["expired"] and "Its deadline has passed" in last.text


def test_an_answer_that_the_server_cannot_act_on_gives_the_command_that_can(folder, capsys):
    (folder / "asking.py").write_text(ASKING)
    assert command(capsys)("run", "asking.py:deploy", "1", "--id", "cli").code == 4
    with Site() as site:
        site.post("/api/v1/runs/cli/questions/q1/answer", json={"value": True})
        assert "<code>stretto resume cli" in site.get("/inbox?run=cli&question=q1").text
        assert "Nothing is waiting" in site.get("/inbox").text
        assert site.get("/inbox?run=cli&question=q2").status_code == 404


def test_a_cancelled_runs_question_is_said_to_be_withdrawn():
    desk.parked(desk.translate, "Tack", "r")
    with Site() as site:
        site.post("/api/v1/runs/r/cancel")
        assert "no longer being asked" in site.get("/inbox?run=r&question=q1").text
