"""A review is the same review, whichever way it came in."""

import asyncio
import os
import sys

import pytest
from mcp import Client, StdioServerParameters

from stretto.cli.serve import load_teams
from stretto.cluster import Fleet, Worker
from tests.support.reviewer import ServedReviewer, command
from tests.support.site import Site
from tests.support.watchdog import watched

TOKEN = "ghp_" + "Fake" * 8 + "0003"
CONFIG = "review:\n  ignore: [old.js]\n  agents: {security: {add: Mind the cookies.}}\n"
DIFF = "".join(
    f"diff --git a/{name} b/{name}\n--- /dev/null\n+++ b/{name}\n@@ -0,0 +1 @@\n+{line}\n"
    for name, line in {
        "app.js": "run(text); // FLAG security high",
        "keys.js": f'const token = "{TOKEN}";',
        "old.js": "old(); // FLAG logic high",
        "draft.js": "draft(); // FLAG logic high",
    }.items()
)
REQUEST = {"text": DIFF, "context": "It adds a login.", "ignore": ["draft.js"]}

watchdog = pytest.fixture(watched, autouse=True)


async def test_the_command_line_the_api_mcp_and_a_fleet_agree(
    folder, store, server, temporal_address, capsys, monkeypatch
):
    ServedReviewer(server)
    monkeypatch.setenv("STRETTO_BASE_URL", server.url)
    monkeypatch.setenv("STRETTO_MODEL", "stand-in")
    (config := folder / "settings.yaml").write_text(CONFIG)
    (folder / "change.diff").write_text(DIFF)
    review = "review change.diff --config settings.yaml --ignore draft.js --format json".split()
    fleet = Fleet(temporal_address, queue=f"ways-{os.getpid()}")

    async def command_line(*more):
        arguments = *review, "--context", REQUEST["context"], *more
        return (await asyncio.to_thread(command(capsys), *arguments)).json

    async def api():
        with Site(*load_teams(["review"], None, config=config)) as site:
            return site.until(site.start("review", REQUEST), "ok")["output"]

    async def mcp():
        words = ["-m", "stretto", "serve", "--mcp", "--config", "settings.yaml"]
        program = StdioServerParameters(command=sys.executable, args=words, env=dict(os.environ))
        async with Client(program) as client:
            return (await client.call_tool("review", REQUEST)).structured_content["output"]

    async def on_a_fleet():
        async with Worker(fleet, load_teams(["review"], None)):
            return await command_line("--temporal", fleet.address, "--queue", fleet.queue)

    seen = []
    for way in (command_line, api, mcp, on_a_fleet):
        server.seen.clear()
        report = await way()
        findings = [(f["file"], f["message"], f["fingerprint"]) for f in report["findings"]]
        seen.append((report["verdict"], findings, sorted(each.text for each in server.seen)))

    assert seen == [seen[0]] * 4
    _, findings, requests = seen[0]
    assert {file for file, *_ in findings} == {"app.js", "keys.js"}
    sent = "".join(requests)
    assert "Mind the cookies." in sent and "It adds a login." in sent and TOKEN not in sent
