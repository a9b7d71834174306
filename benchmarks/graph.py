"""Times random 200-node graphs against their critical paths, beside bare asyncio.

    python benchmarks/graph.py

Each node sleeps for 20 to 200 ms. Stretto runs as users get it, on a store on disk.
"""

import asyncio
import random
import statistics
import tempfile
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from stretto import Runtime, Step, dag, step

NODES = 200
GRAPHS = 7


@dataclass(frozen=True)
class Graph:
    seconds: dict[str, float]
    needs: dict[str, list[str]]

    @classmethod
    def draw(cls, seed: int) -> "Graph":
        chance, names = random.Random(seed), [f"n{number}" for number in range(NODES)]
        needs = {
            name: chance.sample(names[:position], min(position, chance.randint(0, 3)))
            for position, name in enumerate(names)
        }
        return cls({name: chance.uniform(0.02, 0.2) for name in names}, needs)

    def critical_path(self) -> float:
        @cache
        def end_of(name: str) -> float:
            return self.seconds[name] + max(map(end_of, self.needs[name]), default=0)

        return max(map(end_of, self.needs))


async def with_asyncio(graph: Graph) -> float:
    async def node(name: str) -> None:
        for need in graph.needs[name]:
            await tasks[need]
        await asyncio.sleep(graph.seconds[name])

    began = time.perf_counter()
    tasks = {name: asyncio.create_task(node(name)) for name in graph.needs}
    await asyncio.gather(*tasks.values())
    return time.perf_counter() - began


async def with_stretto(graph: Graph, runtime: Runtime) -> float:
    def node(name: str) -> Step[object, str]:
        async def work(_: object) -> str:
            return await asyncio.sleep(graph.seconds[name], name)

        return step(work, name=name)

    flow = dag({name: node(name) for name in graph.needs}, graph.needs)
    began = time.perf_counter()
    result = await runtime.run(flow, None)
    assert len(result.output) == NODES
    return time.perf_counter() - began


async def main() -> None:
    ratios: dict[str, list[float]] = {"Stretto": [], "Bare asyncio": []}
    # Not in the system's temporary folder, which may be in memory.
    with tempfile.TemporaryDirectory(dir=Path(__file__).parent) as folder:
        async with Runtime(store=Path(folder, "runs.db")) as runtime:
            await with_stretto(Graph.draw(-1), runtime)
            for graph in map(Graph.draw, range(GRAPHS)):
                ratios["Stretto"].append(await with_stretto(graph, runtime) / graph.critical_path())
                ratios["Bare asyncio"].append(await with_asyncio(graph) / graph.critical_path())
    print("| Time over the critical path | Median | Worst |\n|---|---|---|")
    for name, measured in ratios.items():
        print(f"| {name} | {statistics.median(measured):.3f} | {max(measured):.3f} |")


if __name__ == "__main__":
    asyncio.run(main())
