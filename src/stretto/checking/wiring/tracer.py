"""Follows a value through a flow without running it, drawing and testing each edge on the way."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import singledispatch
from typing import Any

from stretto.checking.diagram import Arrow, Diagram, Figure
from stretto.checking.findings import Finding
from stretto.checking.hints import Hints
from stretto.checking.shapes import either, fault_between, is_declared
from stretto.core import Step, UsageError
from stretto.core.function import Function
from stretto.core.schemas import list_of
from stretto.core.scope import MAX_DEPTH

MAX_STEPS = 100_000
_ON_FAILED = ". Accept `| Failed` there, or use a default or a fallback in place of optional"

AnyStep = Step[Any, Any]


@dataclass(frozen=True)
class Value:
    """What is known of a value on its way to a step."""

    shape: Any
    origin: str
    arrows: tuple[Arrow, ...]
    input_depth: int | None = None
    """0 for the flow's own input, 1 for an item of it, and so on."""

    def via(self, label: str, *, dashed: bool = False) -> "Value":
        return replace(self, arrows=tuple(Arrow(a.tail, label, dashed) for a in self.arrows))

    def shaped(self, shape: Any, origin: str = "") -> "Value":
        return Value(shape, origin or self.origin, self.arrows)


def any_of(values: Iterable[Value]) -> Value:
    every = list(values)
    origin = " or ".join(dict.fromkeys(value.origin for value in every))
    arrows = tuple(arrow for value in every for arrow in value.arrows)
    return Value(either(value.shape for value in every), origin, arrows)


class Tracer:
    def __init__(self) -> None:
        self.diagram = Diagram()
        self.faults: dict[Finding, None] = {}
        self.leaves: dict[str, AnyStep] = {}
        """The agents, functions and patterns of the user's own, by name."""
        self.callbacks: dict[Function[Any, Any], None] = {}
        """The conditions, checks and scores that patterns call."""
        self.hints = Hints()
        self._marks: list[str] = []
        self._used: dict[AnyStep, list[str]] = {}
        self._depth = self._count = 0

    def send(self, value: Value, step: AnyStep, *marks: str) -> Value:
        """What `step` gives for `value`. The `marks` go on the next thing that is drawn."""
        self._count += 1
        if self._count > MAX_STEPS:
            raise UsageError(f"The team has over {MAX_STEPS:,} steps, which is too many to follow.")
        if self._depth >= MAX_DEPTH:
            self.fault(value, step, f"steps are nested more than {MAX_DEPTH} deep")
            return value.shaped(object)
        self._marks += filter(None, marks)
        self._depth += 1
        output = wire(step, value, self)
        self._depth -= 1
        return output

    def send_again(self, value: Value, step: AnyStep) -> Value:
        """Test a second edge into a step that is drawn already."""
        kept = self.diagram, self._used
        self.diagram, self._used = Diagram(), dict(self._used)
        output = self.send(value, step)
        self.diagram, self._used = kept
        return output

    def require(self, value: Value, step: AnyStep, wanted: Any) -> None:
        if value.input_depth is not None and is_declared(wanted):
            self.hints.input_shapes.append(in_lists(wanted, value.input_depth))
        if fault := fault_between(value.shape, wanted):
            self.fault(value, step, fault + _ON_FAILED * ("a Failed," in fault))

    def fault(self, value: Value, step: AnyStep, message: str) -> None:
        self.faults[Finding(step.name, f"{value.origin} -> {step.name}", message)] = None

    def draw(self, figure: Figure, name: str, *values: Value) -> tuple[Arrow]:
        node = self.diagram.node(figure, name, self._take_marks())
        for value in values:
            self.connect(value, (Arrow(node),))
        return (Arrow(node),)

    def through(self, figure: Figure, name: str, value: Value) -> Value:
        return replace(value, arrows=self.draw(figure, name, value))

    def connect(self, value: Value, heads: Iterable[Arrow]) -> None:
        for head in heads:
            for arrow in value.arrows:
                self.diagram.connect(arrow, head.tail)

    @contextmanager
    def box(self, step: AnyStep, *, only_if_needed: bool = False) -> Iterator[None]:
        is_named = step._shown and step.name != step.kind
        if only_if_needed and not (is_named or self._marks):
            yield
            return
        title, marks = f"{step.name} ({step.kind})" if is_named else step.kind, self._take_marks()
        with self.diagram.box(f"{title}, {marks}" if marks else title):
            yield

    def consult(self, callback: AnyStep | None, value: Value, label: str) -> None:
        """Follow a pattern's callback, such as a condition, which may be a step or call some."""
        if isinstance(callback, Function) and isinstance(callback._function, Step):
            self.send(value.via(label, dashed=True), callback._function)
        elif callback:
            if isinstance(callback, Function):
                self.callbacks[callback] = None
            self.use(callback.parts, value)

    def use(self, parts: Iterable[AnyStep], user: Value) -> None:
        """Follow steps that code calls with values that only it knows. Each is drawn once."""
        call = user.shaped(object).via("uses", dashed=True)
        for part in parts:
            if part not in self._used:
                self._used[part] = []  # First, because it may call itself.
                self._used[part] = [arrow.tail for arrow in self.send(call, part).arrows]
            else:
                self.connect(call, map(Arrow, self._used[part]))

    def _take_marks(self) -> str:
        marks, self._marks = self._marks, []
        return ", ".join(marks)


@singledispatch
def wire(step: AnyStep, value: Value, tracer: Tracer) -> Value:
    """The rule for a function or a user's own pattern: what it declares, and what it uses."""
    return wire_leaf(step, value, tracer, Figure.CODE)


def wire_leaf(
    step: AnyStep, value: Value, tracer: Tracer, figure: Figure, detail: str = ""
) -> Value:
    tracer.require(value, step, step.takes)
    if step.kind == "agent" or step.name not in tracer.leaves:
        tracer.leaves[step.name] = step
    output = Value(step.gives, step.name, tracer.draw(figure, f"{step.name}\n{detail}", value))
    tracer.use((part for part in step.parts if part is not step), output)
    return output


def in_lists(shape: Any, depth: int) -> Any:
    return in_lists(list_of(shape), depth - 1) if depth else shape


def trace(flow: AnyStep) -> Tracer:
    tracer = Tracer()
    given = Value(flow.takes, "input", tracer.draw(Figure.POINT, "input"), input_depth=0)
    tracer.draw(Figure.POINT, "output", tracer.send(given, flow))
    return tracer
