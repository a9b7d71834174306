"""`blackboard`: experts that wake when the keys that they read change."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from stretto.coordination import context
from stretto.core import (
    Branch,
    Branches,
    Failed,
    Step,
    UsageError,
    Wire,
    Wiring,
    comparable,
    predicate,
)
from stretto.patterns.arguments import require_count, require_name, suggest
from stretto.patterns.dag import INPUT, Need, read_needs


@dataclass(frozen=True)
class Expert:
    """`step` gets a dict of the keys that it `reads`, and its output goes to the key `writes`.

    It first wakes when all those keys exist, except any written `name?`.
    """

    step: Step[Any, Any]
    reads: str | Sequence[str]
    writes: str

    def __post_init__(self) -> None:
        require_name("The key that an expert writes", self.writes)

    @property
    def _needs(self) -> tuple[Need, ...]:
        return read_needs(self.reads)

    @property
    def _keys(self) -> list[str]:
        return [need.source for need in self._needs]


def blackboard(
    *experts: Expert,
    until: Callable[[dict[str, Any]], object] | None = None,
    max_wakes: int = 20,
) -> Step[Any, dict[str, Any]]:
    """Wake each expert whenever a key that it reads changes, and give all the keys at the end.

    The input is the key `input`, and an output of None writes nothing. It ends when nobody wakes,
    or when `until` is true of the keys. After `max_wakes` the run is degraded.
    """
    if not (experts and all(isinstance(expert, Expert) for expert in experts)):
        raise UsageError('Give one or more experts: Expert(step, reads="input", writes="draft")')
    test = predicate(until, "until") if until else None
    return Blackboard(experts, test, require_count("max_wakes", max_wakes))


class Blackboard(Step[Any, dict[str, Any]]):
    kind = "blackboard"

    def __init__(
        self, experts: Sequence[Expert], until: Step[Any, bool] | None, max_wakes: int
    ) -> None:
        super().__init__("blackboard", [expert.step for expert in experts])
        _require_valid(experts)
        self._experts, self._until, self._max_wakes = experts, until, max_wakes

    async def perform(self, value: Any, /) -> dict[str, Any]:
        # Experts read `state`, which a resume rebuilds. The board keeps the history and authors.
        board, state = context().board.section(context().path[-200:]), {INPUT: value}
        awake, wakes = set(range(len(self._experts))), 0
        working: dict[Branch[Any], tuple[int, str]] = {}
        async with Branches(ordered=True) as branches:
            while True:
                idle = sorted(awake - {position for position, _ in working.values()})
                due = [p for p in idle if _view(self._experts[p], state) is not None]
                for position in due[: self._max_wakes - wakes]:
                    expert, wakes = self._experts[position], wakes + 1
                    awake.remove(position)
                    branch = branches.start(expert.step, _view(expert, state), str(wakes))
                    working[branch] = position, comparable(state.get(expert.writes))
                if not working:
                    break
                branch = await anext(branches)
                (position, replaces), output = working.pop(branch), branch.result()
                expert = self._experts[position]
                current = comparable(state.get(expert.writes))
                # If another expert wrote the key meanwhile, this one is awake again and will retry.
                if _is_nothing(output) or current != replaces or comparable(output) == current:
                    continue
                state[expert.writes] = output
                await board.set(expert.writes, output, author=expert.step.name)
                awake |= self._readers(expert.writes) - {position}
                if self._until and await self._until(state):
                    await branches.abandon("the blackboard has its answer")
                    return state
        if due:
            context().degrade(f"the experts had not finished after {wakes} wake(s)")
        elif self._until:
            context().degrade("the experts went quiet before `until` was true")
        return state

    def wire(self, wiring: Wiring, value: Wire, /) -> Wire:
        keys, waiting = {INPUT: value.type}, list(self._experts)
        with wiring.box(self):
            board = wiring.node("board", value, "board").as_type(object, self.name)
            while waiting:
                # In an order in which they can wake, so that the types of their keys are known.
                expert = next(expert for expert in waiting if _view(expert, keys) is not None)
                waiting.remove(expert)
                unsure = [n.source for n in expert._needs if not n.required and n.source != INPUT]
                view = board.as_dict({k: keys.get(k, object) for k in expert._keys}, "", unsure)
                output = wiring.send(view.via(", ".join(expert._keys)), expert.step)
                wiring.connect(output.via(expert.writes), board)
                written = output.without(Failed, type(None)).type
                keys[expert.writes] = (
                    written if keys.get(expert.writes, written) == written else object
                )
            wiring.callback(board, self._until, "until")
        return board.as_dict(keys)

    def _readers(self, key: str) -> set[int]:
        return {position for position, expert in enumerate(self._experts) if key in expert._keys}


def _is_nothing(output: object) -> bool:
    return output is None or isinstance(output, Failed)


def _view(expert: Expert, state: dict[str, Any]) -> dict[str, Any] | None:
    """What the expert reads, or None while a key that it requires is missing."""
    if any(need.required and need.source not in state for need in expert._needs):
        return None
    return {key: state[key] for key in expert._keys if key in state}


def _require_valid(experts: Sequence[Expert]) -> None:
    written = [INPUT, *(expert.writes for expert in experts)]
    for expert in experts:
        for key in expert._keys:
            if key not in written:
                fix = suggest(key, dict.fromkeys(written))
                raise UsageError(f"{expert.step.name} reads {key!r}, which nobody writes. {fix}")
        if written.count(expert.writes) > 1 and expert.writes not in expert._keys:
            raise UsageError(
                f"{expert.step.name} would overwrite what another put in {expert.writes!r} "
                f"without reading it. Add '{expert.writes}?' to its reads."
            )
    reachable: dict[str, Any] = {INPUT: None}
    waiting = list(experts)
    while ready := [expert for expert in waiting if _view(expert, reachable) is not None]:
        reachable |= dict.fromkeys(expert.writes for expert in ready)
        waiting = [expert for expert in waiting if expert not in ready]
    if waiting:
        names = ", ".join(expert.step.name for expert in waiting)
        raise UsageError(f"{names} could never wake. Write a key that comes later as 'name?'.")
