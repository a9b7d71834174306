"""A server takes a second or two to start, so each test makes several calls of one."""

import asyncio
import json
import re
import shlex
import shutil
import signal
import subprocess
import sys

import jsonschema
import pytest
from mcp import MCPError
from mcp.types import ElicitResult

from tests.support.chat_server import completion
from tests.support.reviewer import ServedReviewer

both_protocols = pytest.mark.parametrize("mode", ["auto", "legacy"])


def targets(*names):
    return [f"teams.py:{name}" for name in names]


def text(result):
    return "\n".join(block.text for block in result.content)


def statuses(stretto):
    return [run["status"] for run in stretto("runs", "--format", "json").json["runs"]]


async def test_each_team_is_a_tool_that_takes_what_its_schema_says(serving, teams):
    shutil.copy(teams, "other.py")
    served = targets("count", "names", "job", "build", "翻译", "总结")
    async with serving(*served, "other.py:build", "./teams.py:count") as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert list(tools) == (
            "count names job teams_build teams_team teams_team_2 other_build".split()
        )
        assert tools["count"].description == "Count a part's parts."
        assert tools["teams_team"].title == "翻译"

        for name, arguments, output in [
            ("count", {"name": "a", "parts": [{"name": "b"}]}, {"parts": 1, "weight": "NaN"}),
            ("names", {"input": [{"name": "轮子"}, {"name": "b"}]}, "轮子 b"),
            ("job", {"input": {"run_id": 7}}, 7),
        ]:
            jsonschema.validate(arguments, tools[name].input_schema)
            result = await client.call_tool(name, arguments)
            document = result.structured_content
            assert (document["status"], document["problems"]) == ("ok", [])
            assert (document["output"], document["usage"]["tokens"]) == (output, 0)
            assert output == (text(result) if name == "names" else json.loads(text(result)))

        for name, arguments, reason in [
            ("count", {"parts": []}, "name: Field required"),
            ("names", {"input": [{"name": 1}]}, "0.name"),
            ("names", {"parts": []}, "takes one argument"),
        ]:
            assert not jsonschema.Draft202012Validator(tools[name].input_schema).is_valid(arguments)
            result = await client.call_tool(name, arguments)
            assert result.is_error and reason in text(result)

        assert "20 MB" in text(await client.call_tool("count", {"name": "x" * 20_000_000}))
        with pytest.raises(MCPError, match="There is no tool"):
            await client.call_tool("teams.py:noisy", {"input": "not named at start-up"})


async def test_an_incomplete_run_says_why_and_a_retry_repeats_nothing(serving, folder, logged):
    async with serving(*targets("flaky", "partial")) as client:
        failed = await client.call_tool("flaky", {"input": "v1"})
        assert failed.is_error and "the mirror is down" in text(failed)
        assert failed.structured_content["status"] == "failed"

        degraded = await client.call_tool("partial", {"input": "v1"})
        assert not degraded.is_error
        assert "is degraded" in text(degraded) and "the mirror is down" in text(degraded)

        (folder / "v1").touch()
        mended = await client.call_tool("partial", {"run_id": degraded.structured_content["run"]})
    assert json.loads(text(mended)) == ["v1", "fetched"]
    assert logged() == ["built-v1"]


async def test_without_forms_only_the_command_line_answers(serving, stretto, teams, logged):
    shutil.copy(teams, "other.py")
    async with serving("teams.py:release") as client:
        waiting = await client.call_tool("release", {"input": "2.0"})
        run = waiting.structured_content["run"]
        assert not waiting.is_error and "Deploy 2.0?" in text(waiting)
        assert waiting.structured_content["questions"][0]["id"] == "q1"

        assert (await client.call_tool("release", {"run_id": run, "q1": True})).is_error
        changed = await client.call_tool("release", {"run_id": run, "input": "3.0"})
        assert "another input" in text(changed)
        still = await client.call_tool("release", {"run_id": run})
        assert still.structured_content["status"] == "waiting"

    command = re.search("with: stretto (answer .*)", text(waiting))[1].replace("VALUE", "yes")
    assert (await asyncio.to_thread(stretto, *shlex.split(command))).code == 0

    async with serving("other.py:release", "teams.py:release") as client:
        for name, foreign in [("other_release", run), ("teams_release", f"{run}x")]:
            assert (await client.call_tool(name, {"run_id": foreign, "input": "2.0"})).is_error
        done = await client.call_tool("teams_release", {"run_id": run, "input": "2.0"})
    assert text(done) == "deployed"
    assert logged() == ["built-2.0"]


@both_protocols
async def test_a_client_with_forms_asks_its_person(serving, logged, mode):
    answers, fields = [], []

    async def person(_, form):
        fields.append(form.requested_schema["properties"]["answer"]["type"])
        if (answer := answers.pop(0)) is None:
            return ElicitResult(action="decline")
        return ElicitResult(action="accept", content={"answer": answer})

    served = targets("release", "survey", "nag")
    async with serving(*served, mode=mode, elicitation_callback=person) as client:
        answers += ["there", 3, '{"name": "a"}']
        result = await client.call_tool("survey", {"input": ""})
        assert result.structured_content["output"] == ["there", 3, {"name": "a", "parts": []}]
        assert fields == ["string", "integer", "string"]

        answers += [None, "perhaps", False]
        declined = (await client.call_tool("release", {"input": "2.0"})).structured_content
        assert declined["status"] == "waiting"
        again = {"run_id": declined["run"]}
        assert "was not taken" in text(await client.call_tool("release", again))
        assert text(await client.call_tool("release", again)) == "held"
        assert logged() == ["built-2.0"]

        answers += [True] * 12
        run = (await client.call_tool("nag", {"input": 12})).structured_content["run"]
        assert text(await client.call_tool("nag", {"run_id": run})) == "12"


@both_protocols
async def test_calls_run_together_and_one_can_be_cancelled(serving, stretto, logged, until, mode):
    async with serving(*targets("meet", "stall"), mode=mode) as client:
        stalled = asyncio.create_task(client.call_tool("stall", {"input": "a"}))
        await until(logged)
        stalled.cancel()
        await until(lambda: statuses(stretto) == ["cancelled"])
        assert logged() == ["started-a", "cleaned-a"]

        met = await asyncio.gather(*(client.call_tool("meet", {"input": name}) for name in "abc"))
        assert list(map(text, met)) == ["a", "b", "c"]


@pytest.mark.parametrize("ending", ["closed input", "Ctrl-C"])
async def test_prints_miss_the_protocol_and_the_end_cancels_runs(
    teams, stretto, logged, until, ending
):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    hello["clientInfo"] = {"name": "test", "version": "1"}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "noisy", "arguments": {"input": "x"}}},
        {"id": 3, "method": "tools/call", "params": {"name": "stall", "arguments": {"input": "a"}}},
    ]
    command = [sys.executable, "-m", "stretto", "serve", "--mcp", *targets("noisy", "stall")]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as process:
        try:
            for message in messages:
                print(json.dumps({"jsonrpc": "2.0", **message}), file=process.stdin, flush=True)
            await until(lambda: logged() and "ok" in statuses(stretto))
            assert [json.loads(process.stdout.readline())["id"] for _ in "12"] == [1, 2]
            if ending == "Ctrl-C":
                process.send_signal(signal.SIGINT)
            else:
                process.stdin.close()
            assert process.wait(60) == 0
        finally:
            process.kill()
        out, err = process.stdout.read(), process.stderr.read()
    assert "noise" not in out and "Traceback" not in err
    assert err.count("noise") >= 5
    assert sorted(await asyncio.to_thread(statuses, stretto)) == ["cancelled", "ok"]
    assert logged() == ["started-a", "cleaned-a"]


async def test_the_review_reads_the_text_of_the_call_and_no_file(serving, server, folder, tmp_path):
    ServedReviewer(server)
    line = "eval(query)  # FLAG security critical"
    (folder / "app.py").write_text(f"{line}\n")
    diff = f"--- a/app.py\n+++ b/app.py\n@@ -1 +1 @@\n-run()\n+{line}\n"
    (folder / "ours.yaml").write_text("review: {agents: {security: {add: Mind the tenant.}}}")
    options = ["--model", "stand-in", "--base-url", server.url, "--config", "ours.yaml"]
    async with serving(*options) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == ["review"]
        for arguments, whole in [
            ({"text": diff}, False),
            ({"text": line, "filename": "app.py"}, True),
        ]:
            report = (await client.call_tool("review", arguments)).structured_content["output"]
            assert report["verdict"] != "APPROVE"
            assert {(f["file"], f["line"]) for f in report["findings"]} == {("app.py", 1)}
            assert ("ruff" in json.dumps(report["findings"])) is whole
        assert any("Mind the tenant." in seen.text for seen in server.seen)
        token = "ghp_" + "a1" * 18
        served = await client.call_tool("review", {"text": f"k: {token}", "filename": "a.yml"})
        assert served.structured_content["output"]["findings"][0]["quote"] == "k: [redacted]"
        assert not any(token in seen.text for seen in server.seen)
        stored = [file.read_bytes() for file in tmp_path.rglob("*.db*") if file.is_file()]
        assert stored
        assert not any(token.encode() in data for data in stored)
        assert "give its filename" in text(await client.call_tool("review", {"text": line}))
        assert "is empty" in text(await client.call_tool("review", {"text": " "}))


async def test_a_team_file_keeps_its_model_and_budget_under_the_options(
    serving, server, folder, monkeypatch
):
    monkeypatch.delenv("STRETTO_MODEL")
    monkeypatch.setenv("OLLAMA_BASE_URL", server.url)
    server.respond = lambda seen: completion(f"from {seen.body['model']}")
    agents = "agents: {writer: {instructions: Write.}}\nflow: writer\n"
    (folder / "rich.yaml").write_text(f"model: ollama:large\n{agents}")
    (folder / "poor.yaml").write_text(f"model: ollama:small\nbudget: {{calls: 0}}\n{agents}")
    async with serving("rich.yaml", "poor.yaml") as client:
        assert text(await client.call_tool("rich", {"input": "x"})) == "from large"
        assert "budget of 0" in text(await client.call_tool("poor", {"input": "x"}))
    async with serving("poor.yaml", "--model", "ollama:other", "--max-calls", "1") as client:
        assert text(await client.call_tool("poor", {"input": "x"})) == "from other"


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["--mcp", "gone.py:flow"], "gone.py cannot be read"),
        (["--mcp", "--max-calls=-1"], "must be 0 or more"),
        (["--mcp", "review", "--config", "ours.yaml"], "ours.yaml"),
        (["--mcp", "--store", "."], "store"),
    ],
)
def test_bad_usage_is_refused_at_start_up(stretto, arguments, reason):
    printed = stretto("serve", *arguments)
    assert (printed.code, printed.out) == (2, "")
    assert reason in printed.err


def test_a_missing_sdk_names_the_extra(stretto, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp_types", None)
    printed = stretto("serve", "--mcp")
    assert printed.code == 2 and "stretto[mcp]" in printed.err
