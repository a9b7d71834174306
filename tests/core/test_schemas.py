from datetime import date, datetime
from typing import Annotated, Literal
from uuid import UUID

import pytest
from pydantic import BaseModel, ConfigDict, Field

from stretto import Failed
from stretto.core import Schema, incompatibility, sample
from stretto.core.values import to_json


class Named(BaseModel):
    name: str


class Person(Named):
    age: int


class OnlyNamed(Named):
    model_config = ConfigDict(extra="forbid")


class Numbered(BaseModel):
    name: int


class Tree(BaseModel):
    children: list["Tree"]
    parent: "Tree | None"


def fault(given, wanted):
    return incompatibility(Schema(given).json_schema, Schema(wanted).json_schema)


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        (Person, Named),
        (int, float),
        (object, Person),
        (Person, object),
        (Literal["a"], Literal["a", "b"]),
        (Literal["a", "b"], str),
        (tuple[str, str], list[str]),
        (str, str | None),
        (str | Failed, str | Failed),
        (Named, dict[str, str]),
        (dict, Person),
        (Tree, Tree),
    ],
)
def test_what_fits(given, wanted):
    assert fault(given, wanted) is None


@pytest.mark.parametrize(
    ("given", "wanted", "reason"),
    [
        (Named, Person, "it has no field 'age'; it has name"),
        (Named, Numbered, "the field name is text, where a whole number is wanted"),
        (Person, OnlyNamed, "it has the field 'age', which is not allowed"),
        (float, int, "it is a number, where a whole number is wanted"),
        (str | None, str, "it is nothing, where text is wanted"),
        (str | Failed, str, "it is a Failed, where text is wanted"),
        (Failed, dict, "it is a Failed, where an object is wanted"),
        (Named, str | Person, "it has no field 'age'; it has name"),
        (Literal["a", "c"], Literal["a", "b"], 'it may be "c", where only ["a", "b"] will do'),
        (str, Literal["a"], 'it may be anything, where only ["a"] will do'),
        (list[int], list[str], "an item of it is a whole number, where text is wanted"),
        (tuple[str, int], list[str], "item 2 of it is a whole number, where text is wanted"),
        (tuple[str], tuple[str, str], "it has 1 items, where 2 are wanted"),
    ],
)
def test_what_does_not_fit_and_why(given, wanted, reason):
    assert fault(given, wanted) == reason


@pytest.mark.parametrize(
    "annotation",
    [
        *(str, int, bool, None, object, Person, Tree, date, datetime, UUID),
        *(list[Person], tuple[int, str], dict[str, int], Literal["x", "y"], int | None),
        Annotated[int, Field(gt=5, lt=7)],
        Annotated[int, Field(le=-3)],
        Annotated[float, Field(gt=0, lt=1)],
        Annotated[str, Field(min_length=10)],
        Annotated[str, Field(max_length=2)],
        Annotated[str, Field(pattern=r"^\d+$", examples=["12"])],
        Annotated[list[int], Field(min_length=3)],
        Annotated[list[int], Field(max_length=0)],
    ],
    ids=str,
)
def test_a_sample_is_valid(annotation):
    schema = Schema(annotation)
    value = to_json(sample(schema.json_schema))
    assert to_json(schema.read(value)) == value


def test_each_variant_takes_the_next_choice():
    schema = Schema(tuple[Literal["a", "b", "c"], bool, int | None]).json_schema
    values = [sample(schema, variant=variant) for variant in range(3)]
    assert values == [["a", True, 1], ["b", False, None], ["c", True, 1]]
