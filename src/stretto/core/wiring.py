"""Follows a value through a flow without running it, to check each edge and draw the flow.

Every step says how it passes values to its parts in `Step.wire`. Here `object` is the type of a
value whose type nobody declared.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, is_dataclass, replace
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NotRequired, Union, cast, get_args, get_origin

from pydantic import BaseModel, PydanticUserError, WithJsonSchema
from typing_extensions import TypedDict, is_typeddict

from stretto.core.errors import UsageError
from stretto.core.function import Function
from stretto.core.schemas import JsonSchema, extract, incompatibility, list_of
from stretto.core.scope import MAX_DEPTH
from stretto.core.steps import Step
from stretto.core.values import Schema

Shape = Literal["agent", "code", "person", "choice", "board", "point"]

MAX_STEPS = 100_000
_ON_FAILED = ". Accept `| Failed` there, or use a default or a fallback in place of optional"


@dataclass(frozen=True)
class Arrow:
    """An edge of the diagram that has no head yet."""

    tail: int
    label: str = ""
    dashed: bool = False


@dataclass(frozen=True)
class Wire:
    """What is known of a value on its way to a step: its type, and where it comes from."""

    type: Any
    origin: str
    """What a message about the value calls its source."""
    arrows: tuple[Arrow, ...] = ()
    input_depth: int | None = None
    """0 for the flow's own input, 1 for an item of it, and so on."""

    @staticmethod
    def any_of(wires: Iterable["Wire"]) -> "Wire":
        """A value that may come from any of these."""
        every = list(wires)
        origin = " or ".join(dict.fromkeys(wire.origin for wire in every))
        arrows = tuple(arrow for wire in every for arrow in wire.arrows)
        return Wire(_union(wire.type for wire in every), origin, arrows)

    def via(self, label: str, *, dashed: bool = False) -> "Wire":
        """The same value, with a label on its edge."""
        return replace(self, arrows=tuple(Arrow(a.tail, label, dashed) for a in self.arrows))

    def as_type(self, type: Any, origin: str = "") -> "Wire":
        """A value of another type that is made of this one."""
        return Wire(type, origin or self.origin, self.arrows)

    def as_dict(
        self, fields: Mapping[str, Any], origin: str = "", may_lack: Collection[str] = ()
    ) -> "Wire":
        """A dict that is made of this value. `fields` has the type for each key."""
        return self.as_type(dict_type(fields, may_lack), origin)

    def as_list(self, origin: str = "") -> "Wire":
        """A list of such values."""
        return self.as_type(list_of(self.type), origin)

    def item(self) -> "Wire":
        """One item of this list."""
        depth = None if self.input_depth is None else self.input_depth + 1
        return Wire(_item_type(self.type), f"an item of {self.origin}", self.arrows, depth)

    def or_type(self, type: Any, origin: str = "") -> "Wire":
        """This value, or else one of `type`."""
        return self.as_type(_union([self.type, type]), origin)

    def without(self, *types: Any) -> "Wire":
        """This value, once it is known to be of none of these types."""
        return self.as_type(_union(t for t in union_members(self.type) if t not in types))

    def narrowed(self) -> "Wire":
        """This value after a condition, which may be there to tell a union's types apart."""
        return self if len(union_members(self.type)) == 1 else replace(self, type=object)


@dataclass(frozen=True)
class Diagnostic:
    """Something that a check found."""

    step: str
    """The name of the step that it is about."""
    where: str
    """An edge, as `a -> b`, or a step's path in a dry run."""
    reason: str

    def __str__(self) -> str:
        return f"{self.where}: {self.reason}"


@dataclass(frozen=True)
class Diagram:
    items: list[tuple[Shape | Literal["box", "end"], str]] = field(default_factory=list)
    """Each node, and the start and end of each box, with its text. Its position is its id."""
    edges: dict[tuple[Arrow, int], None] = field(default_factory=dict)
    """Each arrow with its head, in order."""


@dataclass(frozen=True)
class Hints:
    """What dry runs need to know, so that generated values can reach all of a flow."""

    keywords: list[str] = field(default_factory=list)
    """Words that send a text input down a branch. Each gets a dry run."""
    input_types: list[tuple[Any, int]] = field(default_factory=list)
    """The types that steps want of the flow's input, each with its `input_depth`."""
    assignees: dict[str, Step[Any, Any]] = field(default_factory=dict)
    """The steps that a planner gives tasks to, by name."""


class Wiring:
    """One walk through a flow. `Step.wire` is given it, to say where values go."""

    def __init__(self) -> None:
        self.diagram, self.hints = Diagram(), Hints()
        self.problems: dict[Diagnostic, None] = {}
        self.leaves: dict[str, Step[Any, Any]] = {}
        """The steps that are drawn as one node, by name."""
        self.callbacks: list[str] = []
        """The functions that patterns call, each by its name and its purpose."""
        self._notes: list[str] = []
        self._used: dict[Step[Any, Any], Wire] = {}
        self._depth = self._count = 0

    def send(self, value: Wire, step: Step[Any, Any], *notes: str) -> Wire:
        """Give `value` to `step`, and get its output. `notes` go on the next node or box drawn."""
        self._count += 1
        if self._count > MAX_STEPS:
            raise UsageError(f"The team has over {MAX_STEPS:,} steps, which is too many to follow.")
        if self._depth >= MAX_DEPTH:
            self.report(value, step, f"steps are nested more than {MAX_DEPTH} deep")
            return value.as_type(object)
        self._notes += filter(None, notes)
        self._depth += 1
        output = step.wire(self, value)
        self._depth -= 1
        if not isinstance(output, Wire):
            raise UsageError(f"{type(step).__name__}.wire must return the Wire of its output.")
        return output

    def send_again(self, value: Wire, step: Step[Any, Any]) -> None:
        """Check a second edge into a step that is drawn already."""
        kept = self.diagram, self._used
        self.diagram, self._used = Diagram(), dict(self._used)
        self.send(value, step)
        self.diagram, self._used = kept

    def callback(self, value: Wire, step: Step[Any, Any] | None, label: str) -> None:
        """Follow a pattern's callback, such as a condition, which may be a step or call some."""
        if isinstance(step, Function) and isinstance(step.function, Step):
            self.send(value.via(label, dashed=True), step.function)
        elif step:
            if isinstance(step, Function):
                name = getattr(step.function, "__name__", "a function")
                self.callbacks.append(f"{name} ({step.name})")
            self._use(step.parts, value)

    def leaf(
        self, value: Wire, step: Step[Any, Any], shape: Shape = "code", detail: str = ""
    ) -> Wire:
        """Draw `step` as one node, which takes and gives what it declares and uses its parts."""
        self.require(value, step, step.takes)
        if step.kind == "agent" or step.name not in self.leaves:
            self.leaves[step.name] = step
        output = self.node(f"{step.name}\n{detail}", value, shape).as_type(step.gives, step.name)
        self._use((part for part in step.parts if part not in (step, *step.handoffs)), output)
        return output

    def require(self, value: Wire, step: Step[Any, Any], wanted: Any) -> None:
        """Report a problem unless `value` fits the type that `step` wants."""
        if value.input_depth is not None and is_declared(wanted):
            self.hints.input_types.append((wanted, value.input_depth))
        if reason := type_mismatch(value.type, wanted):
            self.report(value, step, reason + _ON_FAILED * ("a Failed," in reason))

    def report(self, value: Wire, step: Step[Any, Any], reason: str) -> None:
        """Report a problem with the edge that brings `value` to `step`."""
        self.problems[Diagnostic(step.name, f"{value.origin} -> {step.name}", reason)] = None

    def node(self, label: str, value: Wire, shape: Shape = "point") -> Wire:
        """Draw a node that `value` passes through."""
        output = replace(value, arrows=(Arrow(len(self.diagram.items)),))
        self.diagram.items.append((shape, f"{label}\n{self._take_notes()}"))
        self.connect(value, output)
        return output

    def connect(self, value: Wire, target: Wire) -> None:
        """Draw an edge from `value` back to the node that `target` comes from."""
        for head in target.arrows:
            self.diagram.edges.update(dict.fromkeys((arrow, head.tail) for arrow in value.arrows))

    @contextmanager
    def box(self, step: Step[Any, Any], *, only_if_labelled: bool = False) -> Iterator[None]:
        """Draw a frame for `step` around whatever is drawn in the block."""
        is_named = step._shown and step.name != step.kind
        if only_if_labelled and not (is_named or self._notes):
            yield
            return
        title, notes = f"{step.name} ({step.kind})" if is_named else step.kind, self._take_notes()
        self.diagram.items.append(("box", f"{title}, {notes}" if notes else title))
        yield
        self.diagram.items.append(("end", ""))

    def _use(self, parts: Iterable[Step[Any, Any]], user: Wire) -> None:
        """Follow steps that code calls with values that only it knows. Each is drawn once."""
        call = user.as_type(object).via("uses", dashed=True)
        for part in parts:
            if part in self._used:
                self.connect(call, self._used[part])
            else:
                self._used[part] = Wire(object, "")  # First, because it may call itself.
                self._used[part] = self.send(call, part)

    def _take_notes(self) -> str:
        notes, self._notes = self._notes, []
        return ", ".join(notes)


def type_mismatch(given: Any, wanted: Any, *, choices: bool = True) -> str | None:
    """Why a value of the type `given` may not do where `wanted` is, or None if it will."""
    if given is wanted or not (is_declared(given) and is_declared(wanted)):
        return None
    schema = json_schema_of(wanted)
    if reason := incompatibility(json_schema_of(given), schema, choices=choices):
        return reason
    absent = (name for name in optional_fields(given) if name in schema.get("required", ()))
    return next((f"it may have no field {name!r}, which is required" for name in absent), None)


def is_declared(annotation: Any) -> bool:
    return annotation is not object and annotation is not Any


def is_plain_json(annotation: Any) -> bool:
    """Whether a JSON schema alone describes it, as in a team file."""
    if get_origin(annotation) is Annotated:
        return get_args(annotation)[0] is Any
    is_class = isinstance(annotation, type) and not issubclass(annotation, BaseModel)
    return is_class and hasattr(annotation, "__get_pydantic_json_schema__")


def json_schema_of(annotation: Any) -> JsonSchema:
    try:
        return Schema(annotation).json_schema
    except (UsageError, PydanticUserError):  # A type that JSON Schema cannot describe.
        return {}


def union_members(annotation: Any) -> tuple[Any, ...]:
    return get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)


def optional_fields(annotation: Any) -> Collection[str]:
    """The fields that a value may not have. A model has all of its own, by their defaults."""
    if is_plain_json(annotation):
        schema = json_schema_of(annotation)
        return [n for n in schema.get("properties", ()) if n not in schema.get("required", ())]
    return sorted(annotation.__optional_keys__) if is_typeddict(annotation) else ()


def dict_type(fields: Mapping[str, Any], may_lack: Collection[str] = ()) -> Any:
    marked = {n: cast(Any, NotRequired)[t] if n in may_lack else t for n, t in fields.items()}
    return cast(Any, TypedDict)("Record", marked)


def type_of_value(value: object) -> Any:
    if isinstance(value, str | int):
        return cast(Any, Literal)[value]
    is_known = isinstance(value, float | list | dict | BaseModel | NoneType) or is_dataclass(value)
    return type(value) if is_known else object


def type_of_schema(node: Any, root: JsonSchema) -> Any:
    """A type that stands for a part of the schema `root`."""
    return Annotated[Any, WithJsonSchema(part)] if (part := extract(node, root)) else object


def _union(annotations: Iterable[Any]) -> Any:
    members = tuple(member for annotation in annotations for member in union_members(annotation))
    return cast(Any, Union)[members] if members else object


def _item_type(annotation: Any) -> Any:
    if len(members := union_members(annotation)) > 1:
        return _union(map(_item_type, members))
    if get_origin(annotation) in (list, tuple):
        return _union(item for item in get_args(annotation) if item is not ...)
    schema = json_schema_of(annotation)
    return type_of_schema(schema.get("items"), schema)
