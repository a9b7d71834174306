"""A support desk in a team file, from the command line."""

import sys

import pytest

from tests.support.chat_server import completion, tool_calls

SHOP = """
from dataclasses import dataclass
from stretto import context

@dataclass
class User:
    name: str

class Till:
    currency = "EUR"

till = Till()

def refund(amount: int) -> str:
    return f"{amount} {context().resource(Till).currency} to {context().deps(User).name}"

def greeting() -> str:
    name, till = context().deps(User).name, context().resource(Till)
    return f"Sort the requests of {name}, in {till.currency}."
"""
TEAM = """
deps: shop.py:User
resources: [shop.py:till]
agents:
  triage: {instructions: "shop.py:greeting", handoffs: [billing, tech]}
  billing: {instructions: You do billing., tools: [{tool: "shop.py:refund", approval: true}]}
  tech: {instructions: You fix things.}
flow: triage
"""
ANN = "--deps", '{"name": "ann"}'


def respond(seen):
    system, last = seen.body["messages"][0]["content"], seen.body["messages"][-1]
    if system.startswith("Sort the requests of ann, in EUR"):
        return tool_calls(("transfer_to_billing", "{}"))
    if last["role"] == "user" and last["content"].startswith("Refund"):
        return tool_calls(("refund", '{"amount": 40}'))
    return completion(f"Seen {len(seen.body['messages'])}: {last['content'][:20]}")


@pytest.fixture(autouse=True)
def team(folder, server, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("STRETTO_BASE_URL", server.url)
    monkeypatch.setenv("STRETTO_MODEL", "stand-in")
    server.respond = respond
    (folder / "shop.py").write_text(SHOP)
    (folder / "team.yaml").write_text(TEAM)
    return folder / "team.yaml"


def test_a_conversation_is_held_read_and_deleted(stretto):
    say = "run", "team.yaml", "--conversation", "c/1", *ANN
    assert stretto(*say, "Refund me", "--id", "one").code == 4
    assert stretto("answer", "one", "q1", "yes").out == "Seen 4: 40 EUR to ann\n"
    assert stretto(*say, "谢谢").out == "Seen 8: 谢谢\n"

    shown = stretto("show", "one").out
    assert "handoff: triage hands over to billing" in shown
    assert 'For {"name":"ann"}' in shown
    assert "now with billing" in stretto("conversation", "c/1").out
    read = stretto("conversation", "c/1", "--format", "json").json
    assert [m["tool"] or m["role"] for m in read["messages"]] == [
        *("user", "transfer_to_billing", "refund", "assistant", "user", "assistant")
    ]
    assert "c/1" in stretto("conversation").out
    assert "is not run again" in stretto("rerun", "one").err
    assert "--delete -- c/1" in stretto("prune", "one").err
    assert "2 runs" in stretto("conversation", "--delete", "--", "c/1").err
    assert stretto("conversation", "c/1").code == stretto("show", "one").code == 2


def test_deps_come_from_a_file_as_it_was_saved_and_a_rerun_keeps_them(stretto, folder):
    (folder / "user.json").write_text('{"name": "ann"}\r\n', "utf-16")
    assert stretto("run", "team.yaml", "Hi", "--deps", "@user.json", "--id", "one").code == 0
    assert stretto("rerun", "one", "--id", "two").code == 0
    assert stretto("show", "two", "--format", "json").json["deps"] == {"name": "ann"}


@pytest.mark.parametrize(
    ("option", "fault"),
    [
        (("--deps", "{name: ann}"), "not valid JSON"),
        (("--deps", '{"id": 1}'), "name: Field required"),
        (("--conversation", " "), "printable text"),
    ],
)
def test_a_bad_option_is_refused_before_the_run(stretto, option, fault):
    printed = stretto("run", "team.yaml", "Hi", *option)
    assert (printed.code, fault in printed.err) == (2, True)
    assert stretto("runs", "--format", "json").json == {"runs": []}


def test_check_reaches_every_specialist_and_graph_draws_the_handoffs(stretto):
    report = stretto("check", "team.yaml", "--format", "json").json
    assert (report["status"], report["unreached"], report["notes"]) == ("ok", [], [])
    assert {failure["agent"] for failure in report["failures"]} == {"triage", "billing", "tech"}
    assert stretto("graph", "team.yaml").out.count('|"handoff"|') == 2


def test_a_case_gives_its_run_deps(stretto, folder):
    (folder / "cases.yaml").write_text("- {input: Hi, deps: {name: ann}, status: ok}")
    assert stretto("eval", "team.yaml", "cases.yaml").code == 0


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("billing, tech]", "biling]", "Did you mean 'billing'"),
        ("fix things.}", "fix things., handoffs: [triage]}", "Remove the way back"),
        ("shop.py:till", "shop.py:Till", "not its class"),
        ("shop.py:greeting", "shop.py:till", "not a function"),
    ],
)
def test_a_mistake_in_the_team_file_has_its_line(stretto, team, old, new, fault):
    team.write_text(TEAM.replace(old, new))
    error = " ".join(stretto("check", "team.yaml").err.split())
    assert "team.yaml, line" in error
    assert fault in error
