"""Checks a flow without running it: the types on its edges, and its templates' variables."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, NotRequired, get_args, get_origin

from jinja2 import Environment, meta, nodes
from pydantic import BaseModel
from typing_extensions import is_typeddict

from stretto.agents import Agent
from stretto.agents.handoffs import transfer_name
from stretto.core import Failed, Step
from stretto.core.wiring import (
    Shape,
    Wire,
    Wiring,
    is_declared,
    is_plain_json,
    json_schema_of,
    optional_fields,
    type_of_schema,
    union_members,
)
from stretto.documents.yaml_file import likely

_INPUT = "input"
_GUARDS = ("defined", "undefined", "default", "d")

_Path = tuple[str, ...]
"""A variable and the fields that are read from it: `a.b` is ("a", "b")."""


class Trace(Wiring):
    """A whole flow's wiring, from its input to its output, with each agent's templates checked."""

    def __init__(self, flow: Step[Any, Any]) -> None:
        super().__init__()
        self.input_fields: dict[int, list[str]] = {}
        """The fields that templates read from the flow's input, by its `input_depth`."""
        self.step_tools: set[tuple[str, str]] = set()
        """The tools that are steps, each by its agent's name and its own."""
        self.transfers: set[tuple[str, str]] = set()
        """The same for handoffs, without the way back."""
        given = self.node("input", Wire(flow.takes, "input", input_depth=0))
        self.node("output", self.send(given, flow))

    def leaf(
        self, value: Wire, step: Step[Any, Any], shape: Shape = "code", detail: str = ""
    ) -> Wire:
        if isinstance(step, Agent):
            self.step_tools.update((step.name, tool) for tool in step.step_tool_names)
            self.transfers.update((step.name, transfer_name(each)) for each in step.handoffs)
            for variables in map(_variables_in, step.template_sources):
                for reason in variables.faults(
                    step.takes if is_declared(step.takes) else value.type
                ):
                    self.report(value, step, reason)
                if value.input_depth is not None:
                    self.input_fields.setdefault(value.input_depth, []).extend(variables.fields)
        return super().leaf(value, step, shape, detail)


def field_types(annotation: Any) -> dict[str, Any] | None:
    """The types of a value's fields by name, or None if only a value can tell."""
    kind = get_origin(annotation) or annotation
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        return {name: field.annotation for name, field in kind.model_fields.items()}
    if is_dataclass(kind) and not is_plain_json(kind):
        return {f.name: f.type if isinstance(f.type, type) else object for f in fields(kind)}
    if is_typeddict(kind):
        return {name: _unmarked(field) for name, field in kind.__annotations__.items()}
    schema = json_schema_of(annotation)
    if "properties" in schema and not schema.get("additionalProperties"):
        return {name: type_of_schema(field, schema) for name, field in schema["properties"].items()}
    return {} if schema.get("type") in ("string", "integer", "number", "boolean", "array") else None


@dataclass(frozen=True)
class _TemplateVariables:
    """What one template reads."""

    paths: list[_Path]
    guarded: set[_Path]
    """Those that it tests with `is defined`, or gives a default."""
    branches: bool

    @property
    def fields(self) -> list[str]:
        """Those that an input must have."""
        variables = [path[0] for path in self.paths if path[0] != _INPUT]
        dotted = (path[1] for path in self.paths if path[0] == _INPUT and len(path) > 1)
        return [*variables, *(name for name in dotted if not hasattr(str, name))]

    def faults(self, given: Any) -> Iterator[str]:
        for path in self.paths:
            if fault := self._follow(path, 0, given):
                yield f"its template uses {'.'.join(path)}, but {fault}"

    def _follow(self, path: _Path, depth: int, annotation: Any) -> str | None:
        if depth == len(path) or path[: depth + 1] in self.guarded:
            return None
        faults = [self._enter(path, depth, option) for option in union_members(annotation)]
        # A template with conditions may be using them to tell the options apart.
        return None if self.branches and not all(faults) else next(filter(None, faults), None)

    def _enter(self, path: _Path, depth: int, annotation: Any) -> str | None:
        name, owner = path[depth], ".".join(path[:depth]) or "its input"
        fields = field_types(annotation) if depth or annotation is not Failed else {}
        if depth == 0 and name == _INPUT and name not in (fields or ()):
            return self._follow(path, 1, annotation)
        if fields is None or (depth and name not in fields and _has_attribute(annotation, name)):
            return None
        if name in optional_fields(annotation):
            field = ".".join(path[: depth + 1])
            return f"{field} may be absent. Test it first: {{% if {field} is defined %}}"
        if name in fields:
            return self._follow(path, depth + 1, fields[name])
        if annotation is Failed:
            return f"{owner} may be a Failed, which has no field {name!r}"
        return f"{owner} has no field {name!r}. {likely(name, list(fields))}"


def _variables_in(source: str) -> _TemplateVariables:
    tree = Environment().parse(source)
    variables = meta.find_undeclared_variables(tree)
    # A name that the template also assigns, as a loop does, may mean something else there.
    assigned = {name.name for name in tree.find_all(nodes.Name) if name.ctx != "load"}
    found = map(_path_of, tree.find_all((nodes.Name, nodes.Getattr, nodes.Getitem)))
    paths = [path for path in dict.fromkeys(found) if path and path[0] in variables - assigned]
    guarded = {
        _path_of(guard.node)
        for guard in tree.find_all((nodes.Test, nodes.Filter))
        if isinstance(guard, nodes.Test | nodes.Filter) and guard.name in _GUARDS
    }
    longest = [p for p in paths if not any(q[: len(p)] == p != q for q in paths)]
    return _TemplateVariables(longest, guarded, any(tree.find_all((nodes.If, nodes.CondExpr))))


def _path_of(node: nodes.Node | None) -> _Path:
    match node:
        case nodes.Name(name=name):
            return (name,)
        case nodes.Getattr(attr=name) | nodes.Getitem(arg=nodes.Const(value=str(name))):
            owner = _path_of(node.node)
            return (*owner, name) if owner else ()
    return ()


def _has_attribute(annotation: Any, name: str) -> bool:
    """Whether it may be a method or a property, which no schema lists."""
    kind = dict if is_typeddict(annotation) else get_origin(annotation) or annotation
    if isinstance(kind, type) and kind.__module__ != "typing" and not is_plain_json(annotation):
        return hasattr(kind, name)
    return any(hasattr(plain, name) for plain in (dict, list, str, int))


def _unmarked(field: Any) -> Any:
    return get_args(field)[0] if get_origin(field) is NotRequired else field
