"""Asks each contender's process for a trial, in turn."""

import json
import statistics
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

from benchmarks.peer import ROOT, WITHOUT_TRACING

Figures = dict[str, float]


class Contender:
    def __init__(self, module: str, python: Path | str = sys.executable) -> None:
        self._process = subprocess.Popen(
            [python, "-m", f"benchmarks.engine.{module}"],
            cwd=ROOT,
            env=WITHOUT_TRACING,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.ways: dict[str, list[str]] = json.loads(self._process.stdout.readline())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()

    def trial(self, case: str, size: int, way: str = "") -> Figures:
        print(json.dumps([case, way, size]), file=self._process.stdin, flush=True)
        if not (answer := self._process.stdout.readline()):
            sys.exit(f"The case {case} failed. Its error is above.")
        return json.loads(answer)


def in_turn(
    contenders: Iterable[Contender], case: str, sizes: Sequence[int]
) -> list[dict[str, list[Figures]]]:
    """For each contender, by its way of doing the case, a trial of each size.

    They take turns, so that a slow spell of the machine falls on all. The first round warms up.
    """
    trials = {contender: {way: [] for way in contender.ways[case]} for contender in contenders}
    for size in (sizes[0], *sizes):
        for contender, by_way in trials.items():
            for way, figures in by_way.items():
                figures.append(contender.trial(case, size, way))
    return [{way: done[1:] for way, done in by_way.items()} for by_way in trials.values()]


def median(trials: Iterable[Figures], figure: str = "seconds") -> float:
    return statistics.median(figures[figure] for figures in trials)
