"""A notebook runs each cell as a task of its own, and shows the repr of its last value."""

import asyncio

import pytest

from stretto import Runtime, UsageError, step


@step
def echo(value: object) -> object:
    return value


async def test_a_runtime_is_kept_across_tasks():
    cell = asyncio.create_task
    runtime = await cell(Runtime().open())
    assert await cell(runtime.open()) is runtime
    run = await cell(runtime.start(echo, "one"))
    assert (await cell(run.result())).output == "one"
    await cell(runtime.close())
    await cell(runtime.close())
    with pytest.raises(UsageError, match=r"await Runtime\(\)\.open\(\)"):
        await runtime.run(echo, "two")


def test_a_runtime_does_not_outlive_its_event_loop():
    runtime = asyncio.run(Runtime(store=":memory:").open())
    with pytest.raises(UsageError, match="event loop that opened this runtime has ended"):
        asyncio.run(runtime.run(echo, "one"))
    asyncio.run(runtime.store.call(runtime.store.db.close))


async def test_a_results_repr_shows_the_start_of_its_output():
    async with Runtime() as runtime:
        short = await runtime.run(echo, {"answer": 42}, id="a")
        long = await runtime.run(echo, [["word " * 1000] * 20] * 20)
    assert repr(short).startswith("Result(id='a', status='ok', output={'answer': 42}, usage=")
    assert "output=[['word word" in repr(long)
    assert len(repr(long)) < 1300
