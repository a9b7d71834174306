"""Seeded values of awkward types, and a description that shows any change to one."""

import dataclasses
import math
from collections import OrderedDict, deque
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum, IntEnum
from fractions import Fraction
from ipaddress import IPv4Address
from pathlib import Path
from random import Random
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator

from stretto import File


class Approve(BaseModel):
    reason: str


class Reject(BaseModel):
    reason: str


class Signed(Approve):
    signer: str


class Cents(BaseModel):
    amount: int

    @field_validator("amount")
    @classmethod
    def to_cents(cls, amount: int) -> int:
        return amount * 100


class Strict(BaseModel):
    model_config = ConfigDict(strict=True)
    text: str
    day: date


class Aliased(BaseModel):
    model_config = ConfigDict(extra="allow")
    kind: str = Field(alias="type")
    note: str | None = None


class Login(BaseModel):
    key: SecretStr


class Hidden(BaseModel):
    count: int = Field(default=0, exclude=True)


class Box(BaseModel):
    content: Any


@dataclasses.dataclass(frozen=True)
class Parcel:
    content: Any


class Point(NamedTuple):
    x: int
    y: float


class Colour(Enum):
    RED = "red"


class Level(IntEnum):
    HIGH = 2


class Sample(NamedTuple):
    annotation: Any
    value: Any
    is_storable: bool = True
    """If not, the step may fail. It still may not pass on something else."""


_HASHABLE = [
    *(None, True, 0, 2**70, -0.0, 1.0, 5e-324, math.inf, Decimal("1.10"), Fraction(1, 3)),
    *("", "1", "null", "a\0b", "合同 \U0001f600\r\n", "see stretto.Failed", "long " * 200),
    *('{"stretto.exact":{},"value":1}', b"bytes", UUID(int=7), Path("a/b")),
    *(date(2026, 1, 1), time(1, 2, 3, 4), timedelta(days=-1, microseconds=1)),
    datetime(2026, 1, 1, 12, tzinfo=UTC),
    datetime(2026, 1, 1, 12, tzinfo=timezone(timedelta(hours=5, minutes=45))),
    datetime(2026, 10, 25, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Berlin")),
    *(Colour.RED, Level.HIGH, Point(1, 2.0), IPv4Address("192.0.2.1"), (1, "1")),
]
_LEAVES = [
    *(Sample(type(value), value) for value in _HASHABLE),
    Sample(float, math.nan),
    Sample(Approve | Reject, Reject(reason="fraud")),
    Sample(Approve, Signed(reason="fine", signer="legal")),
    Sample(Cents, Cents(amount=5)),
    Sample(Strict, Strict(text="see stretto.Failed", day=date(2026, 1, 1))),
    Sample(Aliased, Aliased(type="a", more=Decimal(3))),
    Sample(str | date, date(2026, 1, 1)),
    Sample(date | str, "2026-01-01"),
    Sample(list[int] | tuple[int, ...], (1, 2)),
    Sample(dict, {"type": "stretto.Failed", "step": "a", "reason": "b"}),
    Sample(dict, {"stretto.exact": {"form": 1}, "value": 2}),
    Sample(File, File(b"\x89PNG\r\n\x1a\n" + bytes(range(256)), name="a.png")),
    Sample(Login, Login(key="abc123"), is_storable=False),
    Sample(Hidden, Hidden(count=7), is_storable=False),
    Sample(bytes, b"\xff\xfe", is_storable=False),
    Sample(str, "half a pair \ud83d", is_storable=False),
    Sample(complex, 1 + 2j, is_storable=False),
]


def sample_for(seed: int) -> Sample:
    chance = Random(seed)
    return _draw(chance, chance.randint(0, 3))


def _draw(chance: Random, depth: int) -> Sample:
    if not depth:
        found = chance.choice(_LEAVES)
    else:
        kind, one, is_storable = _draw(chance, depth - 1)
        other, key = _draw(chance, 0), chance.choice(_HASHABLE)
        found = chance.choice(
            [
                Sample(list[kind], [one, one], is_storable),
                Sample(deque[kind], deque([one]), is_storable),
                Sample(kind | None if kind is not object else kind, one, is_storable),
                Sample(dict[str, kind], {"b": one, "a": one}, is_storable),
                Sample(dict[Any, kind], {key: one}, is_storable),
                Sample(OrderedDict[int, kind], OrderedDict({2: one, 1: one}), is_storable),
                Sample(Box, Box(content=one), is_storable),
                Sample(Parcel, Parcel(one), is_storable),
                Sample(frozenset, frozenset(chance.sample(_HASHABLE, 3))),
                Sample(set, set(chance.sample(_HASHABLE, 3))),
                Sample(
                    tuple[kind, other.annotation],
                    (one, other.value),
                    is_storable and other.is_storable,
                ),
            ]
        )
    return found._replace(annotation=object) if chance.random() < 0.3 else found


def describe(value: Any) -> str:
    """It uses nothing of Stretto's, and tells apart what `==` does not, such as 1 and 1.0."""
    match value:
        case File():
            parts = [repr((value.name, value.media_type, value.data))]
        case BaseModel():
            fields = vars(value) | (value.model_extra or {})
            parts = [describe(dict(sorted(fields.items()))), repr(sorted(value.model_fields_set))]
        case Parcel():
            parts = [describe(value.content)]
        case SecretStr():
            parts = [value.get_secret_value()]
        case dict():
            parts = [f"{describe(key)}: {describe(item)}" for key, item in value.items()]
        case set() | frozenset():
            parts = sorted(map(describe, value))
        case list() | tuple() | deque():
            parts = list(map(describe, value))
        case datetime():
            parts = [value.isoformat(), str(getattr(value.tzinfo, "key", "")), str(value.fold)]
        case _:
            parts = [ascii(value)]
    return f"{type(value).__name__}({', '.join(parts)})"
