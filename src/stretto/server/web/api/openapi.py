"""Adds to the OpenAPI document what the routes do not show: the token, and each team's input."""

from collections.abc import Iterable
from typing import Any

from fastapi import FastAPI

from stretto.core.schemas import JsonSchema, embed
from stretto.server.offer import Offer

_TOKEN = {
    "type": "http",
    "scheme": "bearer",
    "description": "The token in the start-up link, or the value of STRETTO_TOKEN.",
}


def describe(app: FastAPI, offers: Iterable[Offer]) -> None:
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document: dict[str, Any] = generate() | {"security": [{"token": []}]}
        schemas = dict(document["components"]["schemas"])
        starts = [_start(offer, f"team{n}.", schemas) for n, offer in enumerate(offers, 1)]
        if starts:
            schemas["Start"] = {"title": "Start", "oneOf": starts}
        return document | {"components": {"schemas": schemas, "securitySchemes": {"token": _TOKEN}}}

    app.openapi = openapi  # type: ignore[method-assign]


def _start(offer: Offer, prefix: str, schemas: dict[str, JsonSchema]) -> JsonSchema:
    """The body that starts a team. Its definitions go into `schemas`, each name after `prefix`."""
    takes = embed(offer.takes.json_schema, prefix, schemas, "#/components/schemas/")
    return {
        "title": offer.name,
        "description": offer.description,
        "type": "object",
        "properties": {"team": {"const": offer.name}, "input": takes},
        "required": ["team", "input"],
        "additionalProperties": False,
    }
