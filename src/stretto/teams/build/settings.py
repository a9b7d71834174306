"""What a project may change in its builds: the agents' prompts."""

from pydantic import BaseModel, ConfigDict

from stretto.teams.review.settings import Adjustment


class Agents(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    analyst: Adjustment = Adjustment()
    coder: Adjustment = Adjustment()
    tester: Adjustment = Adjustment()
    fixer: Adjustment = Adjustment()


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    agents: Agents = Agents()
