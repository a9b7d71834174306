from stretto import Runtime, Status, step
from stretto.store.records import NewRun
from stretto.store.store import Store


@step
async def echo(text: str) -> str:
    return text


async def test_a_reading_does_no_more_work_as_runs_pile_up():
    async def instructions_after(runs):
        for _ in range(runs):
            await runtime.run(echo, "x")
        await store.call(store.totals.read)
        await runtime.run(echo, "x")
        executed, watch = [], store._db.connection.set_progress_handler
        await store.call(watch, lambda: executed.append(1), 1)
        totals = await store.call(store.totals.read)
        await store.call(watch, None, 1)
        return len(executed), totals["echo", Status.OK].runs

    async with Runtime() as runtime, Store() as store:
        (few, before), (many, after) = await instructions_after(2), await instructions_after(30)
    assert (before, after) == (3, 34)
    assert many <= few


async def test_a_run_that_loses_its_owner_is_counted_as_interrupted():
    async with Store() as reader, Store() as owner:
        async with owner.own(NewRun("r", "team", '"x"', "digest", None)):
            assert (await reader.call(reader.totals.read))["team", Status.RUNNING].runs == 1
        totals = await reader.call(reader.totals.read)
    assert [totals["team", s].runs for s in (Status.RUNNING, Status.INTERRUPTED)] == [0, 1]
