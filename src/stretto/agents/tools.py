"""`tool`: a function or a step, as something that a model may call."""

import inspect
import json
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Annotated, Any, overload

from pydantic import ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema

from stretto.agents.habits import explaining_tool, refuse_a_context
from stretto.agents.prompt import fields_of
from stretto.core import Schema, Step, StrettoError, UsageError, as_step, explain, unwrap
from stretto.core.files import by_id
from stretto.core.function import Effect, Function, invoke
from stretto.core.scope import CURRENT
from stretto.core.values import digest
from stretto.models.protocol import ToolSpec

TIMEOUT_SECONDS = 60.0
MAX_NAME_LENGTH = 64

_WORD = re.compile(r"\w+")
_HEADINGS = "args arguments parameters params param type optional return returns rtype"

Arguments = dict[str, Any]
BoundCall = Callable[[], Awaitable[object]]
Bind = Callable[[Arguments], BoundCall]
"""Checks the arguments, and gives the call that is yet to be made. Raises `BadArguments`."""
_Calling = tuple[dict[str, Any], Bind, Callable[[Arguments], Mapping[str, Any]]]
Rule = Callable[..., bool | Awaitable[bool]]
"""Takes some of a tool's parameters, by name, and says whether a person is asked."""


class BadArguments(Exception):
    """Says what is wrong with them, in words for the model."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Tool:
    """Made by `tool`. Calling it calls the function itself, with no approval and no timeout."""

    name: str
    description: str
    parameters: dict[str, Any] = field(repr=False)
    bind: Bind = field(repr=False)
    source: Callable[..., Any] = field(repr=False)
    effects: bool = False
    approval: bool | Rule = False
    stateful: bool = False
    timeout_seconds: float = TIMEOUT_SECONDS
    docstring: str = field(default="", repr=False)
    read: Callable[[Arguments], Mapping[str, Any]] = field(default=dict, repr=False)
    """Gives valid arguments as the tool gets them: converted, and with their defaults."""
    _heeds_key: bool = field(default=True, repr=False)
    """If not, a second try with the same idempotency key may have its effect again."""

    def __post_init__(self) -> None:
        require_timeout(f"the tool {self.name}", self.timeout_seconds)
        if self.stateful and self.is_guarded:
            raise UsageError(
                f"A resume repeats the calls of {self.name}, as it is stateful. So it cannot have "
                "effects or need approval."
            )
        if callable(self.approval):
            _names_for(self, self.approval)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        scope = CURRENT.get(None)
        if (
            self.is_guarded
            and scope
            and scope.run.mode.dry_run
            and not isinstance(self.source, Effect)
        ):
            raise StrettoError(
                f"it calls {self.name}, which has effects, in a dry run. Mark the calling step "
                "effects=True too, or test context().dry_run first."
            )
        return self.source(*args, **kwargs)

    @property
    def spec(self) -> ToolSpec:
        """What the model is shown."""
        if (name := name_for_model(self.name)) == self.name:
            return ToolSpec(name, self.description, self.parameters)
        return ToolSpec(name, f"{self.name}: {self.description}", self.parameters)

    @cached_property
    def documented_spec(self) -> ToolSpec:
        """The spec, with what the docstring says of each parameter moved into its schema."""
        spec, properties = self.spec, self.parameters.get("properties", {})
        bare = [name for name, schema in properties.items() if "description" not in schema]
        rest, described = _split_docstring(self.docstring, bare)
        if not described:
            return spec
        properties = properties | {
            name: properties[name] | {"description": text} for name, text in described.items()
        }
        description = spec.description.replace(self.docstring, rest)
        return ToolSpec(spec.name, description, self.parameters | {"properties": properties})

    @property
    def steps(self) -> Sequence[Step[Any, Any]]:
        """The steps that it is known to use."""
        if isinstance(self.source, Step):
            return [self.source]
        return as_step(self.source, self.name, object).parts

    @property
    def is_guarded(self) -> bool:
        """Whether a dry run leaves it out. What needs approval is taken to matter."""
        return self.effects or bool(self.approval)


@overload
def tool(
    function: Callable[..., Any],
    /,
    *,
    name: str = "",
    description: str = "",
    effects: bool = False,
    approval: bool | Rule = False,
    stateful: bool = False,
    timeout_seconds: float = TIMEOUT_SECONDS,
) -> Tool: ...


@overload
def tool(
    *,
    name: str = "",
    description: str = "",
    effects: bool = False,
    approval: bool | Rule = False,
    stateful: bool = False,
    timeout_seconds: float = TIMEOUT_SECONDS,
) -> Callable[[Callable[..., Any]], Tool]: ...


@explaining_tool
def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str = "",
    description: str = "",
    effects: bool = False,
    approval: bool | Rule = False,
    stateful: bool = False,
    timeout_seconds: float = TIMEOUT_SECONDS,
) -> Any:
    """Make a tool of a typed function, sync or async, or of a step.

    With `effects`, a dry run records its calls and does not make them. With `approval`, a person
    is asked before each call, or before those that a rule such as `lambda amount: amount > 50`
    picks. A `stateful` tool changes only memory that the agent's other tools read. Its calls are
    made in order, and a resume makes them again to rebuild that memory.
    """
    if function is None:
        return partial(
            tool,
            name=name,
            description=description,
            effects=effects,
            approval=approval,
            stateful=stateful,
            timeout_seconds=timeout_seconds,
        )
    plain = as_tool(function, name)
    is_default = timeout_seconds == TIMEOUT_SECONDS
    return replace(
        plain,
        name=name or plain.name,
        description=description or plain.description,
        effects=effects or plain.effects,
        approval=approval or plain.approval,
        stateful=stateful or plain.stateful,
        timeout_seconds=plain.timeout_seconds if is_default else timeout_seconds,
    )


def name_for_model(name: str) -> str:
    """Providers take only short names of ASCII letters and digits."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "_", name)[:MAX_NAME_LENGTH]
    if plain == name:
        return name
    return f"{plain.strip('_')[: MAX_NAME_LENGTH - 5] or 'tool'}_{digest(name)[:4]}"


async def apply_rule(tool: Tool, arguments: Arguments) -> object:
    """What its rule for approval says of a call."""
    assert callable(tool.approval)
    known = tool.parameters.get("properties", {})
    values = {name: about.get("default") for name, about in known.items() if about is not True}
    values |= tool.read(arguments)
    call = partial(tool.approval, **{n: values[n] for n in _names_for(tool, tool.approval)})
    return await invoke(call, is_async=inspect.iscoroutinefunction(call))


def _names_for(tool: Tool, rule: Rule) -> list[str]:
    known, wanted = (
        list(tool.parameters.get("properties", ())),
        inspect.signature(rule).parameters,
    )
    for name, each in wanted.items():
        is_needed = each.default is each.empty and each.kind is not each.VAR_KEYWORD
        if is_needed and (name not in known or each.kind is each.POSITIONAL_ONLY):
            raise UsageError(
                f"The rule for approval of {tool.name} takes {name}, which the tool does not. "
                f"Give it any of the tool's parameters: approval=lambda {', '.join(known)}: ..."
            )
    takes_all = any(each.kind is each.VAR_KEYWORD for each in wanted.values())
    return [name for name in known if takes_all or name in wanted]


def require_timeout(owner: str, seconds: object) -> None:
    if not (isinstance(seconds, int | float) and seconds > 0):
        raise UsageError(f"The timeout_seconds of {owner} must be above 0, not {seconds!r}.")


def as_tool(source: object, name: str = "") -> Tool:
    if isinstance(source, Tool):
        return source
    if isinstance(source, Step):
        return _step_as_tool(source)
    if not callable(source):
        raise UsageError(
            f"{source!r:.80} is not a tool. Give a plain function, a step or an McpServer. To name "
            "a tool, write @tool(name=...)."
        )
    original = source.func if isinstance(source, partial) else source
    name = name or getattr(original, "__name__", type(original).__name__)
    if name == "<lambda>":
        raise UsageError('A model needs a name to call a lambda by: tool(lambda ..., name="...")')
    parameters, bind, read = _function_parameters(source, name)
    description = inspect.cleandoc(original.__doc__ or "")
    return Tool(
        name=name,
        description=description,
        docstring=description,
        parameters=by_id(parameters),
        bind=bind,
        read=read,
        source=source,
    )


def _split_docstring(docstring: str, names: Sequence[str]) -> tuple[str, dict[str, str]]:
    """What it says besides, and what it says of these parameters, in any of the usual styles."""
    if not any(name in docstring for name in names):
        return docstring, {}
    import docstring_parser

    try:
        parsed = docstring_parser.parse(f"\n{docstring}")  # Or it takes line one's indent for lost.
    except docstring_parser.ParseError:
        return docstring, {}
    moved = [each for each in parsed.params if each.arg_name in names and each.description]
    parsed.meta = [each for each in parsed.meta if each not in moved]
    rest = docstring_parser.compose(parsed).strip()
    # The parser drops prose that it cannot place. Then the model gets the whole docstring.
    kept = " ".join(
        [rest, _HEADINGS, *(f"{p.arg_name} {p.type_name} {p.description}" for p in moved)]
    )
    is_whole = set(_WORD.findall(docstring.lower())) <= set(_WORD.findall(kept.lower()))
    return rest if is_whole else docstring, {p.arg_name: str(p.description) for p in moved}


def _step_as_tool(step: Step[Any, Any]) -> Tool:
    inside = unwrap(step)
    is_function = isinstance(inside[0], Function)
    parameters, bind, read = _step_parameters(step, _parameter_name(inside[0]))
    return Tool(
        name=step.name,
        description=step.description,
        docstring=inspect.cleandoc(inside[0].__doc__ or "") if is_function else "",
        parameters=by_id(parameters),
        bind=bind,
        read=read,
        source=step,
        effects=any(isinstance(inner, Effect) for inner in inside),
    )


def _parameter_name(step: Step[Any, Any]) -> str:
    if isinstance(step, Function) and inspect.isfunction(step.function):
        return next(iter(inspect.signature(step.function).parameters))
    return "input"


class _Untitled(GenerateJsonSchema):
    """A title only repeats a name, and would be paid for in every turn."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class _Parameters:
    """A tool's parameters as a JSON schema, against which a model's arguments are checked."""

    def __init__(self, owner: str, parameters: Mapping[str, tuple[Any, Any]]) -> None:
        """`parameters` gives each name's type and default."""
        self._names = list(parameters)
        # By alias, because a parameter may have a name that a field may not, such as `copy`.
        fields: dict[str, Any] = {
            f"p{index}": (Annotated[annotation, Field(alias=name)], default)
            for index, (name, (annotation, default)) in enumerate(parameters.items())
        }
        try:
            model = create_model(owner, __config__=ConfigDict(extra="forbid"), **fields)
            self.schema = model.model_json_schema(schema_generator=_Untitled)
        except PydanticUserError:
            raise UsageError(
                f"A model cannot write the arguments of the tool {owner} as JSON. Give its "
                "parameters JSON types, dataclasses or pydantic models."
            ) from None
        del self.schema["title"]
        self._model: Schema[Any] = Schema(model)

    def read(self, arguments: Arguments) -> Arguments:
        valid = _validated(partial(self._model.parse, by_name=False), arguments)
        return {name: getattr(valid, f"p{index}") for index, name in enumerate(self._names)}


def _function_parameters(function: Callable[..., Any], name: str) -> _Calling:
    try:
        signature = inspect.signature(function, eval_str=True)
    except (NameError, ValueError) as error:
        raise UsageError(
            f"The parameters of the tool {name} cannot be read: {error}. Write it with def, and "
            "define its types at the top level of the module."
        ) from None
    declared = {}
    for each in signature.parameters.values():
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            raise UsageError(f"The tool {name} takes {each}. Name each of its parameters.")
        refuse_a_context(name, each.name, each.annotation)
        declared[each.name] = (
            Any if each.annotation is each.empty else each.annotation,
            ... if each.default is each.empty else each.default,
        )
    parameters = _Parameters(name, declared)

    def bind(arguments: Arguments) -> BoundCall:
        bound = signature.bind_partial()
        bound.arguments.update(parameters.read(arguments))
        call = partial(function, *bound.args, **bound.kwargs)
        return partial(invoke, call, is_async=inspect.iscoroutinefunction(call))

    return parameters.schema, bind, parameters.read


def _step_parameters(step: Step[Any, Any], parameter: str) -> _Calling:
    """The fields of its input are the parameters. Any other input is the one `parameter`."""
    takes: Schema[Any] = Schema(step.takes)
    if "properties" in by_id(takes.json_schema):
        return (
            takes.json_schema,
            lambda given: partial(step, _validated(takes.parse_input, given)),
            lambda given: fields_of(_validated(takes.parse, given)),
        )
    parameters = _Parameters(step.name, {parameter: (step.takes, ...)})
    if step.takes is object:  # Some servers refuse a parameter that has no type.
        parameters.schema["properties"][parameter] = {"type": "string"}

    def bind(arguments: Arguments) -> BoundCall:
        parameters.read(arguments)  # For its errors, which name the parameter.
        return partial(step, takes.parse_input(json.dumps(arguments[parameter])))

    return parameters.schema, bind, parameters.read


def _validated(read: Callable[[str], Any], arguments: Arguments) -> Any:
    try:
        return read(json.dumps(arguments))
    except ValidationError as error:
        raise BadArguments(explain(error)) from None
