"""Checked by `mypy --strict`, where a `type: ignore` that is not needed is itself an error. So
each one below proves that its line is rejected."""

from collections.abc import Sequence
from typing import assert_type

from pydantic import BaseModel

import stretto
from stretto import Agent, Failed, Step, each, parallel, step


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

wrong_chain = length >> shout  # type: ignore[operator]
wrong_agent = length >> judge  # type: ignore[operator]
wrong_items = length >> each(shout)  # type: ignore[operator]
wrong_check = length.check(str.isupper)  # type: ignore[arg-type]
wrong_input = stretto.run(length, 3)  # type: ignore[misc]
unhandled_in_a_chain = shout.optional() >> length  # type: ignore[operator]
unhandled_in_a_result = stretto.run(judge.optional(), "idea").output.go  # type: ignore[union-attr]


async def unhandled_in_a_body(text: str) -> str:
    return await shout.optional()(text)  # type: ignore[return-value]
