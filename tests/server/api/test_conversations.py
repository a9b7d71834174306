import pytest

from stretto import Team
from tests.support.help_desk import Ledger, User, desk, model
from tests.support.site import Site

CONVERSATION = "/api/v1/conversations/shop%2F1"


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path / "ledger")


@pytest.fixture
def site(ledger):
    own = {"target": "desk.py:desk", "deps_type": User, "resources": [ledger]}
    with Site(Team("desk", desk(approval=True), model=model(), **own)) as site:
        yield site


def send(site, text, key=None, **fields):
    body = {"team": "desk", "input": text, "deps": {"name": "ann"}, "conversation": "shop/1"}
    headers = {"Idempotency-Key": key} if key else {}
    return site.post("/api/v1/runs", json=body | fields, headers=headers)


def test_a_conversation_is_held_read_and_deleted(site, ledger):
    run = send(site, "Refund it").json()["run"]
    waiting = site.until(run, "waiting")
    assert (waiting["deps"], waiting["conversation"]) == ({"name": "ann"}, "shop/1")
    site.until(send(site, "Well?").json()["run"], "ok")
    site.post(f"/api/v1/runs/{run}/questions/q1/answer", json={"value": True})
    site.until(run, "ok")
    assert ledger.lines == ["ann 7"]

    read = site.get(CONVERSATION).json()
    assert (read["agent"], [turn["status"] for turn in read["turns"]]) == ("billing", ["ok", "ok"])
    assert [m["content"] for m in read["messages"]][2:] == [
        *("Well?", "Done.", "refunded order 7", "Done.")
    ]
    assert site.get("/api/v1/conversations").json()["conversations"][0]["turns"] == 2
    page = site.get(f"/runs/{run}").text
    assert all(word in page for word in ("handoff", "shop/1"))
    assert "triage hands over to billing" in site.get(f"/runs/{run}/decisions").text
    assert site.post(f"/api/v1/runs/{run}/rerun").status_code == 409

    assert len(site.client.delete(CONVERSATION).json()["runs"]) == 2
    gone = site.get(CONVERSATION), site.client.delete(CONVERSATION), site.get(f"/api/v1/runs/{run}")
    assert [each.status_code for each in gone] == [404] * 3


def test_an_approval_is_edited(site, ledger):
    run = send(site, "Refund it").json()["run"]
    (question,) = site.until(run, "waiting")["questions"]
    assert (question["tool"], question["arguments"]) == ("refund", {"order": 7})
    for order, status in (("eight", 422), (8, 200), (9, 409)):
        answer = {"value": {"approved": True, "arguments": {"order": order}}}
        assert (
            site.post(f"/api/v1/runs/{run}/questions/q1/answer", json=answer).status_code == status
        )
    site.until(run, "ok")
    assert ledger.lines == ["ann 8"]


def test_an_idempotency_key_repeats_no_message_and_gives_nobody_anothers_run(site):
    assert [send(site, "Hi", "k").status_code for _ in range(2)] == [202, 200]
    for other in ({"deps": {"name": "bob"}}, {"deps": None}, {"conversation": "2"}):
        assert send(site, "Hi", "k", **other).status_code == 409
    assert len(site.get(CONVERSATION).json()["turns"]) == 1


@pytest.mark.parametrize("fields", [{"deps": {"id": 1}}, {"conversation": ""}, {"conversation": 7}])
def test_unfit_deps_or_an_unfit_id_are_refused(site, fields):
    assert send(site, "Hi", **fields).status_code == 422
