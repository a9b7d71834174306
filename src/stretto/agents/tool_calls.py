"""An agent's tools at work: how they are offered to its model, and how its calls are made."""

import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from enum import Enum, auto
from itertools import groupby
from typing import Any, Protocol

import pydantic_core

from stretto.agents.approvals import Refused, approved, edit_notice, was_asked
from stretto.agents.attaching import Files, attach, refuse_raw_files
from stretto.agents.mcp import McpServer, tools_of
from stretto.agents.prompt import AnswerFormat, UnusableReply, as_text, paragraphs, parse_json
from stretto.agents.tools import Arguments, BadArguments, BoundCall, Tool, as_tool
from stretto.core import (
    Branch,
    Branches,
    File,
    Schema,
    Step,
    StepFailed,
    StrettoError,
    UsageError,
    canonical,
    context,
)
from stretto.core.effects import wait_for_consent
from stretto.core.files import files_in, offering
from stretto.core.function import NOT_RUN, fingerprint_of
from stretto.core.schemas import embed, sketch, with_definitions
from stretto.core.scope import current_scope
from stretto.core.values import digest, to_json
from stretto.models.protocol import (
    Calls,
    Message,
    Reply,
    Request,
    ToolCall,
    ToolResult,
    ToolSpec,
    storable,
)

ToolSource = Callable[..., Any] | McpServer

MAX_CALLS_IN_A_TURN = 32
MAX_TURNS_OF_REPEATS = 2
TRIES_OF_A_FAILING_READ = 2

_Signature = tuple[str, str]
Told = tuple[str, Files]
"""What the model is shown of one result."""

TOOL = "tool"
RECALL = "recall_result"
REPEATED = "it repeats an earlier call, whose result stands"
RECORDED = "This is a dry run: the call was recorded and not made. Go on as if it had worked."

LIKENESS = 0.75
SHORTEST_STEM = 3

_WORD = re.compile(r"\d+|[^\W\d_]+")
_EXCEPTION = re.compile(r"(\w*(?:Error|Exception)|error)(?::|$)")
# What Python raises for a value that is malformed, or that names nothing. `error` is that of `re`.
_MALFORMED = re.compile(r"(Value|Type|Syntax|Pattern|Validation)Error|error")
_UNKNOWN = re.compile(r"(Key|Index|Lookup|\w*NotFound|IsADirectory|NotADirectory)Error")
_BLAMES_ARGUMENTS = re.compile(
    r"no such|not found|does not exist|unknown|invalid|must be|syntax", re.IGNORECASE
)
# An error that only says that a search had no hits. "No such file" and "no key found" are not that.
_NO_HITS = re.compile(
    r"(?:(?:Lookup|Key|Index|Value|Runtime|\w*NotFound)Error: |Exception: )?['\"]?"
    r"(?:no ?(?:results?|match(?:es)?|hits)(?:found|error|\b)|no (?:\w+ ){0,2}match(?:e[sd]|ing)?\b"
    r"|no (?:documents|entries|files|items|records|rows) (?:were )?found"
    r"|nothing (?:was )?(?:found|match)|found no(?:thing| results| matches))"
    r"(?!.*(?:because|timed? ?out|unavailable|fail|denied|connect))",
    re.IGNORECASE | re.DOTALL,
)

ACTION = "action"
_USE_A_TOOL = '{"action": {"tool": its name, "arguments": {...}}}'
_NO_MORE_TOOLS = "Use no more tools. Answer now from what you have, and say what is missing."


class Toolset:
    """The tools and MCP servers that an agent was given."""

    def __init__(self, owner: str, sources: Sequence[ToolSource]) -> None:
        if isinstance(sources, str) or not isinstance(sources, Sequence):
            raise UsageError(f"Give the tools of {owner} as a list: tools=[search]")
        self._owner = owner
        self.own = [as_tool(source) for source in sources if not isinstance(source, McpServer)]
        self.servers = [source for source in sources if isinstance(source, McpServer)]
        self._require_distinct(self.own)

    def __bool__(self) -> bool:
        return bool(self.own or self.servers)

    @property
    def steps(self) -> list[Step[Any, Any]]:
        return [step for each in self.own for step in each.steps]

    @property
    def definition(self) -> str:
        """What an agent's answers rest on. Not the timeouts, so that a resume may raise one."""
        own = [[each.spec, each.effects, bool(each.approval)] for each in self.own]
        served = [
            [server.identity, *map(_unordered, (server.only, server.effects, server.approval))]
            for server in self.servers
        ]
        return canonical([own, served])

    async def open(self, *more: Tool) -> list[Tool]:
        """Every tool, with those that its servers list."""
        tools = [*self.own, *more]
        for server in self.servers:
            tools += await tools_of(server)
        self._require_distinct(tools)
        return tools

    def _require_distinct(self, tools: Sequence[Tool]) -> None:
        for name, count in Counter(each.name for each in tools).items():
            if count > 1:
                raise UsageError(
                    f"{self._owner} has {count} tools named {name}. Rename one with "
                    "tool(..., name=), or leave a server's out with only=."
                )


class Stage(Enum):
    """What the model may do in its next turn."""

    LOOK = auto()
    """Call a tool that changes nothing."""
    CHOOSE = auto()
    ANSWER = auto()


class ToolCallMode(Protocol):
    """How a model calls tools: in the provider's own way, or in JSON that a schema constrains."""

    introduction: str | None
    """What to add to the system message."""

    def instruction(self, stage: Stage) -> str | None:
        """How to reply."""

    def plus(self, tool: ToolSpec) -> "ToolCallMode":
        """The same, with one more tool."""

    def offer(self, request: Request, stage: Stage) -> Request: ...

    def read(self, reply: Reply, stage: Stage) -> Reply:
        """The reply with its calls, or else with the bare answer. Raises `UnusableReply`."""

    def echo(self, reply: Reply) -> Message:
        """A reply that made calls, as the model is to see it again."""

    def results(
        self, calls: Sequence[ToolCall], told: Sequence[Told], stage: Stage | None
    ) -> list[Message]:
        """With what the model may do next, unless there is no `stage`."""


class NativeCalls:
    introduction: str | None = None

    def __init__(self, tools: Sequence[ToolSpec], answer: AnswerFormat[Any]) -> None:
        self._specs, self._answer = tuple(tools), answer

    def plus(self, tool: ToolSpec) -> ToolCallMode:
        return NativeCalls([*self._specs, tool], self._answer)

    def instruction(self, stage: Stage) -> str | None:
        if stage is Stage.ANSWER or not self._answer.schema:
            return self._answer.instruction
        return f"Use the tools as you need. Then give your answer. {self._answer.instruction}"

    def offer(self, request: Request, stage: Stage) -> Request:
        may_call = stage is not Stage.ANSWER
        return replace(request, schema=self._answer.schema, tools=self._specs, may_call=may_call)

    def read(self, reply: Reply, stage: Stage) -> Reply:
        return reply

    def echo(self, reply: Reply) -> Message:
        return Calls("assistant", reply.text, reply.calls, reply.thoughts, reply.provider_state)

    def results(
        self, calls: Sequence[ToolCall], told: Sequence[Told], stage: Stage | None
    ) -> list[Message]:
        results = [
            ToolResult("tool", text, call.name, call.id, files=files)
            for call, (text, files) in zip(calls, told, strict=True)
        ]
        return [*results, *([Message("user", _NO_MORE_TOOLS)] if stage is Stage.ANSWER else [])]


class SchemaCalls:
    """One call in a turn, and how to reply is said again each time: a small model forgets."""

    def __init__(
        self, tools: Sequence[ToolSpec], answer: AnswerFormat[Any], safe: Sequence[ToolSpec]
    ) -> None:
        """`safe` are the tools that a model may be made to call."""
        self._tools, self._safe, self._answer = tools, safe, answer
        lines = (f"- {s.name} {sketch(s.parameters)}: {s.description}" for s in tools)
        self.introduction: str | None = "\n".join(["Your tools, and their arguments:", *lines])

    def plus(self, tool: ToolSpec) -> ToolCallMode:
        return SchemaCalls([*self._tools, tool], self._answer, self._safe)

    def instruction(self, stage: Stage) -> str:
        if stage is Stage.LOOK:
            return f"First use a tool. Reply in JSON: {_USE_A_TOOL}"
        if stage is Stage.ANSWER:
            return f"{_NO_MORE_TOOLS} {self._answer.instruction or 'Reply in plain text.'}"
        answer = f'{{"action": {{"answer": {sketch(self._answer.type.json_schema)}}}}}'
        return f"Reply in JSON. If you can answer now: {answer}\nTo use a tool: {_USE_A_TOOL}"

    def offer(self, request: Request, stage: Stage) -> Request:
        if stage is Stage.ANSWER:
            return replace(request, schema=self._answer.schema)
        definitions: dict[str, Any] = {}
        options = []
        if stage is Stage.CHOOSE:
            options.append(_object(answer=embed(self._answer.type.json_schema, "a_", definitions)))
        for index, each in enumerate(self._safe if stage is Stage.LOOK else self._tools):
            name = {"type": "string", "enum": [each.name]}
            arguments = embed(each.parameters, f"t{index}_", definitions)
            options.append(_object(tool=name, arguments=arguments))
        # Under a key, because providers take only an object at the top of a schema.
        schema = _object(action={"anyOf": options})
        return replace(request, schema=with_definitions(schema, definitions))

    def read(self, reply: Reply, stage: Stage) -> Reply:
        # A server may ignore the schema, so a reply that is no action is taken as the answer.
        is_constrained_answer = stage is Stage.ANSWER and self._answer.schema
        looks_like_json = reply.text.lstrip().startswith(("{", "```json"))
        if reply.cut_off or is_constrained_answer or not looks_like_json:
            return reply
        try:
            value = parse_json(reply.text)
        except (ValueError, RecursionError):
            raise UnusableReply("the reply is not complete, valid JSON") from None
        match value:
            case {"action": {"tool": _} as call} | ({"tool": _, "arguments": _} as call):
                return replace(reply, calls=(_read_call(call),))
            case {"action": [{"tool": _}, *_] as calls}:
                return replace(reply, calls=tuple(map(_read_call, calls)))
            case {"action": {"answer": answer}} if self._answer.schema:
                return replace(reply, text=json.dumps(answer))
            case {"action": {"answer": answer}} | {"answer": answer} if not self._answer.schema:
                return replace(reply, text=storable(as_text(answer)))
            case {"action": _} if not self._answer.schema:
                raise UnusableReply("the action is neither a call of a tool nor an answer")
        return reply

    def echo(self, reply: Reply) -> Message:
        return Message("assistant", reply.text)

    def results(
        self, calls: Sequence[ToolCall], told: Sequence[Told], stage: Stage | None
    ) -> list[Message]:
        results = [f"Result of {c.name}:\n{text}" for c, (text, _) in zip(calls, told, strict=True)]
        text = paragraphs(*results, self.instruction(stage) if stage else None)
        return [Message("user", text, files=tuple(file for _, files in told for file in files))]


@dataclass(frozen=True)
class Returned:
    text: str
    refused: bool = False
    files: Files = ()
    """Those that the model is sent."""
    others: Files = ()
    """Those whose text it is sent. It may pass them to another tool all the same."""
    edited: Arguments | None = None
    """What a person put in place of the model's arguments."""


_RETURNED: Schema[Returned] = Schema(Returned)


class _NotCalled(Exception):
    """Says why a call was not made, in words for the model and the user alike."""


@dataclass(eq=False)
class CallResult:
    """What the model is told of one call."""

    call: ToolCall
    number: int
    """By which it can be recalled. A recalled result has the number of the original."""
    text: str = ""
    files: Files = ()
    signature: _Signature = ("", "")
    was_made: bool = False
    is_output: bool = False
    """Unlike an error, an output may be of any length."""
    has_worked: bool = False
    is_repeat: bool = False
    length: int | None = None
    """How many of its characters fit the model's context."""
    is_set_aside: bool = False

    @property
    def shortfall(self) -> str | None:
        if self.length is None or self.length >= len(self.text):
            return None
        return f"the first {self.length:,} of {len(self.text):,} characters"

    @property
    def shown(self) -> str:
        if not self.shortfall:
            return self.text
        advice = "Ask for less, or say what is missing."  # Part of the keys of format 7 turns.
        return f"{self.text[: self.length]}\n[Cut short: these are only {self.shortfall}. {advice}]"


@dataclass(frozen=True)
class _Bound:
    """A call whose arguments are valid."""

    result: CallResult
    tool: Tool
    arguments: Arguments
    work: BoundCall


@dataclass(frozen=True)
class _BadCall:
    """A call that failed, or whose output was too long to be read whole."""

    signature: _Signature
    turn: int
    reason: str
    error: StepFailed | None = None


class ToolExecutor:
    """Makes the calls of one conversation, and tracks those that repeat or go wrong."""

    def __init__(self, tools: Sequence[Tool], mutating_tools: Collection[Tool]) -> None:
        """`mutating_tools` are those that may change something, themselves or through a step."""
        self.turns = 0
        self.files: list[File] = []
        """Those of the conversation, which the model may name in a call."""
        self._names = [tool.spec.name for tool in tools]
        self._tools = {name: tool for tool in tools for name in (tool.name, tool.spec.name)}
        self._mutating = {tool.name for tool in mutating_tools}
        self._results: list[CallResult] = []
        self._made: dict[_Signature, CallResult] = {}
        """The calls that would tell nothing new, as nothing has changed since they were made."""
        self._last_effects: dict[_Signature, CallResult] = {}
        """Those of the last turn that had any."""
        self._failures: Counter[_Signature] = Counter()
        self._bad_calls: list[_BadCall] = []
        self._changes = self._turns_of_repeats = 0

    @property
    def is_looping(self) -> bool:
        return self._turns_of_repeats >= MAX_TURNS_OF_REPEATS

    @property
    def recall_tool(self) -> ToolSpec:
        """With it, the model reads again a result that was set aside."""
        name = RECALL
        while name in self._tools:
            name += "_"
        description = (
            "Read again a result that was set aside, as it was then. No tool runs. Only the newest "
            "results stay in view, but your own messages all do, so note there what you will need."
        )
        return ToolSpec(name, description, _object(number={"type": "integer"}))

    async def make(self, calls: Sequence[ToolCall]) -> list[CallResult]:
        """Make a turn's calls: each that may change something alone, and reads between at once."""
        self.turns += 1
        results = [CallResult(call, len(self._results) + n) for n, call in enumerate(calls, 1)]
        with offering(self.files):
            bound = [call for n, result in enumerate(results) if (call := self._bind(result, n))]
        effects = {call.result.signature for call in bound if call.tool.name in self._mutating}
        if effects == self._last_effects.keys():  # They do not make each other new again.
            self._made |= self._last_effects
        acted: dict[_Signature, CallResult] = {}
        for group in self._groups(bound):
            acted |= await self._make_at_once(group)
        self._last_effects = acted or self._last_effects
        self._results += results
        self._turns_of_repeats += all(result.is_repeat for result in results)
        return results

    def assess(self, results: Sequence[CallResult]) -> None:
        """Take note of a turn's results, once it is known how much of each the model reads."""
        for result in results:
            if share := result.shortfall:
                name = result.signature[0]
                reason = f"the output of {name} was too long for the model, which read {share}"
                self._bad_calls.append(_BadCall(result.signature, self.turns, reason))
            elif result.has_worked:
                self._resolve_with(result.signature)

    def settle(self) -> None:
        """Degrade the run for each output that stayed truncated. A failed call does so itself."""
        for bad in self._bad_calls:
            if not bad.error:
                context().degrade(bad.reason)

    def _bind(self, result: CallResult, index: int) -> _Bound | None:
        """None if the call needs no tool to run, and has its result."""
        call = result.call
        try:
            if index >= MAX_CALLS_IN_A_TURN:
                raise _NotCalled(f"a turn may make only {MAX_CALLS_IN_A_TURN} calls")
            if call.name == self.recall_tool.name:
                self._recall(result, self._numbered(_parse_arguments(call.arguments)))
                return None
            if not (tool := self._tools.get(call.name)):
                raise _NotCalled(f"there is no such tool. The tools are: {', '.join(self._names)}")
            return _bound(result, tool)
        except BadArguments as error:
            reason = f"its arguments are invalid: {error}"
        except _NotCalled as error:
            reason = str(error)
        if index < MAX_CALLS_IN_A_TURN and (tool := _journaled_tool(call, reason)):
            if tool.effects:
                self._mutating.add(tool.name)
            return _bound(result, tool)
        _decline(result, reason, warn=index <= MAX_CALLS_IN_A_TURN)
        return None

    def _numbered(self, arguments: Arguments) -> CallResult:
        for result in self._results:
            if str(result.number) == str(arguments.get("number")):
                return result
        raise BadArguments("number must be that of a result that was set aside")

    def _recall(self, result: CallResult, earlier: CallResult) -> None:
        """Give it whole, even if it is still shown: this very turn may set that copy aside."""
        copies = [each for each in self._results if each.number == earlier.number]
        result.number, result.signature = earlier.number, earlier.signature
        result.files = earlier.files
        result.text, result.was_made, result.is_output = earlier.text, True, True
        result.has_worked = bool(earlier.shortfall)  # Read whole, it mends the earlier cut.
        is_shown = any(not (each.is_set_aside or each.shortfall) for each in copies)
        result.is_repeat = is_shown or sum(bool(each.shortfall) for each in copies) > 1

    def _groups(self, calls: Sequence[_Bound]) -> list[Sequence[_Bound]]:
        if _is_format_7():  # There all of a turn's reads share one label.
            return [calls]
        groups: list[Sequence[_Bound]] = []
        for mutates, run in groupby(calls, lambda call: call.tool.name in self._mutating):
            alike = list(run)
            groups += [[call] for call in alike] if mutates else [alike]
        return groups

    async def _make_at_once(self, calls: Sequence[_Bound]) -> dict[_Signature, CallResult]:
        """Gives the calls that may have changed something, as even one that failed may have."""
        started: dict[CallResult, Branch[Returned]] = {}
        async with Branches() as branches:
            for call in calls:
                if earlier := self._made.get(call.result.signature):
                    self._repeat(call, earlier)
                    continue
                self._made[call.result.signature] = call.result
                # An effect keeps its key whatever came before it, so that no resume repeats it. A
                # read does not: once a resume has retried a failed write, it is out of date.
                label = 0 if call.tool.name in self._mutating else self._changes
                step = _ToolStep(call.tool, call.work, tuple(self.files))
                started[call.result] = branches.start(step, call.arguments, label)
            async for _ in branches:
                pass
        acted, edited = {}, {}
        for result, branch in started.items():
            if (arguments := self._report(result, branch)) is not None:
                edited[result.signature[0], canonical(arguments)] = result
            if result.signature[0] in self._mutating and (branch.error or result.has_worked):
                acted[result.signature] = result
                self._changes += result.has_worked
                # A finished call may be of a tool that the agent no longer has.
                if (tool := self._tools.get(result.signature[0])) and tool.stateful:
                    # After a retry, as many calls as before may have left another state.
                    self._changes = int(digest(str(self._changes), *result.signature), 16)
        self._made = (acted | edited) or self._made  # An edited call was made in that form too.
        return acted

    def _repeat(self, call: _Bound, earlier: CallResult) -> None:
        may_be_lost = earlier.shortfall or any(each.is_set_aside for each in self._results)
        is_read = call.tool.name not in self._mutating
        if may_be_lost and is_read and earlier in self._results and not _is_format_7():
            self._recall(call.result, earlier)
        else:
            _decline(call.result, REPEATED)

    def _report(self, result: CallResult, branch: Branch[Returned]) -> Arguments | None:
        """Gives the arguments that the call was made with, if a person changed them."""
        result.was_made, signature = True, result.signature
        if not (error := branch.error):
            returned = branch.result()
            result.text, result.files, result.is_output = returned.text, returned.files, True
            result.has_worked = not returned.refused
            self.files += [*returned.files, *returned.others]
            return returned.edited
        # An effect may have happened all the same, and a new call has a new idempotency key.
        is_read = signature[0] not in self._mutating
        if is_read and _NO_HITS.match(error.failed.reason):
            context().recover(error)
            context().warn(f"{signature[0]} found nothing: {error.failed.reason}")
        else:
            self._bad_calls.append(_BadCall(signature, self.turns, str(error), error))
        self._failures[signature] += 1
        if is_read and self._failures[signature] < TRIES_OF_A_FAILING_READ:
            del self._made[signature]
        edited = current_scope().run.effects.approved.get(error.key)
        edited = None if canonical(edited) == signature[1] else edited
        notice = edit_notice(signature[1], edited)
        result.text = paragraphs(notice, f"The call failed: {error.failed.reason}")
        return edited

    def _resolve_with(self, signature: _Signature) -> None:
        """If the same call later succeeds, or a corrected read, a bad call becomes a warning."""
        for bad in list(self._bad_calls):
            if bad.turn < self.turns and (
                bad.signature == signature or self._is_correction(signature, bad)
            ):
                self._bad_calls.remove(bad)
                if bad.error:
                    context().recover(bad.error)
                context().warn(f"{bad.reason} (a later call worked)")

    def _is_correction(self, signature: _Signature, bad: _BadCall) -> bool:
        if bad.signature[0] != signature[0] or signature[0] in self._mutating:
            return False
        before, after = json.loads(bad.signature[1]), json.loads(signature[1])
        if bad.error:
            return _corrects(before, after, bad.error.failed.reason)
        return _narrows(before, after)


def _is_format_7() -> bool:
    return current_scope().run.history.is_format_7


def _bound(result: CallResult, tool: Tool) -> _Bound:
    arguments = _parse_arguments(result.call.arguments)
    result.signature = tool.name, canonical(arguments)
    return _Bound(result, tool, arguments, tool.bind(arguments))


def _journaled_tool(call: ToolCall, refusal: str) -> Tool | None:
    """Stands in for a tool that was removed or changed after it had finished this call."""

    async def work() -> object:
        raise StrettoError(refusal)

    past = current_scope().past
    for made in past.children if past else ():
        start = made.start
        if (start.kind, start.name) != (TOOL, call.name) or made.asked_for or not made.output:
            continue
        with suppress(BadArguments):
            if start.value == canonical(_parse_arguments(call.arguments)):
                return Tool(
                    name=call.name,
                    description="",
                    parameters={},
                    bind=lambda _: work,
                    source=object,
                    effects=bool(start.effect),
                )
    return None


def _decline(result: CallResult, reason: str, *, warn: bool = True) -> None:
    result.text, result.is_repeat = f"The call was not made: {reason}.", reason == REPEATED
    if warn:
        context().warn(f"its call of {result.call.name:.80} was not made: {reason}")


class _ToolStep(Step[Arguments, Returned]):
    """One call of a tool. It is a step, so it is journaled and a resume does not repeat it."""

    kind = TOOL

    def __init__(self, tool: Tool, work: BoundCall, files: Files) -> None:
        in_paths = not isinstance(tool.source, Step)  # A step puts its own name there.
        super().__init__(
            tool.name, output_schema=_RETURNED, in_paths=in_paths, effects=tool.is_guarded
        )
        self._tool, self._work, self.is_replayed = tool, work, not tool.stateful
        self._files = files

    def fingerprint(self) -> str | None:
        return fingerprint_of(self._tool.source)

    async def perform(self, arguments: Arguments, /) -> Returned:
        work, edited, scope = self._work, None, current_scope()
        # What a person was asked stands, even if a deployment has since dropped the approval.
        needs_approval = self._tool.approval or was_asked(scope)
        if needs_approval or self._tool.effects:
            if context().dry_run:
                context().warn(NOT_RUN)
                return Returned(RECORDED)
            await wait_for_consent()
            if needs_approval or not self._tool._heeds_key:
                with offering(self._files):
                    try:
                        allowed = await approved(scope, self._tool, arguments)
                    except Refused as refusal:
                        return Returned(str(refusal), refused=True)
                    if canonical(allowed) != canonical(arguments):
                        work, edited = self._tool.bind(allowed), allowed
                        context().warn(f"a person changed its arguments to {to_json(edited):.300}")
            await scope.run.effects.begin(scope)
        with scope.limited_to(self._tool.timeout_seconds):
            output = await work()
        try:
            refuse_raw_files(output, "its output", nested_text=False)
            text, files = attach("" if output is None else storable(as_text(output)), output)
        except StrettoError as error:
            if not self._tool.is_guarded:
                raise
            context().degrade(str(error))  # If it failed, the model might have the effect again.
            text, files = "The call worked, and its output cannot be shown.", ()
        text = paragraphs(edit_notice(scope.input, edited), text if text.strip() else "(no output)")
        others = tuple(file for file in files_in(output) if file not in files)
        return Returned(text, files=files, others=others, edited=edited)


def _unordered(names: bool | Collection[str] | None) -> object:
    return set(names) if isinstance(names, Collection) else names


def _parse_arguments(text: str) -> Arguments:
    try:
        arguments = pydantic_core.from_json(text.strip() or "{}", allow_inf_nan=False)
    except ValueError as error:
        raise BadArguments(f"they are not valid JSON ({error})") from None
    if not isinstance(arguments, dict):
        raise BadArguments("they must be a JSON object")
    return arguments


def _corrects(before: Arguments, after: Arguments, failure: str) -> bool:
    """Whether the arguments were at fault, and `after` asks for the same thing in a better form.

    It reads only what the journal keeps, the arguments and the failure's text, so a resume agrees.
    """
    kind = match[1] if (match := _EXCEPTION.match(failure)) else ""
    is_malformed = _MALFORMED.fullmatch(kind)
    if not (is_malformed or _UNKNOWN.fullmatch(kind) or _BLAMES_ARGUMENTS.search(failure)):
        return False
    return all(
        _is_respelled(before[name], after[name]) or (is_malformed and _is_refused(name, failure))
        for name in before.keys() & after.keys()
    )


def _narrows(before: Arguments, after: Arguments) -> bool:
    """Whether `after` asks for less of the same thing."""
    return all(
        _is_respelled(before[name], after[name]) or _is_smaller(before[name], after[name])
        for name in before.keys() & after.keys()
    )


def _is_refused(parameter: str, failure: str) -> bool:
    """A value for which the tool states a rule, as for a limit or a format, may change freely."""
    return bool(re.search(rf"\b{re.escape(parameter)}\b.*\b(must|should|expected)\b", failure))


def _is_smaller(old: object, new: object) -> bool:
    return old is None or (isinstance(old, int) and isinstance(new, int) and new < old)


def _is_respelled(old: object, new: object) -> bool:
    """Whether the two differ only in typos, punctuation, order, and words added or left out."""
    fewer, more = sorted((_words(old), _words(new)), key=len)
    return all(_is_typo_of_any(word, more - fewer) for word in fewer - more)


def _is_typo_of_any(word: str, others: set[str]) -> bool:
    if word.isdigit():  # Another number is another thing, however alike it looks.
        return False
    stems = (sorted((word, other), key=len) for other in others)
    return any(len(stem) >= SHORTEST_STEM and stem in whole for stem, whole in stems) or bool(
        get_close_matches(word, others, 1, LIKENESS)
    )


def _words(value: object) -> set[str]:
    return {word.lstrip("0") or "0" for word in _WORD.findall(str(value).casefold())}


def _read_call(action: object) -> ToolCall:
    if not isinstance(action, dict):
        raise UnusableReply("an action is not a JSON object")
    if "tool" not in action:
        raise UnusableReply("an action names no tool")
    name = storable(str(action["tool"]))
    return ToolCall(name, json.dumps(action.get("arguments") or {}))


def _object(**properties: Any) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
