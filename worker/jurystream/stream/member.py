"""This worker as a member of its group: aiokafka's consumer, on the thread that Faust gives it.

The private names here are why aiokafka's version is pinned.
"""

import asyncio
import logging
from collections.abc import Collection, Coroutine, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from aiokafka import AIOKafkaConsumer, errors
from aiokafka.consumer.fetcher import FetchError
from aiokafka.structs import OffsetAndMetadata, TopicPartition
from faust.transport.drivers.aiokafka import AIOKafkaConsumerThread
from faust.types import TP

from jurystream.logs import fields
from jurystream.stream import batches
from jurystream.stream.batches import Entry, Fetched
from jurystream.stream.clients import BrokerAwayError, BrokerError
from jurystream.stream.ledger import Run
from jurystream.stream.notes import Note

FETCH_RECORDS = 512  # from one topic, before the ledger counts them
FETCH_BYTES = 1_000_000
PATIENCE = 10  # seconds
PASSING = (
    errors.UnknownMemberIdError,
    errors.IllegalGenerationError,
    errors.RebalanceInProgressError,
    errors.KafkaTimeoutError,
    errors.IllegalStateError,
)

Result = TypeVar("Result")
log = logging.getLogger(__name__)


class Expired(Fetched):
    """Stands for a range of offsets that the broker deleted before they were read."""

    __slots__ = ("count",)
    count: int


class Member(AIOKafkaConsumerThread):
    _consumer: Any

    def _create_worker_consumer(self, transport: Any) -> AIOKafkaConsumer:
        batches.install()
        consumer = super()._create_worker_consumer(transport)
        consumer._isolation_level = "read_committed"
        consumer._fetch_max_bytes = 8_000_000
        # A fetch for idle partitions holds up the next one for those that have a backlog.
        consumer._fetch_max_wait_ms = 250
        return consumer

    async def run(self, work: Coroutine[Any, Any, Result], patience: float | None = PATIENCE) -> Result:
        """Run one of the coroutines below on the consumer's thread."""
        try:
            async with asyncio.timeout(patience):
                return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self.thread_loop))
        except TimeoutError:
            raise BrokerAwayError("Kafka does not answer") from None
        except errors.KafkaError as error:
            passing = error.retriable or isinstance(error, PASSING)
            raise (BrokerAwayError if passing else BrokerError)(f"Kafka: {error}") from None

    async def check(self) -> None:
        """aiokafka's coordinator holds back its errors, and does no more, until they are asked for."""
        if self._consumer and self._consumer._coordinator:  # not before it has connected
            self._consumer._coordinator.check_errors()

    async def committed(self, partitions: Collection[TP], topic_ids: Mapping[str, str]) -> dict[TP, Note]:
        """Each partition's committed offset with its note, or else its first offset."""
        asked = [TopicPartition(*partition) for partition in partitions]
        found = await self._consumer._coordinator.fetch_committed_offsets(asked)
        notes = {partition: Note.decode(*found.get(partition, (-1, ""))) for partition in asked}
        # A worker that has not yet seen its topic go can commit the old one's offsets to the new one.
        if fresh := [
            tp
            for tp, note in notes.items()
            if note.offset < 0 or note.topic_id not in (None, topic_ids[tp.topic])
        ]:
            for partition, start in (await self._consumer.beginning_offsets(fresh)).items():
                notes[partition] = Note(start, notes[partition].writer)
                if start:  # a new group, or one whose offsets have expired: the broker cannot tell which
                    log.warning(
                        "the group has no offset here, and earlier posts are gone, perhaps unread",
                        extra=fields(**partition._asdict(), first=0, last=start - 1),
                    )
        return {TP(*partition): note for partition, note in notes.items()}

    async def commit_in(self, generation: int, notes: Mapping[TP, Note], seek: bool) -> None:
        """One try, which the broker refuses unless the group is still in this generation.

        aiokafka's own commit would try again after a rebalance, under the new generation.
        """
        coordinator = self._consumer._coordinator
        noted = {TopicPartition(*tp): OffsetAndMetadata(n.offset, n.encode()) for tp, n in notes.items()}
        await coordinator.ensure_coordinator_known()
        if coordinator.generation == generation:
            try:
                await coordinator._do_commit_offsets(None, noted)
            except errors.OffsetMetadataTooLargeError:  # then a crash repeats more
                if not any(note.answered for note in notes.values()):
                    raise
                brief = {tp: note._replace(answered=()) for tp, note in notes.items()}
                await self.commit_in(generation, brief, seek=False)
        if coordinator.generation != generation:
            raise errors.IllegalGenerationError
        for partition, (offset, _) in noted.items() if seek else ():
            self._consumer.seek(partition, offset)

    async def fetch(self, topics: Collection[str], seconds: float) -> list[Run]:
        """Some of what has come for each of these topics. Waits for so long if there is nothing."""
        fetcher = self._consumer._fetcher
        if not any(partition.topic in topics for partition in fetcher._records):
            waiter = fetcher._create_fetch_waiter()
            await asyncio.wait([waiter], timeout=seconds)
            if not waiter.cancel():
                waiter.result()
        for partition, result in list(fetcher._records.items()):
            if isinstance(result, FetchError) and partition.topic in topics:
                return await self._recover(partition, result)
        return [run for topic in topics for run in self._take(topic)]

    def _take(self, topic: str) -> list[Run]:
        """One partition after the other, so that only one of a topic's batches is half unpacked."""
        runs, count, size = [], 0, 0
        for partition, result in list(self._consumer._fetcher._records.items()):
            if partition.topic != topic:
                continue
            if result.check_assignment(partition):
                records, source = [], result._partition_records
                start = source.next_fetch_offset
                while count < FETCH_RECORDS and size < FETCH_BYTES and (record := next(source, None)):
                    records.append(record)
                    count += 1
                    size += record.size
                result._update_position()
                runs.append(Run(TP(*partition), start, records, source.next_fetch_offset))
                if count >= FETCH_RECORDS or size >= FETCH_BYTES:
                    break
            self._fetch_more(partition)
        return runs

    def _fetch_more(self, partition: TopicPartition) -> None:
        fetcher = self._consumer._fetcher
        fetcher._records.pop(partition, None)
        fetcher._notify(fetcher._wait_consume_future)

    async def _recover(self, partition: TopicPartition, result: FetchError) -> list[Run]:
        """If the next offset is not in the log, go on from the log's start."""
        try:
            with suppress(errors.NoOffsetForPartitionError):  # from before our first seek
                result.check_raise()
            return []
        except errors.OffsetOutOfRangeError as error:
            wanted = error.args[0][partition]
            start = (await asyncio.wait_for(self._consumer.beginning_offsets([partition]), PATIENCE))[
                partition
            ]
        finally:
            self._fetch_more(partition)
        if partition not in self._consumer.assignment():
            return []
        self._consumer.seek(partition, start)
        ours, place = TP(*partition), {"topic": partition.topic, "partition": partition.partition}
        if start <= wanted:
            log.warning(
                "the log ends before our offset, and is read anew", extra=fields(**place, offset=wanted)
            )
            return [Run(ours, wanted, [], start)]
        fault = f"Kafka deleted offsets {wanted} to {start - 1} before they were read"
        log.error("posts expired unread", extra=fields(**place, first=wanted, last=start - 1))
        gap = Expired(ours, Entry(wanted, fault=fault))
        gap.count = start - wanted
        return [Run(ours, wanted, [gap], start)]
