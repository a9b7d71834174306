"""Test agents and flows with a scripted model, which objects to any call not in its script."""

import asyncio
import inspect
import json
from collections import deque
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, Self, cast

from stretto.agents.tool_calls import ACTION
from stretto.core import UsageError
from stretto.core.values import to_json
from stretto.models.attachments import request_tokens
from stretto.models.protocol import ModelError, Profile, Reply, Request, ToolCall, estimate_tokens

__all__ = ["Request", "ScriptError", "ScriptedModel", "call", "cut_off", "fail", "slow", "streamed"]

Responder = Callable[[Request], Any]

_WRITE: ContextVar[Callable[[str], None] | None] = ContextVar("write", default=None)


class ScriptError(AssertionError):
    """The flow did not make the calls that the script expects."""


class ScriptedModel:
    """Answers by agent name, from a list of replies in order or from a function of the request.

    A reply is text, any other value (sent as JSON), or `call`, `fail`, `cut_off`, `slow` or
    `streamed`. A list of `call`s is one turn. As a context manager it fails the test on a request
    with no reply or a reply never asked for, even where the flow tolerated the failure.
    """

    takes_files = True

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

    def cost_of(self, input_tokens: int, output_tokens: int) -> float | None:
        return self._cost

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
        reply = self._as_reply(reply)
        written = reply.text + "".join(each.arguments for each in reply.calls)
        return replace(
            reply,
            input_tokens=request_tokens(request),
            output_tokens=estimate_tokens(written),
            cost=self._cost,
        )

    async def complete_streaming(self, request: Request, write: Callable[[str], None]) -> Reply:
        token = _WRITE.set(write)
        try:
            return await self.complete(request)
        finally:
            _WRITE.reset(token)

    def _as_reply(self, scripted: object) -> Reply:
        match scripted:
            case Reply():
                return scripted
            case ToolCall():
                return self._calling([scripted])
            case [ToolCall(), *_]:
                return self._calling(cast(Sequence[ToolCall], scripted))
        return Reply(scripted if isinstance(scripted, str) else to_json(scripted))

    def _calling(self, calls: Sequence[ToolCall]) -> Reply:
        if self.profile.native_tools:
            turn = len(self.requests)
            numbered = (replace(each, id=f"call_{turn}_{n}") for n, each in enumerate(calls))
            return Reply("", calls=tuple(numbered))
        actions = [{"tool": each.name, "arguments": json.loads(each.arguments)} for each in calls]
        return Reply(to_json({ACTION: actions if len(actions) > 1 else actions[0]}))


def call(tool: str, /, **arguments: object) -> ToolCall:
    """A reply that calls a tool, whether the model's profile has native tool calls or not."""
    return ToolCall(tool, to_json(arguments))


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


def streamed(*pieces: str | float | asyncio.Event | Responder) -> Responder:
    """A reply that is written piece by piece, for `run.events()`.

    A number is a pause in seconds, an `asyncio.Event` is waited for, and `fail` breaks it off.
    """

    async def respond(request: Request) -> str:
        for piece in pieces:
            if isinstance(piece, str):
                if write := _WRITE.get():
                    write(piece)
                await asyncio.sleep(0)
            elif isinstance(piece, asyncio.Event):
                await piece.wait()
            elif callable(piece):
                piece(request)
            else:
                await asyncio.sleep(piece)
        return "".join(piece for piece in pieces if isinstance(piece, str))

    return respond
