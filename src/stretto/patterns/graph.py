"""Runs a graph of steps, each the moment its own needs are met. `dag` and `plan` stand on it."""

import graphlib
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from stretto.core import Branch, Branches, Step, StepFailed, UsageError, annotate, context
from stretto.patterns.arguments import label, suggest

NEEDS = "needs"

Needs = str | Sequence[str] | Mapping[str, str]


@dataclass(frozen=True)
class Need:
    name: str
    source: str
    required: bool = True
    """If not, the node runs without it when a condition has left the source out."""

    @classmethod
    def read(cls, source: str, name: str = "") -> "Need":
        """From its written form, where a final question mark means that it is not required."""
        if not isinstance(source, str):
            raise UsageError(f"A need is a name, not {source!r}.")
        bare = source.removesuffix("?")
        return cls(name or bare, bare, bare == source)


@dataclass(frozen=True)
class Node:
    step: Step[Any, Any]
    needs: tuple[Need, ...]
    input: Callable[[dict[str, Any]], Any]
    """Makes the step's input of what it needs."""
    when: Step[Any, bool] | None = None
    priority: float = 0


def read_needs(written: Needs) -> tuple[Need, ...]:
    if isinstance(written, Mapping):
        return tuple(Need.read(source, name) for name, source in written.items())
    is_one = isinstance(written, str) or not isinstance(written, Iterable)
    sources: Any = [written] if is_one else written
    return tuple(map(Need.read, sources))


def require_sound(needs: Mapping[str, Iterable[str]], given: Collection[str]) -> None:
    """Refuse an unknown name or a cycle. `given` names the values that exist from the start."""
    for name, sources in needs.items():
        for source in sources:
            if source not in needs and source not in given:
                fix = suggest(source, [known for known in (*given, *needs) if known != name])
                raise UsageError(f"{name} needs {source!r}, which does not exist. {fix}")
    try:
        graphlib.TopologicalSorter(needs).prepare()
    except graphlib.CycleError as error:
        path = " -> ".join(reversed(error.args[1]))
        raise UsageError(f"There is a cycle, where each needs the next: {path}") from None


class Traversal:
    """One run of a graph. A failure skips what depends on it, and the rest goes on."""

    def __init__(self, nodes: Mapping[str, Node], given: Mapping[str, Any]) -> None:
        self.outputs = dict(given)
        self.failures: dict[str, StepFailed] = {}
        self._nodes = nodes
        self._lost_to: dict[str, str] = {}
        """The failed node to blame, for each node that failed or was skipped for it."""
        self._running: dict[Branch[Any], str] = {}
        self._conditions: set[Branch[bool]] = set()

    async def run(self, limit: int | None) -> None:
        needs = {name: {n.source for n in node.needs} for name, node in self._nodes.items()}
        annotate(NEEDS, {name: sorted(needed) for name, needed in needs.items()})
        waits_for = {name: needed & self._nodes.keys() for name, needed in needs.items()}
        dependants = defaultdict(list)
        for name, sources in waits_for.items():
            for source in sources:
                dependants[source].append(name)

        def release(settled: list[str]) -> None:
            for source in settled:
                for name in dependants[source]:
                    waits_for[name].remove(source)
                    if not waits_for[name] and not self._start(name):
                        settled.append(name)

        async with Branches(limit) as self._branches:
            roots = [name for name, sources in waits_for.items() if not sources]
            release([name for name in roots if not self._start(name)])
            async for branch in self._branches:
                name = self._running.pop(branch)
                if self._settle(name, branch):
                    release([name])

    def _start(self, name: str) -> bool:
        """Start a node whose needs have all settled. False if it is skipped."""
        node = self._nodes[name]
        for need in node.needs:
            if culprit := self._lost_to.get(need.source):
                self._lost_to[name] = culprit
                how = "failed" if culprit == need.source else f"was skipped as {culprit} failed"
                return self._skip(name, f"it needs {need.source}, which {how}")
        for need in node.needs:
            if need.required and need.source not in self.outputs:
                return self._skip(name, f"it needs {need.source}, which was skipped")
        if node.when:
            test = self._branches.start(node.when, self._input(node), name, priority=math.inf)
            self._running[test] = name
            self._conditions.add(test)
        else:
            self._start_step(name)
        return True

    def _start_step(self, name: str) -> None:
        node = self._nodes[name]
        job = node.step, self._input(node), label(node.step, name)
        self._running[self._branches.start(*job, priority=node.priority)] = name

    def _settle(self, name: str, branch: Branch[Any]) -> bool:
        """Take a finished branch's outcome. False if the node itself has yet to run."""
        if branch.error:
            self.failures[name], self._lost_to[name] = branch.error, name
        elif branch not in self._conditions:
            self.outputs[name] = branch.result()
        elif branch.result():
            self._start_step(name)
            return False
        else:
            self._skip(name, "its condition does not hold")
        return True

    def _skip(self, name: str, reason: str) -> bool:
        step = self._nodes[name].step
        context().skip(step, reason, branch=label(step, name))
        return False

    def _input(self, node: Node) -> Any:
        met = (need for need in node.needs if need.source in self.outputs)
        return node.input({need.name: self.outputs[need.source] for need in met})
