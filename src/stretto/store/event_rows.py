"""An event as a row: its body, and apart from that its value, which most readers leave unread."""

from typing import Annotated, get_args
from zlib import crc32

from pydantic import Field, TypeAdapter, ValidationError

from stretto.core.events import Event
from stretto.store.faults import Damage

_read = TypeAdapter(Annotated[Event, Field(discriminator="type")]).validator.validate_json
_WRITERS = {kind: TypeAdapter(kind).serializer.to_json for kind in get_args(Event)}
_APART = {"value", "type", "at"}


def body_of(event: Event) -> str:
    """Leaves out the fields that have their defaults, which is over half of a usual event."""
    rest = _WRITERS[type(event)](event, exclude=_APART, exclude_defaults=True).decode()[1:]
    return f'{{"type":"{event.type}","at":{event.at!r}{"," * (rest != "}")}{rest}'


def event_in(body: str) -> Event:
    try:
        event: Event = _read(body)
    except ValidationError as error:
        raise Damage("an event cannot be read") from error
    return event


def checksum_of(body: str, packed: str | None) -> int:
    """A run keeps the sum of these, as SQLite notices neither a changed byte nor a lost row."""
    return crc32(f"{body}{packed}".encode())
