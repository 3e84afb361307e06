"""The Faust app, with a consumer that fetches and commits by our ledger.

Faust's own bookkeeping acknowledges records that it skips, and misplaces gaps in the offsets. It also reads
aborted records, and buffers without regard to size. The private names here are why Faust's version is pinned.
"""

import asyncio
import ssl
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import faust
from faust.app.base import BootStrategy
from faust.auth import OAuthCredentials
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, Message
from faust.types.tuples import ConsumerMessage

from jurystream.settings import Settings
from jurystream.stream import metrics
from jurystream.stream.clients import BrokerAwayError
from jurystream.stream.ledger import MOST_RECORDS, Ledger, Run
from jurystream.stream.member import Expired, Member
from jurystream.stream.oauth import Tokens
from jurystream.stream.ownership import Ownership
from jurystream.stream.sample import Sample

# A worker that waits out an outage must not leave its group, which it would never rejoin. Its own
# watchdog notices a stall instead.
NEVER = 100 * 365 * 86_400


class Delivery(ConsumerMessage):
    """A whole fetch as one of Faust's messages. An event for each record would cost too much."""

    def __init__(self, runs: Sequence[Run], generation: int) -> None:
        first = runs[0].records[0]
        super().__init__(
            first.topic, first.partition, first.offset, first.timestamp, 0, None, None, b"", None
        )
        self.runs, self.generation_id = runs, generation


class LedgerConsumer(driver.Consumer):
    _thread: Member

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.settings: Settings = cast(LedgerTransport, self.transport).settings
        self.ledger = Ledger()
        self.ownership = Ownership(self.settings, self._thread, self.ledger)
        self.sample = Sample(self._thread)

    def _new_consumer_thread(self) -> Member:
        return Member(self, loop=self.loop, beacon=self.beacon)

    async def getmany(self, timeout: float) -> AsyncIterator[tuple[TP, Message]]:  # type: ignore[override]  # noqa: ASYNC109
        tenure = self.ownership.tenure
        if self.app.rebalancing or not tenure:
            await asyncio.sleep(0.05)
            return
        if not await self.ownership.begin():
            await asyncio.sleep(0.5)
            return
        topics = [topic for topic in self.settings.input_topics if self.ledger.has_room(topic)]
        seconds = timeout if len(topics) == len(self.settings.input_topics) else 0.05
        try:
            runs = await self._thread.run(self._thread.fetch(topics, seconds), patience=None)
        except BrokerAwayError:
            await asyncio.sleep(0.5)
            return
        if tenure is self.ownership.tenure:
            await self.ownership.check_topics(at_once=any(run.end < run.start for run in runs))
        if tenure is not self.ownership.tenure:
            return
        runs = list(map(self.ledger.fetched, runs))
        for run in runs:
            if run.records and isinstance(gap := run.records[0], Expired):
                metrics.EXPIRED.labels(self.settings.input_topics[gap.topic]).inc(gap.count)
        if runs := [run for run in runs if run.records]:
            delivery = Delivery(runs, tenure.generation)
            self._read_offset[delivery.tp] = (
                None  # or Faust drops all below it, even after a log was cut back
            )
            yield delivery.tp, delivery

    async def on_partitions_revoked(self, revoked: set[TP]) -> None:
        await self.ownership.give_up()
        await super().on_partitions_revoked(revoked)

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        self.ownership.assigned(generation_id, set(assigned))
        await super().on_partitions_assigned(assigned, generation_id)

    async def perform_seek(self) -> None:
        """Claiming the partitions does that."""

    async def commit(self, topics: Any = None, start_new_transaction: bool = True) -> bool:
        """Faust calls this every second."""
        with suppress(BrokerAwayError):
            await self._thread.run(self._thread.check())
        await self.ownership.commit()
        return True

    async def leave_group(self) -> None:
        """So that the others take over at once, and not after the session timeout."""
        self.stop_flow()
        await self._thread.run(self._thread._consumer._coordinator.close())

    def ack(self, message: Message) -> bool:
        self._unacked_messages.discard(message)
        return True

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust's guess at a stall raises false alarms during any outage."""


class LedgerTransport(driver.Transport):
    Consumer = LedgerConsumer
    settings: Settings


class WithoutProducer(BootStrategy):
    enable_kafka_producer = False


class ReadingApp(faust.App):
    BootStrategy = WithoutProducer


def _credentials(settings: Settings) -> Any:
    context = None
    if settings.kafka_protocol.endswith("SSL"):
        context = ssl.create_default_context(cafile=settings.kafka_ca_file)
        if settings.kafka_cert_file:
            context.load_cert_chain(settings.kafka_cert_file, settings.kafka_key_file)
    if settings.kafka_token_url:
        return OAuthCredentials(oauth_cb=Tokens.of(settings), ssl_context=context)
    if settings.kafka_password:  # the context must go in here, or SASL runs in plain text
        return faust.SASLCredentials(
            username=settings.kafka_username,
            password=settings.kafka_password.get_secret_value(),
            mechanism=settings.kafka_mechanism,
            ssl_context=context,
        )
    return faust.SSLCredentials(context) if context else None


def new_app(settings: Settings, scratch: Path) -> faust.App:
    app = ReadingApp(
        settings.group,
        broker=[f"kafka://{server}" for server in str(settings.kafka).split(",")],
        broker_credentials=_credentials(settings),
        broker_client_id="jurystream",
        broker_commit_interval=1.0,
        broker_commit_every=None,
        broker_max_poll_interval=NEVER,
        broker_session_timeout=settings.session_timeout,
        broker_heartbeat_interval=min(1.0, settings.session_timeout / 4),
        broker_rebalance_timeout=max(30.0, settings.session_timeout),
        broker_request_timeout=max(40.0, settings.session_timeout + 10),
        consumer_auto_offset_reset="none",  # offsets that are gone must not be passed over in silence
        consumer_max_fetch_size=262_144,
        consumer_metadata_max_age_ms=3000,  # how soon new partitions are noticed
        datadir=scratch,
        key_serializer="raw",
        value_serializer="raw",
        stream_buffer_maxsize=MOST_RECORDS,
        stream_recovery_delay=0,
        stream_wait_empty=False,
        table_standby_replicas=0,
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
    )
    transport = LedgerTransport(app.conf.broker_consumer, app, loop=asyncio.get_running_loop())
    transport.settings = settings
    app.transport = transport
    return app
