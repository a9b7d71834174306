"""Small steps that count their calls, and a view of what a run stored."""

import asyncio

from stretto import step
from stretto.store.store import Store


class Probe:
    """A step that gives `output(value)`, after failing `failures` times."""

    def __init__(self, name, output=lambda value: value, *, failures=0, seconds=0):
        self.calls, self.cancelled = [], 0

        async def body(value: object) -> object:
            self.calls.append(value)
            try:
                await asyncio.sleep(seconds)
            except asyncio.CancelledError:
                self.cancelled += 1
                raise
            if len(self.calls) <= failures:
                raise RuntimeError(f"{name} broke")
            return output(value)

        self.step = step(body, name=name)


ALWAYS = FOREVER = 10**6


def broken(name="broken", seconds=0):
    return Probe(name, failures=ALWAYS, seconds=seconds).step


def history_of(run_id):
    async def read():
        async with Store() as store:
            return await store.history(run_id)

    return asyncio.run(read())


def records_of(result, kinds=("function", "agent")):
    """By title."""
    steps = history_of(result.id).steps.values()
    return {record.start.title: record for record in steps if record.start.kind in kinds}


def statuses_of(result):
    return {title: record.status for title, record in records_of(result).items()}


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.005)


async def interrupt(runtime, flow, value, run_id, when):
    """Run until `when()`, then cancel the run as Ctrl-C would."""
    task = asyncio.create_task(runtime.run(flow, value, id=run_id))
    await until(lambda: when() or task.done())
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled(), task.result()
