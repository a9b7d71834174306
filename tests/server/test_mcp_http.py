"""The official client, against the real server's /mcp."""

import asyncio
import sys
import threading
from contextlib import asynccontextmanager, nullcontext

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import ElicitResult

from stretto import Agent, McpServer, Runtime, ask, context, step
from stretto.cluster import Fleet, Worker
from stretto.testing import ScriptedModel, call
from tests.support.site import Site, eventually

both_protocols = pytest.mark.parametrize("mode", ["auto", "legacy"])
KEYED = {"stretto/idempotencyKey": "order-7"}


@step
async def release(version: str) -> str:
    return "deployed" if await ask(f"Deploy {version}?", bool) else "held"


class Payments:
    def __init__(self):
        self.begun, self.may_end = [], threading.Event()

        @step(effects=True)
        async def pay(order: str) -> str:
            self.begun.append(order)
            while not self.may_end.is_set():
                await asyncio.sleep(0.01)
            return "paid"

        self.pay = pay


def bearer(site):
    return {"Authorization": f"Bearer {site.token}"}


@asynccontextmanager
async def client_of(site, **options):
    async with httpx2.AsyncClient(headers=bearer(site), timeout=60, trust_env=False) as http:
        transport = streamable_http_client(f"{site.url}/mcp", http_client=http)
        async with Client(transport, **options) as client:
            yield client


@both_protocols
async def test_a_team_is_a_tool_whose_question_is_a_form(mode):
    async def person(*_):
        return ElicitResult(action="accept", content={"answer": True})

    with Site(release) as site:
        async with client_of(site, mode=mode, elicitation_callback=person) as client:
            assert [tool.name for tool in (await client.list_tools()).tools] == ["release"]
            result = (await client.call_tool("release", {"input": "2.0"})).structured_content
            assert (await client.call_tool("release", {"input": 2})).is_error
        assert result["output"] == site.read(result["run"])["output"] == "deployed"


async def test_an_answer_in_the_dashboard_continues_the_run_after_a_restart():
    with Site(release) as site:
        async with client_of(site) as client:
            run = (await client.call_tool("release", {"input": "2.0"})).structured_content["run"]
    with Site(release) as site:
        site.post(
            f"/api/v1/runs/{run}/questions/q1/answer", json={"value": True}
        ).raise_for_status()
        site.until(run, "ok")
        async with client_of(site) as client:
            assert (await client.call_tool("release", {"run_id": run})).content[
                0
            ].text == "deployed"


@both_protocols
async def test_a_run_outlasts_its_client_and_the_same_key_joins_it(mode):
    payments = Payments()
    with Site(payments.pay, max_runs=1, max_queued=0) as site:
        async with client_of(site, mode=mode) as client:
            first = asyncio.create_task(client.call_tool("pay", {"input": "7"}, meta=KEYED))
            await asyncio.to_thread(eventually, lambda: payments.begun)
            first.cancel()
        async with client_of(site, mode=mode) as client:
            other = await client.call_tool("pay", {"input": "8"})
            assert other.is_error and "under way or queued" in other.content[0].text
            changed = await client.call_tool("pay", {"input": "9"}, meta=KEYED)
            assert changed.is_error and "another input" in changed.content[0].text
            asyncio.get_running_loop().call_later(0.1, payments.may_end.set)
            for _ in range(2):
                again = await client.call_tool("pay", {"input": "7"}, meta=KEYED)
                assert again.content[0].text == "paid"
    assert payments.begun == ["7"]


async def test_an_agent_calls_a_served_team_anew_in_each_run():
    (payments := Payments()).may_end.set()
    model = ScriptedModel({"a": [call("pay", input="7"), "done"] * 2})
    with Site(payments.pay) as site:
        agent = Agent("a", "Pay.", tools=[McpServer(url=f"{site.url}/mcp", headers=bearer(site))])
        async with Runtime(model=model) as runtime:
            assert [(await runtime.run(agent, "go")).status for _ in range(2)] == ["ok", "ok"]
    assert payments.begun == ["7", "7"]


@step
async def greet(text: str) -> str:
    return f"{text}, {context().deps(dict)['name']}" if await ask("Greet?", bool) else ""


@pytest.mark.parametrize("on_a_fleet", [False, True])
async def test_a_call_gives_deps_and_a_conversation_beside_its_arguments(
    request, tmp_path, on_a_fleet
):
    async def person(*_):
        return ElicitResult(action="accept", content={"answer": True})

    async def send(name, **arguments):
        meta = {"stretto/deps": {"name": name}, "stretto/conversation": "c"}
        return await client.call_tool("greet", arguments, meta=meta)

    store = tmp_path / "runs.db"
    fleet = Fleet(request.getfixturevalue("temporal_address"), queue="mcp") if on_a_fleet else None
    with Site(greet, store=store, fleet=fleet) as site:
        teams = list(site.service.teams.values())
        async with (
            Worker(fleet, teams, store=store) if fleet else nullcontext(),
            client_of(site, elicitation_callback=person) as client,
        ):
            first = (await send("ann", input="Hi")).structured_content
            assert first["output"] == "Hi, ann"
            assert "belongs to other deps" in (await send("bob", input="Hi")).content[0].text
            assert "other deps" in (await send("bob", run_id=first["run"])).content[0].text
        start = {"team": "greet", "input": "Hi", "deps": {"name": "bob"}, "conversation": "c"}
        assert site.post("/api/v1/runs", json=start).status_code == 409


def test_the_guard_stands_before_it_and_a_missing_sdk_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp_types", None)
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    with Site(release) as site:
        for headers, status in [
            ({"Authorization": "Bearer wrong"}, 401),
            ({"Origin": "http://127.0.0.1:1"}, 403),
            ({"Host": "rebound.test"}, 403),
        ]:
            assert site.post("/mcp", json=request, headers=headers).status_code == status
        assert "stretto[mcp]" in site.post("/mcp", json=request).json()["detail"]
