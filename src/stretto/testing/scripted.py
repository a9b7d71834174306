"""A model that says what its script says, and objects to anything else."""

import asyncio
import inspect
from collections import deque
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Self

from stretto.core import UsageError
from stretto.core.values import to_json
from stretto.models.protocol import ModelError, Profile, Reply, Request
from stretto.models.tokens import estimate_tokens

Responder = Callable[[Request], Any]


class ScriptError(AssertionError):
    """The flow did not make the calls that the script expects."""


class ScriptedModel:
    """Answers by agent name, from a list of replies in order or from a function of the request.

    A reply is text, any other value (sent as JSON), or `fail`, `cut_off` or `slow`. As a context
    manager it fails the test on a call with no reply or a reply never asked for, even where the
    flow tolerated the failure.
    """

    def __init__(
        self,
        script: Mapping[str, Sequence[object] | Responder],
        *,
        name: str = "scripted",
        profile: Profile | None = None,
        cost_per_call: float | None = 0.0,
    ) -> None:
        self.name = name
        self.profile = profile or Profile()
        self.requests: list[Request] = []
        self._cost = cost_per_call
        self._faults: list[str] = []
        self._script: dict[str, deque[object] | Responder] = {}
        for agent, replies in script.items():
            if isinstance(replies, str) or not (callable(replies) or isinstance(replies, Sequence)):
                raise UsageError(f"Give {agent} a list of replies: {{{agent!r}: [{replies!r}]}}")
            self._script[agent] = replies if callable(replies) else deque(replies)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None or self._faults:
            self.verify()

    def verify(self) -> None:
        """Raise `ScriptError` unless the calls so far are exactly those of the script."""
        unused = [
            f"{agent} was never asked for {len(replies)} of its replies"
            for agent, replies in self._script.items()
            if isinstance(replies, deque) and replies
        ]
        if faults := self._faults + unused:
            raise ScriptError("; ".join(faults))

    async def connect(self) -> Self:
        return self

    async def close(self) -> None:
        pass

    async def complete(self, request: Request) -> Reply:
        self.requests.append(request)
        replies = self._script.get(request.agent)
        if not replies:
            self._faults.append(f"the script has no reply left for {request.agent}")
            raise ModelError(self._faults[-1])
        reply = replies.popleft() if isinstance(replies, deque) else replies
        try:
            while callable(reply) or inspect.isawaitable(reply):
                reply = reply(request) if callable(reply) else await reply
        except AssertionError as error:
            self._faults.append(f"an assertion failed in the reply for {request.agent}: {error}")
            raise
        if not isinstance(reply, Reply):
            reply = Reply(reply if isinstance(reply, str) else to_json(reply))
        tokens = estimate_tokens(request.text), estimate_tokens(reply.text)
        return Reply(reply.text, reply.cut_off, *tokens, self._cost)


def fail(reason: str = "the model failed") -> Responder:
    """A call that fails."""

    def respond(_: Request) -> None:
        raise ModelError(reason)

    return respond


def cut_off(text: str) -> Responder:
    """A reply that hit the token limit."""
    return lambda _: Reply(text, cut_off=True)


def slow(seconds: float, reply: object) -> Callable[[Request], Awaitable[object]]:
    """A reply that takes its time."""
    return lambda _: asyncio.sleep(seconds, reply)
