"""From a decoded record to an event, by one topic's envelope and mapping."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

from jurystream.events import debezium
from jurystream.events.event import SKIP, Event
from jurystream.events.keys import with_document_id
from jurystream.events.revisions import revision_of
from jurystream.messages import MalformedPostError, Post, Source
from jurystream.settings.events import EventSettings

if TYPE_CHECKING:
    from jurystream.events.mapping import Mapping


class Shape:
    def __init__(self, settings: EventSettings, source: Source) -> None:
        self.prefix = f"JURYSTREAM_{source.upper()}_"
        self.changes = settings.envelope_for(source) == "debezium"
        self.plain = not settings.takes_events(source)
        self.placeholder = settings.debezium_placeholder
        self.mapping: Mapping | None = None
        if expression := settings.mapping_for(source):
            from jurystream.events import mapping

            self.mapping = mapping.Mapping(expression)

    def event(self, document: Any, timestamp_ms: int = 0) -> Event | debezium.Change:
        """A row's deletion comes back as it is, for `deleted_id`, since it needs the record's key."""
        revision = 0
        try:
            if not self.changes:
                return self._explained(self._event(debezium.Change("update", document, 0)), document)
            change = debezium.change_of(document, timestamp_ms)
            if change.kind == "delete":
                return change
            revision = revision_of(change.revision)
            return SKIP if change.kind == "message" else self._event(change)
        except MalformedPostError as error:
            return self._explained(Event(fault=str(error), revision=revision), document)

    def deleted_id(self, row: dict[str, Any] | None, has_key: bool) -> str | None:
        """The id in a deleted row, if the row can be trusted over the key.

        Unless a table logs whole rows, Debezium fills the columns beside the key with zeros and blanks.
        Of those, a mapping that joins columns still makes a text, but one without words.
        """
        with suppress(MalformedPostError):
            fields, _ = self._fields(row)
            text = str((fields or {}).get("text") or "")
            if fields and self.placeholder not in text and any(map(str.isalnum, text)):
                return _id(fields.get("id"))
        return None if has_key or row is None else _id(self._id_in(row))

    def id_of_key(self, key: Any) -> str:
        key = debezium.unwrapped(key)
        if isinstance(key, dict):
            name = self._id_in(with_document_id(key) if self.changes else key)
        else:
            name = self._id_in(key) if self.mapping and self.mapping.builds_id else key
        if found := _id(name):
            return found
        if self.mapping:
            raise MalformedPostError(f"the key gives no id{self._origin('id')}")
        raise MalformedPostError("the key is neither an id nor an object with an id")

    def _id_in(self, key: Any) -> Any:
        return self.mapping.id_in(key) if self.mapping else key.get("id")

    def _fields(self, row: Any) -> tuple[dict[str, Any] | None, list[str]]:
        if self.mapping:
            return self.mapping.apply(row)
        if not isinstance(row, dict):
            raise MalformedPostError("not a JSON object")
        return row, []

    def _event(self, change: debezium.Change) -> Event:
        fields, faults = self._fields(change.row)
        if fields is None:
            return SKIP
        revision = 0
        try:
            deleted = fields.get("deleted") if self.mapping and self.mapping.names_deletions else None
            if deleted is True and (name := _id(fields.get("id"))):
                with suppress(MalformedPostError):
                    revision = revision_of(fields.get("revision"))
                return Event(name, revision=revision)
            revision = revision_of(fields.get("revision", change.revision))
            if deleted is not None and not isinstance(deleted, bool):
                raise MalformedPostError("deleted: neither true nor false")
            if faults:
                return Event(_id(fields.get("id")), fault="; ".join(faults[:3]), revision=revision)
            if not self.plain and self._text_is_left_out(fields.get("text"), change):
                return SKIP
            if self.changes and fields.get("parent") == self.placeholder:
                fields = fields | {"parent": None}
            post = Post.of(fields | {"revision": revision})
        except MalformedPostError as error:
            causes = [cause + self._origin(cause.partition(":")[0]) for cause in str(error).split("; ")]
            return Event(_id(fields.get("id")), fault="; ".join(causes), revision=revision)
        return Event(post.id, post, revision=revision)

    def _text_is_left_out(self, text: Any, change: debezium.Change) -> bool:
        """PostgreSQL doesn't log a long value that an update left alone. Then the old verdict holds."""
        if not isinstance(text, str) or self.placeholder not in text:
            return False
        if text == self.placeholder and change.kind == "update":
            return True
        # Whoever types the placeholder into a post gets a verdict like anyone else.
        if isinstance(change.row, dict) and self.placeholder in change.row.values():
            raise MalformedPostError(
                "text: Debezium left it out, so set the table's REPLICA IDENTITY to FULL"
            )
        return False

    def _origin(self, field: str) -> str:
        origin = self.mapping and self.mapping.origin(field)
        return f" (mapped from {origin})" if origin else ""

    def _explained(self, event: Event, document: Any) -> Event:
        if event.fault and not self.changes and debezium.is_change_event(debezium.unwrapped(document)):
            return event._replace(
                fault=f"{event.fault}. For change events, set {self.prefix}ENVELOPE=debezium"
            )
        return event


def _id(value: Any) -> str | None:
    try:
        return Post.of({"id": value, "text": ""}).id
    except MalformedPostError:
        return None
