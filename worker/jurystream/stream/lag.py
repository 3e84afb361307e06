"""The lag, through a client of its own, which a stuck consumer cannot fool."""

import asyncio
from collections.abc import Collection

from confluent_kafka import IsolationLevel, TopicPartition
from confluent_kafka.admin import OffsetSpec
from faust.types import TP

from jurystream.settings import Settings
from jurystream.stream.clients import BrokerAwayError, Cluster
from jurystream.stream.ledger import Ledger

PATIENCE = 5  # seconds


class Lag:
    def __init__(self, settings: Settings, ledger: Ledger) -> None:
        self.settings, self.ledger = settings, ledger
        self.by_partition: dict[TP, int] = {}  # empty while it cannot be known
        self.outage: str | None = None
        self._cluster = Cluster(settings)

    async def measure(self) -> None:
        try:
            ends = await asyncio.to_thread(self._ends, list(self.ledger.pages))
        except BrokerAwayError as error:
            self.by_partition, self.outage = {}, str(error)
        else:
            offsets = self.ledger.offsets()
            self.by_partition = {tp: max(0, end - offsets[tp]) for tp, end in ends.items() if tp in offsets}
            self.outage = None

    def _ends(self, partitions: Collection[TP]) -> dict[TP, int]:
        with self._cluster.asked() as admin:
            admin.list_topics(next(iter(self.settings.input_topics)), PATIENCE)
            if not (latest := {TopicPartition(*partition): OffsetSpec.latest() for partition in partitions}):
                return {}
            asked = admin.list_offsets(
                latest, isolation_level=IsolationLevel.READ_COMMITTED, request_timeout=PATIENCE
            )
            return {TP(tp.topic, tp.partition): end.result().offset for tp, end in asked.items()}
