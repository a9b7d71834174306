"""A flow of concurrent multi-step branches, run in a process that a test then kills.

Usage: crash_target.py RUN_ID LOG [MAX_FILE_BYTES]. Every model call adds its request to LOG.
"""

import asyncio
import hashlib
import json
import random
import resource
import signal
import sys
from pathlib import Path

import stretto
from stretto import Agent, each, parallel, step
from stretto.testing import ScriptedModel, fail

draft, polish, doomed = (Agent(name, f"You {name}.") for name in ("draft", "polish", "doomed"))


@step
async def by_hand(text: str) -> list[str]:
    async def branch(side):
        return await polish(await draft(f"{side} {text}"))

    return await asyncio.gather(branch("left"), branch("right"))


worker = parallel(draft >> polish >> polish, by_hand, doomed.fallback(polish)) >> draft
flow = each(worker, limit=3)
ITEMS = [f"item {n}" for n in range(6)]


def main(run_id, log, max_file_bytes=None):
    if max_file_bytes:
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(max_file_bytes),) * 2)

    async def answer(request):
        with Path(log).open("a") as file:
            file.write(json.dumps(request.text) + "\n")
        print("call", flush=True)
        await asyncio.sleep(random.uniform(0, 0.02))
        return (
            fail()
            if request.agent == "doomed"
            else hashlib.sha256(request.text.encode()).hexdigest()
        )

    model = ScriptedModel(dict.fromkeys(["draft", "polish", "doomed"], answer))
    result = stretto.run(flow, ITEMS, id=run_id, model=model)
    return result.status, result.output, sorted(map(str, result.problems))


if __name__ == "__main__":
    main(*sys.argv[1:])
