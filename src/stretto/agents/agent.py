"""`Agent` and its loop: model calls and tool calls in turn, up to a validated output."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from typing import TYPE_CHECKING, Any, Generic, cast

from typing_extensions import TypeForm, TypeVar

from stretto.agents.attaching import (
    Files,
    attach,
    mentions_another,
    refuse_a_path,
    refuse_raw_files,
)
from stretto.agents.drafts import Draft, Drafts
from stretto.agents.habits import METHODS, explaining_agent, refuse_mixed_up
from stretto.agents.handoffs import Handoff, Handoffs, Transfers
from stretto.agents.history import Said, as_messages, earlier_turns
from stretto.agents.instructions import InstructionsFunction
from stretto.agents.leaked_calls import flag_leaked_call
from stretto.agents.prompt import (
    AnswerFormat,
    Template,
    UnusableReply,
    as_text,
    field_names,
    paragraphs,
)
from stretto.agents.reuse import Reuse
from stretto.agents.tool_calls import (
    CallResult,
    NativeCalls,
    SchemaCalls,
    Stage,
    ToolCallMode,
    ToolExecutor,
    Toolset,
    ToolSource,
)
from stretto.agents.tools import Tool
from stretto.agents.window import Fit, Window
from stretto.agents.workload import agent_permit
from stretto.core import (
    File,
    Rejected,
    Step,
    StepFailed,
    StrettoError,
    Usage,
    UsageError,
    Wire,
    Wiring,
    context,
    unwrap,
)
from stretto.core.errors import Stale
from stretto.core.execution import record_nowait, run_in, scope_for
from stretto.core.files import by_id, files_in
from stretto.core.function import Effect
from stretto.core.journal import AGENT, NOTE, TURN, ModelName
from stretto.core.modifiers import Objection
from stretto.core.scope import Scope, Services, current_scope
from stretto.core.values import Schema, canonical, digest, plain
from stretto.models.attachments import FileRefused, file_tokens
from stretto.models.endpoint import Endpoint, Estimator, Models, endpoint_for
from stretto.models.protocol import (
    ContextOverflow,
    Message,
    ModelError,
    ModelSource,
    ModelUnusable,
    Reply,
    Request,
    estimate_tokens,
    exceeds,
)

In = TypeVar("In", default=object, contravariant=True)
Out = TypeVar("Out", default=str, covariant=True)

ASKING_AGAIN = "That cannot be used: "
"""How the message begins that turns an answer down."""
_BEFORE_THE_HANDOFF = "[The user's message ends here. Before the handoff, these calls were made.]"
_HAD_TO_ANSWER = "it had to answer without more tools, because"
# A re-ask shows the model its own reply, which must not overflow the context in turn.
MAX_ECHOED_CHARACTERS = 4000
USUAL_REPLY_TOKENS = 4096
# Providers cache no shorter prefix.
FEWEST_CACHED_TOKENS = 1024

MAX_QUEUE_LENGTH = 100
# Token counts are estimates, and a re-ask adds to the conversation.
USABLE_SHARE = 0.9

_REPLY: Schema[Reply] = Schema(Reply)
_FIT: Schema[Fit] = Schema(Fit)


@dataclass(frozen=True)
class Card:
    """What an agent declares about itself, besides its name, description and types."""

    id: str
    role: str | None = None
    capabilities: Sequence[str] = ()
    max_concurrent_tasks: int | None = None
    timeout_seconds: float | None = None
    queue: str | None = None

    def __post_init__(self) -> None:
        if isinstance(self.capabilities, str):
            raise UsageError(
                f"Give the capabilities of {self.id} as a list: [{self.capabilities!r}]"
            )
        if self.max_concurrent_tasks is not None and self.max_concurrent_tasks < 1:
            raise UsageError(f"The max_concurrent_tasks of {self.id} must be 1 or more.")
        if self.timeout_seconds is not None and not self.timeout_seconds > 0:
            raise UsageError(f"The timeout_seconds of {self.id} must be above 0.")
        if self.queue is not None and not _is_a_name(self.queue):
            raise UsageError(
                f"The queue of {self.id} must be a name of 1 to {MAX_QUEUE_LENGTH} printable "
                'characters, such as "gpu".'
            )


@dataclass(frozen=True)
class Placement:
    """The queue whose workers make an agent's model calls, and the agent that they must have."""

    queue: str
    agent: str
    fingerprint: str
    model: str


class RemoteModel(ABC):
    """Sends a model call to another queue's workers. Only a fleet lends one to its runs.

    The conversation and its tools stay in the run, so the journal is the same either way.
    """

    @abstractmethod
    async def complete(
        self, placement: Placement, request: Request, estimator: Estimator, draft: Draft | None
    ) -> Reply:
        """One model call of the current step, which is charged for it."""


@explaining_agent
class Agent(Step[In, Out]):
    """Gives `instructions` and its input to a model, and gives the validated answer.

    `instructions` and `prompt` are strict Jinja templates over `input` and the input's fields.
    With no `prompt`, the model reads the whole input. An unusable reply is shown its error and
    asked for again, up to `reasks` times. A model that chooses among agents reads `description`,
    or else the instructions. The model stops writing at the text `stop`, which is left out.

    `tools` are functions, steps and MCP servers. The model may call them in up to `max_turns`
    turns. After that it has to answer, and the run has a warning. When its context is full, the
    oldest results are set aside, and it can ask for them again.

    `instructions` may also be a function, sync or async, of nothing or of the input. It can read
    `context().deps` and resources. Its text is no template, and a resume keeps it.

    With `history`, it sees the earlier turns of the run's conversation. Its model may hand over to
    one of `handoffs`, which then answers in its place, in later turns too, until it hands back.

    On a fleet, the workers of `queue` make its model calls. Anywhere else, `queue` does nothing.
    """

    kind = AGENT

    def __init__(
        self,
        name: str,
        instructions: str | Callable[..., str | Awaitable[str]],
        *,
        input: TypeForm[In] = object,  # type: ignore[assignment]
        output: TypeForm[Out] = str,  # type: ignore[assignment]
        description: str = "",
        prompt: str | None = None,
        tools: Sequence[ToolSource] = (),
        history: bool = False,
        handoffs: Sequence[Step[Any, Any]] = (),
        max_turns: int = 10,
        model: str | ModelSource | None = None,
        temperature: float | None = None,
        max_tokens: int | None = None,
        stop: str | None = None,
        reasks: int = 2,
        role: str | None = None,
        capabilities: Sequence[str] = (),
        max_concurrent_tasks: int | None = None,
        timeout_seconds: float | None = None,
        queue: str | None = None,
    ) -> None:
        refuse_mixed_up(name, instructions, model, input=input, output=output)
        if reasks < 0 or (max_tokens is not None and max_tokens < 1):
            raise UsageError(f"{name} needs reasks of 0 or more, and max_tokens of 1 or more.")
        if temperature is not None and not 0 <= temperature <= 2:
            raise UsageError(f"The temperature of {name} must be from 0 to 2, not {temperature}.")
        if max_turns < 1:
            raise UsageError(f"The max_turns of {name} must be 1 or more, not {max_turns}.")
        self._toolset = Toolset(name, tools)
        self.card = Card(name, role, capabilities, max_concurrent_tasks, timeout_seconds, queue)
        known = field_names(input)
        if not isinstance(history, bool):
            raise UsageError(
                f"The history of {name} is True or False. The messages come from the run: "
                'runtime.run(agent, text, conversation="chat-42")'
            )
        self._writer: InstructionsFunction | None = None
        if callable(instructions):
            self._writer, instructions = InstructionsFunction(instructions, name), ""
            description = description or self._writer.description
        self._instructions = Template(instructions, name, known)
        self._prompt = None if prompt is None else Template(prompt, name, known)
        reads_input = self._instructions.uses_input or (self._writer and self._writer.takes_input)
        if self._prompt and not (self._prompt.uses_input or reads_input):
            raise UsageError(f"The prompt of {name} never uses its input. Add {{{{ input }}}}.")
        self._format: AnswerFormat[Out] = AnswerFormat(output)
        if by_id(self._format.schema) != self._format.schema:
            raise UsageError(f"A model cannot write a File, so the output of {name} can hold none.")
        super().__init__(
            name,
            description=description or instructions.strip().partition("\n\n")[0],
            input_schema=Schema(input),
            output_schema=self._format.type,
            in_paths=True,
        )
        self._handoffs = Handoffs.declared(self, handoffs)
        self.handoffs, self._has_history = self._handoffs.targets, history or bool(handoffs)
        self.is_replayed = not any(tool.stateful for tool in self._toolset.own) and all(
            agent.is_replayed for target in handoffs for agent in unwrap(target)
        )
        self.model_choice = model
        """None if it uses the run's model."""
        self._temperature, self._max_tokens, self._stop = temperature, max_tokens, stop
        self._reasks, self._max_turns = reasks, max_turns
        self._definition = digest(canonical([instructions, prompt, self._format.schema]))
        if self._toolset:
            self._definition = digest(self._definition, self._toolset.definition)
        if self._writer or self._has_history:
            names, wording = [each.name for each in handoffs], self._writer and self._writer.wording
            self._definition = digest(self._definition, canonical([wording, history, names]))
        self._guidance = ""
        self._checks: tuple[Objection[Any], ...] = ()

    if not TYPE_CHECKING:  # Or a type checker would accept any attribute.

        def __getattr__(self, name):
            advice = f". {METHODS[name]}" if name in METHODS else ""
            raise AttributeError(f"An agent has no {name}{advice}", name=name, obj=self)

    @property
    def parts(self) -> Sequence[Step[Any, Any]]:
        callbacks = (*filter(None, [self._writer]), *self._checks)
        used = (part for callback in callbacks for part in callback.parts)
        return [*self._toolset.steps, *used, *self.handoffs]

    @property
    def step_tool_names(self) -> list[str]:
        """The names of the tools that are steps."""
        return [tool.name for tool in self._toolset.own if isinstance(tool.source, Step)]

    @property
    def template_sources(self) -> list[str]:
        """Its instructions and its prompt, if they use the input."""
        return [t.source for t in (self._instructions, self._prompt) if t and t.uses_input]

    def fingerprint(self) -> str:
        return self.fingerprint_with(current_scope().run.services)

    def fingerprint_with(self, services: Services) -> str:
        return digest(self._definition, services[Models].endpoint(self.model_choice).name)

    def model_for_journal(self) -> ModelName:
        return endpoint_for(self.model_choice).model_name

    def lacks_model_price(self) -> bool:
        try:
            return endpoint_for(self.model_choice).estimator.lacks_price
        except UsageError:  # No such model, which the agent reports when it runs.
            return False

    def recast(self, output: Any, guidance: str) -> "Agent[In, Any]":
        """The agent as a pattern needs it. It keeps its fingerprint, which is the user's part."""
        answer: AnswerFormat[Any] = self._format if output is None else AnswerFormat(output)
        changed = self.copy_with(output_schema=answer.type)
        changed._format, changed._guidance = answer, guidance
        return changed

    def reasking(self, accept: Callable[[Out], Any]) -> Step[In, Out]:
        changed = self.copy_with()
        changed._checks += (Objection(accept),)
        changed.is_replayed = False  # A check applies on every resume, over the finished turns.
        return changed

    def input_room(self) -> int:
        """The tokens that its model's context leaves for the input."""
        prompt = self._prompt.source if self._prompt else None
        fixed = paragraphs(self._instructions.source, prompt, self._format.instruction)
        room = self._tokens_to_read(endpoint_for(self.model_choice)) - estimate_tokens(fixed)
        # The rest is for its tools and what they give, and for earlier turns.
        return room // 2 if self._toolset or self._has_history else room

    async def perform(self, value: In, /) -> Out:
        if holder := await self._handoffs.holder(self):
            return await self._pass_on(value, holder, replace(self._handoffs, first=self))
        async with agent_permit(self.card.id, self.card.max_concurrent_tasks):
            with (scope := current_scope()).limited_to(self.card.timeout_seconds):
                outcome = await self._answer(value)
        if not isinstance(outcome, Handoff):
            return outcome
        scope.time_limit = None  # Like its permit, that was for its own work.
        return await self._pass_on(
            value, outcome.target, await self._handoffs.record(self, outcome)
        )

    def wire(self, wiring: Wiring, value: Wire, /) -> Wire:
        names = [tool.name for tool in self._toolset.own if not isinstance(tool.source, Step)]
        tools = ", ".join([*names, *map(str, self._toolset.servers)])
        output = wiring.leaf(value, self, "agent", tools and f"tools: {tools}")
        for check in self._checks:
            wiring.callback(output, check, "check")
        wiring.callback(output, self._writer, "instructions")
        handed = replace(value, arrows=output.arrows).via("handoff")
        answers = [wiring.send(handed, target).as_type(self.gives) for target in self.handoffs]
        return Wire.any_of([output, *answers]) if answers else output

    async def _answer(self, value: In) -> Out | Handoff:
        instructions = await self._write_instructions(value)
        system = paragraphs(instructions, self._guidance, self._handoffs.introduction(self))
        question, files = self._question(value, system)
        transfers = self._handoffs.tools(self)
        conversation = _Conversation(self, await self._toolset.open(*transfers.targets), transfers)
        conversation.offer(files_in(value))
        if self._has_history:
            question, files = await conversation.catch_up(system, question, files)
        return await conversation.run(system, question, files)

    def _question(self, value: In, system: str) -> tuple[str, Files]:
        """The user's message. It carries the files that the instructions mention, too."""
        if not self._prompt:
            refuse_raw_files(value, "its input")
        if not self._toolset:
            refuse_a_path(value)
        question = self._prompt.render(value) if self._prompt else as_text(value)
        if mentions_another(system + question, value):
            context().warn(
                "its prompt names a file that is not in its input, so the model lacks it"
            )
        return attach(question, value, beside=system)

    async def _write_instructions(self, value: In) -> str:
        if not self._writer:
            return self._instructions.render(value)
        # By its wording, so that a change which was accepted reaches the new turns.
        return await self._writer(value, branch=int(self._writer.wording, 16))

    async def _pass_on(self, value: In, target: Step[Any, Any], way: Handoffs) -> Out:
        """`target` answers as this agent would have had to: in its format, and under its checks."""

        def taking_over(step: Step[Any, Any]) -> Step[Any, Any]:
            agent = cast(Agent[Any, Any], step.copy_with(output_schema=self._format.type))
            agent._format, agent._guidance, agent._has_history = self._format, self._guidance, True
            agent._handoffs = replace(way, targets=agent.handoffs)
            inherited = cast(Agent[Any, Any], way.first)._checks
            agent._checks = tuple(dict.fromkeys([*agent._checks, *inherited]))
            agent.is_replayed &= self.is_replayed
            return agent

        return cast(Out, await target.rewrap(taking_over)(value))

    def _tokens_to_read(self, endpoint: Endpoint) -> int:
        """The model's context, less the room for a reply."""
        tokens = endpoint.profile.context_tokens
        return tokens - (self._max_tokens or min(tokens // 4, USUAL_REPLY_TOKENS))

    def _complete(
        self, endpoint: Endpoint, request: Request, draft: Draft | None
    ) -> Awaitable[Reply]:
        if self.card.queue and (remote := current_scope().run.services.get(RemoteModel)):
            placement = Placement(self.card.queue, self.card.id, self.fingerprint(), endpoint.name)
            return remote.complete(placement, request, endpoint.estimator, draft)
        return endpoint.complete(request, draft)


def room_for(step: Step[Any, Any]) -> int:
    """The tokens of input that fit every agent in `step`, or else the run's model."""
    agents = [part for part in step.walk() if isinstance(part, Agent)] or [Agent("any", "")]
    return int(USABLE_SHARE * min(agent.input_room() for agent in agents))


def tokens_in(value: object) -> int:
    """About how many tokens a value is, as an agent would show it to its model."""
    text, files = attach(as_text(value), value)
    return estimate_tokens(text) + file_tokens(files)


class _Conversation(Generic[Out]):
    """An agent's turns with its model, up to an answer that can be used."""

    def __init__(self, agent: Agent[Any, Out], tools: Sequence[Tool], transfers: Transfers) -> None:
        endpoint, answer = endpoint_for(agent.model_choice), agent._format
        mutating_tools = [tool for tool in tools if _may_mutate(tool)]
        self._agent, self._endpoint, self._answer = agent, endpoint, answer
        self._has_tools, self._executor = bool(tools), ToolExecutor(tools, mutating_tools)
        self._tool_names = [tool.spec.name for tool in tools]
        self._scope, self._transfers = current_scope(), transfers
        self._made: list[CallResult] = []
        # Format 7 keys a turn by its whole request, so such a run must go on asking the same.
        self._is_format_7 = self._scope.run.history.is_format_7
        specs = [tool.spec if self._is_format_7 else tool.documented_spec for tool in tools]
        self._mode: ToolCallMode = NativeCalls(specs, answer)
        self._stage = Stage.CHOOSE if tools else Stage.ANSWER
        if tools and not endpoint.profile.native_tools:
            safe = [t.spec for t in tools if t not in mutating_tools and t not in transfers.targets]
            self._mode = SchemaCalls([tool.spec for tool in tools], answer, safe)
            if safe and endpoint.profile.small:  # Left to choose, it answers without looking.
                self._stage = Stage.LOOK
        stop = (agent._stop,) if agent._stop else ()
        blank = Request(agent.name, (), None, agent._temperature, agent._max_tokens, stop=stop)
        recall = None if self._is_format_7 else self._executor.recall_tool
        self._window = Window(self._mode, blank, agent._tokens_to_read(endpoint), recall)
        self._may_use_tools = self._has_tools
        self._is_only_told_to_answer = False
        """Whether the next request still allows calls. Forbidding them misses a prefix cache."""
        self._since_calls: list[str] = []
        """The keys of the turns and checks since the last calls."""
        self._unusable = self._objections = 0
        self._is_replaying = False
        self._so_far = ""
        """A digest of the replies, and of what came of each."""

    def offer(self, files: Sequence[File]) -> None:
        """Let the model pass these to its tools."""
        self._executor.files += files

    async def catch_up(self, system: str, question: str, files: Files) -> tuple[str, Files]:
        """Read the earlier turns. Gives the question, with the calls that were made for it."""
        agent, calls = self._agent, self._agent._handoffs.calls
        room = agent._tokens_to_read(self._endpoint)
        if made := [str(call.cut_to(room // 2 // len(calls))) for call in calls]:
            question = paragraphs(question, _BEFORE_THE_HANDOFF, *made)
        files += tuple(file for call in calls for file in call.files)
        taken = estimate_tokens(paragraphs(system, question)) + file_tokens(files)
        said = await earlier_turns(
            room, taken, partial(_Turn, agent, self._endpoint, is_shown=False)
        )
        self.offer([file for each in (*said, *calls) for file in (*each.files, *each.others)])
        native_calls = self._has_tools and isinstance(self._mode, NativeCalls)
        self._window.earlier = as_messages(said, native_calls=native_calls)
        return question, files

    async def run(self, system: str, question: str, files: Files) -> Out | Handoff:
        self._window.open(system, paragraphs(question, self._mode.instruction(self._stage)), files)
        while True:
            reply = flag_leaked_call(await self._take_turn(), self._tool_names, self._answer.schema)
            try:
                if reply.fault:
                    raise UnusableReply(reply.fault)
                parsed = self._mode.read(reply, self._stage)
                # Before any call: the arguments of one that was cut off may look complete.
                if parsed.calls and not parsed.cut_off:
                    if self._stage is Stage.ANSWER:
                        raise UnusableReply("the reply calls a tool, where it had to answer")
                    if handoff := await self._make_calls(parsed):
                        return handoff
                    continue
                output = self._answer.read(parsed)
            except UnusableReply as error:
                self._refuse_reply(reply, str(error))
                continue
            if not (objection := await self._objection_to(output)):
                self._settle()
                return output
            self._refuse_answer(reply, objection)

    def _settle(self) -> None:
        self._executor.settle()
        if names := ", ".join(file.name or file.media_type for file in self._window.unsent_files):
            context().warn(
                f"its model refused a request, so files of earlier turns were not sent: {names}"
            )
        if count := self._window.fit.left_out:
            context().warn(
                f"its model's server refused the history as too long, so {count} message(s) were "
                "left out. Give the model its real context_tokens, and they are summarised"
            )

    async def _take_turn(self) -> Reply:
        """Ask the model, with a shorter request each time that its server finds one too long."""
        window = self._window
        may_shrink = self._has_tools or window.earlier
        note = self._scope.child("context", self._so_far, shown=False) if may_shrink else None
        if note and note.past and note.past.output:
            window.apply(_FIT.read(note.past.output))
        noted = window.fit

        def journal_fit() -> None:
            nonlocal noted
            if note and window.fit != noted:
                noted, note.past = window.fit, None
                record_nowait(note, NOTE, note.name, noted, str(noted))

        # Before the turn's failure is journaled, so no resume replays that.
        def shrink(error: ModelError) -> None:
            if window.leave_out_earlier_files(is_one_blamed=isinstance(error, FileRefused)) or (
                isinstance(error, ContextOverflow) and window.shrink()
            ):
                journal_fit()

        try:
            while True:
                scope, overflows = self._prepare_turn(), window.fit.overflows
                journal_fit()
                try:
                    return await self._run_turn(scope, shrink)
                except StepFailed as error:
                    context().recover(error)  # To users it is the agent that failed, not its turn.
                    if window.fit.overflows == overflows:
                        raise StrettoError(error.failed.reason) from error
        finally:
            self._executor.assess(window.unread)
            window.mark_read()

    def _prepare_turn(self) -> Scope:
        """Settle what the next turn reads and may do. A finished one stands as it is."""
        window, scope = self._window, self._turn_scope(self._stage)
        if not self._has_tools or _has_finished(scope):
            return scope
        fit, has_room = window.fit, window.make_fit()
        if not window.unread or self._stage is Stage.ANSWER:
            return scope
        answering = self._turn_scope(Stage.ANSWER)
        if self._executor.is_looping:
            context().degrade(f"{_HAD_TO_ANSWER} it kept repeating its calls")
        elif self._executor.turns >= self._agent._max_turns:
            context().warn(f"{_HAD_TO_ANSWER} it reached max_turns ({self._agent._max_turns})")
        elif not has_room:
            context().degrade(f"{_HAD_TO_ANSWER} the model's context was full")
        elif _has_finished(answering) and _has_finished(self._scope):
            context().warn(f"{_HAD_TO_ANSWER} of a limit that has since been raised")
        else:
            return scope
        if _has_finished(answering):
            window.apply(fit)
        self._stage, self._may_use_tools = Stage.ANSWER, False
        window.demand_answer()
        self._is_only_told_to_answer = (
            isinstance(self._mode, NativeCalls)
            and not (self._is_format_7 or self._executor.is_looping)
            and exceeds(window.request(self._stage).text, FEWEST_CACHED_TOKENS)
        )
        return answering

    def _turn_scope(self, stage: Stage) -> Scope:
        """A turn is known by what came of the earlier ones, and not by its prompt or limits.

        So finished turns stand when those change, and not when a retried call gives a new result.
        """
        tries = f" {count}" if (count := self._window.fit.overflows) else ""
        return self._scope.child(TURN, f"{self._so_far} {stage.name}{tries}", shown=False)

    async def _run_turn(self, scope: Scope, on_refusal: Callable[[ModelError], None]) -> Reply:
        request = self._window.request(self._stage)
        if self._is_only_told_to_answer:
            request = replace(request, may_call=True)
        turn = _Turn(self._agent, self._endpoint, request, on_refusal)
        is_typed_answer = self._stage is Stage.ANSWER and self._answer.schema
        if isinstance(self._mode, SchemaCalls) and not is_typed_answer:
            turn.read_action = partial(self._mode.read, stage=self._stage)
        new = tuple(takewhile(lambda said: said.role != "assistant", request.messages[::-1]))[::-1]
        if not self._so_far and request.messages[0] not in new:  # After a history.
            new = (request.messages[0], *new)
        if self._is_format_7:
            scope = scope_for(turn, new, int(turn.fingerprint(), 16) if self._has_tools else "")
        scope.input, self._is_replaying = canonical(new), _has_finished(scope)
        reply = await run_in(scope, turn, new)
        self._since_calls.append(scope.key)
        return reply

    async def _make_calls(self, reply: Reply) -> Handoff | None:
        reply = replace(reply, calls=self._transfers.only_one(reply.calls))
        self._since_calls, self._unusable, self._stage = [], 0, Stage.CHOOSE
        self._window.add(self._mode.echo(reply))
        results = await self._executor.make(reply.calls)
        self._window.add_results(results)
        self._so_far = digest(self._so_far, canonical([reply, [each.text for each in results]]))
        self._made += (each for each in results if each.was_made)
        for result in results:
            if result.has_worked and (target := self._transfers.target_of(result.call)):
                self._executor.assess(results)
                self._settle()
                *made, transfer = (Said("tool", r.text, r.files, r.call) for r in self._made)
                return Handoff(
                    target, [*made, replace(transfer, others=tuple(self._executor.files))]
                )
        return None

    async def _objection_to(self, output: object) -> str:
        for check in self._agent._checks:
            key, objection = await check.to(output, int(self._since_calls[-1], 16))
            self._since_calls.append(key)
            if objection:
                return objection
        return ""

    def _refuse_reply(self, reply: Reply, fault: str) -> None:
        self._unusable += not (self._is_only_told_to_answer and (reply.calls or reply.fault))
        self._give_up_after(self._unusable, reply, fault)
        is_an_answer = reply.text.strip() and not (reply.cut_off or reply.fault)
        if isinstance(self._mode, NativeCalls) and is_an_answer:
            self._stage = Stage.ANSWER  # Most servers enforce a schema only without tools.
        echo = reply.text[:MAX_ECHOED_CHARACTERS].strip() or "(nothing)"
        advice = "Answer again, more briefly." if reply.cut_off else "Answer again."
        if reply.fault and self._stage is not Stage.ANSWER:
            advice = "Make the call again, as a proper tool call."
        self._ask_again(reply, echo, fault, advice)

    def _refuse_answer(self, reply: Reply, objection: str) -> None:
        """The model sees its whole answer, and may use its tools to improve on it."""
        self._objections += 1
        self._give_up_after(self._objections, reply, objection)
        self._stage = Stage.CHOOSE if self._may_use_tools else Stage.ANSWER
        advice = paragraphs("Answer again.", self._mode.instruction(self._stage))
        self._ask_again(reply, reply.text, objection, advice)

    def _ask_again(self, reply: Reply, echo: str, fault: str, advice: str) -> None:
        self._is_only_told_to_answer = False
        self._so_far = digest(self._so_far, canonical([reply, fault]))
        asking = Message("user", f"{ASKING_AGAIN}{fault}. {advice}")
        self._window.add(Message("assistant", echo), asking)

    def _give_up_after(self, count: int, reply: Reply, fault: str) -> None:
        # If it was stopped just before it gave up, a resume must not fail on the old replies alone.
        if count <= self._agent._reasks or self._is_replaying:
            return
        tries = f", in {count} tries" if count > 1 else ""
        fix = " Raise max_tokens for this agent, then resume the run." if reply.cut_off else ""
        if not self._executor.turns:
            raise Rejected(f"{fault}{tries}.{fix}")
        # After `Rejected` a resume would make the finished calls again. It needs only new replies.
        error = Stale(f"{fault}{tries}.{fix}")
        error.keys = tuple(self._since_calls)
        raise error


class _Turn(Step[tuple[Message, ...], Reply]):
    """One model call. It is a step, so it is journaled, replayed and paid for once.

    Its input is only the messages that are new, so that a conversation is stored once.
    """

    kind = TURN
    read_action: Callable[[Reply], Reply] | None = None
    """Set if the reply is JSON that either calls a tool or holds the answer."""

    def __init__(
        self,
        agent: Agent[Any, Any],
        endpoint: Endpoint,
        request: Request,
        on_refusal: Callable[[ModelError], None],
        *,
        is_shown: bool = True,
    ) -> None:
        """Unless it `is_shown`, its reply is no part of the run's `text` events."""
        super().__init__(TURN, output_schema=_REPLY)
        self._agent, self._endpoint, self._request = agent, endpoint, request
        self._on_refusal, self._is_shown = on_refusal, is_shown
        # Without the agent's name, which the model never sees.
        asked = plain(request) | {"agent": ""}
        if not request.tools:  # So that stored runs of agents without tools keep their keys.
            del asked["tools"], asked["may_call"]
        if not request.stop:
            del asked["stop"]
        for message in asked["messages"]:
            message.pop("provider_state", None)
        self._fingerprint = digest(endpoint.name, canonical(asked))

    def fingerprint(self) -> str:
        return self._fingerprint

    def model_for_journal(self) -> ModelName:
        return self._endpoint.model_name

    async def perform(self, _new: tuple[Message, ...], /) -> Reply:
        reuse = current_scope().run.services.get(Reuse)
        if reuse and (stored := reuse.take(self._fingerprint, self.model_for_journal())):
            current_scope().spend(Usage(reused_calls=1))
            return _REPLY.read(stored)
        scope = current_scope()
        drafts = scope.run.services.get(Drafts) if self._is_shown else None
        try:
            with (
                drafts.of_turn(scope, bool(self.read_action)) if drafts else nullcontext() as draft
            ):
                reply = await self._agent._complete(self._endpoint, self._request, draft)
        except ModelError as error:
            if not isinstance(error, ModelUnusable):
                self._on_refusal(error)
            raise
        shown = self._shown_of(reply) if self._is_shown else ""
        return reply if shown == reply.text else replace(reply, shown=shown)

    def _shown_of(self, reply: Reply) -> str:
        if not self.read_action:
            return "" if reply.calls and not self._request.may_call else reply.text
        try:
            action = self.read_action(reply)
        except UnusableReply:
            return ""
        return "" if action.calls or action.cut_off else action.text


def _has_finished(scope: Scope) -> bool:
    return bool(scope.past and scope.past.succeeded)


def _may_mutate(tool: Tool) -> bool:
    """Whether it has effects, or uses a step that is known to."""
    parts = [part for step in tool.steps for part in step.walk()]
    toolsets = [part._toolset for part in parts if isinstance(part, Agent)]
    return (
        tool.is_guarded
        or tool.stateful
        or any(isinstance(part, Effect) for part in parts)
        or any(each.servers or any(inner.is_guarded for inner in each.own) for each in toolsets)
    )


def _is_a_name(queue: object) -> bool:
    is_text = isinstance(queue, str) and queue.isprintable() and queue == queue.strip()
    return is_text and 0 < len(str(queue)) <= MAX_QUEUE_LENGTH
