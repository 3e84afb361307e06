"""Publishing that ends only when the broker has acknowledged every record."""

import asyncio
import logging
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, KafkaException, Message

from jurystream.logs import fields
from jurystream.settings import Settings
from jurystream.stream.clients import BrokerError, new_producer

log = logging.getLogger(__name__)


class Record(NamedTuple):
    topic: str
    key: bytes | None
    value: bytes | None
    origin: Any  # the input record
    headers: Sequence[tuple[str, bytes | None]] = ()


class Publisher:
    def __init__(self, settings: Settings) -> None:
        self.producer = new_producer(settings, **{"message.timeout.ms": 15_000})
        self.refusal: str | None = None  # why the last try failed, until one succeeds
        self._loop = asyncio.get_running_loop()
        self._open = True
        self._reports = threading.Thread(target=self._serve_reports, daemon=True)
        self._reports.start()

    def _serve_reports(self) -> None:
        while self._open:
            try:
                self.producer.poll(0.2)
            except KafkaException as error:  # the next produce call raises it too
                log.error("the producer failed", extra=fields(cause=error.args[0].str()))

    def close(self) -> None:
        self._open = False
        self._reports.join()
        self.recall()

    def recall(self) -> None:
        """Drop what has not left yet. Sent late, it could overwrite what a partition's new owner wrote."""
        self.producer.purge(in_flight=False, blocking=False)

    async def publish(self, records: Sequence[Record], owed: Callable[[Any], bool]) -> None:
        """Try until the broker has taken each record, or its origin is no longer ours to answer."""
        while refused := await self.attempt(records := [record for record in records if owed(record.origin)]):
            first = min(refused)
            if refused[first].code() != KafkaError._PURGE_QUEUE:
                await self.back_off(records[first].topic, refused[first])
            # Later records with the same key go again too, so that the last word stays the last.
            again: set[tuple[str, bytes | None]] = set()
            remaining = []
            for index, record in enumerate(records):
                if index in refused or record[:2] in again:
                    again.add(record[:2])
                    remaining.append(record)
            records = remaining

    async def back_off(self, topic: str, error: KafkaError) -> None:
        self.refusal = f"Kafka did not take a write to {topic}: {error.str()}"
        log.warning("a write failed, and will be tried again", extra=fields(topic=topic, cause=error.str()))
        await asyncio.sleep(1)

    async def attempt(self, records: Sequence[Record]) -> dict[int, KafkaError]:
        """One try. Returns the errors, by the record's position."""
        if not records:
            self.refusal = None
            return {}
        reported = asyncio.Event()
        outcomes: dict[int, KafkaError | None] = {}

        def report(index: int, error: KafkaError | None, _: Message | None = None) -> None:
            outcomes[index] = error
            if len(outcomes) == len(records):
                self._loop.call_soon_threadsafe(reported.set)

        for index, (topic, key, value, _, headers) in enumerate(records):
            try:
                self.producer.produce(
                    topic, value, key, headers=[*headers], on_delivery=partial(report, index)
                )
            except BufferError:
                report(index, KafkaError(KafkaError._QUEUE_FULL))
            except KafkaException as error:
                if error.args[0].fatal() or error.args[0].code() == KafkaError._FATAL:
                    raise BrokerError(f"the producer cannot go on: {error.args[0].str()}") from None
                report(index, error.args[0])
        await reported.wait()
        refused = {index: error for index, error in outcomes.items() if error}
        if not refused:
            self.refusal = None
        return refused
