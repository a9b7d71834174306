"""`debate`: a proposal, its critics and a judge."""

from typing import Any, TypeVar

from pydantic import BaseModel

from stretto.agents import Role
from stretto.core import Failed, Step, Wire, Wiring, context
from stretto.patterns.arguments import Members, by_name, label, require_count
from stretto.patterns.parallel import together

Out = TypeVar("Out")

TO_PROPOSE = (
    "Make a proposal on the topic. If critics have objected to your last one, give it again in "
    "full, changed to meet their objections."
)
TO_CRITICISE = "Give your main objection to the proposal. Agree only if you have no serious one."
TO_JUDGE = "Decide on the topic. The last round has the final proposal and what was said of it."


class Critique(BaseModel):
    objection: str
    agree: bool


def debate(
    proposer: Step[Any, Any], critics: Members, *, judge: Step[Any, Out], max_rounds: int = 3
) -> Step[object, Out]:
    """Have `proposer` revise until no critic objects, or for `max_rounds`. Then `judge` decides."""
    rounds = require_count("max_rounds", max_rounds)
    return Debate(proposer, by_name(critics, "critics"), judge, rounds)


class Debate(Step[object, Out]):
    kind = "debate"

    def __init__(
        self,
        proposer: Step[Any, Any],
        critics: dict[str, Step[Any, Any]],
        judge: Step[Any, Out],
        max_rounds: int,
    ) -> None:
        self._proposer = Role[Any](proposer, None, TO_PROPOSE)
        self._critics = {
            name: Role[Critique | Failed](critic, Critique, TO_CRITICISE, may_be_missing=True)
            for name, critic in critics.items()
        }
        self._judge, self._max_rounds = Role[Out](judge, None, TO_JUDGE), max_rounds
        super().__init__("debate", [self._proposer, *self._critics.values(), self._judge])

    async def perform(self, topic: object, /) -> Out:
        rounds: list[dict[str, Any]] = []
        briefing = {"topic": topic}
        for number in range(1, self._max_rounds + 1):
            when = f"round {number}"
            proposal = await self._proposer(briefing, branch=when)
            motion = {"topic": topic, "proposal": proposal}
            jobs = [(c, motion, label(c, name, when)) for name, c in self._critics.items()]
            critiques = dict(zip(self._critics, await together(jobs), strict=True))
            rounds.append({"proposal": proposal, "critiques": critiques})
            heard = {name: c for name, c in critiques.items() if isinstance(c, Critique)}
            objections = {name: c.objection for name, c in heard.items() if not c.agree}
            if not objections:
                break
            briefing = motion | {"objections": objections}
        else:
            context().warn(f"{', '.join(objections)} still objected after {number} round(s)")
        agreed = not objections and len(heard) == len(critiques)
        return await self._judge({"topic": topic, "rounds": rounds, "agreed": agreed})

    def wire(self, wiring: Wiring, value: Wire, /) -> Wire:
        topic, later = {"topic": value.type}, {"proposal": object, "objections": dict[str, str]}
        with wiring.box(self):
            proposal = wiring.send(value.as_dict(topic | later, self.name, later), self._proposer)
            motion = proposal.as_dict(topic | {"proposal": proposal.type}, self.name)
            critiques = Wire.any_of(wiring.send(motion, c) for c in self._critics.values())
            wiring.connect(critiques.via("objects", dashed=True), proposal)
            case = topic | {"rounds": list[dict[str, Any]], "agreed": bool}
            return wiring.send(critiques.as_dict(case, self.name), self._judge, "judge")
