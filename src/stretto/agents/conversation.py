"""An agent's turns with its model, up to an answer that can be used."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Generic, NoReturn, TypeVar

from stretto.agents.answer import AnswerFormat, Unusable
from stretto.agents.prompt import paragraphs
from stretto.agents.tools.dialects import Dialect, Native, Stage, ThroughSchema
from stretto.agents.tools.ledger import Ledger
from stretto.agents.tools.tool import Tool
from stretto.agents.turn import Complete, Turn
from stretto.core import Rejected, StepFailed, StrettoError, context
from stretto.core.errors import Stale
from stretto.core.execution import run_in, scope_for
from stretto.core.scope import Scope, current_scope
from stretto.core.values import canonical, digest
from stretto.models.endpoint import Endpoint
from stretto.models.protocol import Message, Reply, Request, estimate_tokens

Out = TypeVar("Out")

ASKING_AGAIN = "That cannot be used: "
"""How the message begins that turns an answer down."""
# A re-ask shows the model its own reply, which must not overflow the context in turn.
MAX_ECHOED_CHARACTERS = 4000
USUAL_REPLY_TOKENS = 4096
FEWEST_USEFUL_TOKENS = 200


@dataclass(frozen=True, kw_only=True)
class Terms:
    """How an agent asks, and how often."""

    temperature: float | None
    max_tokens: int | None
    reasks: int
    max_turns: int
    stop: tuple[str, ...]

    def tokens_to_read(self, endpoint: Endpoint) -> int:
        """The model's context, less the room for a reply."""
        tokens = endpoint.profile.context_tokens
        return tokens - (self.max_tokens or min(tokens // 4, USUAL_REPLY_TOKENS))


class Conversation(Generic[Out]):
    def __init__(
        self,
        endpoint: Endpoint,
        complete: Complete,
        agent: str,
        terms: Terms,
        answer: AnswerFormat[Out],
        tools: Sequence[Tool],
        changers: Collection[Tool],
    ) -> None:
        self._endpoint, self._agent, self._terms, self._answer = endpoint, agent, terms, answer
        self._complete = complete
        self._has_tools, self._ledger = bool(tools), Ledger(tools, changers)
        self._dialect: Dialect = Native(tools, answer)
        self._stage = Stage.CHOOSE if tools else Stage.ANSWER
        if tools and not endpoint.profile.native_tools:
            safe = [tool for tool in tools if tool not in changers]
            self._dialect = ThroughSchema(tools, answer, safe)
            if safe and endpoint.profile.small:  # Left to choose, it answers without looking.
                self._stage = Stage.LOOK
        self._earlier: list[Message] = []
        self._new: list[Message] = []
        self._turns_since_calls: list[str] = []
        self._is_replaying = False
        self._so_far = ""
        """A digest of the replies, and of what the model was told of each."""

    async def hold(self, system: str, question: str) -> Out:
        self._new = [
            Message("system", paragraphs(system, self._dialect.introduction)),
            Message("user", paragraphs(question, self._dialect.instruction(self._stage))),
        ]
        while True:
            reply = await self._take_turn()
            try:
                meant = self._dialect.read(reply, self._stage)
                # Before any call: the arguments of one that was cut off may look complete.
                if meant.cut_off or not meant.calls:
                    output = self._answer.read(meant)
                    self._ledger.settle()
                    return output
                if self._stage is Stage.ANSWER:
                    raise Unusable("the reply calls a tool, where it had to answer")
            except Unusable as error:
                self._ask_again(reply, str(error))
            else:
                await self._make_calls(meant)

    @property
    def _request(self) -> Request:
        terms, messages = self._terms, (*self._earlier, *self._new)
        request = Request(
            self._agent, messages, None, terms.temperature, terms.max_tokens, stop=terms.stop
        )
        return self._dialect.offer(request, self._stage)

    async def _take_turn(self) -> Reply:
        turn, new = Turn(self._endpoint, self._complete, self._request), tuple(self._new)
        scope = self._scope_of(turn, new)
        self._turns_since_calls.append(scope.key)
        self._is_replaying = bool(scope.past and scope.past.succeeded)
        self._earlier += new
        self._new = []
        try:
            return await run_in(scope, turn, new)
        except StepFailed as error:
            context().recover(error)  # To users it is the agent that failed, not its turn.
            raise StrettoError(error.failed.reason) from error

    def _scope_of(self, turn: Turn, new: tuple[Message, ...]) -> Scope:
        """A turn is known by what came of the earlier ones, and not by its prompt or limits.

        So finished turns stand when those change, and not when a retried call gives a new result.
        """
        agent = current_scope()
        if agent.run.history.format == 7:
            return scope_for(turn, new, int(turn.fingerprint(), 16) if self._has_tools else "")
        scope = agent.child(turn.name, f"{self._so_far} {self._stage.name}", shown=False)
        scope.input = canonical(new)
        return scope

    async def _make_calls(self, reply: Reply) -> None:
        self._turns_since_calls.clear()
        self._earlier.append(self._dialect.echo(reply))
        room = self._terms.tokens_to_read(self._endpoint) - estimate_tokens(self._request.text)
        # Half, so that one long output leaves room to ask for a shorter one.
        texts = await self._ledger.make(reply.calls, max(room // 2, FEWEST_USEFUL_TOKENS))
        self._so_far = digest(self._so_far, canonical([reply, texts]))
        self._stage = Stage.CHOOSE
        if reason := self._reason_to_stop(room - sum(map(estimate_tokens, texts))):
            context().degrade(f"it had to answer without more tools, because {reason}")
            self._stage = Stage.ANSWER
        self._new = self._dialect.results(reply.calls, texts, self._stage)

    def _reason_to_stop(self, room: int) -> str | None:
        if self._ledger.is_going_in_circles:
            return "it kept repeating its calls"
        if self._ledger.turns >= self._terms.max_turns:
            return f"it reached max_turns ({self._terms.max_turns})"
        return "the model's context was full" if room < 2 * FEWEST_USEFUL_TOKENS else None

    def _ask_again(self, reply: Reply, fault: str) -> None:
        # If it was stopped just before it gave up, a resume must not fail on the old replies alone.
        if len(self._turns_since_calls) > self._terms.reasks and not self._is_replaying:
            self._give_up(reply, fault)
        if isinstance(self._dialect, Native) and reply.text and not reply.cut_off:
            self._stage = Stage.ANSWER  # Most servers enforce a schema only without tools.
        self._so_far = digest(self._so_far, canonical([reply, fault]))
        advice = "Answer again, more briefly." if reply.cut_off else "Answer again."
        echo = reply.text[:MAX_ECHOED_CHARACTERS].strip() or "(nothing)"
        self._earlier.append(Message("assistant", echo))
        self._new = [Message("user", f"{ASKING_AGAIN}{fault}. {advice}")]

    def _give_up(self, reply: Reply, fault: str) -> NoReturn:
        count = len(self._turns_since_calls)
        tries = f", in {count} tries" if count > 1 else ""
        fix = " Raise max_tokens for this agent, then resume the run." if reply.cut_off else ""
        if not self._ledger.turns:
            raise Rejected(f"{fault}{tries}.{fix}")
        # After `Rejected` a resume would make the finished calls again. It needs only new replies.
        error = Stale(f"{fault}{tries}.{fix}")
        error.keys = tuple(self._turns_since_calls)
        raise error
