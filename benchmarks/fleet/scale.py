"""Limits, waiting runs, more workers, a large input and a wide fan-out."""

import asyncio
import hashlib
import random
import time

from benchmarks.fleet.audit import audit_chains, require, require_ok
from benchmarks.fleet.rig import rig
from benchmarks.fleet.teams import LIMIT, approval, chain, fan_out, limited, mirror
from stretto import Budget, Status

FULL, SMALLEST = 300, 20
LEAST_SPEED_UP = 3.5
SLOTS = 8


def scaled(size: int, runs: int) -> int:
    return size * runs // FULL


async def limit(runs: int) -> str:
    async with rig(workers=3, model_seconds=0.1, max_runs=SLOTS) as fleet:
        results = await fleet.run_all(limited, runs)
        require_ok(results)
        calls, most = fleet.model.calls, fleet.model.most_at_once
        outputs = sorted(result.output for result in results)
        require(outputs == sorted(call.answer for call in calls), "An output is wrong.")
        callers = len({call.worker for call in calls})
        found = f"{len(calls)} calls from {callers} workers, and at most {most} at once."
        # One worker alone, or a limit that is never reached, would prove nothing.
        require(most == LIMIT and callers > 1, found)
        return found


async def waiting(runs: int) -> str:
    count = scaled(1000, runs)
    async with rig(workers=1, model_seconds=1, max_runs=SLOTS) as fleet:
        parked = await fleet.run_all(approval, count)
        require(all(run.status is Status.WAITING for run in parked), "A run is not waiting.")
        require_ok(await fleet.run_all(chain, SLOTS, prefix="meanwhile"))
        free = fleet.model.most_at_once
        found = (
            f"With {count:,} runs waiting, {free} of the worker's {SLOTS} slots took other runs."
        )
        require(free == SLOTS, found)

        async def answer(run_id: str, question_id: str, yes: bool) -> bool:
            await fleet.runtime.answer(run_id, question_id, yes)
            result = await fleet.runtime.run(approval, run_id, id=run_id)
            require_ok([result])
            return result.output == ("approved" if yes else "refused")

        answers = (answer(run.id, run.questions[0].id, n % 2 == 0) for n, run in enumerate(parked))
        require(all(await asyncio.gather(*answers)), "A run did not follow its answer.")
        return f"{found} Each ended right once it was answered."


async def throughput(runs: int) -> str:
    async def runs_a_second(workers: int) -> float:
        count = workers * SLOTS * max(1, scaled(4, runs))
        # Slow enough that four workers and their servers do not fill two cores.
        async with rig(workers=workers, model_seconds=2, max_runs=SLOTS) as fleet:
            began = time.monotonic()
            results = await fleet.run_all(chain, count)
            seconds = time.monotonic() - began
            journals = {result.id: await fleet.journal(result.id) for result in results}
            audit_chains(results, journals, fleet.model.calls)
            return count / seconds

    one, four = await runs_a_second(1), await runs_a_second(4)
    found = f"{one:.2f} runs a second on one worker, {four:.2f} on four: {four / one:.2f} times."
    require(four / one >= LEAST_SPEED_UP, found)
    return found


async def large_input(runs: int) -> str:
    # Random, so that no compression makes it small.
    text = random.Random(0).randbytes(scaled(10_000_000, runs) // 2).hex() + "\0合同"
    async with rig(workers=1) as fleet:
        began = time.monotonic()
        result = await fleet.runtime.run(mirror, text)
        seconds = time.monotonic() - began
        require_ok([result])
        expected = hashlib.sha256(text.encode()).hexdigest(), text[::-1]
        require(result.output == expected, "The output is wrong.")
        return f"{len(text) / 1e6:.1f} MB went in and as much came out, intact, in {seconds:.1f} s."


async def fan_out_widely(runs: int) -> str:
    texts = [f"item-{number}" for number in range(scaled(5000, runs))]
    async with rig(workers=1) as fleet:
        began = time.monotonic()
        result = await fleet.runtime.run(fan_out, texts, budget=Budget(calls=len(texts)))
        seconds = time.monotonic() - began
        require_ok([result])
        calls = fleet.model.calls
        require(len(calls) == len(texts), f"{len(texts)} items took {len(calls)} calls.")
        answers = {call.prompt: call.answer for call in calls}
        require(result.output == [answers[text] for text in texts], "The output is wrong.")
        return f"{len(texts):,} agents in one run, one call each, in order, in {seconds:.1f} s."
