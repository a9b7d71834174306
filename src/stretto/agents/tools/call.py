"""One call of a tool as a step, so that it is journaled and a resume does not make it again."""

import json
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass

from stretto.agents.prompt import as_text
from stretto.agents.tools.arguments import Arguments, Work
from stretto.agents.tools.tool import Tool
from stretto.core import Schema, Step, context
from stretto.core.function import NOT_RUN
from stretto.core.scope import current_scope
from stretto.models.protocol import storable

TOOL = "tool"
REFUSED = "A person refused this call, so it was not made. Do not try it again."
RECORDED = "This is a dry run: the call was recorded and not made. Go on as if it had worked."

APPROVER: ContextVar[Callable[[str], Awaitable[bool]]] = ContextVar("stretto_approver")
"""Puts a question to a person. The runtime sets it, because people are a layer above agents."""


@dataclass(frozen=True)
class Returned:
    text: str
    refused: bool = False


class Call(Step[Arguments, Returned]):
    kind = TOOL
    _output = Schema(Returned)

    def __init__(self, tool: Tool, work: Work) -> None:
        super().__init__(tool.name)
        self._tool, self._work = tool, work
        self._shown = not isinstance(tool.source, Step)  # A step puts its own name in paths.

    async def perform(self, arguments: Arguments, /) -> Returned:
        if self._tool.is_guarded and context().dry_run:
            context().warn(NOT_RUN)
            return Returned(RECORDED)
        if self._tool.approval and not await APPROVER.get()(self._question(arguments)):
            context().warn("a person refused the call")
            return Returned(REFUSED, refused=True)
        with current_scope().limited_to(self._tool.timeout_seconds):
            output = await self._work()
        text = "" if output is None else storable(as_text(output))
        return Returned(text if text.strip() else "(no output)")

    def _question(self, arguments: Arguments) -> str:
        shown = json.dumps(arguments, ensure_ascii=False)
        return f"May {context().caller} call {self.name} with {shown}?"
