"""`a >> b`: each stage's output is the next one's input."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any, TypeVar, cast

from stretto.core.errors import StepFailed
from stretto.core.step_context import context
from stretto.core.steps import Step
from stretto.core.wiring import Wire, Wiring

In = TypeVar("In")
Out = TypeVar("Out")


class Pipeline(Step[In, Out]):
    kind = "pipeline"

    def __init__(self, first: Step[In, Any], second: Step[Any, Out]) -> None:
        super().__init__("pipeline", (first, second))

    @cached_property
    def parts(self) -> Sequence[Step[Any, Any]]:
        """The stages, flattened late and without recursion, so that any length is cheap."""
        stages, pending = [], list(reversed(self._parts))
        while pending:
            part = pending.pop()
            if isinstance(part, Pipeline) and not part._shown:
                pending += reversed(part._parts)
            else:
                stages.append(part)
        return stages

    @cached_property
    def _stages(self) -> Sequence[Step[Any, Any]]:
        """The test for empty text goes inside a stage's modifiers, which may make up for it."""
        *feeding, last = self.parts
        return [*(stage.rewrap(_refusing_empty) for stage in feeding), last]

    @property
    def takes(self) -> Any:
        return self.parts[0].takes

    @property
    def gives(self) -> Any:
        return self.parts[-1].gives

    async def perform(self, value: In, /) -> Out:
        flowing: Any = value
        remaining = enumerate(self._stages)
        try:
            for position, stage in remaining:
                flowing = await stage(flowing, branch=position)
        except StepFailed as error:
            for position, stage in remaining:
                context().skip(
                    stage, f"it needs {error.failed.step}, which failed", branch=position
                )
            raise
        return cast(Out, flowing)

    def wire(self, wiring: Wiring, value: Wire, /) -> Wire:
        with wiring.box(self, only_if_labelled=True):
            for stage in self.parts:
                value = wiring.send(value, stage)
        return value


def _refusing_empty(stage: Step[Any, Any]) -> Step[Any, Any]:
    strict = copy.copy(stage)
    strict._feeds_another = True
    return strict
