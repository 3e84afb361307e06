"""Debezium's change events, with or without Kafka Connect's schema wrapper, whole or flattened."""

from typing import Any, Literal, NamedTuple

from jurystream.messages import MalformedPostError, parse_json

Kind = Literal["insert", "update", "delete", "message"]
KINDS: dict[str, Kind] = {"c": "insert", "r": "insert", "u": "update", "d": "delete", "m": "message"}
ENVELOPE = {"op", "before", "after", "source", "transaction", "message", "ts_ms", "ts_us", "ts_ns"}


class Change(NamedTuple):
    kind: Kind
    row: dict[str, Any] | None  # after the change, or as much as is known of a row that was deleted
    revision: int


def unwrapped(document: Any) -> Any:
    if isinstance(document, dict) and len(document) == 2 and document.keys() == {"schema", "payload"}:
        return document["payload"]
    return document


def is_change_event(document: Any) -> bool:
    """A flattened row may have columns by the same names, but it has others too, and they hold no rows."""
    if not isinstance(document, dict) or "op" not in document:
        return False
    source, row = document.get("source"), document.get("after") or document.get("before")
    return (
        document.keys() <= ENVELOPE
        or (isinstance(source, dict) and "connector" in source)
        or (isinstance(row, dict) and str(document["op"]) in KINDS)
    )


def change_of(document: Any, timestamp_ms: int) -> Change:
    """`timestamp_ms` is the record's own, for an event that carries no time."""
    if (event := unwrapped(document)) is None:
        return Change("delete", None, 0)  # a tombstone, as some converters write it
    if not isinstance(event, dict):
        raise MalformedPostError("not a JSON object")
    if not is_change_event(event):
        return _flattened(event, timestamp_ms)
    if event["op"] == "t":
        raise MalformedPostError("op: the table was truncated, and the event names no posts to delete")
    if not (kind := KINDS.get(str(event["op"]))):
        raise MalformedPostError("op: not one of c, r, u, d, t and m")
    side = "before" if kind == "delete" else "after"
    row = event.get(side)
    if isinstance(row, str):  # MongoDB
        row = parse_json(row)
    if not isinstance(row, dict):
        if kind in ("insert", "update"):
            raise MalformedPostError("after: the change event holds no row")
        row = None
    return Change(kind, row, _time(event) or _time(event.get("source")) or max(0, timestamp_ms) * 1000)


def _flattened(row: dict[str, Any], timestamp_ms: int) -> Change:
    """What the transformation ExtractNewRecordState leaves."""
    kind = "delete" if row.get("__deleted") in ("true", True) else KINDS.get(str(row.get("__op")), "update")
    return Change(kind, row, _time(row, "__") or max(0, timestamp_ms) * 1000)


def _time(fields: Any, prefix: str = "") -> int:
    """In microseconds.

    The connector's own time rises in the order of its events. The database's stands still within a
    transaction, and a snapshot's can be ahead of the change that follows it. Log positions differ by
    database, and start again after a restore.
    """
    for name, scale in ("ts_us", 1), ("ts_ms", 1000):
        if isinstance(fields, dict) and type(time := fields.get(prefix + name)) is int and time > 0:
            return time * scale
    return 0
