"""Reads and checks a person's answer by its question's JSON schema, in any process."""

import json
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from stretto.core import Question, UsageError
from stretto.core.schemas import constants, sketch, violation
from stretto.core.values import ANY, explain, to_json
from stretto.documents.strict_json import read_json

_YES_AND_NO = {
    **dict.fromkeys(["y", "yes", "true", "是", "是的", "好", "同意"], True),
    **dict.fromkeys(["n", "no", "false", "否", "不", "不是", "不同意"], False),
}


def expected(question: Question) -> str:
    """What to type, in a few words."""
    return "yes or no" if question.schema.get("type") == "boolean" else sketch(question.schema)


def checked(question: Question, value: object) -> str:
    """A value's stored form, if it answers the question."""
    if fault := violation(question.schema, json.loads(to_json(value))):
        raise UsageError(f"That does not answer {question.id}: {fault}. Give {expected(question)}.")
    try:
        return ANY.dump(value)
    except ValidationError as error:
        raise UsageError(f"That answer cannot be stored: {explain(error)}.") from None


def typed_in(question: Question, text: str) -> str:
    """The JSON of the first reading of `text` that answers the question."""
    if not text.strip():
        raise UsageError(f"The answer is empty. Give {expected(question)}.")
    require_text(text, "The answer")
    readings = list(_readings(question.schema, text.strip()))
    fitting = (reading for reading in readings if not violation(question.schema, reading))
    return checked(question, next(fitting, readings[0]))


def require_text(typed: str, name: str) -> None:
    """Python hands over the bytes of an argument that it cannot decode as lone surrogates."""
    try:
        typed.encode()
    except UnicodeEncodeError:
        raise UsageError(f"{name} is not valid text. Set the terminal to UTF-8.") from None


def _readings(schema: dict[str, Any], text: str) -> Iterator[object]:
    # A Chinese input method types full-width letters and digits.
    folded = unicodedata.normalize("NFKC", text).casefold()
    if schema.get("type") != "string":
        for spelling in (text, folded):
            with suppress(ValueError, RecursionError):
                yield read_json(spelling)
    yield text
    yield from (c for c in constants(schema) if folded.strip('"') == str(c).casefold())
    if folded in _YES_AND_NO:
        yield _YES_AND_NO[folded]
