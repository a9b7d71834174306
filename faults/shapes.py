"""Flows that are drawn from a seed. Each takes text and gives text.

`build` makes a shape into steps. `output_of` works out what they must give, without Stretto.
"""

import asyncio
import itertools
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Any

from pydantic import BaseModel

import stretto
from faults.ledger import enter, observe
from faults.marks import mark_of
from faults.values import describe, sample_for
from stretto import Agent, Budget, Case, Key, Model, Runtime, Step, StepFailed, context, step, tool

REPLY_TOKENS = 200
PRICE = (1000, 3000)
ITEMS = 3
ROUNDS = 2

PATTERNS = ["pipeline", "pipeline", "parallel", "each", "dag", "loop", "route", "race", "retry"]
FUNCTIONS = ["function", "gather", "except"]
NESTED_RUNS = ["nested", "blocking"]
MODIFIERS = ["timeout", "optional", "check", "persist", "budget"]
_ONE_PART = ["each", "loop", "race", "retry", "except", *NESTED_RUNS, *MODIFIERS]
_ASKING = ["question", "teller"]


@dataclass(frozen=True)
class Node:
    kind: str
    id: int
    """It stays the same through every change, so it tells which effect a ledger's entry is."""
    parts: tuple["Node", ...] = ()
    edition: Any = 0
    """Of its prompt, code, input or check. For a value, its seed; for a budget, its limits."""
    suffix: str = ""
    max_tokens: int = REPLY_TOKENS

    @property
    def name(self) -> str:
        return f"{self.kind}-{self.id}{self.suffix}"

    def walk(self, around: tuple["Node", ...] = ()) -> Iterator[tuple["Node", tuple["Node", ...]]]:
        """Each node, with those that it is inside."""
        yield self, around
        for part in self.parts:
            yield from part.walk((*around, self))

    def replacing(self, old: "Node", new: "Node") -> "Node":
        parts = tuple(part.replacing(old, new) for part in self.parts)
        return new if self.id == old.id else replace(self, parts=parts)


def draw(chance: Random, leaves: Sequence[str], branches: Sequence[str], size: int = 7) -> Node:
    """A shape with about `size` runs of a leaf."""
    ids = itertools.count(1)

    def node(size: int, leaves: Sequence[str]) -> Node:
        if size <= 1:
            kind = chance.choice(leaves)
            return Node(kind, next(ids), edition=chance.getrandbits(32) * (kind == "value"))
        kind = chance.choice(branches)
        if kind in NESTED_RUNS:  # Nobody is there to answer such a run.
            leaves = [leaf for leaf in leaves if leaf not in _ASKING]
        first = chance.randint(1, size - 1)
        sizes = [first, size - first]
        if kind in _ONE_PART:
            sizes = [{"each": size // 2, "loop": size // 2}.get(kind, size - 1)]
        return Node(kind, next(ids), tuple(node(each, leaves) for each in sizes))

    # Two stages at least, so that there is a place to stop between them.
    return Node("pipeline", 0, (node(size // 2, leaves), node(size - size // 2, leaves)))


# What it must give


class Rejection(Exception):
    pass


def output_of(node: Node, text: str) -> str | None:
    """None if a check rejects it."""
    try:
        return _evaluate(node, text)
    except Rejection:
        return None


def _evaluate(node: Node, text: str) -> str:
    def of(part: int, text: str) -> str:
        return _evaluate(node.parts[part], text)

    match node.kind:
        case "pipeline" | "function":
            return of(1, of(0, text))
        case "parallel" | "gather":
            return _join([of(0, text), of(1, text)])
        case "dag":
            return _join([first := of(0, text), of(1, first)])
        case "each":
            return _join([of(0, item) for item in _split(text)])
        case "loop":
            return of(0, of(0, text))
        case "route":
            return _join([of(0, f"{text} left"), of(1, f"{text} right")])
        case "check" if node.edition:
            raise Rejection
    return of(0, text) if node.parts else _evaluate_leaf(node, text)


def _evaluate_leaf(node: Node, text: str) -> str:
    match node.kind:
        case "agent":
            return said(mark_of([instructions(node, edition=False), text], []), node.edition)
        case "code":
            return _CODE[node.edition % len(_CODE)](text)
        case "effect" | "order":
            return mark_of(f"effect-{node.id}", text)
        case "question":
            return mark_of("person", f"question-{node.id}: {text}")
        case "shaky":
            return text
    return f"{text} {node.id}"


def said(mark: str, edition: object) -> str:
    return f"It said {mark}, in edition {edition}."


def instructions(node: Node, *, edition: bool = True) -> str:
    return f"You are the {node.kind}-{node.id}." + f" Edition {node.edition}." * edition


def runs_of(shape: Node) -> Counter[int]:
    """By id, how often each node runs in one pass through the flow."""
    return _products(shape, {"each": ITEMS, "loop": ROUNDS})


def tries_of(shape: Node) -> Counter[int]:
    """By id, how often a retry may give each node the same input."""
    return _products(shape, {"retry": 2, "persist": 2})


def _products(shape: Node, factors: dict[str, int]) -> Counter[int]:
    counts = Counter[int]()
    for node, around in shape.walk():
        counts[node.id] = factors.get(around[-1].kind, 1) * counts[around[-1].id] if around else 1
    return counts


def _split(text: str) -> list[str]:
    return [f"{text} #{number}" for number in range(ITEMS)]


def _join(texts: Sequence[object]) -> str:
    return f"({' & '.join(map(str, texts))})"


_CODE = [lambda text: f"{text} +", lambda text: f"{text} *", lambda text: f"{text} /"]


# Its steps


def build(node: Node) -> Step[str, str]:
    if not node.parts:
        return _LEAVES[node.kind](node)
    first, second = build(node.parts[0]), build(node.parts[-1]) if node.parts[1:] else None
    join = step(_join)
    match node.kind:
        case "pipeline":
            return first >> second
        case "parallel":
            return stretto.parallel(first, second) >> join
        case "each":
            return step(_split) >> stretto.each(first) >> join
        case "dag":
            steps = {"a": first, "b": step(lambda got: got["a"], name="pick") >> second}
            steps["c"] = step(lambda got: _join([got["a"], got["b"]]), name="join")
            graph = stretto.dag(steps, needs={"b": ["a"], "c": ["a", "b"]})
            return graph >> step(lambda got: got["c"], name="pick")
        case "loop":
            return _loop(node, first)
        case "route":
            cases = {"a": Case(first, pattern="left$"), "b": Case(second, pattern="right$")}
            both = step(lambda text: [f"{text} left", f"{text} right"], name="both")
            return both >> stretto.each(stretto.route(cases, default="b")) >> join
        case "race":
            return stretto.race(step(_loser), first)
    return _modified(node, first) or _function(node, first, second)


def _modified(node: Node, first: Step) -> Step[str, str] | None:
    match node.kind:
        case "retry":
            return (first >> _flaky(node)).retry(1, delay=0)
        case "persist":
            return first.retry(1, delay=0)
        case "timeout":
            return first.timeout(600)
        case "optional":
            return first.optional()
        case "check":
            return first.check((lambda _: False) if node.edition else (lambda _: True))
        case "budget":
            return first.budget(Budget(**dict(node.edition or ())))
    return None


def _function(node: Node, first: Step, second: Step | None) -> Step[str, str]:
    async def in_turn(text: str) -> str:
        return await second(await first(text))

    async def gather(text: str) -> str:
        return _join(await asyncio.gather(first(text, branch=0), second(text, branch=1)))

    async def recover(text: str) -> str:
        try:
            return await _broken(text)
        except StepFailed as error:
            context().recover(error)
            return await first(text)

    async def nested(text: str) -> str:
        async with Runtime(model=_model()) as runtime:
            return (await runtime.run(first, text)).output

    def blocking(text: str) -> str:
        return stretto.run(first, text, model=_model()).output

    functions = {"function": in_turn, "gather": gather, "except": recover}
    return step((functions | {"nested": nested, "blocking": blocking})[node.kind], name=node.name)


def _model() -> Model:
    return Model("scripted", base_url=os.environ["STRETTO_BASE_URL"], price=PRICE)


def _loop(node: Node, body: Step) -> Step[str, str]:
    async def one_round(texts: list[str]) -> list[str]:
        return [*texts, await body(texts[-1])]

    rounds = stretto.loop(
        step(one_round, name=node.name), until=lambda texts: len(texts) > ROUNDS, max_rounds=ROUNDS
    )
    return step(lambda text: [text], name="wrap") >> rounds >> step(lambda t: t[-1], name="last")


async def _loser(text: str) -> str:
    raise TimeoutError("it is the slower one")


@step
def _broken(text: str) -> str:
    raise RuntimeError("it always fails")


def _flaky(node: Node) -> Step[str, str]:
    def flaky(text: str) -> str:
        if observe("try", step=node.id, text=text) == 1:
            raise ConnectionError("it fails the first time")
        return text

    return step(flaky)


def _agent(node: Node, **options: Any) -> Agent:
    return Agent(node.name, instructions(node), max_tokens=node.max_tokens, **options)


def _effect(node: Node) -> Step[str, str]:
    return step(lambda text: enter(f"effect-{node.id}", text), name=node.name, effects=True)


class Order(BaseModel):
    text: str


class OrderWithCurrency(Order):
    currency: str = "USD"


def _order(node: Node) -> Step[str, str]:
    """An effect that takes a model, to which a later edition adds a field."""
    kind = OrderWithCurrency if node.edition % 2 else Order

    @step(effects=True)
    def charge(order: kind) -> str:
        return enter(f"effect-{node.id}", order.text)

    async def order(text: str) -> str:
        receipt = await charge(kind(text=text))
        await asyncio.to_thread(enter, f"stock-{node.id}", receipt, kind="read")
        return receipt

    return step(order, name=node.name)


def _question(node: Node) -> Step[str, str]:
    async def question(text: str) -> str:
        return await stretto.ask(f"question-{node.id}: {text}")

    return step(question, name=node.name)


def _with_tools(node: Node, *tools: Callable) -> Step[str, str]:
    """What the model says in the end depends on a person's whims, so it is not passed on."""
    agent = _agent(node, tools=tools, max_turns=20)
    both = stretto.parallel(agent, step(lambda text: f"{text} {node.id}", name="note"))
    return both >> step(lambda outputs: outputs[1], name="pick")


def _teller(node: Node) -> Step[str, str]:
    """A scribe is one that needs no approval."""

    @tool(effects=True)
    def credit(account: str) -> str:
        """Credit an account."""
        return enter(f"credit-{node.id}", account)

    @tool(effects=True, approval=True)
    def refund(account: str, amount: int) -> str:
        """Pay money back."""
        return enter(f"refund-{node.id}", account, approved={"account": account, "amount": amount})

    return _with_tools(node, credit, *[refund] * (node.kind == "teller"))


def page(book: str, number: int) -> str:
    return f"{mark_of('page', [book, number])} " + f"page {number} and so on " * 80


def _reader(node: Node) -> Step[str, str]:
    def fetch(book: str, number: int) -> str:
        """Read a page."""
        enter(f"fetch-{node.id}", book, kind="read", mark=mark_of("page", [book, number]))
        return page(book, number)

    return _with_tools(node, fetch)


def _value(node: Node) -> Step[str, str]:
    """One step gives a value. After a model call, in which to be killed, another takes it."""
    annotation, value, _ = sample_for(node.edition)
    agent = _agent(replace(node, kind="agent"))
    way = Random(node.edition).choice(["output", "effect", "board", "batch", "pair", "input"])

    def give(_: str) -> annotation:
        return value

    def take(given: annotation) -> None:
        observe("value", seed=node.edition, way=way, got=describe(given))

    giver, taker = step(give, effects=way == "effect"), step(take)

    async def pass_on(text: str) -> None:
        got = await giver(text)
        key = Key(context().path, annotation)  # The calls of a batch or a loop must not conflict.
        if way == "board":
            await context().board.set(key, got)
        await agent(text)
        if way == "board":
            await taker(await context().board.get(key))
        elif way == "batch":
            await stretto.each(taker)([got, got])
        elif way == "pair":
            await taker((await stretto.parallel(giver, agent)(f"{text} again"))[0])
        elif way == "input":
            async with Runtime() as runtime:
                await runtime.run(taker, got, id=(run := f"{node.name} {mark_of(text)[2:]}"))
                await taker(await runtime.input(taker, run))
        else:
            await taker(got)

    async def carry(text: str) -> str:
        try:
            await step(pass_on)(text)
        except StepFailed as error:
            context().recover(error)
            observe("refused value", seed=node.edition, way=way, reason=ascii(str(error)))
        return f"{text} {node.id}"

    return step(carry, name=node.name)


_LEAVES: dict[str, Callable[[Node], Step[str, str]]] = {
    "agent": _agent,
    "code": lambda node: step(_CODE[node.edition % len(_CODE)], name=node.name),
    "effect": _effect,
    "order": _order,
    "question": _question,
    "teller": _teller,
    "scribe": _teller,
    "reader": _reader,
    "value": _value,
    "shaky": lambda node: _flaky(node).default("nothing"),
}
