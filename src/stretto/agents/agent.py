"""`Agent`: a model call, or a bounded loop of tool calls, with a validated output."""

import copy
from collections.abc import Awaitable, Sequence
from typing import Any

from typing_extensions import TypeForm, TypeVar

from stretto.agents.answer import AnswerFormat
from stretto.agents.card import Card
from stretto.agents.conversation import Conversation, Terms
from stretto.agents.placement import Placement, RemoteModel
from stretto.agents.prompt import Template, as_text, field_names, paragraphs
from stretto.agents.tools.kit import Kit, ToolSource
from stretto.agents.tools.tool import Tool
from stretto.agents.workload import agent_permit
from stretto.core import Step, UsageError, Wire, Wiring
from stretto.core.function import Effect
from stretto.core.journal import ModelName
from stretto.core.scope import Services, current_scope
from stretto.core.values import Schema, canonical, digest
from stretto.models.endpoint import Models, endpoint_for
from stretto.models.protocol import ModelSource, Reply, Request, estimate_tokens

In = TypeVar("In", default=object, contravariant=True)
Out = TypeVar("Out", default=str, covariant=True)


class Agent(Step[In, Out]):
    """Gives `instructions` and its input to a model, and gives the validated answer.

    `instructions` and `prompt` are strict Jinja templates over `input` and the input's fields.
    With no `prompt`, the model reads the whole input. An unusable reply is shown its error and
    asked for again, up to `reasks` times. A model that chooses among agents reads `description`,
    or else the instructions. The model stops writing at the text `stop`, which is left out.

    `tools` are functions, steps and MCP servers. The model may call them in up to `max_turns`
    turns. After that it has to answer, and the run is degraded.

    On a fleet, the workers of `queue` make its model calls. Anywhere else, `queue` does nothing.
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
        tools: Sequence[ToolSource] = (),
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
        if reasks < 0 or (max_tokens is not None and max_tokens < 1):
            raise UsageError(f"{name} needs reasks of 0 or more, and max_tokens of 1 or more.")
        if temperature is not None and not 0 <= temperature <= 2:
            raise UsageError(f"The temperature of {name} must be from 0 to 2, not {temperature}.")
        if max_turns < 1:
            raise UsageError(f"The max_turns of {name} must be 1 or more, not {max_turns}.")
        super().__init__(name)
        self._kit = Kit(name, tools)
        self._card = Card(name, role, capabilities, max_concurrent_tasks, timeout_seconds, queue)
        known = field_names(input)
        self._instructions = Template(instructions, name, known)
        self._prompt = None if prompt is None else Template(prompt, name, known)
        if self._prompt and not (self._prompt.uses_input or self._instructions.uses_input):
            raise UsageError(f"The prompt of {name} never uses its input. Add {{{{ input }}}}.")
        self._format: AnswerFormat[Out] = AnswerFormat(output)
        self._input, self._output = Schema(input), self._format.type
        self._model = model
        self._terms = Terms(
            temperature=temperature,
            max_tokens=max_tokens,
            reasks=reasks,
            max_turns=max_turns,
            stop=(stop,) if stop else (),
        )
        self._definition = digest(canonical([instructions, prompt, self._format.schema]))
        if self._kit:
            self._definition = digest(self._definition, self._kit.definition)
        self._description = description or instructions.strip().partition("\n\n")[0]
        self._guidance = ""
        self._shown = True

    @property
    def parts(self) -> Sequence[Step[Any, Any]]:
        return self._kit.steps

    @property
    def step_tool_names(self) -> list[str]:
        """The names of the tools that are steps."""
        return [tool.name for tool in self._kit.own if isinstance(tool.source, Step)]

    @property
    def template_sources(self) -> list[str]:
        """Its instructions and its prompt, if they use the input."""
        return [t.source for t in (self._instructions, self._prompt) if t and t.uses_input]

    def fingerprint(self) -> str:
        return self.fingerprint_with(current_scope().run.services)

    def fingerprint_with(self, services: Services) -> str:
        return digest(self._definition, services[Models].endpoint(self._model).name)

    def _model_name(self) -> ModelName:
        return endpoint_for(self._model).model_name

    def _lacks_price(self) -> bool:
        try:
            return endpoint_for(self._model).estimator.lacks_price
        except UsageError:  # No such model, which the agent reports when it runs.
            return False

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
        prompt = self._prompt.source if self._prompt else None
        fixed = paragraphs(self._instructions.source, prompt, self._format.instruction)
        room = self._terms.tokens_to_read(endpoint_for(self._model)) - estimate_tokens(fixed)
        return room // 2 if self._kit else room  # The rest is for its tools and what they give.

    async def perform(self, value: In, /) -> Out:
        async with agent_permit(self._card.id, self._card.max_concurrent_tasks):
            with current_scope().limited_to(self._card.timeout_seconds):
                return await self._answer(value)

    def wire(self, wiring: Wiring, value: Wire, /) -> Wire:
        names = [tool.name for tool in self._kit.own if not isinstance(tool.source, Step)]
        tools = ", ".join([*names, *map(str, self._kit.servers)])
        return wiring.leaf(value, self, "agent", tools and f"tools: {tools}")

    async def _answer(self, value: In) -> Out:
        question = self._prompt.render(value) if self._prompt else as_text(value)
        system = paragraphs(self._instructions.render(value), self._guidance)
        tools = await self._kit.open()
        changers = [tool for tool in tools if _may_change_things(tool)]
        endpoint = endpoint_for(self._model)
        conversation = Conversation(
            endpoint, self._complete, self.name, self._terms, self._format, tools, changers
        )
        return await conversation.hold(system, question)

    def _complete(self, request: Request) -> Awaitable[Reply]:
        endpoint = endpoint_for(self._model)
        if self._card.queue and (remote := current_scope().run.services.get(RemoteModel)):
            placement = Placement(
                self._card.queue, self._card.id, self.fingerprint(), endpoint.name
            )
            return remote.complete(placement, request, endpoint.estimator)
        return endpoint.complete(request)


def _may_change_things(tool: Tool) -> bool:
    """Whether it has effects, or uses a step that is known to."""
    parts = [part for step in tool.steps for part in step.walk()]
    kits = [part._kit for part in parts if isinstance(part, Agent)]
    return (
        tool.is_guarded
        or any(isinstance(part, Effect) for part in parts)
        or any(kit.servers or any(inner.is_guarded for inner in kit.own) for kit in kits)
    )
