"""How a route gets the service."""

from typing import Annotated

from fastapi import Depends, Request

from stretto.server.service import Service


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Serving = Annotated[Service, Depends(_service)]
