"""What an agent asks its model for, and how it reads the reply."""

import json
import re
from contextlib import suppress
from typing import Any, Generic, TypeVar, cast

from pydantic import ValidationError

from stretto.core.schemas import sketch, wrap
from stretto.core.values import Schema, explain
from stretto.models.protocol import Reply

Out = TypeVar("Out")

# Repair is for a slip in a normal answer, and is slow on megabytes of noise.
MAX_REPAIRED_CHARACTERS = 200_000
_WRAPPER = "value"
_BRACKETED = re.compile(r"[\[{].*", re.DOTALL)
# A quote that more words follow is taken for one that the model forgot to escape.
_STRING = re.compile(
    r"""(?<=[\[{,:])\s*+(["'])(?>(?:\\.|(?!\1[ \t]*(?:[,:}\]/\r\n]|\Z)).)*)\1?""", re.DOTALL
)


class Unusable(Exception):
    """Says what is wrong with a reply, in words for the model and the user alike."""


class AnswerFormat(Generic[Out]):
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
        # Checked before repair: a cut-off object would otherwise be mended into a valid one.
        if reply.cut_off:
            raise Unusable(f"the reply was cut off at {reply.output_tokens:,} tokens")
        if not reply.text.strip():
            raise Unusable("the reply was empty")
        if self.schema is None:
            return cast(Out, reply.text)
        try:
            bare = reply.text.strip()
            value = bare if bare in self._choices else parse_json(reply.text)
            if self._wrapped and isinstance(value, dict) and _WRAPPER in value:
                value = value[_WRAPPER]
            return self.type.parse(json.dumps(value))
        except ValidationError as error:
            raise Unusable(f"the reply does not fit its schema: {explain(error)}") from None
        except (ValueError, RecursionError):
            raise Unusable("the reply is not complete, valid JSON") from None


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


def _is_unclosed(text: str) -> bool:
    bare = _STRING.sub("", text)
    return bare.count("{") > bare.count("}") or bare.count("[") > bare.count("]")
