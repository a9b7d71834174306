"""The rules of a swarm's conversation: who has said what, who has news, who waits for whom."""

from collections.abc import Collection
from typing import Literal, Self

from pydantic import BaseModel, model_validator

from stretto.coordination import Message, stamp
from stretto.core import Rejected, context

EVERYONE = "everyone"
_MESSAGE_TYPES = {"say": "status", "ask": "request", "propose": "proposal", "agree": "agreement"}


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


class Floor:
    def __init__(self, peers: Collection[str], first: Collection[str]) -> None:
        self.messages: list[Message] = []
        self.proposal: Message | None = None
        self._peers = peers
        self._agreed: set[str] = set()
        self._have_news = dict.fromkeys(first)
        self._questions: dict[str, Message] = {}
        """By the peer that waits for the answer."""

    @property
    def is_unanimous(self) -> bool:
        return len(self._agreed) == len(self._peers)

    @property
    def due(self) -> list[str]:
        """The peers that have news and wait for nobody."""
        return [name for name in self._have_news if name not in self._questions]

    def brief(self, name: str) -> list[Message]:
        """Everything said so far, which is then no longer news to this peer."""
        del self._have_news[name]
        return list(self.messages)

    async def take(self, name: str, move: Move, seen: list[Message]) -> None:
        """Carry out the move that a peer made after reading `seen`."""
        # Any move but another question answers the questions that the peer has read.
        asked = [q for q in self._questions.values() if q.receiver == name and q in seen]
        for question in asked if move.action != "ask" else ():
            del self._questions[question.sender]
            self._have_news[question.sender] = None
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
        self._have_news |= dict.fromkeys([to] if to else (p for p in self._peers if p != name))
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
