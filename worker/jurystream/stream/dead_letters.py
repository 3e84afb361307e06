"""Dead letters: reading them, and sending their records again."""

import sys
from collections import defaultdict
from collections.abc import Collection

from confluent_kafka import Message
from pydantic import ValidationError

from jurystream.events.event import SKIP, Event, Record
from jurystream.events.keying import Keying
from jurystream.events.reader import EventReader
from jurystream.messages import MAX_RECORD_BYTES, DeadLetter, Post
from jurystream.settings import Settings
from jurystream.stream.clients import Sender, read_to_end

SUPERSEDED = "skipped: the post has since been edited, deleted or sent again"
Place = tuple[str, int, int]  # topic, partition and offset
Name = tuple[str, str, str | bytes]  # topic, the kind of name, and an id or a key


def read_dead_letters(settings: Settings) -> dict[Place, DeadLetter]:
    """The latest for each place: a record may be answered again, and a topic may be made anew."""
    letters = {}
    for message in read_to_end(settings, [settings.dead_letters_topic]):
        try:
            letter = DeadLetter.model_validate_json(message.value() or b"")
        except ValidationError:
            print("{} partition {} offset {} is no dead letter".format(*_place(message)), file=sys.stderr)
            continue
        letters[letter.topic, letter.partition, letter.offset] = letter
    return letters


def _names(message: Message, event: Event, seeking: bool) -> list[Name]:
    """Two records speak of one post if they share its id or, where either has none, the bytes of a key.

    Originals are filed under their names, and each record of the topic seeks them under its own.
    """
    topic, key = str(message.topic()), message.key() or message.value() or b""
    if event.id is None:
        return [(topic, "no id", key), *([(topic, "has id", key)] if seeking else [])]
    return [(topic, "id", event.id), (topic, "no id" if seeking else "has id", key)]


def _is_later(record: Message, original: Message) -> bool:
    if record.partition() == original.partition():
        return _place(record) > _place(original)
    return record.timestamp()[1] >= original.timestamp()[1]


def resend(settings: Settings, places: Collection[Place]) -> dict[Place, str]:
    """Send these records again, unless a later one speaks of the same post. Returns what became of each.

    They come from their own topics, since a letter only says where its record is.
    """
    reader, sources = EventReader(settings), settings.input_topics
    keyings: dict[str, Keying] = defaultdict(Keying)

    def read(message: Message) -> Event:
        return reader.read(Record.of(message), sources[str(message.topic())])

    def event_of(message: Message) -> Event:
        return keyings[str(message.topic())].named(read(message))

    topics = {topic for topic, _, _ in places} & sources.keys()
    originals: dict[Place, Message] = {}
    for record in read_to_end(settings, topics):
        keyings[str(record.topic())].learn(read(record))
        if (place := _place(record)) in places:
            originals[place] = record
    outcomes = {
        place: "skipped: its topic " + ("no longer holds it" if place[0] in sources else "is no input topic")
        for place in places
        if place not in originals
    }
    by_name: dict[Name, list[tuple[Message, Post | None]]] = defaultdict(list)
    for place, original in originals.items():
        if (event := event_of(original)) is SKIP:
            outcomes[place] = "skipped: it holds nothing to judge"
        else:
            for name in _names(original, event, seeking=False):
                by_name[name].append((original, event.post))

    for record in read_to_end(settings, topics):
        if (event := event_of(record)) is SKIP:  # such as an update that left the text as it was
            continue
        for name in _names(record, event, seeking=True):
            for original, post in by_name.get(name, ()):  # a deletion has no revision to compare
                if _is_later(record, original) or (post and event.revision > post.revision):
                    outcomes[_place(original)] = SUPERSEDED

    sender = Sender(settings, **{"compression.type": "lz4"})  # it may only have fitted compressed
    for place in sorted(originals.keys() - outcomes.keys()):
        key, value, headers, _ = Record.of(originals[place])
        if len(value or b"") > MAX_RECORD_BYTES:
            outcomes[place] = "skipped: it is still too large"
        else:
            sender.send(place[0], key, value, partition=place[1], headers=list(headers))
            outcomes[place] = "sent again"
    sender.flush()
    return outcomes


def _place(message: Message) -> Place:
    return str(message.topic()), message.partition() or 0, message.offset() or 0
