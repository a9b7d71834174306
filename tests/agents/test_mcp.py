"""Against a real server, over standard input and output."""

import asyncio
import os
import signal
import sys
from pathlib import Path

import pytest

import stretto
from stretto import Agent, McpServer, Runtime, UsageError
from stretto.testing import ScriptedModel, call, fail

SCRIPT = Path(__file__).parents[1] / "support" / "notes_server.py"

pytestmark = pytest.mark.usefixtures("folder")


def librarian(**options):
    return Agent("a", "Keep notes.", tools=[McpServer(sys.executable, [SCRIPT], **options)])


def last_result(request):
    return request.messages[-1].text


def scripted(*replies):
    return ScriptedModel({"a": replies})


def is_alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def test_tools_are_listed_and_called_and_keys_stay_out(folder, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "never-passed-on")
    calls = [
        call("search", query="猫"),
        call("search", query=5),
        call("search", query="broken"),
        call("picture"),
        call("save", text="milk"),
        call("environment"),
    ]
    agent = librarian(env={"NOTES_TOKEN": "passed-on-purpose", "NOTES_FOLDER": "somewhere"})
    with scripted(calls, "done") as model:
        result = stretto.run(agent, "go", model=model)
    found, invalid, broken, picture, _, env = (m.text for m in model.requests[1].messages[-6:])
    assert "search: Search the notes." in model.requests[0].text
    assert found == "a note on 猫"
    assert "query: 5 is not of type 'string'" in invalid
    assert "the index is damaged" in broken
    assert "Left out" in picture
    assert [file.data[:4] for file in model.requests[1].files] == [b"\x89PNG"]
    assert (folder / "saved").read_text().startswith("milk a/save@")
    assert {"NOTES_TOKEN=[key]", "NOTES_FOLDER=somewhere"} <= set(env.split())
    assert "OPENAI" not in env
    assert result.status == "degraded"


async def test_a_server_is_shared_restarted_when_dead_and_closed_with_the_runtime():
    model = scripted(*[call("pid"), last_result] * 3)
    async with Runtime(model=model) as runtime:
        first = int((await runtime.run(librarian(), "go")).output)
        assert int((await runtime.run(librarian(only=["pid"]), "go")).output) == first
        os.kill(first, signal.SIGKILL)
        while is_alive(first):
            await asyncio.sleep(0.02)
        result = await runtime.run(librarian(), "go")
        assert (result.status, is_alive(int(result.output))) == ("ok", True)
    assert not is_alive(int(result.output))


def test_a_hang_or_a_crash_fails_only_its_call():
    model = scripted(call("hang"), call("crash"), call("search", query="x"), last_result)
    result = stretto.run(librarian(timeout_seconds=1), "go", model=model)
    hung, crashed = (problem.reason for problem in result.problems)
    assert (result.status, result.output) == ("degraded", "a note on x")
    assert hung == "it timed out after 1 s"
    assert crashed.endswith("notes_server.py stopped during the call. It last wrote: out of ink")


async def test_what_is_not_read_only_has_effects_unless_the_user_says_otherwise(folder):
    both = [call("save", text="milk"), call("search", query="x")]
    async with Runtime(model=scripted(both, last_result, both, both, "done")) as runtime:
        dry = await runtime.run(librarian(), "go", dry_run=True)
        assert (dry.output, dry.problems[0].step) == ("a note on x", "a/save")
        asking = await runtime.run(librarian(approval=["save"]), "go")
        assert (len(asking.questions), (folder / "saved").exists()) == (1, False)
        picky = librarian(approval={"save": lambda text: text == "secret"})
        model = scripted([call("save", text="secret")])
        assert (await runtime.run(picky, "go", model=model)).questions[0].tool == "save"
        await runtime.run(librarian(effects=False), "go", dry_run=True)
        assert (folder / "saved").exists()

        misspelt = await runtime.run(librarian(approval=["safe"]), "go")
        assert "it has no tool safe. It has: search, save" in misspelt.problems[0].reason


def test_a_resume_takes_the_listing_and_the_results_from_the_journal(folder):
    (home := folder / "home").mkdir()
    agent = librarian(cwd=home)
    stretto.run(agent, "go", model=scripted(call("search", query="x"), fail()), id="r")
    home.rmdir()  # So the server could not be started again.
    assert stretto.run(agent, "go", model=scripted(last_result), id="r").output == "a note on x"


@pytest.mark.parametrize(
    ("command", "args", "words"),
    [
        ("no-such-program", [], "Check its command"),
        (sys.executable, ["-c", "import no_such_module"], "No module named 'no_such_module'"),
        (sys.executable, ["-c", "import sys; print('hi'); sys.stdin.read()"], "did not answer"),
    ],
)
def test_a_server_that_cannot_start_says_why(command, args, words, monkeypatch):
    if "answer" in words:
        monkeypatch.setattr("stretto.agents.mcp.START_SECONDS", 0.3)
    result = stretto.run(Agent("a", "Go.", tools=[McpServer(command, args)]), "x", model=scripted())
    assert result.status == "failed"
    assert words in result.problems[0].reason


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp_types", None)
    with pytest.raises(UsageError, match=r"stretto\[mcp\]"):
        McpServer("notes")


@pytest.mark.parametrize(
    "options", [{"args": "a.py"}, {"only": "search"}, {"env": {"N": 1}}, {"timeout_seconds": 0}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(UsageError):
        McpServer("notes", **options)
