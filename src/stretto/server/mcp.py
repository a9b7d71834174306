"""Serves teams as MCP tools, over standard input and output or HTTP. It needs the `mcp` extra."""

import asyncio
import itertools
import json
import os
import re
import shlex
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self

import anyio
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic import BaseModel, ValidationError

from stretto.agents.mcp import IDEMPOTENCY_KEY
from stretto.coordination.answers import checked, expected, typed_in
from stretto.core import (
    Question,
    Result,
    Status,
    StrettoError,
    UsageError,
)
from stretto.core.concurrency import in_thread
from stretto.core.deps import StoredDeps
from stretto.core.schemas import dereference, wrap
from stretto.core.values import digest
from stretto.documents.printing import printable
from stretto.documents.run_json import finite, result_fields
from stretto.extras import distribution
from stretto.runtime import Runtime, Team, new_run_id
from stretto.runtime.specs import Limits
from stretto.server.service import Service, read_request, request_schema
from stretto.store.location import IN_MEMORY
from stretto.store.records import RunOrigin, RunSpec

INPUT, RUN_ID, ANSWER = "input", "run_id", "answer"
# In `_meta`, which the client's code writes. Its model must not choose whom a run is for.
DEPS, CONVERSATION = "stretto/deps", "stretto/conversation"
MAX_ARGUMENT_BYTES = 20_000_000
# MCP allows more, but a client passes the name on to a model's API, which does not.
MAX_NAME_LENGTH = 64

# From this version on a server sends no requests: it returns its forms, and is called again.
RETURNS_FORMS_SINCE = "2026-07-28"
# The official clients give up after this many, and their model would never learn the run's id.
MAX_ROUNDS = 10
_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]+")
_RUN_ID_SCHEMA = {
    "type": "string",
    "description": "Leave this out, except to continue a run that an earlier call reported.",
}
_WITH_OUTPUT = (Status.OK, Status.DEGRADED)

Reply = types.CallToolResult | types.InputRequiredResult
RunTeam = Callable[[str, Team, Any, RunSpec], Awaitable[Result[Any]]]
Stdio = tuple[anyio.AsyncFile[str], anyio.AsyncFile[str]]


@dataclass(frozen=True)
class TeamTool:
    name: str
    team: Team

    def listed(self) -> types.Tool:
        schema = self._own_fields or self._wrapped
        properties = schema["properties"] | {RUN_ID: _RUN_ID_SCHEMA}
        return types.Tool(
            name=self.name,
            title=self.team.name,
            description=self.team.description or f"Run the team {self.team.name}.",
            input_schema=schema | {"properties": properties},
            _meta={IDEMPOTENCY_KEY: True},
        )

    def job(self, meta: Mapping[str, Any]) -> RunSpec:
        deps = meta.get(DEPS)
        stored = None if deps is None else StoredDeps.of(self.team.read_deps(deps))
        return RunSpec(deps=stored, conversation=meta.get(CONVERSATION))

    def read(self, arguments: Mapping[str, Any]) -> Any:
        """The flow's input, from a call's arguments other than the run's id."""
        if len(json.dumps(arguments, ensure_ascii=False).encode()) > MAX_ARGUMENT_BYTES:
            raise UsageError(f"The input is over the limit of {MAX_ARGUMENT_BYTES // 10**6} MB.")
        if self._own_fields:
            return read_request(self.team, arguments)
        if list(arguments) != [INPUT]:
            raise UsageError(f'{self.name} takes one argument, as in {{"{INPUT}": ...}}.')
        return read_request(self.team, arguments[INPUT])

    def new_run_id(self, idempotency_key: object) -> str:
        """With a key, a call that is made again continues the run that it started."""
        if isinstance(idempotency_key, str) and idempotency_key:
            return self._id_prefix + digest(idempotency_key)[:16]
        return self._id_prefix + new_run_id()

    def require_own(self, run_id: str) -> None:
        """The store also holds the user's other runs, which a caller must not read or continue."""
        if not run_id.startswith(self._id_prefix):
            raise UsageError(f"{run_id!r:.80} is not the id of a run that this tool started.")

    @property
    def _id_prefix(self) -> str:
        return f"mcp-{digest(RunOrigin(target=self.team.target).address)[:8]}-"

    @property
    def _own_fields(self) -> dict[str, Any] | None:
        """The input's schema, if its fields can be the tool's arguments."""
        schema = dereference(request_schema(self.team), request_schema(self.team))
        fields = schema.get("properties")
        usable = schema.get("type") == "object" and fields is not None and RUN_ID not in fields
        return schema if usable else None

    @property
    def _wrapped(self) -> dict[str, Any]:
        schema = request_schema(self.team) or {"description": "Text, or any other JSON value."}
        return wrap(schema, INPUT) | {"additionalProperties": False}


def tools_of(teams: Collection[Team]) -> dict[str, TeamTool]:
    """By name. Teams of one name are told apart by their files, and failing that by a number."""
    uses = Counter(_tool_name(team.name) for team in teams)
    tools: dict[str, TeamTool] = {}
    for team in teams:
        wanted, file = _tool_name(team.name), _tool_name(Path(team.target).stem)
        if uses[wanted] > 1 and file != wanted:
            wanted = _tool_name(f"{file}_{wanted}")
        endings = itertools.chain([""], (f"_{number}" for number in itertools.count(2)))
        names = (wanted[: MAX_NAME_LENGTH - len(ending)] + ending for ending in endings)
        name = next(name for name in names if name not in tools)
        tools[name] = TeamTool(name, team)
    return tools


async def serve_tools(
    tools: Mapping[str, TeamTool], store: str, limits: Limits, stdio: Stdio
) -> None:
    async with Runtime(store=store) as runtime:
        server = _server(tools, runtime, partial(_run_with_the_call, runtime, limits))
        try:
            async with stdio_server(*stdio) as (incoming, outgoing):
                await server.run(incoming, outgoing, server.create_initialization_options())
        except* BrokenPipeError:
            pass  # The client has gone, which ends the service as a closed input does.


async def _run_with_the_call(
    runtime: Runtime, limits: Limits, run_id: str, team: Team, value: Any, job: RunSpec
) -> Result[Any]:
    """To cancel the call is to cancel the run."""
    run = partial(runtime.run, deps=job.deps, conversation=job.conversation)
    running = asyncio.create_task(run(team, value, id=run_id, budget=limits))
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        # Once only. The SDK cancels over and over, which would cut the run's clean-up short.
        running.cancel()
        with anyio.CancelScope(shield=True):
            await asyncio.wait([running])
        raise


def http_sessions(service: Service) -> StreamableHTTPSessionManager:
    """They check neither origin nor token, so serve them only behind the `Guard`."""
    tools = tools_of(service.teams.values())
    return StreamableHTTPSessionManager(_server(tools, service.runtime, service.run_and_wait))


@contextmanager
def private_stdio() -> Iterator[Stdio]:
    """The protocol's own copies of standard input and output.

    Other code finds standard input empty, and the caller diverts standard output.
    The SDK would take the streams only once it serves, when a team's file has been run already.
    """
    # Never closed, because a thread may still be reading it.
    incoming = os.fdopen(os.dup(0), encoding="utf-8", errors="replace")
    outgoing = os.fdopen(os.dup(1), "w", encoding="utf-8", newline="\n")
    empty = os.open(os.devnull, os.O_RDONLY)
    os.dup2(empty, 0)
    os.close(empty)
    try:
        yield _Incoming(incoming), anyio.wrap_file(outgoing)
    finally:
        os.dup2(incoming.fileno(), 0)
        with suppress(BrokenPipeError):
            outgoing.close()


class _Incoming(anyio.AsyncFile[str]):
    async def readline(self) -> str:
        # In one of anyio's threads, the read would hold up Ctrl-C until the next line came.
        return await in_thread(self.wrapped.readline)


def _tool_name(name: str) -> str:
    return _NOT_IN_A_NAME.sub("_", name).strip("_-")[:MAX_NAME_LENGTH] or "team"


def _server(tools: Mapping[str, TeamTool], runtime: Runtime, run: RunTeam) -> Server[Any]:
    listed = [tool.listed() for tool in tools.values()]

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=listed)

    async def call_tool(
        request: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> Reply:
        if (tool := tools.get(params.name)) is None:
            unknown = f"There is no tool {params.name!r:.80}. The tools: {', '.join(tools)}."
            raise MCPError(types.INVALID_PARAMS, unknown)
        try:
            call = await _ToolCall.read(tool, runtime, run, params)
            return await call.serve(request, params.input_responses)
        except StrettoError as error:
            return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)

    return Server(
        "stretto", version=distribution().version, on_list_tools=list_tools, on_call_tool=call_tool
    )


class _RequestState(BaseModel, frozen=True):
    """What a client hands back with the forms that were returned to it."""

    run_id: str
    rounds: int


@dataclass
class _ToolCall:
    """One call of a team's tool: it starts or resumes a run, and has a person asked."""

    tool: TeamTool
    runtime: Runtime
    run_team: RunTeam
    run_id: str
    value: Any
    job: RunSpec
    rounds: int = 0
    remarks: list[str] = field(default_factory=list)

    @classmethod
    async def read(
        cls, tool: TeamTool, runtime: Runtime, run: RunTeam, params: types.CallToolRequestParams
    ) -> Self:
        arguments, job = dict(params.arguments or {}), tool.job(params.meta or {})
        run_id, rounds = arguments.pop(RUN_ID, None), 0
        if params.request_state is not None:
            state = _read_state(params.request_state)
            run_id, rounds = state.run_id, state.rounds
        if run_id in (None, ""):
            key = (params.meta or {}).get(IDEMPOTENCY_KEY)
            return cls(tool, runtime, run, tool.new_run_id(key), tool.read(arguments), job)
        tool.require_own(run_id := str(run_id))
        stored: Any = await runtime.input(tool.team, run_id)  # Also refuses an id that was made up.
        (await runtime.store.spec(run_id)).require_same_job(run_id, job)  # Before it can answer.
        value = tool.read(arguments) if arguments else stored
        return cls(tool, runtime, run, run_id, value, job, rounds)

    async def serve(
        self, request: ServerRequestContext[Any], filled: Mapping[str, object] | None
    ) -> Reply:
        if not _shows_forms(request):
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
        forms = {q.id: types.ElicitRequest(params=_form_for(q)) for q in result.questions}
        state = _RequestState(run_id=self.run_id, rounds=self.rounds + 1)
        return types.InputRequiredResult(
            input_requests=dict(forms), request_state=state.model_dump_json()
        )

    async def _send_forms(self, request: ServerRequestContext[Any]) -> Reply:
        result, recorded = await self._run(), [True]
        while result.questions and all(recorded):
            recorded = []
            for question in result.questions:
                form, filled = _form_for(question), None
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
        store = self.runtime.store
        try:
            question = await store.call(store.questions.require_open, self.run_id, question_id)
            await self.runtime.answer(self.run_id, question_id, _answer_in(form, question))
        except UsageError as error:
            self.remarks.append(f"The user's answer was not taken. {error}")
            return False
        return True

    async def _run(self) -> Result[Any]:
        return await self.run_team(self.run_id, self.tool.team, self.value, self.job)

    def _reply(self, result: Result[Any]) -> Reply:
        document = finite(result_fields(result))
        # Many clients show their model only the text, so it tells whatever is amiss, and first.
        notice = "\n".join([*_notice(result, self.runtime.store.place), *self.remarks])
        texts = [notice] if notice else []
        if result.status in _WITH_OUTPUT:
            output = document["output"]
            texts.append(
                output if isinstance(output, str) else json.dumps(output, ensure_ascii=False)
            )
        return types.CallToolResult(
            content=[types.TextContent(text=text) for text in texts],
            structured_content=document,
            is_error=result.status not in (*_WITH_OUTPUT, Status.WAITING),
        )


def _read_state(state: str) -> _RequestState:
    try:
        return _RequestState.model_validate_json(state)
    except ValidationError:
        raise UsageError("The request's state is not one that this server gave.") from None


def _shows_forms(request: ServerRequestContext[Any]) -> bool:
    declared = request.session.client_capabilities
    modes = declared.elicitation if declared else None
    # To declare no mode is the older way to declare forms.
    return modes is not None and (modes.form is not None or modes.url is None)


def _form_for(question: Question) -> types.ElicitRequestFormParams:
    """A client shows a form to its person, and not to its model."""
    field = {"title": "Answer", **_field(question)}
    return types.ElicitRequestFormParams(
        mode="form",
        message=printable(question.text),
        requested_schema={"type": "object", "properties": {ANSWER: field}, "required": [ANSWER]},
    )


def _answer_in(form: types.ElicitResult, question: Question) -> object:
    """Raises `UsageError` if what was filled in does not answer the question."""
    given = (form.content or {}).get(ANSWER, "")
    text = typed_in(question, given) if isinstance(given, str) else checked(question, given)
    return json.loads(text)


def _field(question: Question) -> dict[str, Any]:
    """A form has only flat fields, so any other answer is typed, as at a terminal."""
    match question.schema:
        case {"type": "string", "enum": choices}:
            return {"type": "string", "enum": choices}
        case {"type": "boolean" | "integer" | "number" as kind} if "enum" not in question.schema:
            return {"type": kind}
    return {"type": "string", "description": printable(f"Give {expected(question)}.")}


def _notice(result: Result[Any], store: str) -> Iterator[str]:
    problems = [f"- {problem}" for problem in result.problems]
    again = f'call this tool again with the same arguments and "{RUN_ID}": "{result.id}".'
    match result.status:
        case Status.OK:
            yield from [f"Run {result.id} is ok, with warnings:", *problems] if problems else []
        case Status.DEGRADED:
            yield from [f"Run {result.id} is degraded, so its output is incomplete:", *problems]
            yield f"To retry only what is missing, {again}"
        case Status.WAITING:
            yield from [f"Run {result.id} is waiting for a person.", *problems]
            yield from _questions(result, store)
            yield f"Then {again}"
        case Status.CANCELLED:
            yield from [f"Run {result.id} was cancelled:", *problems]
        case _:
            yield from [f"Run {result.id} failed:", *problems]
            yield f"To retry only what is missing, {again}"


def _questions(result: Result[Any], store: str) -> Iterator[str]:
    yield "Show the user each question. Do not answer it, or run its command, yourself."
    for question in result.questions:
        yield f"\n{question.id}: {question.text}"
        if store == IN_MEMORY:
            yield "Only a form of this client can answer it, because the store is in memory."
        else:
            words = ["stretto", "answer", result.id, question.id, "VALUE", "--store", store]
            yield f"The user answers ({expected(question)}) with: {shlex.join(words)}"
