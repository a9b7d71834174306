"""`Role`: a user's step, playing a part that a pattern defines."""

from typing import Any, TypeVar, cast

from pydantic import ValidationError

from stretto.agents.agent import Agent
from stretto.agents.prompt import as_text
from stretto.core import Failed, Rejected, Schema, Step, StrettoError, explain, require_step, unwrap
from stretto.core.schemas import sketch
from stretto.core.values import to_json
from stretto.core.wiring import Wire, Wiring, type_mismatch

Out = TypeVar("Out")


class Role(Step[object, Out]):
    """Has `player` answer with an `output`, whether it is an agent, a function or a flow.

    An agent is asked for that type in place of its own, and reads `guidance` after its
    instructions. Any other step must give a value that fits. With `may_be_missing`, an optional
    player's `Failed` is given as it is.
    """

    kind = "role"

    def __init__(
        self,
        player: Step[Any, Any],
        output: Any = None,
        guidance: str = "",
        *,
        may_be_missing: bool = False,
    ) -> None:
        require_step(player)
        self.is_played_by_agent = any(isinstance(step, Agent) for step in unwrap(player))
        self._expected: Schema[Out] | None = None if output is None else Schema(output)
        self._may_be_missing = may_be_missing

        def recast(step: Step[Any, Any]) -> Step[Any, Any]:
            return step.recast(output, guidance) if isinstance(step, Agent) else step

        self._player = player.rewrap(recast)
        super().__init__(player.name, [self._player], description=player.description)

    async def perform(self, value: object, /) -> Out:
        output = await self._player(as_text(value) if self._player.takes is str else value)
        if isinstance(output, Failed) and not self._may_be_missing:
            raise StrettoError("it gave no result, and nothing can go on without one")
        if self._expected is None or isinstance(output, Failed):
            return cast(Out, output)
        try:
            return self._fitted(self._expected, output)
        except ValidationError as error:
            wanted = sketch(self._expected.json_schema)
            raise Rejected(
                f"its output does not fit its role: {explain(error)}. It must give {wanted}"
            ) from None

    def wire(self, wiring: Wiring, value: Wire, /) -> Wire:
        given = value.as_type(str) if self._player.takes is str else value
        output = wiring.send(given, self._player).without(Failed)
        if self._expected is None:
            return output
        # Its choices are made up with the pattern, so a player's annotation cannot name them.
        if reason := type_mismatch(output.type, self._expected.annotation, choices=False):
            wiring.report(value, self, f"its output does not fit its role: {reason}")
        return output.as_type(self._expected.annotation)

    @staticmethod
    def _fitted(expected: Schema[Out], output: object) -> Out:
        try:
            return expected.write(output)[0]
        except ValidationError:  # A player may answer with a class of its own that has the fields.
            return expected.parse(to_json(output))
