"""A tool's parameters as a JSON schema, and a model's arguments checked against them."""

import inspect
import json
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Annotated, Any

from pydantic import ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema

from stretto.core import Schema, Step, StrettoError, UsageError, explain
from stretto.core.concurrency import in_thread

Arguments = dict[str, Any]
Work = Callable[[], Awaitable[object]]
Bind = Callable[[Arguments], Work]
"""Checks the arguments, and gives the call that is yet to be made. Raises `BadArguments`."""


class BadArguments(Exception):
    """Says what is wrong with them, in words for the model."""


class _Untitled(GenerateJsonSchema):
    """A title only repeats a name, and would be paid for in every turn."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class _Parameters:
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


def of_function(function: Callable[..., Any], name: str) -> tuple[dict[str, Any], Bind]:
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
        declared[each.name] = (
            Any if each.annotation is each.empty else each.annotation,
            ... if each.default is each.empty else each.default,
        )
    parameters = _Parameters(name, declared)

    def bind(arguments: Arguments) -> Work:
        bound = signature.bind_partial()
        bound.arguments.update(parameters.read(arguments))
        return partial(_invoke, partial(function, *bound.args, **bound.kwargs))

    return parameters.schema, bind


def of_step(step: Step[Any, Any], parameter: str) -> tuple[dict[str, Any], Bind]:
    """The fields of its input are the parameters. Any other input is the one `parameter`."""
    takes: Schema[Any] = Schema(step.takes)
    if "properties" in takes.json_schema:
        return takes.json_schema, lambda given: partial(step, _validated(takes.parse_input, given))
    parameters = _Parameters(step.name, {parameter: (step.takes, ...)})
    if step.takes is object:  # Some servers refuse a parameter that has no type.
        parameters.schema["properties"][parameter] = {"type": "string"}

    def bind(arguments: Arguments) -> Work:
        parameters.read(arguments)  # For its errors, which name the parameter.
        return partial(step, takes.parse_input(json.dumps(arguments[parameter])))

    return parameters.schema, bind


def _validated(read: Callable[[str], Any], arguments: Arguments) -> Any:
    try:
        return read(json.dumps(arguments))
    except ValidationError as error:
        raise BadArguments(explain(error)) from None


async def _invoke(call: Callable[[], Any]) -> object:
    try:
        result = call() if inspect.iscoroutinefunction(call) else await in_thread(call)
        return await result if inspect.isawaitable(result) else result
    except SystemExit as error:  # It would take the event loop down, and every run on it.
        raise StrettoError(f"it called sys.exit({error.code!r})") from error
