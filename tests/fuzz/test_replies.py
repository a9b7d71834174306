"""JSON from a model, a person or the store."""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, TypeAdapter

from stretto import UsageError
from stretto.agents.prompt import AnswerFormat, UnusableReply
from stretto.agents.tool_calls import SchemaCalls, Stage
from stretto.coordination.answers import typed_in
from stretto.core import Question, canonical
from stretto.core.values import to_json
from stretto.models.protocol import Reply
from stretto.server.dashboard.forms import MAX_CONTROLS, form_for
from stretto.store import database
from tests.fuzz.inputs import damaged, json_values, misshapen, strung, texts


class Verdict(BaseModel):
    go: bool
    why: str
    scores: list[float] = []


@dataclass
class Tree:
    label: Literal["a", "b"] | None
    children: "list[Tree]"


ANSWERS = {
    Verdict: {"go": True, "why": "It is {fine}.", "scores": [1.5]},
    Tree: {"label": "a", "children": [{"label": None, "children": []}]},
    list[int]: [1, 2],
    Literal["yes", "no"]: "yes",
    dict[str, object]: {"value": [1, "a"]},
}
FORMATS = {kind: AnswerFormat(kind) for kind in [*ANSWERS, str]}
SCHEMAS = {kind: TypeAdapter(kind).json_schema() for kind in [*ANSWERS, bool, float, str]}
SYNTAX = (
    "```json\n",
    "\n```",
    "NaN",
    "1e999",
    "\\ud800",
    "\\u0000",
    "/*",
    "//",
    "True",
    "[" * 3000,
)
WRAPPINGS = ("{}", "```json\n{}\n```", "Here it is:\n{}\nI hope that helps.")
REASONS = strung("a", " ", "{", "}", "[", "]", '"', "\\", "\n", ",", ":", "中", "```", most=5)


@given(REASONS, st.sampled_from(WRAPPINGS), st.sampled_from([None, 2]))
def test_an_answer_is_read_exactly_whatever_is_around_it(why, wrapping, indent):
    text = wrapping.format(json.dumps({"go": True, "why": why}, indent=indent))
    assert FORMATS[Verdict].read(Reply(text)) == Verdict(go=True, why=why)


@given(REASONS, st.sampled_from(WRAPPINGS), st.data())
def test_an_answer_that_breaks_off_is_never_mended(why, wrapping, data):
    whole = json.dumps({"go": True, "why": why, "scores": [1, 2]})
    text = wrapping.partition("{}")[0] + whole[: data.draw(st.integers(0, len(whole) - 1))]
    try:
        answer = FORMATS[Verdict].read(Reply(text))
    except UnusableReply:
        return
    raise AssertionError(f"{text!r} was taken for {answer!r}")


def spoilt(*values):
    samples = st.sampled_from(values)
    return misshapen(samples).map(json.dumps) | damaged(samples.map(json.dumps), SYNTAX)


@given(st.sampled_from(list(ANSWERS)), st.data())
def test_a_spoilt_answer_is_unusable_or_has_its_type_and_can_be_stored(kind, data):
    try:
        answer = FORMATS[kind].read(Reply(data.draw(spoilt(ANSWERS[kind]))))
    except UnusableReply as error:
        assert str(error).encode().startswith(b"the reply ")
        return
    TypeAdapter(kind).validate_python(answer, strict=True)
    canonical(answer)


CALL = {"tool": "search", "arguments": {"query": "fees"}}


@given(
    spoilt({"action": CALL}, CALL, {"action": [CALL, CALL]}, {"action": {"answer": "yes"}}),
    st.sampled_from([str, Literal["yes", "no"]]),
    st.sampled_from(Stage),
)
def test_a_spoilt_action_is_unusable_or_can_be_stored(text, kind, stage):
    try:
        reply = SchemaCalls([], FORMATS[kind], []).read(Reply(text), stage)
    except UnusableReply:
        return
    canonical(reply)
    assert len(reply.calls) <= text.count("tool")
    for call in reply.calls:
        json.loads(call.arguments)


@given(st.sampled_from(list(SCHEMAS)), st.data())
def test_a_typed_answer_is_refused_or_fits_the_question(kind, data):
    text = data.draw(spoilt(ANSWERS.get(kind, "yes")) | texts)
    with suppress(UsageError):
        answer = typed_in(Question("q1", "Well?", SCHEMAS[kind]), text)
        TypeAdapter(kind).validate_json(answer)


LIMITS = {"minimum": st.integers() | st.floats(-9, 9), "exclusiveMaximum": st.integers()}
FORM_SCHEMAS = st.recursive(
    st.booleans()
    | st.fixed_dictionaries({"$ref": st.sampled_from(["#/$defs/A", "#/$defs/B", "#"])})
    | st.fixed_dictionaries({"enum": st.lists(json_values(), max_size=3)})
    | st.fixed_dictionaries(
        {"type": st.sampled_from(["integer", "number", "string", "boolean", "null", ["string"]])},
        optional=LIMITS | {"default": json_values(), "format": st.just("date")},
    ),
    lambda inner: (
        st.fixed_dictionaries({"anyOf": st.lists(inner, min_size=1, max_size=3)})
        | st.fixed_dictionaries(
            {"type": st.just("array"), "items": inner},
            optional={"minItems": st.integers(0, 200), "default": json_values()},
        )
        | st.fixed_dictionaries(
            {"type": st.just("object"), "properties": st.dictionaries(texts, inner, max_size=3)}
        )
    ),
    max_leaves=5,
)


def fields_of(field):
    yield field
    for part in filter(None, [*field.parts, field.item]):
        yield from fields_of(part)


@given(FORM_SCHEMAS, FORM_SCHEMAS)
def test_any_schema_gets_a_form_of_bounded_size_whose_controls_hold_json(schema, definition):
    root = {"type": "object", "properties": {"a": schema}, "$defs": {"A": definition}}
    fields = list(fields_of(form_for(root)))
    assert len(fields) <= MAX_CONTROLS
    for field in fields:
        for text in filter(None, [field.key, field.blank, *(c.json for c in field.choices)]):
            json.loads(text)


LONG = st.builds(lambda text, times: text * times, texts, st.sampled_from([1, 150, 400]))


@given(json_values(LONG | st.integers(), LONG))
def test_stored_contents_are_unpacked_whole_and_each_is_referred_to(value):
    kept, text = {}, to_json(value)
    packed = database.pack(text, kept)
    assert database.unpack(packed, kept.__getitem__) == text
    reached = database.references(packed)
    for key in reached:
        reached += database.references(kept[key])
    assert set(reached) == set(kept)
