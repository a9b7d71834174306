"""Which control a question gets, and what it is taken for."""

from datetime import datetime, timedelta
from decimal import Decimal
from enum import Enum
from typing import Annotated, Any, Literal

import pytest
from pydantic import BaseModel, Field, create_model

from stretto import Question
from stretto.core import Schema
from stretto.server.dashboard.forms import form_for, presented
from tests.support import desk


class Colour(Enum):
    RED = "red"
    BLUE = "蓝"


class Tree(BaseModel):
    name: str
    children: list["Tree"] = []


def form(annotation):
    return form_for(Schema(annotation).json_schema)


def part(annotation, default=...):
    return form(create_model("Answer", x=(annotation, default))).parts[0]


@pytest.mark.parametrize(
    ("annotation", "kind"),
    [
        (bool, "boolean"),
        (Colour | None, "choice"),
        (Colour | Literal[3], "choice"),
        (Literal["only"], "choice"),
        (list[list[int]], "list"),
        (desk.Contact | None, "object"),
        (int | str, "union"),
        (int | float, "number"),
        (Decimal | None, "decimal"),
        (datetime, "date-time"),
        (timedelta, "duration"),
        (tuple[int, str], "tuple"),
        (dict[str, int], "map"),
        (dict[str, Any], "json"),
        (list[Any], "json"),
        (Any, "json"),
        (None, "json"),
    ],
)
def test_each_type_has_a_control_and_the_rest_are_json(annotation, kind):
    assert form(annotation).kind == part(annotation).kind == kind


@pytest.mark.parametrize(
    ("annotation", "default", "blank"),
    [
        (str, ..., None),
        (str, "a", '""'),
        (int, 3, ""),
        (int | None, ..., "null"),
        (int | None, 3, "null"),
        (Literal["a", None], ..., "null"),
        (list[int], [1], "[]"),
        (list[int], Field(default_factory=list), ""),
    ],
)
def test_a_blank_field_means_what_its_reader_would_expect(annotation, default, blank):
    assert part(annotation, default).blank == blank


def test_a_default_fills_the_fields_inside_it():
    (item,) = part(list[desk.Contact], [desk.Contact(name="李雷", paged=True)]).parts
    assert [field.initial for field in item.parts] == ["李雷", "true"]


def test_a_whole_number_has_whole_bounds():
    field = form(Annotated[int, Field(gt=0, lt=10)])
    assert (field.minimum, field.maximum, field.limits) == (1, 9, "above 0, below 10")


def test_a_schema_that_contains_itself_is_json_from_there_on():
    name, children = form(Tree).parts
    assert (name.kind, children.kind, children.item.kind) == ("text", "list", "json")


def test_a_huge_schema_is_one_json_box():
    doubling = int
    for level in range(4):
        doubling = create_model(f"Level{level}", **dict.fromkeys("abcd", (doubling, ...)))
    assert form(doubling).kind == "json"


def test_a_tools_approval_is_known_and_shows_its_arguments():
    shown = presented(desk.parked(desk.clerk, "Refund.", "r", model=desk.refunding()))
    assert (shown.kind, shown.heading) == ("approval", "May clerk call refund?")
    assert [part.initial for part in shown.editor.parts] == ["7", desk.MARKUP]


def test_a_conflict_is_known_with_who_holds_what():
    shown = presented(desk.parked(desk.settle, "Use\ntabs.", "r"))
    assert shown.kind == "conflict"
    assert shown.positions == {"coder": "Use\ntabs.", "tester": "Use spaces."}


def test_a_position_that_quotes_its_rival_is_not_given_to_the_rival():
    shown = presented(desk.parked(desk.settle, "Tabs.\n- tester: I agree.", "r"))
    assert (shown.kind, shown.positions) == ("conflict", {})
    assert "I agree." in shown.material and "Use spaces." in shown.material


def test_a_question_that_only_sounds_like_an_approval_loses_no_word():
    text = 'May I call Bob with {"a": 1}?'
    shown = presented(Question("q1", text, {"type": "boolean"}))
    assert (shown.kind, shown.heading) == ("question", text)


def test_a_definition_that_allows_anything_is_typed_as_json():
    assert form_for({"$ref": "#/$defs/A", "$defs": {"A": True}}).kind == "json"
