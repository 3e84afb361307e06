"""A transactional producer. Once it is fenced, the broker takes nothing more from it. Every call blocks."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from jurystream.settings import Settings
from jurystream.stream.clients import BrokerAwayError, BrokerError, new_producer

PATIENCE = 10  # seconds: for a transaction, and so for readers to wait for one that a dead worker left open
TOO_LARGE = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE)
FORBIDDEN = (
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError._UNSUPPORTED_FEATURE,
)


class Record(NamedTuple):
    topic: str
    key: bytes
    value: bytes | None
    headers: Sequence[tuple[str, bytes | None]] = ()

    @property
    def size(self) -> int:
        return len(self.key) + len(self.value or b"")


class Refusal(NamedTuple):
    cause: str
    topic: str | None = None
    sizes: Sequence[int] = ()  # of the records that were too large together


def _transactional(settings: Settings, name: str, **config: object) -> Producer:
    """Taking a transactional id fences whoever had it, and aborts what they left open."""
    config |= {"transactional.id": name, "transaction.timeout.ms": PATIENCE * 1000}
    producer = new_producer(settings, **config)
    try:
        producer.list_topics(settings.labels_topic, PATIENCE)  # or the next call first sleeps for a while
        producer.init_transactions(PATIENCE)
    except KafkaException as error:
        cause = f"Kafka gave no transaction to {name}: {error.args[0].str()}"
        if error.args[0].code() in FORBIDDEN:
            raise BrokerError(f"{cause}. Allow transactional ids that start with the group's name") from None
        raise BrokerAwayError(cause.replace(name, "this worker")) from None
    return producer


def fence(settings: Settings, name: str) -> None:
    _transactional(settings, name)


class Writer:
    def __init__(self, settings: Settings, name: str) -> None:
        self.name, self.transactional = name, settings.kafka_transactions
        self.broken = False  # after any failure: librdkafka does not always recover from an abort
        failed: list[tuple[KafkaError, Message]] = []
        self._failed = failed
        config = {
            "on_delivery": lambda *report: failed.append(report),
            "delivery.report.only.error": True,
            "message.timeout.ms": PATIENCE * 1000,
            "linger.ms": 50,  # a flush ends it
            "retry.backoff.ms": 10,
        }
        self.producer = (
            _transactional(settings, name, **config)
            if self.transactional
            else new_producer(settings, **config)
        )

    def write(self, records: Sequence[Record], rooms: Mapping[str, int]) -> Refusal | None:
        """Write and commit them all, or say why not. `rooms` has the most bytes to send a topic at once."""
        try:
            self._transact(records, rooms)
        except KafkaException as error:
            self.broken = True
            self._give_up()
            return self._refusal() or Refusal(error.args[0].str())
        return None

    def _transact(self, records: Sequence[Record], rooms: Mapping[str, int]) -> None:
        producer, begun = self.producer, None
        for portion in _portions(records, rooms) if rooms else [records]:
            if self.transactional and begun is None:
                producer.begin_transaction()
                begun = time.monotonic()
            for topic, key, value, headers in portion:
                producer.produce(topic, value, key, headers=[*headers] or None)
            deadline = time.monotonic() + PATIENCE + 2
            while producer.flush(0.05) and not self._failed:  # after a failure, the rest would only time out
                if time.monotonic() > deadline:
                    raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
            if self._failed:
                raise KafkaException(self._failed[0][0])
            if begun is not None and time.monotonic() - begun > PATIENCE / 5:  # many small portions
                producer.commit_transaction(PATIENCE)
                begun = None
        if begun is not None:
            producer.commit_transaction(PATIENCE)

    def _give_up(self) -> None:
        """So that readers need not wait for the fencing. This also brings in the last reports."""
        with suppress(KafkaException):
            if self.transactional:
                self.producer.abort_transaction(PATIENCE / 5)
        with suppress(KafkaException):
            self.producer.purge()
            self.producer.flush(0)

    def _refusal(self) -> Refusal | None:
        """The first failure is the cause, and the others follow from it."""
        purged = (KafkaError._PURGE_QUEUE, KafkaError._PURGE_INFLIGHT)
        if not (failed := [report for report in self._failed if report[0].code() not in purged]):
            return None
        error, first = next((report for report in failed if report[0].code() in TOO_LARGE), failed[0])
        sizes = [
            len(message.key() or b"") + len(message.value() or b"")
            for cause, message in failed
            if cause.code() in TOO_LARGE
            and (message.topic(), message.partition()) == (first.topic(), first.partition())
        ]
        return Refusal(error.str(), first.topic(), sizes)


def _portions(records: Sequence[Record], rooms: Mapping[str, int]) -> Iterator[list[Record]]:
    portion: list[Record] = []
    used: Counter[str] = Counter()
    for record in records:
        room = rooms.get(record.topic)
        if room is not None and used[record.topic] and used[record.topic] + record.size > room:
            yield portion
            portion, used = [], Counter()
        portion.append(record)
        used[record.topic] += record.size
    yield portion
