import itertools
import json
import signal
import sys
import threading

import pytest

from tests.support.chat_server import completion, error

TEAM = """
import asyncio
from pathlib import Path
from stretto import Agent, ask, parallel, step

draft = Agent("draft", "Draft it.")

@step
async def finish(text: str) -> str:
    return await Agent("polish", "Polish it.")(text) + "!"

team = draft >> finish
twice = parallel(draft, draft)
strict = Agent("strict", "Count it.", output=int)

@step(effects=True)
def mail(text: str) -> str:
    Path("sent").touch()
    return "sent"

@step
def fail(text: str) -> str:
    raise ValueError("broken")

@step
async def end(how: str) -> str:
    if how == "waiting":
        await ask("Go on?", bool)
    if how in ("failed", "degraded"):
        await (fail if how == "failed" else fail.optional())(how)
    return "done"

under_way = []

@step
async def crowd(text: str) -> int:
    under_way.append(text)
    await asyncio.sleep(0.05)
    seen = len(under_way)
    under_way.remove(text)
    return seen
"""


def repeat(seen):
    instructions, text = (message["content"] for message in seen.body["messages"][:2])
    return completion(text.upper() if "Shout" in instructions else text)


@pytest.fixture(autouse=True)
def project(folder, server, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("STRETTO_BASE_URL", server.url)
    monkeypatch.setenv("STRETTO_MODEL", "stand-in")
    server.respond = repeat
    (folder / "team.py").write_text(TEAM)


@pytest.fixture
def write_cases(folder):
    def write(*cases):
        (folder / "cases.jsonl").write_text("\n".join(map(json.dumps, cases)))

    write(*({"input": text, "expect": f"{text}!"} for text in "abc"))
    return write


@pytest.fixture
def edit(folder):
    team = folder / "team.py"
    return lambda old, new: team.write_text(team.read_text().replace(old, new))


@pytest.fixture
def evaluate(stretto, write_cases):
    def run(*options, target="team.py:team"):
        return stretto("eval", target, "cases.jsonl", "--format", "json", *options)

    return run


def calls(printed):
    return printed.json["usage"]["calls"], printed.json["usage"]["reused_calls"]


def column(printed, name):
    return [case[name] for case in printed.json["cases"]]


def test_a_second_evaluation_pays_nothing_and_reports_the_same_tokens(evaluate, server):
    first, second = evaluate(), evaluate()
    assert (first.code, calls(first), second.code, calls(second)) == (0, (6, 0), 0, (0, 6))
    assert (len(server.seen), first.json["tokens"], second.json["tokens"]) == (6, 90, 90)


def test_an_edit_pays_only_for_what_it_changed_and_undoing_it_is_free(evaluate, edit):
    evaluate()
    edit("Polish it.", "Shout it.")
    changed = evaluate()
    assert (calls(changed), column(changed, "output")) == ((3, 3), ["A!", "B!", "C!"])
    edit("Shout it.", "Polish it.")
    assert calls(evaluate()) == (0, 6)


def test_changed_code_and_another_model_are_never_served_a_stale_result(evaluate, edit):
    evaluate()
    edit('"!"', '"?"')
    changed = evaluate()
    assert (calls(changed), column(changed, "output")) == ((0, 6), ["a?", "b?", "c?"])
    assert calls(evaluate("--model", "other")) == (6, 0)


def test_samples_stay_independent_and_fresh_replaces_them(evaluate, write_cases, server):
    numbers = itertools.count()
    server.respond = lambda _: completion(f"sample {next(numbers)}")
    write_cases(*({"id": name, "input": "same", "status": "ok"} for name in "ab"))

    def samples(*options):
        pairs = column(evaluate(*options, target="team.py:twice"), "output")
        return sorted(itertools.chain(*pairs))

    assert samples() == samples() == [f"sample {n}" for n in range(4)]
    assert samples("--fresh") == samples() == [f"sample {n}" for n in range(4, 8)]
    assert "sample 8" in samples("--fresh")


def test_a_bad_answer_is_not_tried_until_it_passes(evaluate, write_cases):
    write_cases({"input": "many", "expect": 3})
    first, second = (evaluate(target="team.py:strict") for _ in range(2))
    assert (first.code, calls(first), second.code, calls(second)) == (1, (3, 0), 1, (0, 3))


def test_repeated_interruptions_repeat_no_finished_call(evaluate, server, spawn, wait_until):
    evaluate()
    answered, held = [], threading.Semaphore(0)

    def answer_some_then_hang(seen):
        if len(answered) < allowed:
            answered.append(seen.text)
        else:
            held.release()
            server.closing.wait()
        return repeat(seen)

    server.respond = answer_some_then_hang
    options = ("--fresh", "--jobs", "1")
    for allowed, stop in ((1, signal.SIGKILL), (3, signal.SIGINT)):
        process = spawn("eval", "team.py:team", "cases.jsonl", "--format", "json", *options)
        wait_until(lambda: held.acquire(blocking=False))
        process.send_signal(stop)
        out, _ = process.communicate()
        assert len(answered) == allowed
    report = json.loads(out)
    assert (process.returncode, report["passed"], report["incomplete"]) == (3, 1, 2)

    allowed = 100
    last = evaluate(*options)
    assert (last.code, calls(last), len(set(answered)), len(answered)) == (0, (3, 3), 6, 6)


def test_a_run_that_is_not_ok_passes_only_if_that_was_expected(evaluate, write_cases, stretto):
    endings = ["ok", "degraded", "failed", "waiting"]
    write_cases(*({"input": ending, "expect": "done"} for ending in endings))
    printed = evaluate(target="team.py:end")
    assert column(printed, "status") == endings
    assert (printed.code, column(printed, "outcome")) == (1, ["passed"] + ["failed"] * 3)
    write_cases(*({"input": ending, "status": ending} for ending in endings))
    assert evaluate(target="team.py:end").code == 0
    assert "waiting" not in stretto("runs").out


def test_a_model_that_is_down_is_no_verdict(evaluate, write_cases, server, folder):
    write_cases({"input": "a", "status": "failed"})
    server.respond = lambda _: error(401)
    printed = evaluate("--save-baseline", "base.json")
    assert (printed.code, column(printed, "outcome")) == (3, ["incomplete"])
    assert not (folder / "base.json").exists()


def test_a_spent_budget_is_incomplete_and_the_next_evaluation_goes_on(evaluate):
    assert evaluate("--max-calls", "1").code == 3
    assert calls(evaluate()) == (3, 3)


def test_effects_run_only_when_allowed(evaluate, write_cases, folder):
    write_cases({"input": "a", "status": "ok"})
    assert evaluate(target="team.py:mail").code == 0
    assert not (folder / "sent").exists()
    evaluate("--allow-effects", target="team.py:mail")
    assert (folder / "sent").exists()


def test_no_more_cases_run_at_once_than_asked(evaluate, write_cases):
    write_cases(*({"input": text, "status": "ok"} for text in "abcdef"))
    assert max(column(evaluate("--jobs", "2", target="team.py:crowd"), "output")) <= 2


def test_one_agent_can_be_tested_alone(evaluate):
    assert column(evaluate("--agent", "draft"), "output") == ["a", "b", "c"]
    assert "Did you mean 'draft'?" in evaluate("--agent", "draf").err


def test_a_team_file_s_model_and_budget_yield_to_the_options(evaluate, folder, server, monkeypatch):
    monkeypatch.delenv("STRETTO_MODEL")
    monkeypatch.delenv("STRETTO_BASE_URL")
    (folder / "team.yaml").write_text(f"""
model: {{name: its-own, base_url: "{server.url}"}}
budget: {{calls: 0}}
agents:
  loud: {{instructions: Shout it.}}
flow: loud
""")
    assert evaluate(target="team.yaml").code == 3
    printed = evaluate("--max-calls", "1", target="team.yaml")
    assert (printed.json["model"], column(printed, "output")) == ("its-own", ["A", "B", "C"])


def test_a_baseline_names_the_cases_and_agents_that_changed(evaluate, write_cases, edit, stretto):
    def case(text, expect):
        return {"input": text, "expect": expect}

    kept = [case("a", "a!"), case("b", "B!"), case("c", "never")]
    write_cases(*kept, case("old", "old!"))
    assert evaluate("--save-baseline", "base.json").code == 1
    assert evaluate("--baseline", "base.json").code == 0

    write_cases(*kept, case("new", "never"))
    edit("Polish it.", "Shout it.")
    edit('Agent("draft"', 'Agent("sketch"')
    printed = evaluate("--baseline", "base.json")
    assert printed.code == 1
    assert printed.json["baseline"] == {
        "regressed": ["a"],
        "improved": ["b"],
        "new": ["new"],
        "missing": ["old"],
        "agents": {"changed": ["polish"], "added": ["sketch"], "removed": ["draft"]},
        "model": "stand-in",
    }
    text = stretto("eval", "team.py:team", "cases.jsonl", "--baseline", "base.json").out
    for line in ("Regressed: a", "model): polish", 'output is "A!", not "a!"', "8 reused"):
        assert line in text


def test_a_baseline_does_not_change_unless_a_result_does(evaluate, write_cases, folder):
    evaluate("--save-baseline", "base.json")
    before = (folder / "base.json").read_bytes()
    write_cases(*({"input": text, "expect": f"{text}!"} for text in "cba"))
    evaluate("--save-baseline", "base.json", "--fresh")
    assert (folder / "base.json").read_bytes() == before


@pytest.mark.parametrize(
    ("option", "content", "message"),
    [
        ("--baseline", '{"version": 2}', "needs a newer Stretto"),
        ("--baseline", "<<<<<<< HEAD", "not valid JSON"),
        ("--baseline", '{"version": 1, "model": "m", "agents": {}, "cases": {}}', "none of the"),
        ("--save-baseline", '[{"input": "precious"}]', "cannot be used as a baseline"),
    ],
)
def test_an_unusable_baseline_is_refused_first(evaluate, folder, server, option, content, message):
    (folder / "base.json").write_text(content)
    printed = evaluate(option, "base.json")
    assert (printed.code, server.seen, (folder / "base.json").read_text()) == (2, [], content)
    assert message in printed.err


def test_a_case_s_text_stays_text_in_the_terminal(stretto, write_cases):
    write_cases({"id": "[red]\x1b[2J", "input": "a", "expect": "\x1b[2J"})
    printed = stretto("eval", "team.py:team", "cases.jsonl")
    assert "[red]" in printed.out
    assert "\x1b" not in printed.out + printed.err
