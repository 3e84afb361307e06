"""The lag, through a client of its own, which a stuck consumer cannot fool."""

import asyncio
from collections.abc import Collection

from confluent_kafka import IsolationLevel, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec
from faust.types import TP

from jurystream.settings import Settings
from jurystream.stream.clients import BrokerAwayError, client_config
from jurystream.stream.ledger import Ledger

PATIENCE = 5  # seconds


class Lag:
    def __init__(self, settings: Settings, ledger: Ledger) -> None:
        self.settings, self.ledger = settings, ledger
        self.by_partition: dict[TP, int] = {}  # empty while it cannot be known
        self.outage: str | None = None
        self._admin: AdminClient | None = None

    async def measure(self) -> None:
        try:
            ends = await asyncio.to_thread(self._ends, list(self.ledger.pages))
        except (KafkaException, BrokerAwayError) as error:
            cause = error.args[0].str() if isinstance(error, KafkaException) else error
            self.by_partition, self.outage = {}, f"Kafka does not answer: {cause}"
        else:
            offsets = self.ledger.offsets()
            self.by_partition = {tp: max(0, end - offsets[tp]) for tp, end in ends.items() if tp in offsets}
            self.outage = None

    def _ends(self, partitions: Collection[TP]) -> dict[TP, int]:
        # A client that has failed is not used again: it would keep to the leaders that it knew.
        admin, self._admin = self._admin or AdminClient(client_config(self.settings)), None
        admin.poll(0)
        admin.list_topics(next(iter(self.settings.input_topics)), PATIENCE)
        ends = {}
        if latest := {TopicPartition(*partition): OffsetSpec.latest() for partition in partitions}:
            asked = admin.list_offsets(
                latest, isolation_level=IsolationLevel.READ_COMMITTED, request_timeout=PATIENCE
            )
            ends = {TP(tp.topic, tp.partition): end.result().offset for tp, end in asked.items()}
        self._admin = admin
        return ends
