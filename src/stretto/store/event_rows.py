"""An event as a row: its body, and apart from that its value, which most readers leave unread."""

from typing import Annotated, Any, get_args
from zlib import crc32

from pydantic import Field, TypeAdapter, ValidationError
from pydantic_core import SchemaSerializer

from stretto.core.events import Event
from stretto.store.faults import Damage


def _writer_of(kind: type[Event]) -> SchemaSerializer:
    """It never writes the value, and always the time and the type, though both have defaults."""
    schema: Any = TypeAdapter(kind).core_schema
    fields = {field["name"]: field for field in schema["schema"]["fields"]}
    fields["value"]["serialization_exclude"] = True
    for always in (fields["at"], fields["type"]):
        always["schema"] = always["schema"]["schema"]
    return SchemaSerializer(schema)


_WRITERS = {kind: _writer_of(kind) for kind in get_args(Event)}
_READER: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="type")])


def body_of(event: Event) -> str:
    """Without the fields that have their defaults, which are half of a usual event."""
    return _WRITERS[type(event)].to_json(event, exclude_defaults=True).decode()


def event_in(body: str) -> Event:
    try:
        return _READER.validate_json(body)
    except ValidationError as error:
        raise Damage("an event cannot be read") from error


def checksum_of(body: str, packed: str | None) -> int:
    """A run keeps the sum of these, as SQLite notices neither a changed byte nor a lost row."""
    return crc32(f"{body}{packed}".encode())
