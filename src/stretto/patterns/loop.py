"""`loop`: a step on its own output, until that is good enough."""

from collections.abc import Callable
from itertools import count
from typing import Any, Literal, TypeVar

from stretto.agents import as_text
from stretto.coordination import ask
from stretto.core import Rejected, Step, Wire, Wiring, comparable, context, predicate
from stretto.patterns.arguments import require_count

State = TypeVar("State")


def loop(
    body: Step[State, State],
    *,
    until: Callable[[State], object],
    max_rounds: int,
    ask_person: bool = False,
) -> Step[State, State]:
    """Run `body` on its own output until `until` is true of that.

    At `max_rounds`, or when a state repeats, it gives its last value and degrades the run. With
    `ask_person`, a person chooses instead: accept that value, continue, or fail.
    """
    return Loop(
        body, predicate(until, "until"), require_count("max_rounds", max_rounds), ask_person
    )


class Loop(Step[State, State]):
    kind = "loop"

    def __init__(
        self, body: Step[State, State], until: Step[State, bool], max_rounds: int, ask_person: bool
    ) -> None:
        super().__init__("loop", [body, until])
        self._body, self._until = body, until
        self._max_rounds, self._ask_person = max_rounds, ask_person

    @property
    def takes(self) -> Any:
        return self._body.takes

    async def perform(self, state: State, /) -> State:
        rounds = count(1)
        while True:
            state, trouble = await self._iterate(state, rounds)
            if trouble is None:
                return state
            if not self._ask_person:
                context().degrade(f"{trouble}, so it gives its last value")
                return state
            question = f"The loop over {self._body.name} has not succeeded: {trouble}. It has:"
            choices = Literal["accept", "continue", "fail"]
            match await ask(f"{question}\n\n{as_text(state)}", choices):
                case "accept":
                    context().warn(f"{trouble}, and a person accepted its last value")
                    return state
                case "fail":
                    raise Rejected(f"{trouble}, and a person refused its last value")

    def wire(self, wiring: Wiring, value: Wire, /) -> Wire:
        with wiring.box(self):
            start = wiring.node("round", value)
            state = wiring.send(start, self._body)
            tested = wiring.node("until", state, "choice")
            wiring.callback(tested, self._until, "until")
        wiring.connect(tested.via(f"not yet, up to {self._max_rounds} rounds"), start)
        if self._max_rounds > 1 and state.type != value.type:
            again = state.as_type(state.type, f"{state.origin} (in the round before)")
            wiring.send_again(again, self._body)
        return tested.via("done")

    async def _iterate(self, state: State, rounds: "count[int]") -> tuple[State, str | None]:
        """The last state, and why it stopped short of success."""
        seen = {comparable(state): "the state that it began with"}
        for _ in range(self._max_rounds):
            number = next(rounds)
            state = await self._body(state, branch=str(number))
            if await self._until(state, branch=str(number)):
                return state, None
            if earlier := seen.get(text := comparable(state)):
                return state, f"round {number} repeated {earlier}"
            seen[text] = f"the state of round {number}"
        return state, f"it reached its limit of {self._max_rounds} round(s)"
