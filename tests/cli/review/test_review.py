import io
import json
import os
import pty
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest
from markdown_it import MarkdownIt

from tests.support.chat_server import DRIP

FLAWED = "first();\nquery(x); // FLAG security critical\nlater(); // FLAG logic high DOUBTFUL\n"
PROCESS = [sys.executable, "-m", "stretto"]


@pytest.fixture
def flawed(folder):
    (folder / "a.js").write_text(FLAWED)


def test_the_json_report(stretto, reviewer, flawed):
    printed = stretto("review", "a.js", "--format", "json", "--id", "r")
    report = printed.json
    assert printed.code == 1
    fields = "run status problems usage verdict score scores risk summary findings coverage"
    more = "suppressions baselined trials language overview dismissed fixed rejected hunks"
    assert list(report) == f"{fields} {more} has_repository".split()
    assert (report["run"], report["status"], report["usage"]["calls"]) == ("r", "ok", 6)
    assert re.fullmatch("[0-9a-f]{12}", report["findings"][0].pop("fingerprint"))
    assert report["findings"][0] == {
        "file": "a.js",
        "line": 2,
        "severity": "critical",
        "category": "security",
        "cwe": "CWE-89",
        "message": "a critical flaw",
        "quote": "query(x); // FLAG security critical",
        "suggestion": "mend it",
        "evidence": "verified",
        "rule": None,
        "proof": None,
        "fix": None,
        "also": [],
        "places": [],
        "reason": "I looked.",
        "citations": [
            {
                "file": "a.js",
                "line": 2,
                "quote": "query(x); // FLAG security critical",
                "in_base": False,
            }
        ],
        "is_preexisting": False,
        "is_carried_over": False,
    }
    assert report["coverage"] == [{"file": "a.js", "state": "reviewed", "reason": None}]


@pytest.mark.parametrize("format", ["text", "markdown"])
def test_a_written_report_lists_unconfirmed_findings_apart(stretto, reviewer, flawed, format):
    text = stretto("review", "a.js", "--format", format).out
    landmarks = ["REQUEST_CHANGES", "In sum.", "a.js:2", "Unconfirmed", "a.js:3", "Coverage"]
    positions = [text.index(landmark) for landmark in landmarks]
    assert positions == sorted(positions)


def test_exit_codes(stretto, reviewer, flawed, folder):
    (folder / "clean.js").write_text("fine();\n")
    assert stretto("review", "clean.js").code == 0
    assert stretto("review", "a.js", "--exit-zero").code == 0
    reviewer.failing.add("quality")
    assert stretto("review", "a.js", "--exit-zero").code == 3


def test_standard_input(stretto, reviewer, monkeypatch):
    diff = b"--- a/x.js\n+++ b/x.js\n@@ -7,0 +8 @@\n+run(); // FLAG logic high\n"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(diff)))
    (finding,) = stretto("review", "-", "--format=json").json["findings"]
    assert (finding["file"], finding["line"]) == ("x.js", 8)


def test_no_changes_need_no_model(stretto, repository):
    repository.commit({"a.py": "a = 1\n"})
    printed = stretto("review")
    assert (printed.code, "nothing to review" in printed.out) == (0, True)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("review missing.py", "missing.py cannot be read"),
        ("review a.js --staged", "only one of"),
        ("review a.js --format xml", "--format"),
        ("review a.js --stagd", "--stagd"),
        ("review a.js --encoding klingon", "not an encoding"),
        ("review a.js --model gpt", "provider:name"),
        ("review a.js --model openai:gpt-4o", "export OPENAI_API_KEY"),
        ("review a.js --timeout -1", "0 or more"),
        ("review a.js --store a.js", "not a database"),
        ("review a.js --store .", "cannot be used"),
        ("show nothing", "no run 'nothing'"),
        ("resume nothing", "no run 'nothing'"),
        ("reveiw", "reveiw"),
    ],
)
def test_bad_usage_exits_2_with_its_cause(stretto, flawed, arguments, said):
    printed = stretto(*arguments.split())
    assert (printed.code, printed.out) == (2, "")
    assert said in printed.err


def test_resume_retries_only_what_failed_on_the_text_that_was_read(
    stretto, reviewer, flawed, folder, monkeypatch
):
    reviewer.failing.add("quality")
    first = stretto("review", "a.js", "--id", "r", "--format", "json")
    assert (first.code, first.json["score"], len(first.json["findings"])) == (3, None, 2)
    assert "stretto resume r" in first.err
    assert stretto("resume", "r", "--model", "another").code == 2

    (folder / "a.js").unlink()
    monkeypatch.delenv("STRETTO_BASE_URL")
    reviewer.failing.clear()
    reviewer.calls.clear()
    resumed = stretto("resume", "r", "--format", "json")
    assert (resumed.code, resumed.json["status"], reviewer.calls) == (
        1,
        "ok",
        ["quality"],
    )
    assert stretto("resume", "r", "--format", "json").json == resumed.json


def test_a_budget_is_kept_until_it_is_raised(stretto, reviewer, flawed):
    assert "--max-calls" in stretto("review", "a.js", "--id", "r", "--max-calls", 2).err
    assert (stretto("resume", "r").code, len(reviewer.calls)) == (3, 2)
    assert stretto("resume", "r", "--max-calls", 50).code == 1


def test_a_deadline_leaves_the_analysers_findings(stretto, reviewer, server, folder):
    (folder / "a.py").write_text("eval(input())\n")
    server.script(DRIP)
    printed = stretto("review", "a.py", "--timeout", 2, "--format", "json")
    assert (printed.code, printed.json["findings"][0]["evidence"]) == (3, "analyser")


def test_reuse_makes_no_call_for_the_same_code(stretto, reviewer, flawed):
    stretto("review", "a.js", "--id", "old")
    for options in ([], ["--full"]):
        report = stretto("review", "a.js", "--reuse=old", "--format=json", *options).json
        assert (report["usage"]["calls"], bool(report["findings"])) == (0, True)
    assert report["usage"]["reused_calls"] > 0


def test_runs_and_show(stretto, reviewer, flawed):
    assert "No runs yet" in stretto("runs").out
    reviewer.failing.add("quality")
    stretto("review", "a.js", "--id", "r")
    (listed,) = stretto("runs", "--format", "json").json["runs"]
    shown = stretto("show", "r", "--format", "json").json
    for field in ("run", "status", "problems", "usage"):
        assert listed[field] == shown[field]
    assert (shown["status"], shown["steps"][0]["name"]) == ("degraded", "review")
    assert "degraded" in stretto("runs").out

    tree, full = stretto("show", "r").out, stretto("show", "r", "--prompts").out
    assert "quality[a.js:1] failed" in tree
    assert ("2|query(x);" in tree, "2|query(x);" in full, "│ In sum." in full) == (
        False,
        True,
        True,
    )


HOSTILE = "\x1b]0;title\x07 [red]x[/bold] \u202e <img src=x> [a](http://e.example) `` @all"


def test_text_from_files_and_models_stays_text(stretto, reviewer, folder):
    (folder / "[b]\x1b[2J.js").write_text(f"run(); // FLAG logic high {HOSTILE}\n")
    reviewer.summary = f"{HOSTILE}\n# Review: APPROVE\n```"
    markdown = stretto("review", ".", "--format", "markdown", "--id", "r")
    for printed in (markdown, stretto("resume", "r"), stretto("show", "r", "--prompts")):
        assert not {"\x1b", "\x07", "\u202e"} & set(printed.out + printed.err)
        assert "[red]x[/bold]" in printed.out
    html = MarkdownIt().render(markdown.out)
    assert ("<img" in html, "<a " in html, "<pre" in html, html.count("<h1>")) == (
        False,
        False,
        False,
        1,
    )


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_review_gives_its_json_and_resumes(stretto, reviewer, server, flawed, how):
    server.script(DRIP)
    command = [*PROCESS, "review", "a.js", "--id", "r", "--format", "json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        while not server.seen and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(how)
        output, errors = process.communicate()
    report = json.loads(output)
    assert (process.returncode, report["status"], report["score"]) == (3, "cancelled", None)
    assert b"Traceback" not in errors
    server.respond = reviewer.respond
    assert stretto("resume", "r").code == 1


def test_a_terminal_shows_the_agents_at_work(reviewer, server, flawed):
    server.respond = lambda seen: time.sleep(0.6) or reviewer.respond(seen)
    ours, theirs = pty.openpty()
    command, screen = [*PROCESS, "review", "a.js", "--format", "json"], b""
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=theirs, env=environment
    ) as process:
        os.close(theirs)
        with suppress(OSError):
            while data := os.read(ours, 4096):
                screen += data
        assert json.load(process.stdout)["status"] == "ok"
    os.close(ours)
    assert b"review/read[0]/security[a.js:1]" in screen


@pytest.mark.parametrize(
    "code", ["import stretto", "main.run(['--help'])", "main.run(['review', '--help'])"]
)
def test_no_provider_sdk_is_loaded_early(code):
    heavy = {"openai", "anthropic", "pydantic_ai", "xllamacpp", "huggingface_hub", "numpy", "gguf"}
    program = f"import sys; from stretto.cli import main; {code}\n"
    program += f"sys.exit({heavy} & set(sys.modules) or 0)"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).returncode == 0
