import asyncio
import itertools
import os
import subprocess
import sys

import pytest

import stretto
from stretto import RunRefused, Runtime, each, parallel, step
from tests.support.steps import FOREVER, Probe, interrupt


class Gate:
    """A step that hangs until it is opened."""

    def __init__(self):
        self.reached, self.is_open = False, False

        async def gate(value: object) -> object:
            self.reached = True
            await asyncio.sleep(0 if self.is_open else FOREVER)
            return value

        self.step = step(gate)

    async def stop_and_resume(self, flow, value):
        async with Runtime() as runtime:
            await interrupt(runtime, flow, value, "r", lambda: self.reached)
        self.is_open = True
        async with Runtime() as runtime:
            return await runtime.run(flow, value, id="r")


def test_resuming_an_ok_run_gives_its_result():
    work = Probe("work", lambda n: n + 1)
    results = [stretto.run(each(work.step), [1, 2], id="r") for _ in range(2)]
    assert results[0] == results[1]
    assert work.calls == [1, 2]


def test_the_same_id_with_another_input_is_refused():
    stretto.run(Probe("work").step, 1, id="r")
    with pytest.raises(RunRefused, match="another input"):
        stretto.run(Probe("work").step, 2, id="r")


def test_an_ok_run_does_not_grow_new_steps():
    first, second = Probe("first"), Probe("second")
    stretto.run(first.step >> first.step, 1, id="r")
    with pytest.raises(RunRefused, match="finished without the step second"):
        stretto.run(first.step >> second.step, 1, id="r")
    assert second.calls == []


def test_resuming_a_failed_run_retries_only_what_failed():
    first, flaky, last = Probe("first"), Probe("flaky", failures=1), Probe("last")
    flow = first.step >> flaky.step >> last.step
    assert stretto.run(flow, 1, id="r").status == "failed"
    result = stretto.run(flow, 1, id="r")
    assert (result.status, result.problems) == ("ok", [])
    assert [len(probe.calls) for probe in (first, flaky, last)] == [1, 2, 1]


def test_resuming_a_degraded_run_recomputes_what_depended_on_the_failure():
    steady, flaky, join = Probe("steady"), Probe("flaky", failures=1), Probe("join", repr)

    @step
    async def flow(value: int) -> str:
        return await (parallel(steady.step, flaky.step.optional()) >> join.step)(value)

    assert "Failed" in stretto.run(flow, 1, id="r").output
    result = stretto.run(flow, 1, id="r")
    assert (result.status, result.output, result.problems) == ("ok", "(1, 1)", [])
    assert [len(probe.calls) for probe in (steady, flaky, join)] == [1, 2, 2]


def test_a_recovered_failure_is_not_retried_with_the_rest():
    recovers, flaky = Probe("recovers", failures=1), Probe("flaky", failures=1)
    flow = recovers.step.retry(1) >> flaky.step
    stretto.run(flow, 1, id="r")
    assert stretto.run(flow, 1, id="r").status == "ok"
    assert len(recovers.calls) == 2


async def test_an_interrupted_run_replays_its_timeouts_and_tolerated_failures():
    slow, flaky, gate = Probe("slow", seconds=FOREVER), Probe("flaky", failures=1), Gate()
    flow = parallel(slow.step.timeout(0.02).optional(), flaky.step.optional()) >> gate.step
    result = await gate.stop_and_resume(flow, 1)
    assert result.status == "degraded"
    assert sorted(p.step for p in result.problems) == ["flaky", "slow"]
    assert (len(slow.calls), len(flaky.calls)) == (1, 1)


async def test_concurrent_branches_keep_their_own_results_whatever_the_order():
    tag, gate, delays = Probe("tag", lambda text: text + "!"), Gate(), {"a": 0.05, "b": 0}

    async def branch(name):
        await asyncio.sleep(delays[name])
        return await tag.step(await tag.step(name))

    @step
    async def flow(_: object) -> list[str]:
        outputs = await asyncio.gather(branch("a"), branch("b"))
        delays.update(a=0, b=0.05)
        return await gate.step(outputs)

    assert (await gate.stop_and_resume(flow, None)).output == ["a!!", "b!!"]
    assert len(tag.calls) == 4


async def test_the_same_call_twice_keeps_both_results():
    sample, gate = Probe("sample", lambda _: len(sample.calls)), Gate()

    @step
    async def flow(value: int) -> list[int]:
        return await gate.step([await sample.step(value), await sample.step(value)])

    assert (await gate.stop_and_resume(flow, 0)).output == [1, 2]


@pytest.mark.parametrize("stopped_by", ["interruption", "failure"])
async def test_a_flow_that_reads_a_clock_is_told_so(stopped_by):
    clock, paid, gate, flaky = itertools.count(), Probe("paid"), Gate(), Probe("x", failures=1)

    @step
    async def flow(value: int) -> int:
        await paid.step(next(clock))
        return await (gate.step if stopped_by == "interruption" else flaky.step)(value)

    if stopped_by == "interruption":
        result = await gate.stop_and_resume(flow, 0)
    else:
        async with Runtime() as runtime:
            await runtime.run(flow, 0, id="r")
            result = await runtime.run(flow, 0, id="r")
    (problem,) = result.problems
    assert (problem.step, problem.kind) == ("flow", "warning")
    assert "no longer asked for 1 finished step(s): paid" in problem.reason


def test_sets_and_dicts_hash_alike_under_any_hash_seed():
    program = (
        "import pydantic, stretto\n"
        "class Box(pydantic.BaseModel):\n"
        "    tags: frozenset[str]\n"
        "tags = set('abcdefghijklmnop')\n"
        "value = [tags, {tag: 1 for tag in tags}, Box(tags=tags)]\n"
        "print(stretto.run(stretto.step(lambda _: print('ran')), value, id='r').status)"
    )
    printed = [
        subprocess.check_output(
            [sys.executable, "-c", program], env=os.environ | {"PYTHONHASHSEED": seed}, text=True
        )
        for seed in "12"
    ]
    assert printed == ["ran\nok\n", "ok\n"]


async def test_closing_the_runtime_cancels_its_runs():
    gate = Gate()
    async with Runtime() as runtime:
        task = asyncio.create_task(runtime.run(gate.step, 1, id="r"))
        while not gate.reached:
            await asyncio.sleep(0.005)
    await asyncio.wait([task])
    assert task.cancelled()
    assert asyncio.all_tasks() == {asyncio.current_task()}
