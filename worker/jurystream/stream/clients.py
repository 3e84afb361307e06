"""confluent-kafka clients, set up from the settings."""

import logging
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, NewTopic

from jurystream.errors import JurystreamError
from jurystream.logs import fields
from jurystream.messages import MAX_RECORD_BYTES
from jurystream.settings import Settings
from jurystream.stream.oauth import TokenError, Tokens

PATIENCE = 15  # seconds
# Retention only removes closed segments, so those must roll too.
SEGMENT_MS = 3_600_000
REFUSED_CONFIG = (KafkaError.POLICY_VIOLATION, KafkaError.INVALID_CONFIG)
NOT_ALLOWED = (
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.POLICY_VIOLATION,
)
# A reader sees neither what a fenced worker wrote, nor a transaction that failed.
READING = {"enable.auto.commit": False, "auto.offset.reset": "earliest", "isolation.level": "read_committed"}

log = logging.getLogger(__name__)


class BrokerError(JurystreamError):
    pass


class BrokerAwayError(BrokerError):
    """No broker answers. Unlike a refusal, this may pass."""


def client_config(settings: Settings, **extra: Any) -> dict[str, Any]:
    config = {
        "bootstrap.servers": settings.kafka,
        "security.protocol": settings.kafka_protocol,
        "ssl.ca.location": settings.kafka_ca_file,
        "ssl.certificate.location": settings.kafka_cert_file,
        "ssl.key.location": settings.kafka_key_file,
        "reconnect.backoff.max.ms": 2000,
        "socket.nagle.disable": "true",
        "enable.metrics.push": "false",
    }
    if settings.kafka_token_url:
        tokens = Tokens.of(settings)
        try:
            tokens.current()  # the client would only say that it has no token, and not why
        except TokenError as error:
            raise (BrokerAwayError if error.passing else BrokerError)(str(error)) from None
        extra = {"sasl.mechanism": "OAUTHBEARER", "oauth_cb": tokens.for_librdkafka} | extra
    elif settings.kafka_password:
        config["sasl.mechanism"] = settings.kafka_mechanism
        config["sasl.username"] = settings.kafka_username
        config["sasl.password"] = settings.kafka_password.get_secret_value()
    quiet = {"logger": logging.getLogger("librdkafka"), "log_level": 2}
    return {key: str(value) for key, value in config.items() if value is not None} | quiet | extra


def new_producer(settings: Settings, **overrides: Any) -> Producer:
    """Idempotent, so that its own retries keep the order. It places keys as Java producers do."""
    config = {
        "enable.idempotence": True,
        "partitioner": "murmur2_random",
        "linger.ms": 2,
        "batch.size": 60_000,
        "message.max.bytes": 2 * MAX_RECORD_BYTES,
    }
    return Producer(client_config(settings) | config | overrides)


def connect_admin(settings: Settings, patience: float = PATIENCE) -> tuple[AdminClient, set[str]]:
    """A client that has reached the cluster, and the topics there."""
    errors: list[KafkaError] = []
    try:
        admin = AdminClient(client_config(settings, error_cb=errors.append))
    except KafkaException as error:
        raise BrokerError(f"Kafka settings: {error.args[0].str()}") from None
    deadline = time.monotonic() + patience
    while True:
        try:
            return admin, set(admin.list_topics(timeout=3).topics)
        except KafkaException as error:
            admin.poll(0)
            causes = [cause for cause in errors if cause.code() != KafkaError._ALL_BROKERS_DOWN] or error.args
            if refusals := [c for c in causes if c.code() in (KafkaError._AUTHENTICATION, KafkaError._SSL)]:
                raise BrokerError(f"Kafka at {settings.kafka}: {refusals[0].str()}") from None
            if time.monotonic() > deadline:
                raise BrokerAwayError(f"Kafka at {settings.kafka}: {causes[-1].str()}") from None


class Cluster:
    """For questions that are asked again and again, from one thread at a time. Every call blocks."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._admin: AdminClient | None = None

    @contextmanager
    def asked(self) -> Iterator[AdminClient]:
        """A client that has failed is not used again: it would keep to the leaders that it knew."""
        admin, self._admin = self._admin or AdminClient(client_config(self.settings)), None
        try:
            admin.poll(0)
            yield admin
        except KafkaException as error:
            raise BrokerAwayError(f"Kafka does not answer: {error.args[0].str()}") from None
        self._admin = admin

    def topic_ids(self, topics: Iterable[str], patience: float) -> dict[str, str]:
        """Brokers before Kafka 2.8 give every topic the same one."""
        with self.asked() as admin:
            found = admin.describe_topics(TopicCollection(list(topics)), request_timeout=patience)
            return {name: str(topic.result().topic_id) for name, topic in found.items()}


def create_topics(settings: Settings, names: Iterable[str] | None = None, passing: bool = False) -> Settings:
    """Create those that are missing. Existing topics stay as they are.

    Unless the settings name their sources, one input topic is enough if the others are not allowed.
    The result names those to read.
    """
    admin, existing = connect_admin(settings)
    missing = [
        name for name in names or [*settings.input_topics, *settings.output_topics] if name not in existing
    ]
    # A run's own topics hold post text, and a dead letter is of use only while its record lasts.
    brief = {name for name in missing if passing or name == settings.dead_letters_topic}
    retention = {"retention.ms": str(settings.dead_letter_hours * 3_600_000)}
    rolling = retention | {"segment.ms": str(SEGMENT_MS)}
    refused = _create(admin, settings, {name: rolling if name in brief else {} for name in missing})
    for name in [name for name, error in refused.items() if name in brief and error.code() in REFUSED_CONFIG]:
        cause = refused.pop(name).str()
        refused |= _create(admin, settings, {name: retention})
        if name not in refused:
            log.warning(
                "the broker refused segment.ms, so records stay until the topic's own segments roll",
                extra=fields(topic=name, cause=cause),
            )
    sources = [source for topic, source in settings.input_topics.items() if topic not in refused]
    for name, error in refused.items():
        needed = names or passing or settings.sources or not sources or name not in settings.input_topics
        if needed or error.code() not in NOT_ALLOWED:
            raise BrokerError(f"could not create the topic {name}: {error.str()}")
        log.warning("going on without an input topic", extra=fields(topic=name, cause=error.str()))
    deadline = time.monotonic() + PATIENCE
    while (created := {*missing} - {*refused}) and time.monotonic() < deadline:
        if created <= admin.list_topics(timeout=PATIENCE).topics.keys():
            break
        time.sleep(0.1)
    return settings.but(sources=sources) if refused else settings


def _create(
    admin: AdminClient, settings: Settings, configs: dict[str, dict[str, str]]
) -> dict[str, KafkaError]:
    """Returns the refusals."""
    topics = [
        NewTopic(name, settings.partitions, settings.replication or -1, config=config)
        for name, config in configs.items()
    ]
    refused = {}
    for name, created in admin.create_topics(topics, request_timeout=PATIENCE * 2).items() if topics else ():
        try:
            created.result()
        except KafkaException as failure:
            error = failure.args[0]
            if error.code() in (KafkaError._TIMED_OUT, KafkaError._TRANSPORT, KafkaError.REQUEST_TIMED_OUT):
                raise BrokerAwayError(f"could not create the topic {name}: {error.str()}") from None
            if error.code() != KafkaError.TOPIC_ALREADY_EXISTS:
                refused[name] = error
    return refused


@contextmanager
def own_topics(settings: Settings) -> Iterator[Settings]:
    """Topics and a group for one run, deleted afterwards."""
    own = settings.with_own_topics(f"jurystream-run-{uuid.uuid4().hex[:10]}")
    create_topics(own, passing=True)
    try:
        yield own
    finally:
        admin, _ = connect_admin(own)
        deletions = admin.delete_topics([*own.input_topics, *own.output_topics])
        for deletion in [*deletions.values(), *admin.delete_consumer_groups([own.group]).values()]:
            deletion.exception()


def _partitions(consumer: Consumer, topics: Iterable[str]) -> list[TopicPartition]:
    return [
        TopicPartition(topic, partition, OFFSET_BEGINNING)
        for topic in topics
        for partition in consumer.list_topics(topic, PATIENCE).topics[topic].partitions
    ]


@contextmanager
def reader(settings: Settings, topics: Iterable[str], from_start: bool) -> Iterator[Consumer]:
    """A consumer of all partitions that joins no group and commits nothing."""
    config = READING | {"group.id": f"{settings.group}-reader", "fetch.wait.max.ms": 100}
    with closing(Consumer(client_config(settings) | config)) as consumer:
        partitions = _partitions(consumer, topics)
        if not from_start:
            for partition in partitions:
                partition.offset = consumer.get_watermark_offsets(partition, PATIENCE)[1]
        consumer.assign(partitions)
        yield consumer


def read_to_end(settings: Settings, topics: Iterable[str]) -> Iterator[Message]:
    """Every committed record that the topics hold."""
    config = READING | {"group.id": f"{settings.group}-reader", "enable.partition.eof": True}
    with closing(Consumer(client_config(settings) | config)) as consumer:
        consumer.assign(partitions := _partitions(consumer, topics))
        unfinished = {(partition.topic, partition.partition) for partition in partitions}
        while unfinished:
            if (message := consumer.poll(PATIENCE * 2)) is None:
                raise BrokerAwayError(f"Kafka at {settings.kafka} stopped answering")
            if not (error := message.error()):
                yield message
            elif error.code() == KafkaError._PARTITION_EOF:
                unfinished.discard((message.topic(), message.partition()))
            else:
                raise BrokerError(f"reading {message.topic()}: {error.str()}")


class Sender:
    """Produces records, and fails loudly unless the broker acknowledges every one."""

    def __init__(self, settings: Settings, **overrides: Any) -> None:
        limits = {"message.timeout.ms": 60_000, "queue.buffering.max.kbytes": 32_000}
        self.producer = new_producer(settings, **limits | overrides)
        self.acknowledged = 0
        self.failures: list[str] = []

    def send(self, topic: str, key: bytes | None, value: bytes | None, **placing: Any) -> None:
        while not self.failures:
            try:
                self.producer.produce(topic, value, key, on_delivery=self._delivered, **placing)
                self.producer.poll(0)
                return
            except BufferError:
                self.producer.poll(0.1)
        self.flush()

    def _delivered(self, error: KafkaError | None, message: Message) -> None:
        if error:
            self.failures.append(
                f"the record with the key {message.key()!r} on {message.topic()}: {error.str()}"
            )
        else:
            self.acknowledged += 1

    def flush(self) -> None:
        while self.producer.flush(0.2):  # in short steps, so that Ctrl-C gets through
            pass
        if self.failures:
            raise BrokerError(
                f"Kafka took {self.acknowledged} records and refused {len(self.failures)}, "
                f"first {self.failures[0]}"
            )
