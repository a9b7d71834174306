"""The API's routes for conversations. A message is sent by starting a run."""

from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from stretto.core import Status
from stretto.runtime.conversations import listed_fields
from stretto.server.errors import NotFound
from stretto.server.routing import ConversationId, Serving, refusals

MAX_LISTED = 1000

router = APIRouter(prefix="/conversations", tags=["conversations"])


class ListedConversation(BaseModel):
    conversation: str
    turns: int
    updated: datetime


class ConversationList(BaseModel):
    conversations: list[ListedConversation]


class Message(BaseModel):
    role: Literal["user", "assistant", "tool"]
    content: Annotated[Any, Field(description="A run's input or output, or a tool's result.")]
    run: str
    at: datetime
    tool: str | None
    arguments: dict[str, Any] | None


class Turn(BaseModel):
    run: str
    status: Status


class Conversation(BaseModel):
    conversation: str
    agent: Annotated[str | None, Field(description="The one that it was last handed over to.")]
    summary: Annotated[str | None, Field(description="What stands for the oldest messages.")]
    turns: list[Turn]
    messages: list[Message]


class Deletion(BaseModel):
    conversation: str
    runs: Annotated[list[str], Field(description="Those that were deleted with it.")]


@router.get("")
async def list_conversations(
    service: Serving, limit: Annotated[int, Query(ge=1, le=MAX_LISTED)] = 50
) -> ConversationList:
    """The most recently active first."""
    records = await service.runtime.conversations(limit=limit)
    return ConversationList(conversations=[ListedConversation(**listed_fields(r)) for r in records])


@router.get("/{conversation}", responses=refusals(404))
async def read_conversation(service: Serving, conversation: ConversationId) -> Conversation:
    """Its whole history, whatever has been compacted."""
    if not (found := await service.runtime.conversation(conversation)).turns:
        raise _missing(conversation)
    return Conversation(**found.fields())


@router.delete("/{conversation}", responses=refusals(404))
async def delete_conversation(service: Serving, conversation: ConversationId) -> Deletion:
    """Cancel its runs, and delete them with it."""
    if not (runs := await service.runtime.delete_conversation(conversation)):
        raise _missing(conversation)
    return Deletion(conversation=conversation, runs=runs)


def _missing(conversation: str) -> NotFound:
    return NotFound(f"There is no conversation {conversation!r}.")
