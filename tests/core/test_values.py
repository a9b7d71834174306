"""A value arrives as it was given, on a first run and on a resume, or its step fails."""

import asyncio
import functools
import operator
import random
from collections import Counter, OrderedDict
from dataclasses import dataclass, field, make_dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum, IntEnum, StrEnum
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PrivateAttr,
    SecretStr,
    computed_field,
    create_model,
    field_serializer,
    field_validator,
    model_validator,
)

import stretto
from stretto import Agent, Failed, Key, Post, RunRefused, Runtime, UsageError, ask, context, step
from stretto.core import Schema
from stretto.testing import ScriptedModel


class Approve(BaseModel):
    reason: str


class Reject(BaseModel):
    reason: str


class Signed(Approve):
    signer: str


class Case(BaseModel):
    approval: Approve


class Cents(BaseModel):
    amount: int

    @field_validator("amount")
    @classmethod
    def convert(cls, amount):
        return amount * 100


class Doubled(BaseModel):
    amount: int

    @model_validator(mode="after")
    def convert(self):
        self.amount *= 2
        return self


class Priced(BaseModel):
    cents: int

    @field_validator("cents", mode="before")
    @classmethod
    def convert(cls, text):
        return int(text.removeprefix("$")) * 100


class Rounded(BaseModel):
    ratio: float

    @field_serializer("ratio")
    def shorten(self, ratio):
        return round(ratio, 1)


class Swapped(BaseModel):
    left: int = Field(alias="right")
    right: int = Field(alias="left")


class Note(BaseModel):
    model_config = ConfigDict(strict=True, extra="allow")
    text: str
    day: date

    @computed_field
    def length(self) -> int:
        return len(self.text)


class Patch(BaseModel):
    name: str | None = None
    age: int | None = None


class Login(BaseModel):
    key: SecretStr


class Hidden(BaseModel):
    count: int = Field(default=0, exclude=True)
    _token: str = PrivateAttr("")


@dataclass
class Tally:
    start: int
    total: int = field(init=False, default=0)

    def __post_init__(self):
        self.start += 1


@dataclass(frozen=True, slots=True)
class Point:
    x: float
    tags: tuple[str, ...] = ()


class Pair(NamedTuple):
    left: int
    right: int


Colour = StrEnum("Colour", ["red"])
Level = IntEnum("Level", ["low"])
Shape = Enum("Shape", {"square": (1, 1)})
BareCents = Annotated[int, AfterValidator(lambda amount: amount * 100)]
DAY, REJECT = date(2030, 1, 2), Reject(reason="x")
LIKE_FAILED = {"step": "a", "reason": "b", "type": "stretto.Failed"}


def changed(value, **fields):
    for name, part in fields.items():
        setattr(value, name, part)
    return value


HASHABLE = [
    (str, ["", "red", "1", "2030-01-02", "stretto.Failed", "合同\0"]),
    (int, [1, -(10**40)]),
    (bool, [True]),
    (type(None), [None]),
    (date, [DAY]),
    (Decimal, [Decimal("1.10"), Decimal("1E+3")]),
    (bytes, [b"red"]),
    (UUID, [UUID(int=1)]),
    (Colour, [Colour.red]),
    (Level, [Level.low]),
]
LEAVES = [
    *HASHABLE,
    (float, [1.0, -0.0, 1e300, float("inf"), float("nan")]),
    (Shape, [Shape.square]),
    (Path, [Path("red")]),
    (time, [time(1, 2, 3, 4)]),
    (timedelta, [timedelta(days=-400, microseconds=1)]),
    (
        datetime,
        [
            datetime(2030, 1, 2, tzinfo=UTC).replace(tzinfo=zone)
            for zone in (None, UTC, timezone(timedelta(hours=8)), ZoneInfo("Europe/Paris"))
        ],
    ),
    (Approve, [Approve(reason="x"), Signed(reason="x", signer="legal")]),
    (Reject, [REJECT]),
    (Patch, [Patch(name=None), Patch()]),
    (Case, [Case(approval=Signed(reason="x", signer="legal"))]),
    (Cents, [Cents(amount=5)]),
    (Doubled, [Doubled(amount=5)]),
    (Priced, [Priced(cents="$5")]),
    (Rounded, [Rounded(ratio=0.123)]),
    (Swapped, [Swapped(left=1, right=2)]),
    (Note, [Note(text="stretto.Failed", day=DAY), Note(text="", day=DAY, more=(1,))]),
    (Tally, [changed(Tally(1), total=7)]),
    (Point, [Point(1.5, ("a",))]),
    (Pair, [Pair(1, 2)]),
    (Failed, [Failed("a", "b")]),
    (dict[str, str], [{"reason": "x"}, LIKE_FAILED, {"stretto.exact": "1", "value": "2"}]),
    (object, [Counter("aab"), OrderedDict(b=1, a=2), {1: "a", "1": "b"}]),
]


def generated(rng, depth):
    """A type, and a value of it."""
    if not depth:
        kind, values = rng.choice(LEAVES)
        return kind, rng.choice(values)
    (kind, value), (other, second) = (generated(rng, rng.randrange(depth)) for _ in range(2))
    key_kind, keys = rng.choice(HASHABLE)
    key, name = rng.choice(keys), f"Made{rng.getrandbits(32)}"
    either = functools.reduce(operator.or_, rng.sample([kind, other, Approve, str], 4))

    def twins(make):
        first, last = make(f"{name}A"), make(f"{name}B")
        return first | last, getattr(last, "model_construct", last)(part=value)

    return rng.choice(
        [
            lambda: (either, value),
            lambda: (list[either], [value, second]),
            lambda: (list[kind] | tuple[kind, ...], (value,)),
            lambda: (tuple[kind, other], (value, second)),
            lambda: (dict[key_kind, kind], {key: value}),
            lambda: (list[key_kind] | frozenset[key_kind], frozenset(keys)),
            lambda: (rng.choice([object, Any]), value),
            lambda: (dict, {key: value, "set": set(keys)}),
            lambda: twins(lambda name: create_model(name, part=(kind, ...))),
            lambda: twins(lambda name: make_dataclass(name, [("part", kind)])),
        ]
    )()


def described(value):
    """Its classes and its data. A `repr` has both, but not a set's order or an offset's class."""
    match value:
        case set() | frozenset():
            return type(value), sorted(map(repr, map(described, value)))
        case list() | tuple():
            return type(value), [*map(described, value)]
        case dict():
            return type(value), [*map(described, value.items())]
        case datetime():
            return value.isoformat(), getattr(value.tzinfo, "key", None)
        case BaseModel():
            return type(value), described(dict(value)), value.model_fields_set
    if hasattr(value, "__dataclass_fields__"):
        return type(value), [described(getattr(value, n)) for n in value.__dataclass_fields__]
    return type(value), repr(value)


def typed(function, takes, gives):
    function.__annotations__ = {"value": takes, "return": gives}
    return step(function)


def giving(kind, given):
    async def give(value):
        return given

    return typed(give, object, kind)


def echo(kind):
    async def echo(value):
        return value

    return typed(echo, kind, kind)


def through_everything(kind, seen):
    """Passes its input on by each route, and fails once so that it has to be resumed."""
    key, post, same = Key("k", kind), Post(["a", "b"], types={"it": kind}), echo(kind)

    async def tour(value):
        await context().board.set(key, value)
        await post.mailbox("a").send("b", value, type="it")
        message = await post.mailbox("b").receive()
        seen.extend([value, await same(value), await context().board.get(key), message.payload])
        if len(seen) == 4:
            raise RuntimeError("resume me")
        return value

    return typed(tour, kind, kind)


@pytest.mark.parametrize("seed", range(4))
async def test_no_value_of_a_generated_type_arrives_changed(seed, tmp_path):
    rng = random.Random(seed)
    async with Runtime(store=tmp_path / "runs.db") as runtime:
        for number in range(30):
            kind, value = generated(rng, rng.randrange(4))
            seen, run_id = [], f"r{number}"
            flow = through_everything(kind, seen)
            first = await runtime.run(flow, value, id=run_id)
            assert "resume me" in first.problems[0].reason, (kind, value)
            stored = Schema(flow.takes).read(await runtime.store.input(run_id))
            for _ in ("resumed", "replayed"):
                result = await runtime.run(flow, stored, id=run_id)
                assert result.problems == [], (kind, value)
                seen.append(result.output)
            assert [described(got) for got in seen] == [described(value)] * 10, kind


@pytest.mark.parametrize(
    ("kind", "given", "wanted"),
    [
        (Approve, {"reason": "x"}, Approve(reason="x")),
        (Cents, {"amount": 5}, Cents(amount=5)),
        (list[Doubled], [{"amount": 5}, Doubled(amount=5)], [Doubled(amount=5)] * 2),
        (Note, {"text": "", "day": "2030-01-02"}, Note(text="", day=DAY)),
        (float, 1, 1.0),
        (list[float] | list[int], [1], [1]),
        (Patch | dict, {"name": "x", "day": DAY}, {"name": "x", "day": DAY}),
        (Point, Point("1.5", ["a"]), Point(1.5, ("a",))),
        (dict, REJECT, {"reason": "x"}),
        (str, DAY, "2030-01-02"),
        (list[int], iter([1]), [1]),
        (Hidden, Hidden(), Hidden()),
    ],
)
def test_an_output_is_converted_to_its_declared_type_once(kind, given, wanted):
    flow = giving(kind, given) >> echo(kind)
    for _ in ("run", "replayed"):
        assert described(stretto.run(flow, 0, id="r").output) == described(wanted)


@pytest.mark.parametrize(
    ("kind", "value", "told"),
    [
        (list[Login], [Login(key="abc123")], "0.key: a secret is never stored"),
        (Login, {"key": "abc123"}, "key: a secret is never stored"),
        (dict, Login(key="abc123"), "key: a secret is never stored"),
        (object, {"key": SecretStr("abc123")}, "key: a secret is never stored"),
        (Hidden, Hidden(count=7), "count: it would not arrive as it was given"),
        (Hidden, changed(Hidden(), _token="abc123"), "_token: it would not arrive"),
        (BareCents, 5, "Put the value in a field of a pydantic model"),
        (Approve | Reject, {"reason": "x"}, "fits both Approve and Reject"),
        (dict, {"image": [b"\xff"]}, "the value of image.0 cannot be stored"),
        (Approve, REJECT, "instance of Approve"),
        (dict[str, str], Failed("a", "b"), "it is missing, as a failed"),
        (Point, Point("far"), "x: Input should be a valid number"),
        (Approve, changed(Approve(reason="x"), reason=None), "reason: Input should be"),
    ],
)
@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
def test_what_cannot_be_kept_fails_its_step_and_is_not_stored(kind, value, told, tmp_path):
    result = stretto.run(giving(kind, value), 0, store=tmp_path / "runs.db")
    assert result.status == "failed"
    assert told in result.problems[0].reason
    stored = b"".join(file.read_bytes() for file in tmp_path.iterdir() if file.is_file())
    assert b"give" in stored
    assert b"abc123" not in stored


@pytest.mark.parametrize("value", [Login(key="abc123"), {"key": "abc123"}])
def test_a_run_does_not_start_on_a_secret(value):
    with pytest.raises(UsageError, match="key: a secret is never stored"):
        stretto.run(echo(Login), value)


def test_a_look_alike_is_another_input():
    flow = echo(Approve | Reject)
    stretto.run(flow, Approve(reason="x"), id="r")
    with pytest.raises(RunRefused, match="another input"):
        stretto.run(flow, REJECT, id="r")


@pytest.mark.parametrize(
    "values",
    [
        [Approve(reason="x"), REJECT, {"reason": "x"}],
        [Case(approval=Signed(reason="x", signer=name)) for name in ("legal", "nobody")],
        [Rounded(ratio=0.11), Rounded(ratio=0.12)],
        [DAY, "2030-01-02"],
        [{1: (2,)}, {"1": (2,)}, {"1": [2]}],
    ],
)
def test_look_alikes_in_another_order_each_replay_their_own_result(values):
    calls, orders = [], [values[::-1], values]

    @step
    def name(value: object) -> str:
        calls.append(value)
        return repr(value)

    @step
    async def flow(_: int) -> list[str]:
        names = [await name(value) for value in orders.pop()]
        assert not orders, "resume me"
        return names

    stretto.run(flow, 0, id="r")
    assert stretto.run(flow, 0, id="r").output == [*map(repr, values[::-1])]
    assert calls == values


def test_a_vote_tells_look_alikes_apart():
    sides = {"a": Approve(reason="x"), "b": REJECT, "c": REJECT}
    voters = [giving(Approve | Reject, side).named(name) for name, side in sides.items()]
    assert stretto.run(stretto.vote(*voters), 0).output.winner == REJECT


async def test_an_answer_from_python_keeps_its_class(tmp_path):
    @step
    async def decide(_: int) -> list[object]:
        return await asyncio.gather(ask("Pay?", Approve | Reject), ask("How much?", Cents))

    async with Runtime(store=tmp_path / "runs.db") as runtime:
        answers = {"Pay?": REJECT, "How much?": Cents(amount=5)}
        for question in (await runtime.run(decide, 0, id="r")).questions:
            await runtime.answer("r", question.id, answers[question.text])
        assert (await runtime.run(decide, 0, id="r")).output == [*answers.values()]


def test_what_a_model_writes_is_converted_once():
    paid = []

    async def pay(value):
        paid.append(value)

    clerk = Agent("clerk", "Pay.", output=Cents, tools=[typed(pay, BareCents, None)])
    with ScriptedModel({"clerk": [stretto.testing.call("pay", value=5), {"amount": 5}]}) as model:
        result = stretto.run(clerk >> echo(Cents), "5", model=model)
    assert (paid, result.output) == ([500], Cents(amount=5))


def test_a_dict_that_looks_like_a_failure_is_not_shown_to_a_model_as_one():
    with ScriptedModel({"clerk": ["ok"]}) as model:
        stretto.run(Agent("clerk", "Read."), [LIKE_FAILED, Failed("c", "d")], model=model)
    assert str(model.requests[0].messages).count("MISSING") == 1


def test_an_exact_value_gains_a_field_that_has_a_default():
    def flow(**added):
        yes, no = (create_model(name, reason=(str, ...), **added) for name in ("Yes", "No"))
        return giving(yes | no, no(reason="first" if not added else "second"))

    stretto.run(flow(), 0, id="r")
    replayed = stretto.run(flow(code=(int, 3)), 0, id="r").output
    assert repr(replayed) == "No(reason='first', code=3)"


def test_a_reply_that_fits_two_members_of_a_union_is_not_taken_for_the_first():
    with ScriptedModel({"judge": [{"reason": "fraud"}]}) as model:
        judge = Agent("judge", "Decide.", output=Approve | Reject, reasks=0)
        result = stretto.run(judge, "a claim", model=model)
    assert "Give each class a field that tells them apart" in result.problems[0].reason

    yes, no = (create_model(n, __base__=Approve, kind=(Literal[n], ...)) for n in ("Yes", "No"))
    with ScriptedModel({"judge": [{"reason": "fraud", "kind": "No"}]}) as model:
        result = stretto.run(Agent("judge", "Decide.", output=yes | no), "a claim", model=model)
    assert type(result.output) is no
