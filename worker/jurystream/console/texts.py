"""Labels hold no text. Each names the input record that it answers, so that record is read again."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Message, TopicPartition

from jurystream.console.intake import Word
from jurystream.datasets.disk_list import DiskList
from jurystream.events.event import Record
from jurystream.events.reader import EventReader
from jurystream.messages import Post, Source
from jurystream.settings import Settings
from jurystream.stream.clients import PATIENCE, READING, BrokerAwayError, BrokerError, client_config

Partition = tuple[str, int]
Place = tuple[str, int, int]  # topic, partition and offset
FAR = 2000  # records, past which a jump is quicker than reading on
GONE = (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError._UNKNOWN_PARTITION, KafkaError._UNKNOWN_TOPIC)


class Texts:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.reader = settings, EventReader(settings)
        config = READING | {"group.id": f"{settings.group}-reader", "enable.partition.eof": True}
        config |= {"fetch.wait.max.ms": 5, "fetch.queue.backoff.ms": 10, "queued.max.messages.kbytes": 2048}
        config |= {"max.partition.fetch.bytes": 131_072}  # a larger record still comes
        self.consumer = Consumer(client_config(settings) | config)
        self.index: DiskList[Place] = DiskList()
        self.indexed: dict[Partition, int] = {}

    def close(self) -> None:
        self.consumer.close()

    def __call__(self, words: Sequence[Word]) -> list[Post | None]:
        """None for a record that is no post, or that retention or compaction has taken."""
        places = self._places(words)
        wanted: dict[Partition, set[int]] = defaultdict(set)
        for topic, partition, offset in filter(None, places):
            wanted[topic, partition].add(offset)
        records = {_place(message): message for message in self._fetch(wanted)}
        found: list[Post | None] = []
        for word, place in zip(words, places, strict=True):
            assert word.label
            message = records.get(place) if place else None
            post = self.reader.read(Record.of(message), word.label.source).post if message else None
            # In a topic that was made anew, that place holds something else.
            found.append(
                post if post and (post.id, post.revision) == (word.label.id, word.label.revision) else None
            )
        return found

    def _places(self, words: Sequence[Word]) -> list[Place | None]:
        for source in {word.label.source for word in words if word.label and not word.origin}:
            self._extend_index(source)
        return [
            (self.settings.topic_for(label.source), word.origin.partition, word.origin.offset)
            if word.origin
            else self.index.get(ascii((word.key, label.revision)))
            for word in words
            if (label := word.label)
        ]

    def _extend_index(self, source: Source) -> None:
        """Labels of the first release name no record, so theirs are found by id and revision."""
        topic = self.settings.topic_for(source)
        starts = {each: self.indexed.get(each, OFFSET_BEGINNING) for each in self._partitions({topic})}
        for message in self._read(starts):
            self.indexed[topic, _place(message)[1]] = _place(message)[2] + 1
            if post := self.reader.read(Record.of(message), source).post:
                self.index.put(_place(message), ascii((f"{source}:{post.id}", post.revision)))

    def _partitions(self, topics: Collection[str]) -> set[Partition]:
        found = set()
        for topic in topics:
            about = self.consumer.list_topics(topic, PATIENCE).topics[topic]
            if about.error and about.error.code() not in GONE:
                raise BrokerError(f"reading {topic}: {about.error.str()}")
            found |= {(topic, partition) for partition in about.partitions}
        return found

    def _fetch(self, wanted: Mapping[Partition, set[int]]) -> Iterator[Message]:
        there = self._partitions({topic for topic, _ in wanted})
        left = {each: sorted(offsets, reverse=True) for each, offsets in wanted.items() if each in there}
        while left:
            going = {each: offsets[-1] for each, offsets in left.items()}
            later = {}
            for message in self._read(going):
                topic, partition, offset = _place(message)
                offsets = left[topic, partition]
                while offsets and offsets[-1] <= offset:
                    if offsets.pop() == offset:
                        yield message
                if not offsets or offsets[-1] > offset + FAR:
                    del going[topic, partition]
                    later[topic, partition] = offsets
            left = {each: offsets for each, offsets in later.items() if offsets}

    def _read(self, going: dict[Partition, int]) -> Iterator[Message]:
        """From these offsets, until each partition ends or the caller takes it out."""
        self.consumer.assign([TopicPartition(*each, offset) for each, offset in going.items()])
        try:
            while going:
                if (message := self.consumer.poll(PATIENCE)) is None:
                    raise BrokerAwayError(f"Kafka at {self.settings.kafka} stopped answering")
                partition, error = (str(message.topic()), message.partition() or 0), message.error()
                if error and error.code() != KafkaError._PARTITION_EOF:
                    raise BrokerError(f"reading {message.topic()}: {error.str()}")
                if error:
                    going.pop(partition, None)
                elif partition in going:
                    yield message
        finally:
            self.consumer.unassign()


def _place(message: Message) -> Place:
    return str(message.topic()), message.partition() or 0, message.offset() or 0
