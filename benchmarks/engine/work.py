"""The work that every contender is given, and how a contender is asked for it.

Each contender is a process of its own. This module needs only the standard library, because
LangGraph's environment imports it too.
"""

import asyncio
import gc
import inspect
import json
import random
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

STEPS_IN_A_SHORT_RUN = 5
NODES = 200
TURN_BYTES = 1024


@dataclass(frozen=True)
class Graph:
    """Each node sleeps for 20 to 200 ms, and needs up to three earlier ones."""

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


def turn(number: int) -> dict[str, str]:
    """A message of a conversation. No two are alike."""
    text = random.Random(number).randbytes(TURN_BYTES // 2).hex()
    return {"role": ("user", "assistant")[number % 2], "content": text}


class Trial:
    """One go at one case, on a new store."""

    def __init__(self, folder: Path, size: int) -> None:
        self.store, self.size = folder / "store.db", size
        self.figures: dict[str, float] = {}

    @contextmanager
    def timed(self, name: str = "seconds") -> Iterator[None]:
        gc.collect()
        before, began = _peak_bytes(), time.perf_counter()
        yield
        self.figures[name] = time.perf_counter() - began
        self.figures["memory"] = _peak_bytes() - before  # Of use in a process's first trial.


def serve(cases: Mapping[str, Mapping[str, Callable[[Trial], Any]]]) -> None:
    """Say which ways there are to do each case, then answer each request on standard input."""
    print(json.dumps({case: list(ways) for case, ways in cases.items()}), flush=True)
    for request in sys.stdin:
        case, way, size = json.loads(request)
        # Not in the system's temporary folder, which may be in memory.
        with tempfile.TemporaryDirectory(dir=Path(__file__).parent) as folder:
            trial = Trial(Path(folder), size)
            if inspect.iscoroutine(work := cases[case][way](trial)):
                asyncio.run(work)
            stored = sum(file.stat().st_size for file in Path(folder).glob("store.db*"))
        print(json.dumps({**trial.figures, "stored": stored}), flush=True)


def _peak_bytes() -> int:
    """Not from `getrusage`, whose peak starts at that of the parent process."""
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
