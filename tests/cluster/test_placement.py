"""Agents on a queue of their own: one worker has the runs, and another the queue `gpu`."""

import asyncio
import sys
import threading
import time
from pathlib import Path

import pytest

import stretto
from stretto import Agent, Budget, File, Runtime, Status, UsageError
from stretto.cluster import Fleet
from stretto.core.files import as_input
from stretto.teamfile.load import compile_team
from stretto.testing import ScriptedModel
from tests.support import placed_teams as teams
from tests.support.chat_server import (
    DONE,
    DRIP,
    ChatServer,
    chunk,
    completion,
    error,
    stream,
    tool_calls,
)
from tests.support.fleet_teams import until
from tests.support.servers import Tethered
from tests.support.texts import read, written


class Workers:
    def __init__(self, address, store, server):
        self.address, self.store, self.server, self.by_queue = address, store, server, {}

    def start(self, queue):
        arguments = [self.address, str(self.store), queue, self.server.url]
        command = [sys.executable, "-m", teams.__name__, *arguments]
        self.by_queue[queue] = Tethered(command, cwd=Path(__file__).parents[2])

    def replace(self, queue):
        self.by_queue[queue].kill()
        self.by_queue[queue].end()
        self.start(queue)


@pytest.fixture(scope="module")
def workers(temporal_server, tmp_path_factory):
    with ChatServer() as server:
        store = tmp_path_factory.mktemp("placed") / "runs.db"
        workers = Workers(temporal_server.address, store, server)
        try:
            workers.start("default")
            workers.start("gpu")
            yield workers
        finally:
            for process in workers.by_queue.values():
                process.end()


@pytest.fixture
def server(workers):
    workers.server.seen.clear()
    workers.server.hung_up.clear()
    workers.server.script(completion("fine"))
    return workers.server


@pytest.fixture
async def rt(workers, server):
    fleet, model = Fleet(workers.address), teams.model_at(server.url)
    async with Runtime(store=workers.store, fleet=fleet, model=model) as runtime:
        yield runtime


def askers(server):
    return [seen.headers["authorization"].removeprefix("Bearer ") for seen in server.seen]


async def calls_left(rt):
    return (await rt.store.call(rt.store.db.one, "SELECT count(*) FROM placed_calls"))[0]


async def test_the_queue_calls_the_model_and_the_run_keeps_the_conversation(rt, server):
    server.script(tool_calls(("look_up", '{"word": "合同"}')), completion({"go": True}))
    waiting = await rt.run(teams.judge, "发布？")
    await rt.answer(waiting.id, waiting.questions[0].id, True)
    result = await rt.run(teams.judge, "发布？", id=waiting.id)

    assert (result.output.go, result.usage.calls, result.usage.tokens) == (True, 2, 30)
    assert askers(server) == ["gpu", "gpu"]
    call, returned = server.seen[1].body["messages"][-2:]
    assert (call["tool_calls"][0]["id"], returned["tool_call_id"]) == ("id0", "id0")
    assert returned["content"] == "合同: 找到了"
    steps = (await rt.store.history(result.id)).steps.values()
    assert [step.start.kind for step in steps].count("turn") == 2
    assert [run.id for run in await rt.store.runs(10)] == [result.id]


async def test_a_file_and_an_edited_call_pass_between_workers(rt, server):
    photo = File(b"\x89PNG\r\n\x1a\n" + bytes(999))
    server.script(tool_calls(("look_up", '{"word": "a"}')), completion({"go": True}))
    waiting = await rt.run(teams.judge, [photo])
    await rt.answer(waiting.id, "q1", {"approved": True, "arguments": {"word": "b"}})

    assert (await rt.resume(teams.judge, waiting.id)).output.go
    _, asked, _, returned = server.seen[1].body["messages"]
    assert asked["content"][1]["image_url"]["url"].endswith(as_input(photo)["data"])
    assert returned["content"].endswith("b: 找到了")


async def test_a_file_that_a_queues_model_refuses_does_not_end_the_conversation(rt, server):
    refusal = error(400, "This model does not support image input")
    server.script(refusal, refusal, completion("fine"))
    photo = File(b"\x89PNG\r\n\x1a\n" + bytes(999))
    assert (await rt.run(teams.chat, [photo], conversation="c")).status is Status.FAILED
    assert (await rt.run(teams.chat, "Never mind", conversation="c")).output == "fine"


async def test_cached_tokens_on_a_queue_are_counted(rt, server):
    reply = completion("fine")
    reply.body["usage"]["prompt_tokens_details"] = {"cached_tokens": 8}
    server.script(reply)
    assert (await rt.run(teams.writer, "x")).usage.cached_tokens == 8


async def test_a_call_needs_no_slot_that_its_run_holds(rt):
    assert (await rt.run(teams.homely, "x")).output == "fine"


async def test_reuse_and_the_budget_hold(rt, server):
    first = await rt.run(teams.writer, "x")
    again = await rt.run(teams.writer, "x", reuse=first.id)
    assert (again.output, again.usage.reused_calls, len(server.seen)) == ("fine", 1, 1)
    short = await rt.run(teams.many, list("abcdef"), budget=Budget(calls=2))
    assert (short.status, short.usage.calls, len(server.seen)) == (Status.FAILED, 2, 3)


async def test_a_limit_holds_at_the_model_server(rt, server):
    inside, counts = [], []

    def respond(seen):
        inside.append(None)
        counts.append(len(inside))
        time.sleep(0.15)
        inside.pop()
        return completion("fine")

    server.respond = respond
    assert (await rt.run(teams.many, list("abcdefg"))).output == ["fine"] * 7
    assert 1 < max(counts) <= 3


async def test_a_failure_is_the_steps_and_a_resume_asks_again(rt, server):
    server.script(error(400, "no such thing"), completion("mended"))
    failed = await rt.run(teams.writer, "x")
    assert (failed.status, failed.problems[0].step) == (Status.FAILED, "writer")
    assert "no such thing" in failed.problems[0].reason
    assert (await rt.run(teams.writer, "x", id=failed.id)).output == "mended"


@pytest.mark.parametrize("how", ["race", "timeout", "cancel"])
async def test_stopping_a_call_closes_its_request(rt, server, tmp_path, how):
    server.script(DRIP)
    flow = {"race": teams.raced, "timeout": teams.hurried, "cancel": teams.writer}[how]
    running = asyncio.create_task(rt.run(flow, str(tmp_path / "go"), id=how))
    await until(lambda: server.seen)
    (tmp_path / "go").touch()
    if how == "cancel":
        await rt.cancel(how)
    ends = {"race": Status.OK, "timeout": Status.FAILED, "cancel": Status.CANCELLED}
    assert (await running).status is ends[how]
    await until(server.hung_up.is_set)
    assert await calls_left(rt) == 0


@pytest.mark.parametrize(
    ("flow", "reason"),
    [(teams.drifting, "another version of drifting"), (teams.improvised, "no agent 'stranger'")],
)
async def test_a_worker_refuses_an_agent_that_it_does_not_have(rt, server, flow, reason):
    assert reason in (await rt.run(flow, "x")).problems[0].reason
    assert not server.seen


async def test_a_successor_waits_for_the_call_in_flight(rt, server, workers):
    released = threading.Event()
    server.respond = lambda _: released.wait(60) and completion("once")
    running = asyncio.create_task(rt.run(teams.writer, "x", id="orphan"))
    await until(lambda: server.seen)
    await asyncio.to_thread(workers.replace, "default")

    async def turns_begun():
        return sum(getattr(e, "kind", "") == "turn" for _, e in await rt.store.events("orphan"))

    async with asyncio.timeout(60):
        while await turns_begun() < 2:
            await asyncio.sleep(0.05)
    released.set()
    result = await running
    assert (result.output, result.usage.calls, len(server.seen)) == ("once", 1, 1)


def test_without_a_fleet_a_queue_changes_nothing(folder):
    (folder / "team.yaml").write_text(
        "agents:\n  writer: {instructions: Write., queue: gpu}\nflow: writer\n"
    )
    placed = compile_team(folder / "team.yaml", starts_servers=False).agents["writer"]
    model = ScriptedModel({"writer": ["once"]})
    assert placed.card.queue == "gpu"
    for agent in (placed, Agent("writer", "Write.")):
        assert stretto.run(agent, "x", id="same", model=model).output == "once"


@pytest.mark.parametrize("queue", ["", " gpu", "a\nb", "q" * 101])
def test_a_queue_needs_a_name(queue):
    with pytest.raises(UsageError, match="The queue of writer must be a name"):
        Agent("writer", "Write.", queue=queue)


async def test_a_placed_fan_out_reserves_its_tokens_and_pays_for_what_it_abandons(rt, server):
    server.script(completion("fine", tokens=(10, 9990)))
    wide = await rt.run(teams.many, list("abcdefghijkl"), budget=Budget(tokens=30_000))
    assert (wide.status, len(server.seen)) == (Status.FAILED, 3)
    server.script(DRIP)
    assert (await rt.run(teams.hurried, "x")).usage.tokens > 1000


@pytest.mark.parametrize("agent", [teams.local, teams.writer], ids=["in the run", "placed"])
async def test_a_reader_in_another_process_gets_text_while_it_is_written(rt, server, agent):
    one, two = threading.Event(), threading.Event()
    server.script(stream(chunk("Half"), one), stream(chunk("Wh"), two, chunk("ole", "stop"), DONE))
    run = await rt.start(agent, "x")
    assert written(await read(run, one, two)) == [
        *(("text", "Half"), ("discarded", "Half"), ("text", "Wh"), ("text", "ole")),
    ]
    while await rt.store.call(rt.store.overview.drafts, run.id):
        await asyncio.sleep(0.02)
