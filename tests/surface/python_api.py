"""The public Python API. Annotations are read from the source, as no Python prints them alike."""

import ast
import enum
import importlib
import inspect
import itertools
import typing
from dataclasses import dataclass, field
from functools import cache

from stretto import Step
from tests.surface.promises import REQUIRED, under

MODULES = (
    "stretto",
    "stretto.testing",
    "stretto.report",
    "stretto.teamfile",
    "stretto.evaluation",
    "stretto.teams.review",
    "stretto.teams.contract",
    "stretto.teams.build",
    "stretto.sandbox",
    "stretto.cluster",
    "stretto.telemetry",
)
_PROTOCOLS = ("__call__", "__rshift__", "__enter__", "__aenter__", "__aiter__")
# Users are given these, and never make one.
_HANDED_OUT = ("Board", "Branch", "Conflict", "Context", "Mailbox", "Run", "Tool", "Wire", "Wiring")
# Stretto's own packages share these, so they have no underscore. Users have no need of them.
_PLUMBING = {
    "Agent": ("step_tool_names", "template_sources"),
    "Commands": ("tests_with_pytest_alone",),
    "Conflict": ("keys",),
    "Fleet": ("client",),
    "McpServer": ("command_line",),
    "Model": ("key", "own_name", "provider"),
    "Report": ("unfinished",),
    "Runtime": "fleet fleet_client pool prompter redis services shadow_services shadows".split(),
    "Settings": ("weakest",),
    "SourceFile": ("before", "edits", "known_lines"),
    "Tool": ("bind", "is_guarded", "source", "spec", "steps"),
    "Wire": ("arrows", "input_depth"),
    "Wiring": ("callbacks", "diagram", "leaves", "problems"),
}
_NOT_A_FIELD = ("model_config",)
_Parameter = inspect.Parameter


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: object
    annotation: str
    default: str | None


@dataclass(frozen=True)
class Signature:
    parameters: list[Parameter]
    returns: str = ""


@dataclass(frozen=True)
class Item:
    """An export, or a member of one."""

    keyword: str
    """`class`, `def`, `async def`, or nothing for a value."""
    name: str
    doc: str
    signatures: list[Signature] = field(default_factory=list)
    annotation: str = ""
    value: str | None = None
    bases: list[str] = field(default_factory=list)
    members: list["Item"] = field(default_factory=list)
    home: str = ""
    """The private module that defines it."""


@cache
def exports(module):
    return [_item(name, value) for name, value in _exported(module).items()]


def record():
    return [line for module in MODULES for line in under(module, _lines_of(exports(module)))]


def _exported(name):
    module = importlib.import_module(name)
    return {export: getattr(module, export) for export in module.__all__}


def _item(name, value):
    if inspect.isclass(value):
        return _class(name, value)
    if isinstance(value, Step):
        annotation = f"Step[{value.takes.__name__}, {value.gives.__name__}]"
        return Item("", name, value.description, annotation=annotation)
    if typing.get_origin(value):
        return Item("", name, "A type alias.")
    return _function(name, value)


def _function(name, function):
    keyword = "async def" if inspect.iscoroutinefunction(function) else "def"
    signatures = [_signature(form) for form in typing.get_overloads(function) or [function]]
    return Item(keyword, name, _doc(function), signatures, home=function.__module__)


def _signature(function):
    node = _source(function)
    arguments = (each for each in ast.walk(node.args) if isinstance(each, ast.arg))
    annotations = {argument.arg: _text(argument.annotation) for argument in arguments}
    return Signature(_parameters(function, annotations), _text(node.returns))


def _parameters(function, annotations):
    return [
        Parameter(name, given.kind, annotations[name], _default(given.default))
        for name, given in inspect.signature(function).parameters.items()
        if name not in ("self", "cls") and not name.startswith("_")
    ]


def _class(name, cls):
    public = [value for module in MODULES for value in _exported(module).values()]
    bases = [b for b in cls.__mro__[1:-1] if b in public or b.__module__ == "builtins"]
    # A private base's members count as the class's own. A public one lists its own.
    own = [c for c in cls.__mro__ if _is_ours(c) and not any(issubclass(b, c) for b in bases)]
    members = {member.name: member for c in reversed(own) for member in _members(c, cls)}
    return Item(
        "class",
        name,
        ast.get_docstring(_source(cls)) or "",
        _constructors(cls, own),
        bases=[base.__name__ for base in bases if base is not BaseException],
        members=[member for member in members.values() if _is_promised(member, name, bases)],
        home=cls.__module__,
    )


def _is_promised(member, owner, bases):
    """A method without a docstring is plumbing, and an override adds nothing."""
    if member.name in _PLUMBING.get(owner, ()) or any(hasattr(b, member.name) for b in bases):
        return False
    return bool(member.doc) or not member.keyword or member.name in _PROTOCOLS


def _constructors(cls, own):
    if issubclass(cls, enum.Enum) or cls.__name__ in _HANDED_OUT:
        return []
    for owner in own:
        if any(getattr(node, "name", "") == "__init__" for node in _source(owner).body):
            forms = _function("", owner.__init__).signatures
            return [Signature(form.parameters) for form in forms]
    if hasattr(cls, "__dataclass_fields__") or hasattr(cls, "model_fields"):
        fields = (member for c in cls.__mro__[::-1] if _is_ours(c) for member in _members(c, cls))
        return [Signature(_parameters(cls, {member.name: member.annotation for member in fields}))]
    return []


def _members(owner, cls):
    for node, following in itertools.pairwise([*_source(owner).body, None]):
        is_text = isinstance(following, ast.Expr) and isinstance(following.value, ast.Constant)
        doc = inspect.cleandoc(str(following.value.value)) if is_text else ""
        match node:
            case ast.AnnAssign(target=ast.Name(name)) if _is_public(name):
                yield Item("", name, doc, annotation=_text(node.annotation))
            case ast.Assign(targets=[ast.Name(name)]) if issubclass(cls, enum.Enum):
                yield Item("", name, doc, value=repr(cls[name].value))
            case ast.FunctionDef(name="__init__"):
                yield from _attributes(node)
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) if _is_public(name):
                yield _method(name, vars(owner)[name])


def _attributes(constructor):
    for node in ast.walk(constructor):
        match node:
            case ast.Attribute(ast.Name("self"), name, ast.Store()) if _is_public(name):
                yield Item("", name, "")


def _method(name, member):
    if getter := getattr(member, "fget", None) or getattr(member, "func", None):
        return Item("", name, _doc(getter), annotation=_text(_source(getter).returns))
    return _function(name, getattr(member, "__func__", member))


def _is_public(name):
    return name in _PROTOCOLS or not (name.startswith("_") or name in _NOT_A_FIELD)


def _is_ours(cls):
    return cls.__module__.partition(".")[0] == "stretto"


def _doc(function):
    return inspect.cleandoc(function.__doc__ or "")


@cache
def _source(value):
    text = inspect.getsource(value)
    return (
        ast.parse(f"if True:\n{text}").body[0].body[0]
        if text[0] == " "
        else ast.parse(text).body[0]
    )


def _default(value):
    if value is _Parameter.empty:
        return None
    if isinstance(value, enum.Enum):
        return f"{type(value).__name__}.{value.name}"
    is_plain = type(value) in (type(None), bool, int, float, str) or value in ((), [], {})
    return ("..." if not is_plain else repr(value)).replace("'", '"')


class _Plain(ast.NodeTransformer):
    def visit_Subscript(self, node):
        if ast.unparse(node.value) == "Annotated":
            return self.visit(node.slice.elts[0])
        return node if ast.unparse(node.value) == "Literal" else self.generic_visit(node)

    def visit_Constant(self, node):
        is_forward = isinstance(node.value, str)
        return self.visit(ast.parse(node.value, mode="eval").body) if is_forward else node


def _text(annotation):
    return ast.unparse(_Plain().visit(annotation)).replace("'", '"') if annotation else ""


def _lines_of(items):
    return [line for item in sorted(items, key=lambda item: item.name) for line in _lines(item)]


def _lines(item):
    if not item.keyword:
        value = f" = {item.value}" if item.value else ""
        return [f"{item.name}: {item.annotation}".removesuffix(": ") + value]
    forms = [_signature_lines(signature) for signature in item.signatures]
    if len(forms) > 1:
        forms = [under(f"overload {n}", form) for n, form in enumerate(forms, 1)]
    call = list(itertools.chain(*forms))
    if item.keyword != "class":
        return under(f"{item.keyword} {item.name}", call)
    bases = [f"extends {base}" for base in item.bases]
    constructor = under("constructor", call) if forms else []
    return under(f"class {item.name}", [*bases, *constructor, *_lines_of(item.members)])


def _signature_lines(signature):
    lines = []
    for position, parameter in enumerate(signature.parameters, 1):
        name = {
            _Parameter.POSITIONAL_ONLY: f"#{position}",
            _Parameter.POSITIONAL_OR_KEYWORD: f"#{position} {parameter.name}",
            _Parameter.VAR_POSITIONAL: "*",
            _Parameter.KEYWORD_ONLY: parameter.name,
            _Parameter.VAR_KEYWORD: "**",
        }[parameter.kind]
        tail = f" = {parameter.default}" if parameter.default else REQUIRED * ("*" not in name)
        lines.append(f"{name}: {parameter.annotation}{tail}")
    return [*lines, f"returns {signature.returns}"] if signature.returns else lines
