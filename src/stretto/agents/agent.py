"""`Agent`: a model call with a validated output."""

import copy
from collections.abc import Sequence
from typing import Any

from typing_extensions import TypeForm, TypeVar

from stretto.agents.answer import AnswerFormat, Unusable
from stretto.agents.card import Card
from stretto.agents.places import place_at
from stretto.agents.prompt import Template, as_text, field_names
from stretto.agents.turn import Turn
from stretto.core import Rejected, Step, StepFailed, StrettoError, UsageError, context
from stretto.core.scope import current_scope
from stretto.core.values import Schema, canonical, digest
from stretto.models.pool import endpoint_for
from stretto.models.protocol import Message, ModelSource, Reply, Request
from stretto.models.tokens import estimate_tokens

In = TypeVar("In", default=object, contravariant=True)
Out = TypeVar("Out", default=str, covariant=True)

# A re-ask shows the model its own reply, which must not overflow the context in turn.
MAX_ECHOED_CHARACTERS = 4000
USUAL_REPLY_TOKENS = 4096


class Agent(Step[In, Out]):
    """Gives `instructions` and its input to a model, and gives the validated answer.

    `instructions` and `prompt` are strict Jinja templates over `input` and the input's fields.
    With no `prompt`, the model reads the whole input. An unusable reply is shown its error and
    asked for again, up to `reasks` times. A model that chooses among agents reads `description`,
    or else the instructions.
    """

    kind = "agent"

    def __init__(
        self,
        name: str,
        instructions: str,
        *,
        input: TypeForm[In] = object,  # type: ignore[assignment]
        output: TypeForm[Out] = str,  # type: ignore[assignment]
        description: str = "",
        prompt: str | None = None,
        model: str | ModelSource | None = None,
        temperature: float | None = None,
        max_tokens: int | None = None,
        reasks: int = 2,
        role: str | None = None,
        capabilities: Sequence[str] = (),
        max_concurrent_tasks: int | None = None,
        timeout_seconds: float | None = None,
    ) -> None:
        if reasks < 0 or (max_tokens is not None and max_tokens < 1):
            raise UsageError(f"{name} needs reasks of 0 or more, and max_tokens of 1 or more.")
        if temperature is not None and not 0 <= temperature <= 2:
            raise UsageError(f"The temperature of {name} must be from 0 to 2, not {temperature}.")
        super().__init__(name)
        self._card = Card(name, role, capabilities, max_concurrent_tasks, timeout_seconds)
        known = field_names(input)
        self._instructions = Template(instructions, name, known)
        self._prompt = None if prompt is None else Template(prompt, name, known)
        if self._prompt and not (self._prompt.uses_input or self._instructions.uses_input):
            raise UsageError(f"The prompt of {name} never uses its input. Add {{{{ input }}}}.")
        self._format: AnswerFormat[Out] = AnswerFormat(output)
        self._input, self._output = Schema(input), self._format.type
        self._model, self._reasks = model, reasks
        self._temperature, self._max_tokens = temperature, max_tokens
        self._definition = digest(canonical([instructions, prompt, self._format.schema]))
        self._description = description or instructions.strip().partition("\n\n")[0]
        self._guidance = ""
        self._shown = True

    def fingerprint(self) -> str:
        return digest(self._definition, endpoint_for(self._model).name)

    def _recast(self, output: Any, guidance: str) -> "Agent[In, Any]":
        """The agent as a pattern needs it. It keeps its fingerprint, which is the user's part."""
        recast: Agent[In, Any] = copy.copy(self)
        recast._guidance = guidance
        if output is not None:
            recast._format = AnswerFormat(output)
            recast._output = recast._format.type
        return recast

    def _room(self) -> int:
        """The tokens that its model's context leaves for the input."""
        tokens = endpoint_for(self._model).profile.context_tokens
        reply = self._max_tokens or min(tokens // 4, USUAL_REPLY_TOKENS)
        prompt = self._prompt.source if self._prompt else None
        fixed = _paragraphs(self._instructions.source, prompt, self._format.instruction)
        return tokens - reply - estimate_tokens(fixed)

    async def perform(self, value: In, /) -> Out:
        async with place_at(self._card.id, self._card.max_concurrent_tasks):
            with current_scope().limited_to(self._card.timeout_seconds):
                return await self._answer(value)

    async def _answer(self, value: In) -> Out:
        question = self._prompt.render(value) if self._prompt else as_text(value)
        new: tuple[Message, ...] = (
            Message("system", _paragraphs(self._instructions.render(value), self._guidance)),
            Message("user", _paragraphs(question, self._format.instruction)),
        )
        conversation = new
        for _ in range(self._reasks + 1):
            reply = await self._ask(conversation, new)
            try:
                return self._format.read(reply)
            except Unusable as error:
                fault = str(error)
            advice = "Answer again, more briefly." if reply.cut_off else "Answer again."
            new = (Message("user", f"That cannot be used: {fault}. {advice}"),)
            echo = reply.text[:MAX_ECHOED_CHARACTERS].strip() or "(nothing)"
            conversation += (Message("assistant", echo), *new)

        tries = f", in {self._reasks + 1} tries" if self._reasks else ""
        fix = " Raise max_tokens for this agent, then resume the run." if reply.cut_off else ""
        raise Rejected(f"{fault}{tries}.{fix}")

    async def _ask(self, conversation: tuple[Message, ...], new: tuple[Message, ...]) -> Reply:
        request = Request(
            self.name, conversation, self._format.schema, self._temperature, self._max_tokens
        )
        try:
            return await Turn(endpoint_for(self._model), request)(new)
        except StepFailed as error:
            context().recover(error)  # To users it is the agent that failed, not its turn.
            raise StrettoError(error.failed.reason) from error


def _paragraphs(*texts: str | None) -> str:
    return "\n\n".join(filter(None, texts))
