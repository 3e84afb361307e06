"""Dead letters: writing one that fits its topic, and sending their records again."""

import base64
import json
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress

from confluent_kafka import Message
from pydantic import ValidationError

from jurystream.messages import MAX_RECORD_BYTES, DeadLetter
from jurystream.settings import Settings
from jurystream.stream.clients import Sender, read_to_end

LARGEST_VALUE = 700_000  # bytes, which fit Kafka's default limit in base64
Place = tuple[str, int, int]  # topic, partition and offset


def dead_letter(cause: str, place: Place, key: bytes | None, value: bytes | None, room: int) -> DeadLetter:
    """With at most `room` bytes of the record."""

    def cut(data: bytes | None, most: int) -> str | None:
        return None if data is None else base64.b64encode(data[:most]).decode()

    key_room = min(room, len(key or b""))
    return DeadLetter(
        cause=cause,
        topic=place[0],
        partition=place[1],
        offset=place[2],
        key=cut(key, key_room),
        value=cut(value, room - key_room),
        truncated=len(key or b"") + len(value or b"") > room,
    )


def read_dead_letters(settings: Settings) -> Iterator[DeadLetter]:
    """One for each record, though a redelivery may have written it twice."""
    seen = set()
    for message in read_to_end(settings, [settings.dead_letters_topic]):
        try:
            letter = DeadLetter.model_validate_json(message.value() or b"")
        except ValidationError:
            print("{} partition {} offset {} is no dead letter".format(*_place(message)), file=sys.stderr)
            continue
        if (place := (letter.topic, letter.partition, letter.offset)) not in seen:
            seen.add(place)
            yield letter


def _identity(message: Message) -> tuple[tuple[str, bytes], int]:
    """Which post a record speaks of, as far as can be told, and its revision."""
    topic, key, value = str(message.topic()), message.key(), (message.value() or b"")[:MAX_RECORD_BYTES]
    with suppress(ValueError, RecursionError, TypeError, KeyError):
        post = json.loads(value.decode("utf-8-sig", "replace"))
        name = str(post["id"]).encode(errors="replace")
        return (topic, name), post["revision"] if isinstance(post.get("revision"), int) else 0
    return (topic, value if key is None else key), 0


def resend(settings: Settings, places: Collection[Place]) -> dict[Place, str]:
    """Send these records again, unless a later one speaks of the same post. Returns what became of each.

    They come from their own topics, not from the letters: of a record that is gone there, nobody can say
    whether its post was deleted.
    """
    topics = {topic for topic, _, _ in places}
    originals = {
        place: record for record in read_to_end(settings, topics) if (place := _place(record)) in places
    }
    by_post: dict[tuple[str, bytes], list[tuple[Message, int]]] = defaultdict(list)
    for original in originals.values():
        post, revision = _identity(original)
        by_post[post].append((original, revision))

    outcomes = {place: "skipped: its topic no longer holds it" for place in places if place not in originals}
    for record in read_to_end(settings, topics):
        post, revision = _identity(record)
        for original, own_revision in by_post.get(post, ()):
            if record.partition() == original.partition():
                later = _place(record) > _place(original)
            else:
                later = record.timestamp()[1] >= original.timestamp()[1]
            if later or revision > own_revision:
                outcomes[_place(original)] = "skipped: the post has since been edited, deleted or sent again"

    sender = Sender(settings, **{"compression.type": "lz4"})  # it may only have fitted compressed
    for place in sorted(originals.keys() - outcomes.keys()):
        if len(originals[place].value() or b"") > MAX_RECORD_BYTES:
            outcomes[place] = "skipped: it is still too large"
        else:
            sender.send(place[0], originals[place].key(), originals[place].value(), partition=place[1])
            outcomes[place] = "sent again"
    sender.flush()
    return outcomes


def _place(message: Message) -> Place:
    return str(message.topic()), message.partition() or 0, message.offset() or 0
