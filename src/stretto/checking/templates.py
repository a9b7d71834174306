"""Whether the variables of an agent's templates exist in what it is given."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, get_origin

from jinja2 import Environment, meta, nodes
from typing_extensions import is_typeddict

from stretto.agents import Agent
from stretto.checking.shapes import fields_of, is_plain_json, may_lack, options_of
from stretto.core import Failed
from stretto.documents.yaml_file import likely

INPUT = "input"
_GUARDS = ("defined", "undefined", "default", "d")

Path = tuple[str, ...]
"""A variable and the fields that are read from it: `a.b` is ("a", "b")."""


@dataclass(frozen=True)
class Reads:
    """What one template reads."""

    paths: list[Path]
    guarded: set[Path]
    """Those that it tests with `is defined`, or gives a default."""
    branches: bool

    @property
    def fields(self) -> list[str]:
        """Those that an input must have."""
        variables = [path[0] for path in self.paths if path[0] != INPUT]
        dotted = (path[1] for path in self.paths if path[0] == INPUT and len(path) > 1)
        return [*variables, *(name for name in dotted if not hasattr(str, name))]

    def faults(self, given: Any) -> Iterator[str]:
        for path in self.paths:
            if fault := self._follow(path, 0, given):
                yield f"its template uses {'.'.join(path)}, but {fault}"

    def _follow(self, path: Path, depth: int, shape: Any) -> str | None:
        if depth == len(path) or path[: depth + 1] in self.guarded:
            return None
        faults = [self._enter(path, depth, option) for option in options_of(shape)]
        # A template with conditions may be using them to tell the options apart.
        return None if self.branches and not all(faults) else next(filter(None, faults), None)

    def _enter(self, path: Path, depth: int, shape: Any) -> str | None:
        name, owner = path[depth], ".".join(path[:depth]) or "its input"
        fields = fields_of(shape) if depth or shape is not Failed else {}
        if depth == 0 and name == INPUT and name not in (fields or ()):
            return self._follow(path, 1, shape)
        if fields is None or (depth and name not in fields and _has_attribute(shape, name)):
            return None
        if name in may_lack(shape):
            field = ".".join(path[: depth + 1])
            return f"{field} may be absent. Test it first: {{% if {field} is defined %}}"
        if name in fields:
            return self._follow(path, depth + 1, fields[name])
        if shape is Failed:
            return f"{owner} may be a Failed, which has no field {name!r}"
        return f"{owner} has no field {name!r}. {likely(name, list(fields))}"


def reads_of(agent: Agent[Any, Any]) -> list[Reads]:
    templates = filter(None, (agent._instructions, agent._prompt))
    return [_read(template.source) for template in templates if template.uses_input]


def _read(source: str) -> Reads:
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
    return Reads(longest, guarded, any(tree.find_all((nodes.If, nodes.CondExpr))))


def _path_of(node: nodes.Node | None) -> Path:
    match node:
        case nodes.Name(name=name):
            return (name,)
        case nodes.Getattr(attr=name) | nodes.Getitem(arg=nodes.Const(value=str(name))):
            owner = _path_of(node.node)
            return (*owner, name) if owner else ()
    return ()


def _has_attribute(shape: Any, name: str) -> bool:
    """Whether it may be a method or a property, which no schema lists."""
    kind = dict if is_typeddict(shape) else get_origin(shape) or shape
    if isinstance(kind, type) and kind.__module__ != "typing" and not is_plain_json(shape):
        return hasattr(kind, name)
    return any(hasattr(plain, name) for plain in (dict, list, str, int))
