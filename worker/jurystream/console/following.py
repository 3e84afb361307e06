"""Reads labels, distributions and decisions into the database, each exactly once."""

import logging
import time
from collections.abc import Sequence
from contextlib import closing

from confluent_kafka import OFFSET_BEGINNING, Consumer, Message, TopicPartition
from sqlalchemy import Connection, delete, select

from jurystream.console import decisions
from jurystream.console.chores import Chore
from jurystream.console.database import Database, put
from jurystream.console.intake import Intake, Spread, Word
from jurystream.console.tables import positions
from jurystream.console.texts import Partition, Texts
from jurystream.errors import JurystreamError
from jurystream.events.event import Record
from jurystream.logs import fields
from jurystream.messages import Decision, Distribution, Label
from jurystream.settings import Settings
from jurystream.stream.clients import PATIENCE, READING, BrokerError, Cluster, client_config, create_topics
from jurystream.stream.last_word import Origin

BATCH = 200  # records. Moderators wait for the database while a batch is written
LOOK_AROUND = 10  # seconds between looks for new partitions, which also show that the broker is there
LONGEST_NAME = 256

log = logging.getLogger(__name__)


class OvertakenError(JurystreamError):
    """Another console has stored these records."""


class Follower(Chore):
    def __init__(self, database: Database, settings: Settings) -> None:
        super().__init__("intake")
        self.database, self.settings = database, settings
        self.topics = [settings.labels_topic, settings.distributions_topic, settings.decisions_topic]
        self.cluster, self.topic_ids = Cluster(settings), dict[str, str]()

    def work(self) -> None:
        create_topics(self.settings, self.topics)
        self.topic_ids = self.cluster.topic_ids(self.topics, PATIENCE)
        config = READING | {"group.id": f"{self.settings.group}-reader", "fetch.wait.max.ms": 100}
        config |= {"fetch.queue.backoff.ms": 50, "queued.max.messages.kbytes": 16_384}
        with (
            closing(Consumer(client_config(self.settings) | config)) as consumer,
            closing(Texts(self.settings)) as texts,
        ):
            intake, assigned, looked = Intake(self.database, self.settings, texts), set[Partition](), 0.0
            stored = self._where_it_stood()
            while not self.stopping.is_set():
                if time.time() > looked + LOOK_AROUND:
                    if self.cluster.topic_ids(self.topics, PATIENCE) != self.topic_ids:
                        return
                    assigned |= self._assign_new(consumer, assigned, stored)
                    looked = time.time()
                if messages := consumer.consume(BATCH, 0.1):
                    try:
                        stored = self._store(intake, messages, stored)
                    except OvertakenError:
                        return
                self.well()

    def _where_it_stood(self) -> dict[Partition, int]:
        with self.database.writing() as connection:
            for topic, topic_id in self.topic_ids.items():
                earlier = delete(positions).where(
                    positions.c.topic == topic, positions.c.topic_id != topic_id
                )
                if connection.execute(earlier).rowcount:
                    log.warning(
                        "the topic was made anew, and is read from its start", extra=fields(topic=topic)
                    )
            return _positions(connection)

    def _assign_new(
        self, consumer: Consumer, assigned: set[Partition], stored: dict[Partition, int]
    ) -> set[Partition]:
        about = {topic: consumer.list_topics(topic, 5).topics[topic] for topic in self.topics}
        new = {(topic, number) for topic in self.topics for number in about[topic].partitions} - assigned
        for topic, number in new & stored.keys():
            first = consumer.get_watermark_offsets(TopicPartition(topic, number), PATIENCE)[0]
            if first > stored[topic, number]:
                place = {"topic": topic, "partition": number, "start": stored[topic, number], "end": first}
                log.warning("retention took records before the console read them", extra=fields(**place))
        if new:
            consumer.incremental_assign([TopicPartition(*x, stored.get(x, OFFSET_BEGINNING)) for x in new])
        return new

    def _store(
        self, intake: Intake, messages: Sequence[Message], stored: dict[Partition, int]
    ) -> dict[Partition, int]:
        words, spreads, decided, moved = list[Word](), list[Spread](), list[Decision](), {}
        for message in messages:
            if error := message.error():
                raise BrokerError(f"reading {message.topic()}: {error.str()}")
            topic, partition, value = str(message.topic()), message.partition() or 0, message.value()
            moved[topic, partition] = (message.offset() or 0) + 1
            try:
                if topic == self.settings.labels_topic:
                    words.append(_word(message))
                elif topic == self.settings.distributions_topic and value:
                    spreads.append(_spread(value, Origin.of(Record.of(message).headers)))
                elif value:
                    decided.append(Decision.model_validate_json(value))
            except ValueError:
                place = {"topic": topic, "partition": partition, "offset": message.offset()}
                log.warning(
                    "passing over a record that does not fit its topic's schema", extra=fields(**place)
                )
        with intake.taking(words, spreads) as connection:
            if _positions(connection) != stored:
                raise OvertakenError
            if decided:
                decisions.take_from_topic(connection, decided)
            rows = [
                {"topic": topic, "partition": number, "topic_id": self.topic_ids[topic], "next": offset}
                for (topic, number), offset in moved.items()
            ]
            put(connection, positions, rows)
        return stored | moved


def _positions(connection: Connection) -> dict[Partition, int]:
    return {(row.topic, row.partition): row.next for row in connection.execute(select(positions))}


def _word(message: Message) -> Word:
    value, origin, now = message.value(), Origin.of(Record.of(message).headers), time.time()
    label = None if value is None else Label.model_validate_json(value)
    key = label.key if label else (message.key() or b"").decode()
    if not 0 < len(key.partition(":")[2]) <= LONGEST_NAME or (label and not _is_sound(label)):
        raise ValueError
    at = message.timestamp()[1] / 1000
    return Word(key, label, origin, at if 0 < at < now else now)


def _is_sound(label: Label) -> bool:
    """As a worker's always is."""
    names = len(label.lang or "") <= 64 and len(label.action_model or "") <= LONGEST_NAME
    return names and 0 <= label.revision < 2**63 and 0 <= (label.score or 0) <= 1


def _spread(value: bytes, origin: Origin | None) -> Spread:
    found = Distribution.model_validate_json(value)
    if len(found.id) > LONGEST_NAME or not all(
        0 <= x <= 1 for own in found.expected.values() for x in own.values()
    ):
        raise ValueError
    return Spread(found, origin)
