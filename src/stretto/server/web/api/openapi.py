"""Adds to the OpenAPI document what the routes do not show: the guard asks for a token."""

from typing import Any

from fastapi import FastAPI

_TOKEN = {
    "type": "http",
    "scheme": "bearer",
    "description": "The token in the start-up link, or the value of STRETTO_TOKEN.",
}


def describe(app: FastAPI) -> None:
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        document["paths"] = {p: item for p, item in document["paths"].items() if "/api/" in p}
        document["components"]["securitySchemes"] = {"token": _TOKEN}
        document["security"] = [{"token": []}]
        return document

    app.openapi = openapi  # type: ignore[method-assign]
