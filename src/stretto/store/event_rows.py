"""An event as a row: its body, and apart from that its value, which most readers leave unread."""

from typing import Annotated

from pydantic import Field, TypeAdapter

from stretto.core.events import Event

_EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="type")])


def body_of(event: Event) -> str:
    return _EVENT.dump_json(event, exclude={"value"}).decode()


def event_in(body: str) -> Event:
    return _EVENT.validate_json(body)
