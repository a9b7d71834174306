"""The cheapest sign that the store has changed, which open pages ask for in place of a page."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Request

from stretto.server.web.serving import Serving

router = APIRouter()


@dataclass(frozen=True)
class Pulse:
    stamp: str
    inbox: int


async def take_pulse(request: Request, service: Serving) -> Pulse:
    """Runs before each page reads the store, so that a change meanwhile is never missed."""
    overview = service.store.overview

    def read() -> Pulse:
        inbox = overview.open_questions()
        return Pulse(f"{overview.last_position()}-{inbox}", inbox)

    request.state.pulse = taken = await service.store.call(read)
    return taken


@router.get("/pulse")
async def pulse(taken: Annotated[Pulse, Depends(take_pulse)]) -> Pulse:
    return taken
