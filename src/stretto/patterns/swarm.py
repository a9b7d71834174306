"""`swarm`: equal peers that talk until they agree or go quiet."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import create_model

from stretto.agents import Role
from stretto.coordination import Message
from stretto.core import (
    Branch,
    Branches,
    Failed,
    Rejected,
    Step,
    UsageError,
    Wire,
    Wiring,
    context,
    one_of,
)
from stretto.patterns.arguments import Members, label, require_count, roster, suggest
from stretto.patterns.floor import EVERYONE, Floor, Move

GUIDANCE = """\
You work on the task with your peers, and nobody leads. Make one move:
- say: tell one peer, or everyone, something new
- ask: put a question to one peer, and wait for the answer
- hand_over: leave the task to one peer who suits it better
- propose: offer your text as the final answer
- agree: accept the current proposal
- pass: you have nothing to add"""

Ending = Literal["agreed", "quiet", "limit"]


@dataclass(frozen=True)
class Discussion:
    """What a swarm came to, how it ended, and all that was said."""

    answer: str
    """The last proposal, or else the last thing said."""
    ending: Ending
    messages: list[Message]


class Swarm(Step[object, Discussion]):
    kind = "swarm"

    def __init__(self, peers: dict[str, Step[Any, Any]], start: str | None, max_moves: int) -> None:
        if len(peers) < 2 or EVERYONE in peers:
            raise UsageError(f"A swarm needs two or more peers, and none called {EVERYONE!r}.")
        if start is not None and start not in peers:
            raise UsageError(f"The swarm cannot start with {start!r}. {suggest(start, peers)}")
        self._roles: dict[str, Role[Move | Failed]] = {}
        for name, peer in peers.items():
            others = one_of([EVERYONE, *(other for other in peers if other != name)])
            move = create_model("Move", __base__=Move, to=(others, EVERYONE))
            self._roles[name] = Role(peer, move, GUIDANCE, may_be_missing=True)
        super().__init__("swarm", list(self._roles.values()))
        self._first, self._max_moves = [start] if start else list(peers), max_moves

    async def perform(self, task: object, /) -> Discussion:
        floor = Floor(self._roles, self._first)
        ending = await self._converse(task, floor)
        said = [m for m in floor.messages if m.type in ("status", "response") and m.payload]
        if not (last := floor.proposal or next(reversed(said), None)):
            raise Rejected("no peer said or proposed anything")
        if ending == "limit":
            context().degrade(f"the peers had not finished after {self._max_moves} move(s)")
        elif ending == "quiet" and floor.proposal:
            context().warn("the peers went quiet, and not all had agreed to the last proposal")
        return Discussion(last.payload, ending, floor.messages)

    def wire(self, wiring: Wiring, value: Wire, /) -> Wire:
        fields = {"task": value.type, "you": str, "peers": dict[str, str]}
        fields |= {"messages": list[dict[str, Any]], "proposal": object}
        with wiring.box(self):
            briefing = wiring.node("messages", value, "board").as_dict(fields, self.name)
            for peer in self._roles.values():
                wiring.connect(wiring.send(briefing, peer), briefing)
        return briefing.as_type(Discussion)

    async def _converse(self, task: object, floor: Floor) -> Ending:
        thinking: dict[Branch[Move | Failed], tuple[str, list[Message]]] = {}
        moves = 0
        async with Branches(ordered=True) as branches:
            while not floor.is_unanimous:
                busy = {name for name, _ in thinking.values()}
                due = [name for name in floor.due if name not in busy]
                for name in due[: self._max_moves - moves]:
                    role, seen, moves = self._roles[name], floor.brief(name), moves + 1
                    briefing = self._briefing(task, name, floor)
                    branch = branches.start(role, briefing, label(role, name, f"move {moves}"))
                    thinking[branch] = name, seen
                if not thinking:
                    return "limit" if due else "quiet"
                branch = await anext(branches)
                (name, seen), move = thinking.pop(branch), branch.result()
                await floor.take(
                    name, move if isinstance(move, Move) else Move(action="pass"), seen
                )
            await branches.abandon("the peers agreed")
        return "agreed"

    def _briefing(self, task: object, name: str, floor: Floor) -> dict[str, object]:
        return {
            "task": task,
            "you": name,
            "peers": {peer: role.description for peer, role in self._roles.items() if peer != name},
            "messages": [
                {"from": m.sender, "to": m.receiver or EVERYONE, "type": m.type, "text": m.payload}
                for m in floor.messages
            ],
            "proposal": floor.proposal and floor.proposal.payload,
        }


def swarm(
    peers: Members, *, start: str | None = None, max_moves: int = 20
) -> Step[object, Discussion]:
    """Let `peers` message each other until all agree to a proposal, or none has more to say.

    All begin at once, unless `start` names the first. After `max_moves` the run is degraded.
    """
    return Swarm(roster(peers, "peers"), start, require_count("max_moves", max_moves))
