"""Random nestings of every pattern, each with a model of the endings that it could have.

Every flow takes text and gives text. The model knows nothing of journals or timing.
"""

import asyncio
import hashlib
import itertools
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import stretto
from stretto import Agent, Case, Expert, Failed, Step, step
from stretto.core.scope import current_scope
from stretto.models.protocol import ModelError

MISSING = "missing"


class Ending(NamedTuple):
    output: str | None
    """None if it failed."""
    failures: frozenset = frozenset()
    """The leaves that must be listed in `problems`."""


@dataclass
class Flow:
    step: Step
    endings: Callable[[str], set]


def mix(*parts):
    texts = [MISSING if isinstance(part, Failed) else str(part) for part in parts]
    return hashlib.sha256("|".join(texts).encode()).hexdigest()[:8]


def then(endings, following):
    """Each success goes on to `following(output)`, and keeps its failures."""
    return {e for e in endings if e.output is None} | {
        Ending(later.output, first.failures | later.failures)
        for first in endings
        if first.output is not None
        for later in following(first.output)
    }


def otherwise(endings, instead):
    return {e for e in endings if e.output is not None} | {
        Ending(later.output, first.failures | later.failures)
        for first in endings
        if first.output is None
        for later in instead
    }


def tolerated(endings):
    return otherwise(endings, {Ending(MISSING)})


def all_of(members, merge=mix):
    failed = {e for endings in members for e in endings if e.output is None}
    successes = ([e for e in endings if e.output is not None] for endings in members)
    return failed | {
        Ending(merge(*(e.output for e in each)), frozenset().union(*(e.failures for e in each)))
        for each in itertools.product(*successes)
    }


def unless_all_missing(*outputs):
    return None if set(outputs) == {MISSING} else mix(*outputs)


async def forever(_):
    await asyncio.Event().wait()


def fn(function):
    return step(function, name="glue")


class Builder:
    def __init__(self, chance):
        self.chance, self.script = chance, {}
        self.calls = []
        """The journal key of every call of a leaf."""
        self._names = (f"leaf{n}x" for n in itertools.count())

    def flow(self, depth):
        if depth == 0 or self.chance.random() < 0.15:
            return self.leaf()
        return self.chance.choice(PATTERNS)(self.flow(depth - 1), self.flow(depth - 1))

    def leaf(self):
        name, kind = next(self._names), self.chance.choice(["function", "agent"] * 5 + ["rare"])

        def endings(text):
            fails = int(mix(name, text), 16) % 6 == 0
            return {Ending(None, frozenset([name])) if fails else Ending(mix(name, text))}

        async def work(text: str) -> str:
            self.calls.append(current_scope().key)
            await asyncio.sleep(random.uniform(0, 0.004))
            [(output, _)] = endings(text)
            if output is None:
                raise ModelError("it broke")
            return output

        if kind == "function":
            return Flow(step(work, name=name), endings)
        if kind == "agent":
            self.script[name] = lambda request: work(request.messages[-1].text)
            return Flow(Agent(name, "Work."), endings)
        if self.chance.random() < 0.5:
            return Flow(stretto.person("Say yes."), lambda _: {Ending("yes")})
        hang = step(forever, name=name)
        return Flow(hang.timeout(0.01), lambda _: {Ending(None, frozenset([name]))})


def pipeline(a, b):
    return Flow(a.step >> b.step, lambda text: then(a.endings(text), b.endings))


def fallback(a, b):
    flow = a.step.retry(1).fallback(b.step)
    return Flow(flow, lambda text: otherwise(a.endings(text), b.endings(text)))


def parallel(a, b):
    flow = stretto.parallel(a.step, b.step.optional()) >> fn(lambda both: mix(*both))
    return Flow(flow, lambda text: all_of([a.endings(text), tolerated(b.endings(text))]))


def quorum(a, b):
    flow = stretto.arbiter(
        a.step,
        b.step,
        at_least=1,
        limit=1,
        judge=fn(lambda case: {"answer": mix(*case["opinions"].values()), "disagreements": []}),
    )

    def endings(text):
        return all_of([tolerated(f.endings(text)) for f in (a, b)], unless_all_missing)

    return Flow(flow >> fn(lambda judgement: judgement.answer), endings)


def by_hand(a, b):
    @step
    async def gather(text: str) -> str:
        return mix(*await asyncio.gather(a.step(text, branch=0), b.step(text, branch=1)))

    return Flow(gather, lambda text: all_of([a.endings(text), b.endings(text)]))


def each(a, b):
    inner = stretto.each(a.step, limit=2)
    flow = fn(lambda text: [text, text, mix(text)]) >> inner >> fn(lambda items: mix(*items))
    many = Flow(flow, lambda text: all_of([a.endings(t) for t in (text, text, mix(text))]))
    return pipeline(many, b)


def route(a, b):
    flow = stretto.route(
        {"a": Case(a.step, pattern="^[0-3]"), "b": Case(b.step, when=lambda text: text < "8")},
        classifier=fn(lambda text: "a" if text < "c" else "none of these"),
        default="b",
    )
    return Flow(flow, lambda text: (a if text < "4" or "8" <= text < "c" else b).endings(text))


def race(a, b, **options):
    def endings(text):
        either = [a.endings(text), b.endings(text)]
        lost = itertools.product(*([e for e in one if e.output is None] for one in either))
        won = {e for one in either for e in one if e.output is not None}
        return won | {Ending(None, x.failures | y.failures) for x, y in lost}

    return Flow(stretto.race(a.step, b.step, **options), endings)


def hedge(a, b):
    return race(a, b, delay=0.003, accept=bool)


def contest(a, b):
    return race(a, b, score=lambda text: float(ord(text[0])))


def dag(a, b):
    graph = stretto.dag(
        {"a": a.step, "b": b.step.optional(), "c": fn(lambda got: got["a"]) >> b.step},
        needs={"c": ["a"]},
        limit=2,
    )

    def endings(text):
        chain = then(a.endings(text), b.endings)
        return all_of([tolerated(b.endings(text)), chain])

    return Flow(graph >> fn(lambda got: mix(got["b"], got["c"])), endings)


def plan(a, b):
    def planner(briefing):
        agent = "b" if "failed" in briefing else "a"
        return {"tasks": [{"id": "1", "task": "Work.", "agent": agent}]}

    goal = fn(lambda assignment: assignment["goal"])
    flow = stretto.plan({"a": goal >> a.step, "b": goal >> b.step}, planner=fn(planner))
    return Flow(flow >> fn(lambda done: done.results["1"]), fallback(a, b).endings)


def loop(a, b):
    def endings(text):
        return then(a.endings(text), lambda out: {Ending(out)} if out < "8" else a.endings(out))

    flow = stretto.loop(a.step, until=lambda text: text < "8", max_rounds=2)
    return pipeline(Flow(flow, endings), b)


def supervisor(a, b):
    def lead(briefing):
        tasks = [{"worker": worker, "task": "Work."} for worker in "ab"]
        return {"done": bool(briefing["reports"]), "tasks": tasks}

    goal = fn(lambda briefing: briefing["goal"])
    flow = stretto.supervisor(
        fn(lead),
        {"a": goal >> a.step, "b": goal >> b.step},
        writer=fn(lambda briefing: mix(*(report["result"] for report in briefing["reports"]))),
    )
    return Flow(flow, quorum(a, b).endings)


def debate(a, b):
    critic = fn(lambda m: m["proposal"]) >> b.step >> fn(lambda t: {"objection": t, "agree": True})
    judge = fn(lambda case: case["rounds"][-1]["critiques"]["b"].objection)
    flow = stretto.debate(fn(lambda m: m["topic"]) >> a.step, {"b": critic}, judge=judge)
    return Flow(flow, pipeline(a, b).endings)


def swarm(a, b):
    def peer(inner):
        @step
        async def move(briefing: dict) -> dict:
            if briefing["proposal"]:
                return {"action": "agree"}
            return {"action": "propose", "text": await inner.step(briefing["task"])}

        return move

    def endings(text):
        both = [a.endings(text), b.endings(text)]
        return all_of(both, lambda x, _: x) | all_of(both, lambda _, y: y)

    flow = stretto.swarm({"a": peer(a), "b": peer(b)})
    return Flow(flow >> fn(lambda discussion: discussion.answer), endings)


def blackboard(a, b):
    given = fn(lambda view: view["input"])
    flow = stretto.blackboard(
        Expert(given >> a.step, "input", "a"),
        Expert(given >> b.step, "input", "b"),
        Expert(fn(lambda view: mix(view["a"], view.get("b"))), ["a", "b?"], "both"),
    )
    return Flow(flow >> fn(lambda keys: keys["both"]), by_hand(a, b).endings)


def map_reduce(a, b):
    def halves(text):
        return [f"{text} {'word ' * 7}\n\n", f"{'other ' * 14}{text}"]

    def endings(text):
        return then(all_of([a.endings(mix(half)) for half in halves(text)]), b.endings)

    reducer = fn(lambda results: mix(*results)) >> b.step
    flow = stretto.map_reduce(fn(lambda part: mix(part)) >> a.step, reducer, part_tokens=22)
    return Flow(fn(lambda text: "".join(halves(text))) >> flow, endings)


PATTERNS = [
    *(pipeline, fallback, parallel, quorum, by_hand, each, route, race, hedge, contest),
    *(dag, plan, loop, supervisor, debate, swarm, blackboard, map_reduce),
]
