"""The REST API."""

from fastapi import APIRouter

from stretto.server.web.api import events, findings, questions, runs, teams
from stretto.server.web.api.shapes import refusals

PREFIX = "/api/v1"

router = APIRouter(prefix=PREFIX, responses=refusals(400, 401, 403, 413, 415, 422, 503))
# `runs` comes late: an id may hold a slash, so the route that reads a run matches all below it.
for routes in (events, findings, questions, runs, teams):
    router.include_router(routes.router)
