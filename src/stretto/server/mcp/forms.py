"""A run's questions as forms, which a client shows to its person and not to its model."""

import json
from typing import Any

from mcp import types
from mcp.server import ServerRequestContext

from stretto.coordination.answers import checked, expected, typed_in
from stretto.core import Question
from stretto.documents.printing import printable

ANSWER = "answer"


def shows_forms(request: ServerRequestContext[Any]) -> bool:
    declared = request.session.client_capabilities
    modes = declared.elicitation if declared else None
    # To declare no mode is the older way to declare forms.
    return modes is not None and (modes.form is not None or modes.url is None)


def form_for(question: Question) -> types.ElicitRequestFormParams:
    field = {"title": "Answer", **_field(question)}
    return types.ElicitRequestFormParams(
        mode="form",
        message=printable(question.text),
        requested_schema={"type": "object", "properties": {ANSWER: field}, "required": [ANSWER]},
    )


def answer_in(form: types.ElicitResult, question: Question) -> object:
    """Raises `UsageError` if what was filled in does not answer the question."""
    given = (form.content or {}).get(ANSWER, "")
    text = typed_in(question, given) if isinstance(given, str) else checked(question, given)
    return json.loads(text)


def _field(question: Question) -> dict[str, Any]:
    """A form has only flat fields, so any other answer is typed, as at a terminal."""
    match question.schema:
        case {"type": "string", "enum": choices}:
            return {"type": "string", "enum": choices}
        case {"type": "boolean" | "integer" | "number" as kind} if "enum" not in question.schema:
            return {"type": kind}
    return {"type": "string", "description": printable(f"Give {expected(question)}.")}
