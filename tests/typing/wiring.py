"""Checked by `mypy --strict`, where a `type: ignore` that is not needed is itself an error. So
each one below proves that its line is rejected."""

from collections.abc import Sequence
from typing import Any, assert_type

from pydantic import BaseModel

import stretto
from stretto import (
    Agent,
    Case,
    Discussion,
    Expert,
    Failed,
    Judgement,
    Plan,
    Step,
    Tally,
    arbiter,
    blackboard,
    concatenate,
    dag,
    debate,
    each,
    loop,
    map_reduce,
    parallel,
    plan,
    race,
    route,
    step,
    supervisor,
    swarm,
    vote,
)


class Verdict(BaseModel):
    go: bool


@step
def length(text: str) -> int:
    return len(text)


@step(name="shout")
async def shout(text: str) -> str:
    return text.upper()


@step
def cope(text: str | Failed) -> str:
    return "nothing" if isinstance(text, Failed) else text


writer = Agent("writer", "Write.")
judge = Agent("judge", "Decide.", input=str, output=Verdict)

assert_type(shout >> length, Step[str, int])
assert_type(writer >> judge, Step[object, Verdict])
assert_type(parallel(shout, length.optional()), Step[str, tuple[str, int | Failed]])
assert_type(parallel(writer, judge) >> writer, Step[str, str])
assert_type(each(length), Step[Sequence[str], list[int]])
assert_type(shout.optional() >> cope, Step[str, str])
assert_type(shout.fallback(length), Step[str, str | int])
assert_type(writer.fallback(shout), Step[str, str])
assert_type(judge.check(lambda verdict: verdict.go).retry(1).timeout(1), Step[str, Verdict])
assert_type(Agent("a", "List.", output=list[int]), Agent[object, list[int]])
assert_type(stretto.run(writer >> judge, "idea").output, Verdict)

assert_type(shout.default(0), Step[str, str | int])
assert_type(parallel(shout, shout, at_least=1), Step[str, tuple[str | Failed, ...]])
assert_type(concatenate(shout, length), Step[str, str])
assert_type(vote(length, length.optional()), Step[str, Tally[int]])
assert_type(arbiter(shout, length), Step[str, Judgement[str]])
assert_type(arbiter(shout, writer, judge=judge), Step[str, Judgement[Verdict]])
assert_type(route({"a": Case(shout, keywords="a"), "b": shout}, default=shout), Step[str, str])
assert_type(route({"a": length}, default="a", several=True), Step[str, dict[str, int]])
assert_type(race(judge, judge, accept=lambda verdict: verdict.go), Step[str, Verdict])
assert_type(race(shout, writer, score=len), Step[str, str])
assert_type(dag({"a": shout, "b": writer}, {"b": ["a"]}), Step[Any, dict[str, Any]])
assert_type(plan([writer, judge, length]), Step[object, Plan])
assert_type(loop(shout, until=lambda text: text.isupper(), max_rounds=2), Step[str, str])
assert_type(supervisor(judge, [writer, length]), Step[object, Verdict])
assert_type(supervisor(writer, {"count": length}, writer=judge), Step[object, Verdict])
assert_type(debate(writer, [writer], judge=judge), Step[object, Verdict])
assert_type(swarm([writer, judge]), Step[object, Discussion])
assert_type(blackboard(Expert(writer, "input", "draft")), Step[Any, dict[str, Any]])
assert_type(map_reduce(length, writer), Step[str, str])

wrong_chain = length >> shout  # type: ignore[operator]
wrong_agent = length >> judge  # type: ignore[operator]
wrong_items = length >> each(shout)  # type: ignore[operator]
wrong_check = length.check(str.isupper)  # type: ignore[arg-type]
wrong_input = stretto.run(length, 3)  # type: ignore[misc]
wrong_body = loop(length, until=bool, max_rounds=2)  # type: ignore[misc]
wrong_accept = race(length, accept=str.isupper)  # type: ignore[arg-type]
wrong_reducer = map_reduce(length, shout)  # type: ignore[arg-type]
no_bound = loop(shout, until=bool)  # type: ignore[call-arg]
no_default = route({"a": shout})  # type: ignore[call-overload]
unhandled_tie = stretto.run(vote(judge), "idea").output.winner.go  # type: ignore[union-attr]
unhandled_in_a_chain = shout.optional() >> length  # type: ignore[operator]
unhandled_in_a_result = stretto.run(judge.optional(), "idea").output.go  # type: ignore[union-attr]


async def unhandled_in_a_body(text: str) -> str:
    return await shout.optional()(text)  # type: ignore[return-value]
