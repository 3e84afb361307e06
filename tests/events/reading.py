import json
from pathlib import Path

from jurystream.events.event import SKIP, Record
from jurystream.events.reader import EventReader
from jurystream.settings import Settings

COMMENTS = {"forum_envelope": "debezium", "forum_mapping": "{id: id, text: body}"}


def encoded(value):
    return value if value is None or isinstance(value, bytes) else json.dumps(value).encode()


def reading(keying=None, **settings):
    """A function that reads a forum record under these settings. By default, keys are known to be ids."""
    reader = EventReader(Settings.load(**settings))

    def read(value, key=None, headers=(), timestamp=0):
        event = reader.read(Record(encoded(key), encoded(value), headers, timestamp), "forum")
        if not keying:
            return event._replace(id=event.key_id) if event.rests_on_its_key else event
        keying.learn(event)
        return keying.named(event)

    return read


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
