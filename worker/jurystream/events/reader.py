"""From a Kafka record to an event: its bytes are decoded here, and `Shape` does the rest."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, get_args

from jurystream.events.event import SKIP, Event, Record
from jurystream.events.framing import Part, frame_of
from jurystream.events.keys import LONGEST_KEY, parse_key
from jurystream.events.shape import Shape
from jurystream.messages import MAX_RECORD_BYTES, MalformedPostError, Post, Source, parse_record
from jurystream.settings.events import EventSettings
from jurystream.settings.kinds import SettingsError

if TYPE_CHECKING:
    from jurystream.events.registry import Registry


class EventReader:
    """For one thread at a time. With a registry, `read` may block, and may raise RegistryAwayError."""

    def __init__(self, settings: EventSettings) -> None:
        self.shapes = {source: Shape(settings, source) for source in get_args(Source)}
        self.registry = _open_registry(settings) if settings.schema_registry else None

    def read(self, record: Record, source: Source) -> Event:
        """A record that only its key could name comes without an id. Pass the event on to `Keying`."""
        shape = self.shapes[source]
        if record.value is None:
            return self._deletion(record, shape, None)
        if shape.plain and not (self.registry and record.headers):
            try:
                post = Post.decode(record.value)
                return self._with_key(Event(post.id, post, None, post.revision), record, shape)
            except MalformedPostError:
                pass  # it may be framed, or have a time as its revision
        try:
            event = shape.event(
                self._decode(record.value, record, "value", parse_record), record.timestamp_ms
            )
        except MalformedPostError as error:
            event = _salvaged(record, shape)._replace(post=None, fault=str(error))
        else:
            if isinstance(event, Event) and event.id is None and shape.mapping and not shape.changes:
                return event  # it may be another kind of event, with another kind of key
        if not isinstance(event, Event):
            return self._deletion(record, shape, event.row)
        return event if event is SKIP else self._with_key(event, record, shape)

    def _with_key(self, event: Event, record: Record, shape: Shape) -> Event:
        if not record.key:
            return event
        if event.id and record.key == event.id.encode():
            return Event(*event[:4], event.id)
        try:
            return event._replace(key_id=self._id_of_key(record, shape))
        except MalformedPostError:
            return event

    def _deletion(self, record: Record, shape: Shape, row: dict[str, Any] | None) -> Event:
        try:
            name = row and shape.deleted_id(row, bool(record.key))
            return Event(name) if name else Event(key_id=self._id_of_key(record, shape))
        except MalformedPostError as error:
            kind = "tombstone" if record.value is None else "deletion"
            return Event(fault=f"a {kind} needs the post's id as its key: {error}")

    def _id_of_key(self, record: Record, shape: Shape) -> str:
        if not record.key:
            raise MalformedPostError("there is no key")
        if len(record.key) > LONGEST_KEY:
            raise MalformedPostError(f"the key has more than {LONGEST_KEY} bytes")
        return shape.id_of_key(self._decode(record.key, record, "key", parse_key))

    def _decode(self, data: bytes, record: Record, part: Part, parse: Callable[[bytes], Any]) -> Any:
        if len(data) > MAX_RECORD_BYTES or not (frame := frame_of(data, record.headers, part)):
            return parse(data)
        if self.registry:
            return self.registry.decode(frame)
        if frame.in_header and part == "value":  # JSON Schema, which reads as it is
            with suppress(MalformedPostError):
                return parse(data)
        raise MalformedPostError(f"the {part} names schema {frame.schema}: set JURYSTREAM_SCHEMA_REGISTRY")


def _salvaged(record: Record, shape: Shape) -> Event:
    """The id and revision of a record that is JSON but for some bytes that are not UTF-8."""
    if record.value and len(record.value) <= MAX_RECORD_BYTES:
        with suppress(MalformedPostError):
            event = shape.event(parse_record(record.value.decode(errors="replace").encode()))
            if isinstance(event, Event):
                return event
    return Event()


def _open_registry(settings: EventSettings) -> "Registry":
    try:
        from jurystream.events.registry import Registry
    except ImportError as error:
        raise SettingsError(
            f"schema_registry needs {error.name}: install jurystream with its [registry] extra"
        ) from None
    return Registry(settings)
