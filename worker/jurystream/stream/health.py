"""Liveness, readiness and metrics over HTTP."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial

from aiohttp import web
from confluent_kafka import IsolationLevel, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec
from faust import App
from faust.types import TP
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from jurystream.backends.triton import TritonError
from jurystream.errors import JurystreamError
from jurystream.logs import fields
from jurystream.settings import HEALTH_PORT, Settings
from jurystream.stream import metrics
from jurystream.stream.agent import Agent
from jurystream.stream.consumer import LedgerConsumer

COMMITTED = IsolationLevel.READ_COMMITTED
STALLED_AFTER = 60  # seconds
FRESH = 2  # seconds for which a model's answer vouches for it

log = logging.getLogger(__name__)


class Health:
    """Live means that a restart would not help. Ready means that a post would be answered now."""

    def __init__(self) -> None:
        self.running: tuple[App, Agent] | None = None
        self.waiting = "starting"
        self.broker_away = False
        self.lags: dict[TP, int] = {}
        self._busy = time.monotonic()
        self._probe: asyncio.Task[str | None] | None = None

    def stall(self) -> str | None:
        """Work is waiting, in the ledger or at the broker, and the agent does nothing about it."""
        if not self.running:
            return None
        app, agent = self.running
        owed = agent.ledger.records or app.rebalancing or any(self.lags.values())
        if (
            agent.tasks
            or not owed
            or self.broker_away
            or agent.decoder.outage
            or agent.last_batch > self._busy
        ):
            self._busy = time.monotonic()
        idle = time.monotonic() - self._busy
        return f"the agent has stalled: no batch for {idle:.0f} s" if idle > STALLED_AFTER else None

    async def watch(self, consumer: LedgerConsumer, admin: AdminClient) -> None:
        """Follow the lag through a client of our own, which a stuck consumer cannot fool. Ends on a stall."""
        while not (stall := self.stall()):
            partitions = {
                TopicPartition(*partition): OffsetSpec.latest() for partition in consumer.oldest_unanswered()
            }
            try:
                await asyncio.wrap_future(admin.describe_cluster(request_timeout=5))
                asked = (
                    admin.list_offsets(partitions, isolation_level=COMMITTED, request_timeout=5)
                    if partitions
                    else {}
                )
                ends = {
                    TP(tp.topic, tp.partition): (await asyncio.wrap_future(end)).offset
                    for tp, end in asked.items()
                }
            except KafkaException:
                self.broker_away = True
            else:
                self.broker_away = False
                self.lags = {
                    tp: max(0, ends.get(tp, 0) - at) for tp, at in consumer.oldest_unanswered().items()
                }
            admin.poll(0)
            await asyncio.sleep(2)
        raise JurystreamError(stall)

    async def not_live(self) -> str | None:
        return self.stall()

    async def not_ready(self) -> str | None:
        if not self.running:
            return self.waiting
        app, agent = self.running
        if self.broker_away:
            return "Kafka does not answer"
        if app.rebalancing or not app.rebalancing_count:
            return "joining the consumer group"
        if problem := self.stall() or agent.decoder.outage or agent.judge.outage or agent.publisher.refusal:
            return problem
        if not self._probe or self._probe.done():
            self._probe = asyncio.create_task(self._ask_models(agent))
        # A probe that queues behind posts is no fault, as long as those get answers.
        with suppress(TimeoutError):
            return await asyncio.wait_for(asyncio.shield(self._probe), 2)
        silence = time.monotonic() - max(agent.judge.triton.answered.values(), default=0)
        return None if agent.tasks and silence < STALLED_AFTER else "Triton does not answer"

    async def _ask_models(self, agent: Agent) -> str | None:
        triton, since = agent.judge.triton, time.monotonic() - FRESH
        try:
            await triton.probe(
                [model for model in agent.judge.models if triton.answered.get(model, 0) < since]
            )
        except TritonError as error:
            return str(error)
        return None

    async def _metrics(self, _: web.Request) -> web.Response:
        metrics.LAG.clear()
        if self.running:
            metrics.OWED.set(self.running[1].ledger.records)
            for (topic, partition), lag in self.lags.items():
                metrics.LAG.labels(topic, partition).set(lag)
        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    @asynccontextmanager
    async def served(self, settings: Settings) -> AsyncIterator[None]:
        async def report(check: Callable[[], Awaitable[str | None]], _: web.Request) -> web.Response:
            problem = await check()
            return web.Response(status=503 if problem else 200, text=f"{problem or 'ok'}\n")

        site = web.Application()
        site.router.add_get("/live", partial(report, self.not_live))
        site.router.add_get("/ready", partial(report, self.not_ready))
        site.router.add_get("/metrics", self._metrics)
        runner = web.AppRunner(site, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        try:
            for port in [HEALTH_PORT, 0] if settings.health_port is None else [settings.health_port]:
                with suppress(OSError):
                    await web.TCPSite(runner, settings.host, port).start()
                    break
            else:
                raise JurystreamError(f"cannot listen on {settings.host}:{port}: change health_port")
            log.info(
                "serving /live, /ready and /metrics",
                extra=fields(host=settings.host, port=runner.addresses[0][1]),
            )
            yield
        finally:
            await runner.cleanup()
