"""One call of a tool as a step, so that it is journaled and a resume does not make it again."""

import json
from dataclasses import dataclass

from stretto.agents.prompt import as_text
from stretto.agents.tools.arguments import Arguments, Work
from stretto.agents.tools.tool import Tool
from stretto.core import Schema, Step, context
from stretto.core.effects import wait_for_consent
from stretto.core.function import NOT_RUN, fingerprint_of
from stretto.core.journal import QUESTION
from stretto.core.scope import current_scope
from stretto.models.protocol import storable

TOOL = "tool"
AGAIN = " It was approved and tried before, and its outcome is unknown: it may have worked."
REFUSED = "A person refused this call, so it was not made. Do not try it again."
NOT_AGAIN = "An earlier try of this call may have worked, and a person refused another."
RECORDED = "This is a dry run: the call was recorded and not made. Go on as if it had worked."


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
        self._has_effects = tool.is_guarded

    def fingerprint(self) -> str | None:
        return fingerprint_of(self._tool.source)

    async def perform(self, arguments: Arguments, /) -> Returned:
        if self._tool.is_guarded:
            if context().dry_run:
                context().warn(NOT_RUN)
                return Returned(RECORDED)
            await wait_for_consent()
            if self._tool.approval and (refusal := await self._refusal(arguments)):
                return refusal
            await current_scope().run.commit()  # So that a resume knows that it was tried.
        with current_scope().limited_to(self._tool.timeout_seconds):
            output = await self._work()
        text = "" if output is None else storable(as_text(output))
        return Returned(text if text.strip() else "(no output)")

    async def _refusal(self, arguments: Arguments) -> Returned | None:
        """One approval allows one try, so those that a resume replays are used up."""
        scope = current_scope()
        earlier = scope.past.children if scope.past else ()
        used = sum(child.start.kind == QUESTION and child.succeeded for child in earlier)
        shown = json.dumps(arguments, ensure_ascii=False)
        for number in range(used + 1):
            # Under a retry, the earlier try was another step's.
            is_again = number > 0 or scope.run.effects.was_tried_elsewhere(scope)
            question = f"May {context().caller} call {self.name} with {shown}?"
            if not await scope.run.confirm(question + AGAIN * is_again):
                context().warn(f"a person refused {'to try it again' if is_again else 'the call'}")
                return Returned(NOT_AGAIN if is_again else REFUSED, refused=True)
        return None
