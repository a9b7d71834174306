"""`swarm`: equal peers that talk until they agree or go quiet."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import BaseModel, create_model, model_validator

from stretto.agents import Role
from stretto.coordination import Message, stamp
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
from stretto.patterns.arguments import Members, by_name, label, require_count, suggest

EVERYONE = "everyone"
GUIDANCE = """\
You work on the task with your peers, and nobody leads. Make one move:
- say: tell one peer, or everyone, something new
- ask: put a question to one peer, and wait for the answer
- hand_over: leave the task to one peer who suits it better
- propose: offer your text as the final answer
- agree: accept the current proposal
- pass: you have nothing to add"""
_MESSAGE_TYPES = {"say": "status", "ask": "request", "propose": "proposal", "agree": "agreement"}

Ending = Literal["agreed", "quiet", "limit"]


@dataclass(frozen=True)
class Discussion:
    """What a swarm came to, how it ended, and all that was said."""

    answer: str
    """The last proposal, or else the last thing said."""
    ending: Ending
    messages: list[Message]


class Move(BaseModel):
    action: Literal["say", "ask", "hand_over", "propose", "agree", "pass"]
    to: str = EVERYONE
    text: str = ""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.action in ("ask", "hand_over") and self.to == EVERYONE:
            raise ValueError(f"{self.action} must be to one peer")
        if self.action in ("say", "ask", "propose") and not self.text.strip():
            raise ValueError(f"{self.action} needs a text")
        return self


def swarm(
    peers: Members, *, start: str | None = None, max_moves: int = 20
) -> Step[object, Discussion]:
    """Let `peers` message each other until all agree to a proposal, or none has more to say.

    All begin at once, unless `start` names the first. After `max_moves` the run is degraded.
    """
    return Swarm(by_name(peers, "peers"), start, require_count("max_moves", max_moves))


class _Conversation:
    """Who has said what, who has unread messages, and who waits for whom."""

    def __init__(self, peers: Collection[str], first: Collection[str]) -> None:
        self.messages: list[Message] = []
        self.proposal: Message | None = None
        self._peers = peers
        self._agreed: set[str] = set()
        self._unread = dict.fromkeys(first)
        self._questions: dict[str, Message] = {}
        """By the peer that waits for the answer."""

    @property
    def is_unanimous(self) -> bool:
        return len(self._agreed) == len(self._peers)

    @property
    def due(self) -> list[str]:
        """The peers that have unread messages and wait for nobody."""
        return [name for name in self._unread if name not in self._questions]

    def read(self, name: str) -> list[Message]:
        """Everything said so far, which this peer has then read."""
        del self._unread[name]
        return list(self.messages)

    async def take(self, name: str, move: Move, seen: list[Message]) -> None:
        """Carry out the move that a peer made after reading `seen`."""
        # Any move but another question answers the questions that the peer has read.
        asked = [q for q in self._questions.values() if q.receiver == name and q in seen]
        for question in asked if move.action != "ask" else ():
            del self._questions[question.sender]
            self._unread[question.sender] = None
        if move.action == "pass":
            for question in asked:
                await self._send(name, question.sender, "error", "I have no answer.", question)
            return

        to = None if move.to == EVERYONE or move.action in ("propose", "agree") else move.to
        answered = [q for q in asked if move.action == "say" and to in (None, q.sender)]
        type = "response" if answered else _MESSAGE_TYPES.get(move.action, move.action)
        message = await self._send(name, to, type, move.text, *answered[:1])
        if move.action == "agree":
            self._agreed |= {name} if self.proposal in seen else set()
            return
        self._unread |= dict.fromkeys([to] if to else (p for p in self._peers if p != name))
        if move.action == "propose":
            self.proposal, self._agreed = message, {name}
        elif move.action == "ask":
            self._questions[name] = message
            self._refuse_deadlock(name)

    async def _send(
        self, sender: str, to: str | None, type: str, text: str, question: Message | None = None
    ) -> Message:
        draft = Message(
            sender=sender,
            receiver=to,
            type=type,
            payload=text,
            session=context().path,
            reply_to=question.id if question else None,
            trace=question.trace if question else "",
        )
        self.messages.append(await stamp(draft))
        return self.messages[-1]

    def _refuse_deadlock(self, name: str) -> None:
        chain = [name]
        while question := self._questions.get(chain[-1]):
            chain.append(question.receiver or EVERYONE)
            if chain[-1] == name:
                raise Rejected(f"deadlock: {' waits for '.join(chain)}")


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
        talk = _Conversation(self._roles, self._first)
        ending = await self._converse(task, talk)
        said = [m for m in talk.messages if m.type in ("status", "response") and m.payload]
        if not (last := talk.proposal or next(reversed(said), None)):
            raise Rejected("no peer said or proposed anything")
        if ending == "limit":
            context().degrade(f"the peers had not finished after {self._max_moves} move(s)")
        elif ending == "quiet" and talk.proposal:
            context().warn("the peers went quiet, and not all had agreed to the last proposal")
        return Discussion(last.payload, ending, talk.messages)

    def wire(self, wiring: Wiring, value: Wire, /) -> Wire:
        fields = {"task": value.type, "you": str, "peers": dict[str, str]}
        fields |= {"messages": list[dict[str, Any]], "proposal": object}
        with wiring.box(self):
            briefing = wiring.node("messages", value, "board").as_dict(fields, self.name)
            for peer in self._roles.values():
                wiring.connect(wiring.send(briefing, peer), briefing)
        return briefing.as_type(Discussion)

    async def _converse(self, task: object, talk: _Conversation) -> Ending:
        thinking: dict[Branch[Move | Failed], tuple[str, list[Message]]] = {}
        moves = 0
        async with Branches(ordered=True) as branches:
            while not talk.is_unanimous:
                busy = {name for name, _ in thinking.values()}
                due = [name for name in talk.due if name not in busy]
                for name in due[: self._max_moves - moves]:
                    role, seen, moves = self._roles[name], talk.read(name), moves + 1
                    briefing = self._briefing(task, name, talk)
                    branch = branches.start(role, briefing, label(role, name, f"move {moves}"))
                    thinking[branch] = name, seen
                if not thinking:
                    return "limit" if due else "quiet"
                branch = await anext(branches)
                (name, seen), move = thinking.pop(branch), branch.result()
                await talk.take(name, move if isinstance(move, Move) else Move(action="pass"), seen)
            await branches.abandon("the peers agreed")
        return "agreed"

    def _briefing(self, task: object, name: str, talk: _Conversation) -> dict[str, object]:
        return {
            "task": task,
            "you": name,
            "peers": {peer: role.description for peer, role in self._roles.items() if peer != name},
            "messages": [
                {"from": m.sender, "to": m.receiver or EVERYONE, "type": m.type, "text": m.payload}
                for m in talk.messages
            ],
            "proposal": talk.proposal and talk.proposal.payload,
        }
