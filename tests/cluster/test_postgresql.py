"""One worker freezes and another dies, on a store in PostgreSQL."""

import signal
from pathlib import Path

from stretto import Runtime, Status
from stretto.cluster import Fleet
from stretto.core.journal import RunEnded
from tests.support.fleet_teams import gated, trail, until, worker_process


async def test_a_run_outlives_a_freeze_and_a_kill(postgres_url, temporal_address, tmp_path):
    folder = str(tmp_path)

    async def holder(count):
        await until(lambda: len(trail(folder)) > count)
        return {one.pid: one, other.pid: other}[trail(folder)[count][1]]

    with (
        worker_process(temporal_address, postgres_url, "default") as one,
        worker_process(temporal_address, postgres_url, "default") as other,
    ):
        async with Runtime(store=postgres_url, fleet=Fleet(temporal_address)) as rt:
            run_id = await rt.submit(gated, folder)
            (frozen := await holder(1)).send_signal(signal.SIGSTOP)
            successor = await holder(2)
            frozen.send_signal(signal.SIGCONT)
            successor.kill()
            assert await holder(3) is frozen
            Path(folder, "open").touch()

            assert (await rt.run(gated, folder, id=run_id)).output == frozen.pid
            ends = [e.status for _, e in await rt.store.events(run_id) if isinstance(e, RunEnded)]
    assert ends == [Status.OK]
    assert [word for word, _ in trail(folder)] == ["first", "gate", "gate", "gate"]
