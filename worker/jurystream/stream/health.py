"""Liveness, readiness and metrics over HTTP."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import NamedTuple, NoReturn

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from jurystream.errors import JurystreamError
from jurystream.logs import fields
from jurystream.moderation.checks import ModelChecks
from jurystream.settings import HEALTH_PORT, Settings
from jurystream.stream import metrics
from jurystream.stream.agent import Agent
from jurystream.stream.consumer import LedgerConsumer
from jurystream.stream.lag import Lag

STALLED_AFTER = 60  # seconds

log = logging.getLogger(__name__)


class Running(NamedTuple):
    consumer: LedgerConsumer
    agent: Agent
    lag: Lag
    models: ModelChecks

    @property
    def outage(self) -> str | None:
        """What keeps records from reaching a batch, through no fault of this worker."""
        return self.lag.outage or self.consumer.ownership.outage or self.agent.decoder.outage

    @property
    def joining(self) -> bool:
        return self.consumer.app.rebalancing or not self.consumer.ownership.settled


class Health:
    """Live means that a restart would not help. Ready means that a post would be answered now."""

    def __init__(self) -> None:
        self.running: Running | None = None
        self.waiting = "starting"
        self._busy = time.monotonic()

    def stall(self) -> str | None:
        """Work is waiting, in the ledger or at the broker, and the agent does nothing about it."""
        if not (running := self.running):
            self._busy = time.monotonic()
            return None
        agent = running.agent
        owed = agent.ledger.records.total() or running.joining or any(running.lag.by_partition.values())
        if agent.tasks or not owed or running.outage or agent.last_batch > self._busy:
            self._busy = time.monotonic()
        idle = time.monotonic() - self._busy
        return f"the agent has stalled: no batch for {idle:.0f} s" if idle > STALLED_AFTER else None

    async def watch(self, running: Running) -> NoReturn:
        """Keep the lag and the gauges true, whether or not anybody asks. Ends on a stall."""

        async def readiness() -> NoReturn:
            while True:
                await self.not_ready()
                await asyncio.sleep(running.models.timeout / 4)

        self._busy = time.monotonic()
        asking = asyncio.create_task(readiness())
        try:
            while not (stall := self.stall()):
                await running.lag.measure()
                await asyncio.sleep(1)
            raise JurystreamError(stall)
        finally:
            asking.cancel()

    async def not_live(self) -> str | None:
        return self.stall()

    async def not_ready(self) -> str | None:
        problem: str | None = self.waiting
        if running := self.running:
            agent = running.agent
            silent = await running.models.problem(busy=bool(agent.tasks))
            joining = "joining the consumer group" if running.joining else None
            problem = running.outage or joining or self.stall() or agent.judge.outage
            problem = problem or agent.publisher.refusal or silent
        metrics.READY.set(not problem)
        return problem

    async def _metrics(self, _: web.Request) -> web.Response:
        metrics.LAG.clear()
        if self.running:
            metrics.OWED.set(self.running.agent.ledger.records.total())
            for (topic, partition), lag in self.running.lag.by_partition.items():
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
