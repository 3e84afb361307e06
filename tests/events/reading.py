import json
from pathlib import Path

from jurystream.events.event import SKIP, Record
from jurystream.events.reader import EventReader
from jurystream.settings import Settings

COMMENTS = {"forum_envelope": "debezium", "forum_mapping": "{id: id, text: body}"}


def encoded(value):
    return value if value is None or isinstance(value, bytes) else json.dumps(value).encode()


def reading(**settings):
    """A function that reads a forum record under these settings."""
    reader = EventReader(Settings.load(**settings))
    return lambda value, key=None, headers=(), timestamp=0: reader.read(
        Record(encoded(key), encoded(value), headers, timestamp), "forum"
    )


def outcome(event):
    if event is SKIP:
        return "skip"
    return f"{'fault' if event.fault else 'post' if event.post else 'delete'} {event.id}"


def captured(name):
    """What Debezium wrote for debezium/changes.sql."""
    lines = (Path(__file__).parent / "debezium" / f"{name}.jsonl").read_text().splitlines()
    return [
        Record(
            row["key"] and row["key"].encode(), row["value"] and row["value"].encode(), (), row["timestamp"]
        )
        for row in map(json.loads, lines)
    ]
