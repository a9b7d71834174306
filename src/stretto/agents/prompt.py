"""The text of a model call: the prompt, made from an input, and the answer, read from a reply."""

import json
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from typing import Any, Generic, TypeVar, cast

from pydantic import BaseModel, ValidationError

from stretto.agents.attaching import refuse_raw_files
from stretto.core import Failed, File, StrettoError, UsageError
from stretto.core.exact import walk
from stretto.core.schemas import sketch, wrap
from stretto.core.values import Schema, canonical, explain, plain
from stretto.models.protocol import Reply

Out = TypeVar("Out")

_TEMPLATE_MARKS = ("{{", "{%")

# Repair is for a slip in a normal answer, and is slow on megabytes of noise.
MAX_REPAIRED_CHARACTERS = 200_000
_WRAPPER = "value"
_BRACKETED = re.compile(r"[\[{].*", re.DOTALL)
# A quote that more words follow is taken for one that the model forgot to escape.
_STRING = re.compile(
    r"""(?<=[\[{,:])\s*+(["'])(?>(?:\\.|(?!\1[ \t]*(?:[,:}\]/\r\n]|\Z)).)*)\1?""", re.DOTALL
)


def as_text(value: object) -> str:
    """Text as it is, and anything else as JSON.

    A `Failed` says that it is missing, and a `File` is a label with its name and its id.
    """
    shown = plain(value)
    if marked := [part for part in walk(value) if isinstance(part, Failed | File)]:
        shown = _in_words(shown, {canonical(part): part for part in marked})
    return shown if isinstance(shown, str) else json.dumps(shown, ensure_ascii=False, indent=1)


def paragraphs(*texts: str | None) -> str:
    return "\n\n".join(filter(None, texts))


class Template:
    """A strict Jinja template over `input` and the input's own fields."""

    def __init__(self, source: str, owner: str, known: Collection[str] | None) -> None:
        """`known` holds the input's fields, or is None if only a value can tell."""
        self.source = source
        self.uses_input = False
        self._template = None
        if not any(mark in source for mark in _TEMPLATE_MARKS):
            return

        import jinja2.meta
        import jinja2.sandbox

        jinja = jinja2.sandbox.ImmutableSandboxedEnvironment(
            undefined=jinja2.StrictUndefined, finalize=_finalize, trim_blocks=True
        )
        try:
            variables = jinja2.meta.find_undeclared_variables(jinja.parse(source))
            self._template = jinja.from_string(source)
        except jinja2.TemplateSyntaxError as error:
            raise UsageError(
                f"A template of {owner} is invalid at line {error.lineno}: {error.message}. "
                "Put literal double braces between {% raw %} and {% endraw %}."
            ) from None
        except ValueError:
            raise UsageError(f"A template of {owner} has too long a number. Quote it.") from None
        self.uses_input = bool(variables)
        if known is not None and (unknown := variables - {"input", *known}):
            raise UsageError(
                f"A template of {owner} uses {', '.join(sorted(unknown))}, which its input does "
                f"not have. It can use: {', '.join(['input', *known])}."
            )

    def render(self, value: object) -> str:
        if self._template is None:
            return self.source
        from jinja2 import TemplateError

        try:
            return self._template.render({"input": value, **fields_of(value)})
        except TemplateError as error:
            raise StrettoError(f"its prompt cannot be filled in: {error}") from error


def field_names(annotation: Any) -> Collection[str] | None:
    """The names of a type's fields, or None if only a value can tell."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return list(annotation.model_fields)
    if is_dataclass(annotation):
        return [field.name for field in fields(annotation)]
    return () if annotation in (str, int, float, bool) else None


class UnusableReply(Exception):
    """Says what is wrong with a reply, in words for the model and the user alike."""


class AnswerFormat(Generic[Out]):
    """What an agent asks its model for, and how it reads the reply."""

    def __init__(self, annotation: Any) -> None:
        self.type: Schema[Out] = Schema(annotation)
        self.schema = None if annotation is str else self.type.json_schema
        # Providers take only an object at the top of a schema.
        self._wrapped = self.schema is not None and self.schema.get("type") != "object"
        self._choices = self.schema.get("enum", ()) if self.schema else ()
        if self.schema is not None and self._wrapped:
            self.schema = wrap(self.schema, _WRAPPER)
        # A schema steers decoding, but many servers never show it to the model.
        self.instruction = f"Reply in JSON: {sketch(self.schema)}" if self.schema else None

    def read(self, reply: Reply) -> Out:
        # Checked before repair: a cut-off object would otherwise be repaired into a valid one.
        if reply.cut_off:
            raise UnusableReply(f"the reply was cut off at {reply.output_tokens:,} tokens")
        if not reply.text.strip():
            raise UnusableReply("the reply was empty")
        if self.schema is None:
            return cast(Out, reply.text)
        try:
            bare = reply.text.strip()
            value = bare if bare in self._choices else parse_json(reply.text)
            if self._wrapped and isinstance(value, dict) and _WRAPPER in value:
                value = value[_WRAPPER]
            return self.type.parse(json.dumps(value))
        except ValidationError as error:
            raise UnusableReply(f"the reply does not fit its schema: {explain(error)}") from None
        except (ValueError, RecursionError):
            raise UnusableReply("the reply is not complete, valid JSON") from None


def parse_json(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError:
        # Some servers report a reply that broke off as a normal one, and repair would close it.
        inner = found[0] if (found := _BRACKETED.search(text)) else ""
        if len(text) > MAX_REPAIRED_CHARACTERS or _is_unclosed(inner):
            raise
        with suppress(ValueError):  # Repair can change the strings of what needs none.
            return json.loads(inner[: max(inner.rfind("}"), inner.rfind("]")) + 1])
        import json_repair

        if (repaired := json_repair.loads(text)) == "":
            raise
        return repaired


def _in_words(value: Any, marked: Mapping[str, Failed | File]) -> Any:
    """`marked` has the real ones by their JSON, so that data which only looks like one stays."""
    match value:
        case {"type": "stretto.File"} if file := marked.get(canonical(value)):
            return str(file)
        case {"type": "stretto.Failed", "step": step, "reason": reason} if (
            canonical(value) in marked
        ):
            return (
                f"[MISSING: there is no result from {step}, because it failed ({reason}). "
                "Do not guess what it would have said; say that it is missing.]"
            )
        case dict():
            return {key: _in_words(item, marked) for key, item in value.items()}
        case list():
            return [_in_words(item, marked) for item in value]
    return value


def fields_of(value: object) -> Mapping[str, object]:
    if isinstance(value, Mapping):
        return {key: item for key, item in value.items() if isinstance(key, str)}
    names = None if isinstance(value, Failed) else field_names(type(value))
    return {name: getattr(value, name) for name in names or ()}


def _finalize(value: object) -> str:
    from jinja2 import Undefined

    if isinstance(value, Undefined):
        return str(value)
    refuse_raw_files(value, "a value in its prompt")
    return as_text(value)


def _is_unclosed(text: str) -> bool:
    bare = _STRING.sub("", text)
    return bare.count("{") > bare.count("}") or bare.count("[") > bare.count("]")
