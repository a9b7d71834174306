"""An event as a row: its body, and apart from that its value, which most readers leave unread."""

from typing import Annotated

from pydantic import Field, TypeAdapter

from stretto.core.events import Event
from stretto.store.database import Database

_EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="type")])


def body_of(event: Event) -> str:
    return _EVENT.dump_json(event, exclude={"value"}).decode()


def event_in(body: str) -> Event:
    return _EVENT.validate_json(body)


def last_position(db: Database) -> int:
    """That of the latest event, even if it has been pruned."""
    stored = "SELECT coalesce(max(position), 0) FROM events"
    return int(db.one(f"SELECT max(position, ({stored})) FROM pruned")[0])
