"""A look at a few of a topic's records, on any partition, which leaves the group's position as it is."""

from itertools import islice

from aiokafka import errors
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.structs import TopicPartition

from jurystream.events.keying import WINDOW
from jurystream.stream.batches import Batches, Fetched, Records
from jurystream.stream.member import FETCH_BYTES, Member

MOST_PARTITIONS = 32
READ_COMMITTED = 1


class Sample:
    """Through the member's own connection, and our reader of batches, so that no record can swell it."""

    def __init__(self, member: Member) -> None:
        self.member = member

    async def places(self, topic: str) -> list[tuple[TopicPartition, int]]:
        """Where the newest records begin, and then the oldest: the newest may all be deletions."""
        return await self.member.run(self._places(topic))

    async def records(self, partition: TopicPartition, offset: int) -> list[Fetched]:
        return await self.member.run(self._records(partition, offset))

    async def _places(self, topic: str) -> list[tuple[TopicPartition, int]]:
        consumer = self.member._consumer
        partitions = [TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic) or ()]
        starts, ends = await consumer.beginning_offsets(partitions), await consumer.end_offsets(partitions)
        filled = [tp for tp in partitions if starts[tp] < ends[tp]][:MOST_PARTITIONS]
        newest = [(tp, max(starts[tp], ends[tp] - WINDOW)) for tp in filled]
        return list(dict.fromkeys(newest + [(tp, starts[tp]) for tp in filled]))

    async def _records(self, partition: TopicPartition, offset: int) -> list[Fetched]:
        client = self.member._consumer._client
        if (leader := client.cluster.leader_for_partition(partition)) is None:  # it was deleted
            return []
        wanted = [(partition.topic, [(partition.partition, offset, FETCH_BYTES)])]
        if leader < 0:
            raise errors.LeaderNotAvailableError
        response = await client.send(leader, FetchRequest(0, 0, FETCH_BYTES, READ_COMMITTED, wanted))
        [(_, [(_, code, *_, data)])] = response.topics
        if (error := errors.for_code(code)) is errors.OffsetOutOfRangeError:
            return []
        if code:
            raise error
        records, size = [], 0
        # An aborted post was keyed like any other, so the list of those is not needed.
        for record in islice(Records(partition, Batches(data), [], offset, None, None, True, 1), WINDOW):
            records.append(record)
            if (size := size + record.size) > FETCH_BYTES:
                break
        return records
