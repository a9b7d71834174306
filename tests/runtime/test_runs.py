"""Starting, following, reading and resuming runs through `Runtime`."""

import asyncio

import pytest
from pydantic import BaseModel

import stretto
from stretto import Agent, Budget, Model, RunRefused, Runtime, Team, UsageError, ask, each, step
from stretto.testing import ScriptedModel
from tests.support.chat_server import completion
from tests.support.steps import FOREVER, Probe, broken, until


class Order(BaseModel):
    number: int


@step
def parse(text: str) -> Order:
    return Order(number=int(text))


@step
async def approve(order: Order) -> bool:
    return await ask(f"Ship {order.number}?", bool)


writer = Agent("writer", "Write.")
after_asking = parse >> approve >> writer


@pytest.fixture
async def runtime():
    async with Runtime(model=ScriptedModel({"writer": lambda _: "by the default"})) as runtime:
        yield runtime


async def test_start_gives_a_stored_run_without_waiting_and_cancel_stops_it(runtime):
    run = await runtime.start(Probe("slow", seconds=FOREVER).step, 1)
    assert (await runtime.get(run.id)).status == "running"
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(run.result(), 0.01)
    assert (await runtime.get(run.id)).status == "running"
    assert await run.cancel() == (await run.result()).status == "cancelled"


async def test_start_itself_raises_a_refusal(runtime):
    await runtime.run(parse, "1", id="r")
    with pytest.raises(RunRefused, match="another input"):
        await runtime.start(parse, "2", id="r")


async def test_events_tell_of_steps_and_questions_from_the_beginning(runtime):
    run = await runtime.start(parse >> approve, "7")
    live = [event async for event in run.events()]
    assert [(e.kind, e.step, e.output or e.text) for e in live] == [
        ("started", "parse", ""),
        ("ended", "parse", Order(number=7)),
        ("started", "approve", ""),
        ("question", "approve", "Ship 7?"),
    ]
    assert [event async for event in run.events()] == live


async def test_a_reader_of_events_can_answer_and_the_run_goes_on(runtime):
    run = await runtime.start(stretto.parallel(parse >> approve, Probe("p", seconds=1).step), "7")
    async for event in run.events():
        if event.kind == "question":
            await runtime.answer(run.id, event.question.id, True)
    assert (await run.result()).output == (True, "7")


async def test_a_failed_step_ends_with_its_reason(runtime):
    *_, ended = [event async for event in (await runtime.start(broken(), 1)).events()]
    assert (ended.status, ended.text) == ("failed", "RuntimeError: broken broke")


async def test_another_runtime_reads_runs_and_questions_and_resumes(runtime):
    await runtime.run(parse, "1", id="done")
    await runtime.run(parse >> approve, "2", id="parked")
    async with Runtime() as other:
        assert [run.id for run in await other.runs()] == ["parked", "done"]
        assert [run.id for run in await other.runs(status="waiting")] == ["parked"]
        done = await other.get("done")
        assert (done.input, done.output, done.questions) == ("1", {"number": 1}, [])
        (question,) = await other.questions()
        assert await other.questions("done") == []
        await other.answer(question.run_id, question.id, True)
        assert (await other.resume(parse >> approve, question.run_id)).output is True
        with pytest.raises(UsageError, match="no run"):
            await other.get("other")


async def test_the_model_belongs_to_the_run(runtime):
    own = ScriptedModel({"writer": lambda _: "by its own"}, name="own")
    results = await asyncio.gather(runtime.run(writer, "x", model=own), runtime.run(writer, "x"))
    assert [result.output for result in results] == ["by its own", "by the default"]

    await runtime.run(after_asking, "1", id="r", model=own)
    await runtime.answer("r", "q1", True)
    async with Runtime() as other:
        with pytest.raises(RunRefused, match="Resume it with model="):
            await other.resume(after_asking, "r")
    assert (await runtime.resume(after_asking, "r")).output == "by its own"


async def test_another_process_resumes_on_the_runs_model_and_never_finds_its_key(
    runtime, server, store
):
    server.respond = lambda _: completion("by the server")
    model = Model("m", base_url=server.url, api_key="the-secret-key")
    await runtime.run(after_asking, "1", id="r", model=model)
    await runtime.answer("r", "q1", True)
    async with Runtime() as other:
        store.chmod(0o666)
        with pytest.raises(RunRefused, match="Resume it with model="):
            await other.resume(after_asking, "r")
        store.chmod(0o600)
        assert (await other.resume(after_asking, "r")).output == "by the server"
    assert not any(
        b"the-secret-key" in file.read_bytes()
        for file in store.parent.glob("*.db*")
        if file.is_file()
    )


async def test_a_teams_budget_applies_and_a_mapping_changes_only_what_it_names(runtime):
    team = Team("writing", each(writer, limit=1), budget=Budget(calls=2, tokens=10**6))
    assert (await runtime.run(team, list("abcd"), id="r", budget={"seconds": 60})).usage.calls == 2
    assert (await runtime.resume(team, "r", budget={"calls": 3})).usage.calls == 3
    assert (await runtime.get("r")).spec.budget == Budget(seconds=60, calls=3, tokens=10**6)
    with pytest.raises(UsageError, match="Give the budget as"):
        await runtime.resume(team, "r", budget={"dollars": 3})


async def test_runs_past_max_runs_wait_in_order_and_can_be_cancelled():
    slow = Probe("slow", seconds=FOREVER)
    async with Runtime(max_runs=1) as runtime:
        first, second, third = [await runtime.start(slow.step, n) for n in range(3)]
        assert runtime.queued == {second.id, third.id}
        assert await second.cancel() == await first.cancel() == "cancelled"
        await until(lambda: slow.calls == [0, 2])


async def test_recover_reopens_only_what_nobody_wanted_stopped():
    started, is_stuck = [], True

    @step
    async def work(name: str) -> str:
        started.append(name)
        if name == "failed":
            raise ValueError(name)
        if name in ("answered", "unanswered"):
            return await ask("What?", str)
        await asyncio.sleep(FOREVER if is_stuck else 0)
        return name

    async with Runtime() as runtime:
        for name in ("failed", "answered", "unanswered"):
            await runtime.run(work, name, id=name)
        await runtime.answer("answered", "q1", "That.")
        runs = {n: await runtime.start(work, n, id=n) for n in ("crashed", "cancelled", "closed")}
        await until(lambda: len(started) == 6)
        await runs["cancelled"].cancel()
        runs["crashed"].suspend()

    async with Runtime() as runtime:
        is_stuck = False
        assert await runtime.recover(writer) == []
        outputs = [(await run.result()).output for run in await runtime.recover(work)]
        assert outputs == ["That.", "crashed", "closed"]
        assert await runtime.recover(work) == []


async def test_recover_logs_a_run_that_is_refused_and_goes_on(caplog):
    model = ScriptedModel({"writer": lambda _: "Written."})

    @step
    async def question(_: str) -> bool:
        return await ask("Go?", bool)

    async with Runtime(model=model) as runtime:
        await runtime.run(writer >> question, "a", id="r")
        await runtime.answer("r", "q1", True)
        changed = Agent("writer", "Write better.") >> question
        assert await runtime.recover(changed) == [] and "accept_changes" in caplog.text
        [run] = await runtime.recover(changed, accept_changes=True)
        assert (await run.result()).output is True


async def test_follow_watches_another_runtimes_run_and_says_when_its_process_is_gone():
    go = asyncio.Event()

    @step
    async def wait(name: str) -> str:
        await (go.wait() if name == "ends" else asyncio.sleep(FOREVER))
        return name

    async with Runtime() as owner, Runtime() as reader:
        runs = [await owner.start(wait, name, id=name) for name in ("ends", "dies")]
        ends, dies = [await reader.follow(wait, run.id) for run in runs]
        kinds = [go.set() or event.kind async for event in ends.events()]
        assert (kinds, (await ends.result()).output) == (["started", "ended"], "ends")
        runs[1].suspend()
        assert (await dies.result()).status == "interrupted"


async def test_recover_leaves_what_was_cancelled_after_a_shutdown_or_ended_meanwhile():
    started, is_stuck = [], True

    @step
    async def work(name: str) -> str:
        started.append(name)
        await asyncio.sleep(FOREVER if is_stuck else 0)
        if name == "fails":
            raise ValueError(name)
        return name

    async with Runtime() as runtime:
        for name in ("unwanted", "first", "fails"):
            await runtime.start(work, name, id=name)
        await until(lambda: len(started) == 3)

    async with Runtime() as runtime, Runtime() as other:
        is_stuck, started[:], stopped = False, [], runtime.store.overview.stopped
        await runtime.cancel("unwanted")
        listed = await runtime.store.call(stopped, "work")
        await other.resume(work, "fails")  # Between the listing and the reopening.
        runtime.store.overview.stopped = lambda _: ["deleted", *listed]
        for run in await runtime.recover(work):
            await run.result()
        assert started == ["fails", "first"]


async def test_follow_does_not_hang_on_an_answered_run_that_nobody_resumes():
    @step
    async def question(_: str) -> bool:
        return await ask("Go?", bool)

    async with Runtime() as runtime, asyncio.timeout(5):
        await runtime.run(question, "a", id="r")
        await runtime.answer("r", "q1", True)
        result = await (await runtime.follow(question, "r")).result()
        assert (result.status, result.questions) == ("waiting", [])
