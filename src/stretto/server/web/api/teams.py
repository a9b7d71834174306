"""List the teams that can be started."""

from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import BaseModel, Field

from stretto.server.web.serving import Serving

router = APIRouter(tags=["teams"])


class Team(BaseModel):
    name: str
    flow: Annotated[str, Field(description="What its runs are listed under.")]
    description: str
    input: Annotated[dict[str, Any], Field(description="The JSON schema of its input.")]


class TeamList(BaseModel):
    teams: list[Team]


@router.get("/teams")
async def list_teams(service: Serving) -> TeamList:
    """The teams that were named at start-up."""
    teams = [
        Team(name=o.name, flow=o.flow.name, description=o.description, input=o.takes.json_schema)
        for o in service.offers.values()
    ]
    return TeamList(teams=teams)
