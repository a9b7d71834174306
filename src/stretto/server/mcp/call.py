"""One call of a team's tool: it starts or continues a run, and has a person asked."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

import anyio
from mcp import MCPError, types
from mcp.server import ServerRequestContext
from pydantic import BaseModel, ValidationError

from stretto.core import Result, RunRefused, Schema, UsageError, explain
from stretto.runtime import Runtime
from stretto.server.mcp.forms import answer_in, form_for, shows_forms
from stretto.server.mcp.listing import RUN_ID, TeamTool
from stretto.server.mcp.replies import reply

Reply = types.CallToolResult | types.InputRequiredResult

# From this version on a server sends no requests: it returns its forms, and is called again.
RETURNS_FORMS_SINCE = "2026-07-28"
# The official clients give up after this many, and their model would never learn the run's id.
MAX_ROUNDS = 10


class Bookmark(BaseModel, frozen=True):
    """What a client hands back with the forms that were returned to it."""

    run_id: str
    rounds: int


@dataclass
class Call:
    tool: TeamTool
    runtime: Runtime
    run_id: str
    value: Any
    rounds: int = 0
    remarks: list[str] = field(default_factory=list)

    @classmethod
    async def read(
        cls, tool: TeamTool, runtime: Runtime, params: types.CallToolRequestParams
    ) -> Self:
        arguments = dict(params.arguments or {})
        run_id, rounds = arguments.pop(RUN_ID, None), 0
        if params.request_state is not None:
            bookmark = _bookmark(params.request_state)
            run_id, rounds = bookmark.run_id, bookmark.rounds
        if run_id in (None, ""):
            return cls(tool, runtime, tool.new_run_id(), tool.read(arguments))
        tool.require_own(run_id := str(run_id))
        stored = await runtime._store.input(run_id)  # Also refuses an id that was made up.
        value = tool.read(arguments) if arguments else _stored_value(tool, stored)
        return cls(tool, runtime, run_id, value, rounds)

    async def serve(
        self, request: ServerRequestContext[Any], filled: Mapping[str, object] | None
    ) -> Reply:
        if not shows_forms(request):
            return self._reply(await self._run())
        if request.protocol_version >= RETURNS_FORMS_SINCE:
            return await self._return_forms(filled or {})
        return await self._send_forms(request)

    async def _return_forms(self, filled: Mapping[str, object]) -> Reply:
        recorded = [await self._record(question, form) for question, form in filled.items()]
        left_open = not all(recorded) or (self.rounds > 0 and not filled)
        result = await self._run()
        if not result.questions or left_open or self.rounds >= MAX_ROUNDS:
            return self._reply(result)
        forms = {q.id: types.ElicitRequest(params=form_for(q)) for q in result.questions}
        bookmark = Bookmark(run_id=self.run_id, rounds=self.rounds + 1)
        return types.InputRequiredResult(
            input_requests=dict(forms), request_state=bookmark.model_dump_json()
        )

    async def _send_forms(self, request: ServerRequestContext[Any]) -> Reply:
        result, recorded = await self._run(), [True]
        while result.questions and all(recorded):
            recorded = []
            for question in result.questions:
                form, filled = form_for(question), None
                with suppress(MCPError):  # A client that cannot show it leaves it open.
                    filled = await request.session.elicit_form(
                        form.message, form.requested_schema, request.request_id
                    )
                recorded.append(await self._record(question.id, filled))
            result = await self._run()
        return self._reply(result)

    async def _record(self, question_id: str, form: object) -> bool:
        # To decline a form is not to answer no: the question stays open.
        if not isinstance(form, types.ElicitResult) or form.action != "accept":
            return False
        store = self.runtime._store
        try:
            question = await store.call(store.questions.require_open, self.run_id, question_id)
            await self.runtime.answer(self.run_id, question_id, answer_in(form, question))
        except UsageError as error:
            self.remarks.append(f"The user's answer was not taken. {error}")
            return False
        return True

    async def _run(self) -> Result[Any]:
        offer, value = self.tool.offer, self.value
        running = asyncio.create_task(
            self.runtime.run(offer.flow, value, id=self.run_id, budget=offer.budget(value))
        )
        try:
            return await asyncio.shield(running)
        except asyncio.CancelledError:
            # Once only. The SDK cancels over and over, which would cut the run's clean-up short.
            running.cancel()
            with anyio.CancelScope(shield=True):
                await asyncio.wait([running])
            raise

    def _reply(self, result: Result[Any]) -> Reply:
        return reply(result, self.runtime._store.place, self.remarks)


def _bookmark(state: str) -> Bookmark:
    try:
        return Bookmark.model_validate_json(state)
    except ValidationError:
        raise UsageError("The request's state is not one that this server gave.") from None


def _stored_value(tool: TeamTool, stored: str) -> Any:
    try:
        return Schema[Any](tool.offer.flow.takes).read(stored)
    except ValidationError as error:
        raise RunRefused(f"The run's input no longer fits {tool.name}: {explain(error)}.") from None
