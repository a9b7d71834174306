"""Turns an agent's input into the text that the model reads."""

import json
from collections.abc import Collection, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

from pydantic import BaseModel

from stretto.core import Failed, StrettoError, UsageError
from stretto.core.exact import walk
from stretto.core.values import plain

_TEMPLATE_MARKS = ("{{", "{%")


def as_text(value: object) -> str:
    """Text as it is, and anything else as JSON. A `Failed` says that it is missing."""
    shown = _flag_missing(plain(value), [part for part in walk(value) if isinstance(part, Failed)])
    return shown if isinstance(shown, str) else json.dumps(shown, ensure_ascii=False, indent=1)


def paragraphs(*texts: str | None) -> str:
    return "\n\n".join(filter(None, texts))


def _flag_missing(value: Any, failures: Collection[Failed]) -> Any:
    match value:
        case {"type": "stretto.Failed", "step": step, "reason": reason} if (
            Failed(step, reason) in failures
        ):
            return (
                f"[MISSING: there is no result from {step}, because it failed ({reason}). "
                "Do not guess what it would have said; say that it is missing.]"
            )
        case dict():
            return {key: _flag_missing(item, failures) for key, item in value.items()}
        case list():
            return [_flag_missing(item, failures) for item in value]
    return value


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
            return self._template.render({"input": value, **_fields_of(value)})
        except TemplateError as error:
            raise StrettoError(f"its prompt cannot be filled in: {error}") from error


def field_names(annotation: Any) -> Collection[str] | None:
    """The names of a type's fields, or None if only a value can tell."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return list(annotation.model_fields)
    if is_dataclass(annotation):
        return [field.name for field in fields(annotation)]
    return () if annotation in (str, int, float, bool) else None


def _fields_of(value: object) -> Mapping[str, object]:
    if isinstance(value, Mapping):
        return {key: item for key, item in value.items() if isinstance(key, str)}
    names = None if isinstance(value, Failed) else field_names(type(value))
    return {name: getattr(value, name) for name in names or ()}


def _finalize(value: object) -> str:
    from jinja2 import Undefined

    return str(value) if isinstance(value, Undefined) else as_text(value)
