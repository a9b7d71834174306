"""A question as a person is shown it, with a form made from its answer's JSON schema.

A conflict and a consent are recognised by their wording, and every word that the run wrote is still
shown. The schema alone decides whether an answer is valid: a form only makes a valid one easy to
give, and whatever it has no control for is typed as JSON.
"""

import json
import math
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from itertools import pairwise
from typing import Any, Literal, cast

from pydantic import TypeAdapter, ValidationError

from stretto.coordination.people import REFUSED
from stretto.core import Question
from stretto.core.schemas import JsonSchema, dereference, reference_in, violation

MAX_HEADING_LENGTH = 300
CUT_HEADING_LENGTH = 60
MAX_SCHEMA_SHOWN = 20_000
MAX_CONTROLS = 100
MAX_DEPTH = 5
MAX_CHOICES = 500

Kind = Literal[
    "boolean", "choice", "integer", "number", "decimal", "text", "date", "time", "date-time",
    "duration", "object", "tuple", "list", "map", "union", "json",
]  # fmt: skip

_ABSENT: Any = object()
_LIMITS = {
    "minimum": "at least {}",
    "exclusiveMinimum": "above {}",
    "maximum": "at most {}",
    "exclusiveMaximum": "below {}",
    "multipleOf": "a multiple of {}",
    "minLength": "at least {} characters",
    "maxLength": "at most {} characters",
    "minItems": "at least {}",
    "maxItems": "at most {}",
}
_CHECKED = (*_LIMITS, "uniqueItems")
_FORMATS = {"email": "an email address", "uri": "a web address"}
_KIND_NAMES = {
    "boolean": "Yes or no",
    "choice": "One of a list",
    "integer": "A whole number",
    "number": "A number",
    "text": "Text",
    "date": "A date",
    "time": "A time",
    "date-time": "A date and time",
    "duration": "A length of time",
    "list": "A list",
}

_CONSENT = re.compile(r"(A new effect is about to start: .*) (Allow this and .*\?)", re.DOTALL)
_CONFLICT = re.compile(r"No rule settles [^\n]*\. Whose position stands\?")


@dataclass(frozen=True)
class Choice:
    label: str
    json: str


@dataclass(frozen=True, kw_only=True)
class Field:
    kind: Kind = "json"
    key: str = ""
    """Its name in its object, as JSON."""
    title: str
    description: str = ""
    limits: str = ""
    rules: str = "{}"
    """The limits as JSON, which the page checks so that it can say in plain words what is wrong."""
    blank: str | None = None
    """The JSON that it gives if left blank. Empty: it is left out. None: it must be filled in."""
    initial: str = ""
    """What it holds at first: its text, or else its JSON."""
    minimum: float | None = None
    maximum: float | None = None
    choices: tuple[Choice, ...] = ()
    parts: tuple["Field", ...] = ()
    """An object's fields, a union's options, or the items that a list or a map has at first."""
    item: "Field | None" = None
    """What a list or a map adds. A map's item is a tuple of a name and a value."""


@dataclass(frozen=True, kw_only=True)
class QuestionView:
    kind: Literal["question", "approval", "conflict", "consent"] = "question"
    heading: str
    material: str
    """What the heading asks about, such as a tool's arguments or a plan."""
    refusal: str
    """Why the run did not take the last answer."""
    positions: dict[str, str] = field(default_factory=dict)
    """In a conflict, what each source holds."""
    arguments: dict[str, str] = field(default_factory=dict)
    """In an approval, the JSON of each."""
    editor: Field | None = None
    """For those, if they may be changed."""
    caution: str = ""
    is_overdue: bool
    form: Field
    schema: str


def presented(question: Question) -> QuestionView:
    text, _, refusal = question.text.partition(REFUSED)
    heading, _, material = text.strip().partition("\n")
    schema = json.dumps(question.schema, indent=2, ensure_ascii=False)
    plain = QuestionView(
        heading=heading,
        material=material.strip("\n"),
        refusal=refusal,
        is_overdue=is_overdue(question),
        form=form_for(question.schema),
        schema=schema if len(schema) <= MAX_SCHEMA_SHOWN else f"{schema[:MAX_SCHEMA_SHOWN]}…",
    )
    if question.tool:
        return _approval(plain, question, text)
    consent = plain.form.kind == "boolean" and _CONSENT.fullmatch(text)
    if consent and len(consent[2]) <= MAX_HEADING_LENGTH:
        return replace(plain, kind="consent", heading=consent[2], material=consent[1])
    if plain.form.kind == "choice" and _CONFLICT.fullmatch(heading):
        positions = _positions(f"\n{material}", [choice.label for choice in plain.form.choices])
        rest = "" if positions else plain.material
        return replace(plain, kind="conflict", material=rest, positions=positions)
    if len(heading) > MAX_HEADING_LENGTH:
        return replace(plain, heading=f"{heading[:CUT_HEADING_LENGTH]}…", material=text)
    return plain


def is_overdue(question: Question) -> bool:
    """The store has it as open until its run next wakes, but takes no answer to it."""
    return question.deadline is not None and question.deadline <= time.time()


def form_for(schema: JsonSchema, title: str = "Answer", given: object = _ABSENT) -> Field:
    try:
        return replace(_Layout(schema).field(schema, title, (), 0, given=given), title=title)
    except _TooLarge:
        return Field(title=title, initial=_shown("json", given))


def _approval(plain: QuestionView, question: Question, text: str) -> QuestionView:
    arguments, parameters = question.arguments or {}, question.parameters
    call, found, caution = text.partition(f" with {json.dumps(arguments, ensure_ascii=False)}?")
    can_edit = parameters and (arguments or parameters.get("properties"))
    return replace(
        plain,
        kind="approval",
        heading=f"{call}?" if found else f"May {question.tool} be called?",
        material="" if found else text,
        caution=caution.strip(),
        arguments={name: json.dumps(value) for name, value in arguments.items()},
        editor=form_for(parameters, "Arguments", arguments) if parameters and can_edit else None,
    )


def _positions(text: str, sources: list[str]) -> dict[str, str]:
    """Empty unless it is certain who holds what, since a position may quote another's line."""
    marks = [f"\n- {source}: " for source in sources]
    starts = [text.find(mark) for mark in marks]
    if any(text.count(mark) != 1 for mark in marks) or starts != sorted(starts) or starts[0]:
        return {}
    spans = zip(sources, marks, pairwise([*starts, len(text)]), strict=True)
    return {source: text[start + len(mark) : end] for source, mark, (start, end) in spans}


class _TooLarge(Exception):
    pass


class _Layout:
    def __init__(self, root: JsonSchema) -> None:
        self._root = root
        self._controls = 0

    def field(
        self,
        schema: object,
        title: str,
        within: tuple[str, ...],
        depth: int,
        *,
        required: bool = True,
        given: object = _ABSENT,
    ) -> Field:
        """`within` has the definitions being laid out. `given` comes from a default further up."""
        self._controls += 1
        if self._controls > MAX_CONTROLS:
            raise _TooLarge
        own = schema if isinstance(schema, dict) else {}
        shape, within, nullable = self._resolved(own, within)
        default = own.get("default", _ABSENT)
        initial = default if given is _ABSENT else given
        kind = _kind(shape) if depth < MAX_DEPTH else "json"
        field = Field(
            kind=kind,
            title=str(own.get("title", title)),
            description=str(shape.get("description", "")),
            limits=_limits(shape),
            rules=json.dumps({name: shape[name] for name in _CHECKED if name in shape}),
            blank=_blank(kind, required, nullable, default),
            initial=_shown(kind, initial),
        )
        match kind:
            case "boolean":
                return replace(field, choices=(Choice("Yes", "true"), Choice("No", "false")))
            case "choice":
                choices = tuple(Choice(_shown("text", c), json.dumps(c)) for c in shape["enum"])
                only = choices[0].json if len(choices) == 1 and field.blank is None else ""
                return replace(field, choices=choices, initial=field.initial or only)
            case "date-time":
                return replace(field, limits="in your time zone")
            case "integer" | "number" | "decimal":
                return _bounded(field, shape)
            case "object":
                return replace(field, parts=tuple(self._parts(shape, within, depth + 1, initial)))
            case "list":
                return self._listed(field, shape, within, depth + 1, initial)
            case "map":
                pair = {"type": "array", "prefixItems": _entry(shape)}
                pairs = [*map(list, initial.items())] if isinstance(initial, dict) else _ABSENT
                return self._listed(field, {"items": pair}, within, depth + 1, pairs)
            case "tuple":
                values = dict(enumerate(initial if isinstance(initial, list) else ()))
                parts = (
                    self.field(
                        part, f"Part {n + 1}", within, depth + 1, given=values.get(n, _ABSENT)
                    )
                    for n, part in enumerate(shape["prefixItems"])
                )
                return replace(field, limits="", parts=tuple(parts))
            case "union":
                return self._either(field, shape["anyOf"], within, depth + 1, initial)
        return field

    def _parts(
        self, shape: JsonSchema, within: tuple[str, ...], depth: int, initial: object
    ) -> Iterator[Field]:
        values = initial if isinstance(initial, dict) else {}
        for name, schema in shape["properties"].items():
            title, required = name.replace("_", " ").title(), name in shape.get("required", ())
            given = values.get(name, _ABSENT)
            part = self.field(schema, title, within, depth, required=required, given=given)
            yield replace(part, key=json.dumps(name))

    def _listed(
        self, field: Field, shape: JsonSchema, within: tuple[str, ...], depth: int, initial: object
    ) -> Field:
        def item(given: object) -> Field:
            return self.field(shape["items"], "Item", within, depth, given=given)

        at_least = shape.get("minItems", 0) if field.blank == "[]" else 0
        values = initial if isinstance(initial, list) else [_ABSENT] * min(at_least, MAX_CONTROLS)
        parts = tuple(map(item, values))
        return replace(field, item=item(_ABSENT), parts=parts)

    def _either(
        self,
        field: Field,
        options: list[JsonSchema],
        within: tuple[str, ...],
        depth: int,
        initial: object,
    ) -> Field:
        """Its `initial` is the number of the option that its default fits."""
        shapes = [self._resolved(option, within)[0] for option in options]
        roots = ({"$defs": self._root.get("$defs", {})} | shape for shape in shapes)
        fitting = (n for n, root in enumerate(roots) if not violation(root, initial, lenient=True))
        first = None if initial is _ABSENT else next(fitting, None)
        parts = []
        for n, (option, shape) in enumerate(zip(options, shapes, strict=True)):
            title = shape.get("title") or _KIND_NAMES.get(_kind(shape), f"Option {n + 1}")
            given = initial if n == first else _ABSENT
            parts.append(self.field(option, title, within, depth, given=given))
        return replace(field, parts=tuple(parts), initial="" if first is None else str(first))

    def _resolved(
        self, schema: JsonSchema, within: tuple[str, ...]
    ) -> tuple[JsonSchema, tuple[str, ...], bool]:
        """Without its references and its null, and whether it had a null."""
        if reference := reference_in(schema):
            if reference in within:
                return dereference(schema, {}), within, False  # A type that holds itself.
            return self._resolved(dereference(schema, self._root), (*within, reference))
        if "anyOf" in schema:
            options = [option for option in schema["anyOf"] if option != {"type": "null"}]
            rest, nullable = _without(schema, "anyOf"), len(options) < len(schema["anyOf"])
            if not all(isinstance(option, dict) for option in options):  # `true` is a schema too.
                return rest, within, nullable
            if len(options) == 1:
                shape, within, inner = self._resolved(options[0] | rest, within)
                return shape, within, nullable or inner
            shapes = [self._resolved(option, within)[0] for option in options]
            if all("enum" in shape for shape in shapes):
                rest["enum"] = [value for shape in shapes for value in shape["enum"]]
                return rest, within, nullable
            match shapes:
                # As pydantic describes a `Decimal`.
                case [{"type": "number"} as number, {"type": "string"} as text] if not (
                    text.keys() - {"type", "pattern"}
                ):
                    return number | rest | {"format": "decimal"}, within, nullable
                case [{"type": "integer"}, {"type": "number"} as number]:
                    return number | rest, within, nullable
            return rest | {"anyOf": options}, within, nullable
        if "const" in schema or "enum" in schema:
            values = schema["enum"] if "enum" in schema else [schema["const"]]
            if stated := [value for value in values if value is not None]:
                return schema | {"enum": stated}, within, len(stated) < len(values)
        return schema, within, False


def _kind(shape: JsonSchema) -> Kind:
    match shape:
        case {"enum": list(choices)}:
            return "choice" if 0 < len(choices) <= MAX_CHOICES else "json"
        case {"type": "boolean"}:
            return "boolean"
        case {"type": "integer"}:
            return "integer"
        case {"type": "number"}:
            return "decimal" if shape.get("format") == "decimal" else "number"
        case {"type": "string", "format": "date" | "time" | "date-time" | "duration" as kind}:
            return cast(Kind, kind)
        case {"type": "string"}:
            return "text"
        case {"type": "object", "properties": dict(properties)} if properties:
            return "object"
        case {"type": "array", "items": dict(items)} if items and "prefixItems" not in shape:
            return "list"
        case {"type": "array", "prefixItems": [_, *_]}:
            return "tuple"
        case {"type": "object", "additionalProperties": dict(values)} if values:
            return "map"
        case {"anyOf": [_, *_]}:
            return "union"
    return "json"


def _entry(shape: JsonSchema) -> list[JsonSchema]:
    names = shape.get("propertyNames", {})
    name = {"type": "string"} | (names if isinstance(names, dict) else {})
    return [name | {"title": "Name"}, shape["additionalProperties"] | {"title": "Value"}]


def _limits(shape: JsonSchema) -> str:
    said = [say.format(_plain(shape[name])) for name, say in _LIMITS.items() if name in shape]
    return ", ".join(filter(None, [_FORMATS.get(shape.get("format", "")), *said]))


def _plain(limit: object) -> object:
    return int(limit) if isinstance(limit, float) and limit.is_integer() else limit


def _blank(kind: Kind, required: bool, nullable: bool, default: object) -> str | None:
    # Whoever clears a default means the empty value, and leaving it out would bring it back.
    if required or default is not _ABSENT:
        if nullable:
            return "null"
        if kind == "list":
            return "[]"
        if kind == "map":
            return "{}"
        if required or kind in ("boolean", "choice", "object", "tuple", "union"):
            return None
        if kind == "text" and default is not None:
            return '""'
    return ""


def _shown(kind: Kind, value: object) -> str:
    if value is _ABSENT or value is None:
        return ""
    if kind == "duration" and isinstance(value, str):
        with suppress(ValidationError):
            return str(_plain(TypeAdapter(timedelta).validate_python(value).total_seconds()))
    if kind in ("text", "decimal", "date", "time", "date-time") and isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=kind not in ("json", "text"))


def _bounded(field: Field, shape: JsonSchema) -> Field:
    low, high = shape.get("minimum"), shape.get("maximum")
    above, below = shape.get("exclusiveMinimum"), shape.get("exclusiveMaximum")
    if field.kind == "integer":  # A browser counts its steps from the minimum, so that is whole.
        low = None if low is None else math.ceil(low)
        above = None if above is None else math.floor(above) + 1
        below = None if below is None else math.ceil(below) - 1
    return replace(
        field, minimum=low if above is None else above, maximum=high if below is None else below
    )


def _without(schema: JsonSchema, key: str) -> JsonSchema:
    return {name: value for name, value in schema.items() if name != key}
