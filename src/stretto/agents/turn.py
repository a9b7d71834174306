"""One model call as a step, so that it is journaled, replayed and paid for once."""

from collections.abc import Awaitable, Callable

from stretto.agents.reuse import Reuse
from stretto.core import Step, Usage
from stretto.core.journal import TURN, ModelName
from stretto.core.scope import current_scope
from stretto.core.values import Schema, canonical, digest, plain
from stretto.models.endpoint import Endpoint
from stretto.models.protocol import Message, Reply, Request

Complete = Callable[[Request], Awaitable[Reply]]

_REPLY: Schema[Reply] = Schema(Reply)


class Turn(Step[tuple[Message, ...], Reply]):
    """Its input is only the messages that are new, so that a conversation is stored once."""

    kind = TURN
    _output = _REPLY

    def __init__(self, endpoint: Endpoint, complete: Complete, request: Request) -> None:
        super().__init__(TURN)
        self._endpoint, self._complete, self._request = endpoint, complete, request
        # Without the agent's name, which the model never sees.
        asked = plain(request) | {"agent": ""}
        if not request.tools:  # So that stored runs of agents without tools keep their keys.
            del asked["tools"], asked["may_call"]
        if not request.stop:
            del asked["stop"]
        self._fingerprint = digest(endpoint.name, canonical(asked))

    def fingerprint(self) -> str:
        return self._fingerprint

    def _model_name(self) -> ModelName:
        return self._endpoint.model_name

    async def perform(self, _new: tuple[Message, ...], /) -> Reply:
        reuse = current_scope().run.services.get(Reuse)
        if reuse and (stored := reuse.take(self._fingerprint, self._model_name())):
            current_scope().spend(Usage(reused_calls=1))
            return _REPLY.read(stored)
        return await self._complete(self._request)
