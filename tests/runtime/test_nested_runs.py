"""A run that a step starts, when the run around it is resumed."""

import asyncio
import sys
from collections import defaultdict
from pathlib import Path

import pytest

import stretto
from stretto import Agent, Model, Rejected, each, step
from stretto.testing import ScriptedModel
from tests.support.chat_server import DRIP, completion
from tests.support.steps import Probe, until

ROOT = Path(__file__).parents[2]
WORKER = Agent("worker", "Work.", max_tokens=1000)
ITEMS = list("abcde")


def nesting(flow, model, *, is_async=True):
    async def awaited(value: list[str]) -> object:
        async with stretto.Runtime(model=model) as runtime:
            return (await runtime.run(flow, value)).output

    def blocking(value: list[str]) -> object:
        return stretto.run(flow, value, model=model).output

    return step(awaited if is_async else blocking, name="outer")


def batch(url, is_async):
    model = Model("m", base_url=url, price=(0, 1000))
    return nesting(each(WORKER, limit=1), model, is_async=is_async)


@pytest.fixture
def model():
    return ScriptedModel({"worker": lambda request: request.messages[-1].text})


@pytest.mark.parametrize(("is_async", "limit"), [(True, "calls"), (False, "cost")])
async def test_a_kill_loses_neither_its_answers_nor_its_spend(server, is_async, limit):
    """Each reply costs $1, and the third is under way at the kill."""
    reply = completion("done", tokens=(1, 1000))
    server.script(reply, reply, DRIP, reply)
    program = f"""
from tests.runtime.test_nested_runs import *
stretto.run(batch("{server.url}", {is_async}), ITEMS, id="r", budget=stretto.Budget({limit}=4))
"""
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", program, cwd=ROOT)
    try:
        await until(lambda: len(server.seen) == 3)
    finally:
        process.kill()
        await process.wait()

    async with stretto.Runtime() as runtime:
        stopped = await runtime.resume(batch(server.url, is_async), "r")
        assert (stopped.status, len(server.seen)) == ("failed", 4)
        done = await runtime.resume(batch(server.url, is_async), "r", budget={limit: 6})

    assert (done.status, getattr(done.usage, limit)) == ("ok", 6)
    assert [seen.text[-1] for seen in server.seen] == list("abccde")


def test_a_step_that_failed_after_it_does_not_pay_for_it_again(model):
    inner, flaky = nesting(each(WORKER), model).function, Probe("flaky", failures=1).step

    @step
    async def outer(value: list[str]) -> object:
        return await flaky(await inner(value))

    results = [stretto.run(outer, ITEMS, id="r") for _ in range(2)]

    assert (results[1].output, len(model.requests)) == (ITEMS, 5)


def test_it_is_asked_again_if_its_step_rejected_the_answer():
    inner = nesting(WORKER, ScriptedModel({"worker": ["bad", "good"]})).function

    @step
    async def outer(value: list[str]) -> object:
        if (answer := await inner(value)) == "bad":
            raise Rejected("it is bad")
        return answer

    assert [stretto.run(outer, ITEMS, id="r").status for _ in range(2)] == ["failed", "ok"]


def test_it_starts_anew_if_its_agent_was_edited(model):
    flaky = Probe("flaky", failures=1).step
    for agent in (WORKER, Agent("worker", "Work harder.")):
        result = stretto.run(nesting(agent >> flaky, model), ITEMS, id="r")

    assert result.status == "ok" and "harder" in model.requests[-1].text


def test_no_order_of_retries_and_resumes_repeats_its_effect(model):
    paid = []
    before, after = Probe("before", failures=2).step, Probe("after", failures=2).step
    pay = step(lambda value: paid.append(value) or value, name="pay", effects=True)
    flow = nesting(before >> pay >> after, model).retry(1, delay=0)

    statuses = [stretto.run(flow, ITEMS, id="r").status for _ in range(3)]

    assert (statuses, paid) == (["failed", "failed", "ok"], [ITEMS])


@pytest.mark.parametrize("stop", ["question", "degraded", "failure"])
async def test_readers_get_its_text_once_when_it_is_resumed(model, stop):
    inner, flaky = nesting(each(WORKER), model).function, Probe("flaky", failures=1).step
    after = {"question": stretto.person("Go on?"), "degraded": flaky.optional(), "failure": flaky}

    @step
    async def outer(value: list[str]) -> object:
        return await after[stop](await inner(value))

    async def texts_of(run):
        texts = defaultdict(str)
        async for event in run.events():
            if event.kind in ("text", "discarded"):
                texts[event.key] = texts[event.key] + event.text if event.kind == "text" else ""
        return sorted(texts.values())

    async with stretto.Runtime() as runtime:
        for question in (await runtime.run(outer, ITEMS, id="r")).questions:
            await runtime.answer("r", question.id, "yes")
        run = await runtime.reopen(outer, "r")

        assert [await texts_of(run), await texts_of(run)] == [ITEMS, ITEMS]
