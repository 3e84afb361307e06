"""The Faust app, with a consumer that commits by our ledger.

Faust's own bookkeeping acknowledges records that it skips, and misplaces gaps in the offsets. It also reads
aborted records, and buffers without regard to size. The private names here are why Faust's version is pinned.
"""

import asyncio
import ssl
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Any

import faust
from aiokafka import AIOKafkaConsumer, TopicPartition
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, Message

from jurystream.settings import Settings
from jurystream.stream.ledger import MOST_RECORDS, Ledger

FETCH_RECORDS = 64  # they are decompressed before the ledger can count their bytes
# A worker that waits out an outage must not leave its group, which it would never rejoin. Its own
# watchdog notices a stall instead.
NEVER = 100 * 365 * 86_400


class CommittedOnlyThread(driver.AIOKafkaConsumerThread):
    def _create_worker_consumer(self, transport: Any) -> AIOKafkaConsumer:
        consumer = super()._create_worker_consumer(transport)
        consumer._isolation_level = "read_committed"
        consumer._fetch_max_bytes = 8_000_000
        return consumer


class LedgerConsumer(driver.Consumer):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.ledger = Ledger()
        self.on_revoked: Callable[[], None] = lambda: None

    def _new_consumer_thread(self) -> CommittedOnlyThread:
        return CommittedOnlyThread(self, loop=self.loop, beacon=self.beacon)

    async def getmany(self, timeout: float) -> AsyncIterator[tuple[TP, Message]]:  # type: ignore[override]  # noqa: ASYNC109
        if self.ledger.full:
            await asyncio.sleep(0.02)
            return
        async for partition, message in super().getmany(timeout):
            self.ledger.fetched(message)
            self._read_offset[partition] = None  # or Faust drops all below it, even after a log was cut back
            yield partition, message

    async def wait_first(self, *awaited: Any, **limits: Any) -> Any:
        """Faust races each record's delivery against a pause, at great cost. Its queue never fills here."""
        if len(awaited) != 2:
            return await super().wait_first(*awaited, **limits)
        delivery, pause = awaited
        pause.close()
        return await delivery

    async def perform_seek(self) -> None:
        await super().perform_seek()
        # Faust discards what was fetched during a rebalance, and rewinds only partitions that have a commit.
        if fresh := [TopicPartition(*tp) for tp in self.assignment() if not self._committed_offset.get(tp)]:
            await self._thread.call_thread(self._thread._ensure_consumer().seek_to_beginning, *fresh)
        self.ledger.reset()

    async def on_partitions_revoked(self, revoked: set[TP]) -> None:
        self.ledger.reset()
        self.on_revoked()
        await super().on_partitions_revoked(revoked)

    def oldest_unanswered(self) -> dict[TP, int]:
        """For each of our partitions: the oldest record that is owed, or else where fetching stands."""
        consumer = self._thread._consumer
        subscription = consumer and consumer._subscription.subscription
        assignment = subscription and subscription.assignment
        states = {TP(*tp): assignment.state_value(tp) for tp in assignment.tps} if assignment else {}
        positions = {tp: state.position for tp, state in states.items() if state.has_valid_position}
        return positions | {tp: next(iter(page.owed)) for tp, page in self.ledger.pages.items() if page.owed}

    async def leave_group(self) -> None:
        """So that the others take over at once, and not after the session timeout."""
        self.stop_flow()
        await self._thread.call_thread(self._thread._ensure_consumer()._coordinator.close)

    def _filter_committable_offsets(self, tps: Any) -> dict[TP, int]:
        offsets = {partition: self.ledger.committable(partition) for partition in self.ledger.pages}
        return {
            tp: offset
            for tp, offset in offsets.items()
            if offset and offset != self._committed_offset.get(tp)
        }

    def ack(self, message: Message) -> bool:
        self._unacked_messages.discard(message)
        return True

    async def _add_gap(self, tp: TP, offset_from: int, offset_to: int) -> None:
        pass

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust's guess at a stall raises false alarms during any outage."""


class LedgerTransport(driver.Transport):
    Consumer = LedgerConsumer


def _credentials(settings: Settings) -> Any:
    context = None
    if settings.kafka_protocol.endswith("SSL"):
        context = ssl.create_default_context(cafile=settings.kafka_ca_file)
        if settings.kafka_cert_file:
            context.load_cert_chain(settings.kafka_cert_file, settings.kafka_key_file)
    if settings.kafka_password:  # the context must go in here, or SASL runs in plain text
        return faust.SASLCredentials(
            username=settings.kafka_username,
            password=settings.kafka_password.get_secret_value(),
            mechanism=settings.kafka_mechanism,
            ssl_context=context,
        )
    return faust.SSLCredentials(context) if context else None


def new_app(settings: Settings, scratch: Path) -> faust.App:
    app = faust.App(
        settings.group,
        broker=[f"kafka://{server}" for server in str(settings.kafka).split(",")],
        broker_credentials=_credentials(settings),
        broker_client_id="jurystream",
        broker_commit_interval=1.0,
        broker_commit_every=None,
        broker_max_poll_interval=NEVER,
        broker_max_poll_records=FETCH_RECORDS,
        broker_session_timeout=settings.session_timeout,
        broker_heartbeat_interval=min(1.0, settings.session_timeout / 4),
        broker_rebalance_timeout=max(30.0, settings.session_timeout),
        broker_request_timeout=max(40.0, settings.session_timeout + 10),
        consumer_auto_offset_reset="earliest",
        consumer_max_fetch_size=262_144,
        consumer_metadata_max_age_ms=60_000,
        datadir=scratch,
        key_serializer="raw",
        value_serializer="raw",
        stream_buffer_maxsize=MOST_RECORDS + FETCH_RECORDS,
        stream_recovery_delay=0,
        stream_wait_empty=False,
        table_standby_replicas=0,
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
    )
    app.transport = LedgerTransport(app.conf.broker_consumer, app, loop=asyncio.get_running_loop())
    return app
