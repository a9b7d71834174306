import asyncio

from stretto import Runtime, Status
from stretto.cluster import Fleet, Worker
from tests.support.help_desk import Ledger, User, desk, model, said


async def test_a_worker_with_one_slot_takes_turns_in_order_with_its_own_resources(
    temporal_address, postgres_url, tmp_path
):
    fleet, flow = Fleet(temporal_address, queue="desk"), desk(approval=True)
    ledger, script, texts = Ledger(tmp_path / "ledger"), model(), ["Hello", "Refund it", "Well?"]
    async with Runtime(store=postgres_url, fleet=fleet) as runtime:
        runs = [await runtime.start(flow, t, deps=User("ann"), conversation="c") for t in texts]
        own = {"store": postgres_url, "model": script, "resources": [ledger]}
        async with Worker(fleet, [flow], max_runs=1, **own):
            results = await asyncio.gather(*(run.result() for run in runs))
            assert [each.status for each in results] == [Status.OK, Status.WAITING, Status.OK]
            assert [text for role, text in said(script.requests[-1]) if role == "user"] == texts
            await runtime.answer(runs[1].id, "q1", True)
            assert (await runtime.resume(flow, runs[1].id)).output == "Done."
    assert ledger.lines == ["ann 7"]
