"""The REST API."""

from fastapi import APIRouter

from stretto.server.web.api import events, findings, questions, runs, teams
from stretto.server.web.api.shapes import refusals

PREFIX = "/api/v1"
REFUSALS = refusals(400, 401, 403, 413, 415, 422, 503)
"""Those that any route may give."""

router = APIRouter()
for routes in (events, findings, questions, runs, teams):
    router.include_router(routes.router)
