"""The worker process. On anything unexpected it ends, and leaves the restart to its supervisor."""

import asyncio
import gc
import logging
import signal
import tempfile
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import cast

from confluent_kafka.admin import AdminClient

from jurystream.backends.triton import Triton, TritonError
from jurystream.errors import JurystreamError
from jurystream.logs import fields
from jurystream.model.bundle import Bundle
from jurystream.moderation.moderator import Moderator
from jurystream.settings import Settings
from jurystream.stream.agent import Agent
from jurystream.stream.clients import BrokerAwayError, client_config, create_topics
from jurystream.stream.consumer import LedgerConsumer, new_app
from jurystream.stream.health import Health
from jurystream.stream.patience import PatientJudge
from jurystream.stream.publisher import Publisher

DRAIN = 6  # seconds for the batches under way, after SIGTERM
LEAVE = 4  # seconds for the last commit, and for leaving the group
YOUNG_OBJECTS = 50_000  # between collections: enough that a batch is gone before one has to walk it

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, settings: Settings, bundles: Sequence[Bundle]) -> None:
        self.settings, self.bundles = settings, bundles
        self.health = Health()
        self.failure: BaseException | None = None
        self.ended = asyncio.Event()

    def fail(self, error: BaseException) -> None:
        self.failure = self.failure or error
        self.ended.set()

    def _work_ended(self, work: asyncio.Task[None]) -> None:
        if not work.cancelled() and (error := work.exception()):
            self.fail(error)

    async def run(self, check_stack: Callable[[], None]) -> int:
        """Work until a signal or a failure. Returns the exit status."""
        for stop in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(stop, self.ended.set)
        async with AsyncExitStack() as held:
            work = asyncio.create_task(self._work(held, check_stack))
            work.add_done_callback(self._work_ended)
            await self.ended.wait()
            work.cancel()
            if self.failure:
                log.error("the worker failed", exc_info=self.failure)
            await self._wind_down()
        return 1 if self.failure else 0

    async def _work(self, held: AsyncExitStack, check_stack: Callable[[], None]) -> None:
        settings = self.settings
        await held.enter_async_context(self.health.served(settings))
        triton = await held.enter_async_context(Triton.connect(settings))
        judge = Moderator.on(triton, settings)
        await self._await("Triton", lambda: triton.check(self.bundles))
        await self._await("Kafka", lambda: asyncio.to_thread(create_topics, settings))

        publisher = Publisher(settings)
        held.callback(publisher.close)
        app = new_app(settings, Path(held.enter_context(tempfile.TemporaryDirectory(prefix="jurystream-"))))
        consumer = cast(LedgerConsumer, app.consumer)
        consumer.on_revoked = publisher.recall
        models = [model for bundle in self.bundles for model in bundle.models]
        agent = Agent(settings, consumer.ledger, PatientJudge(judge, triton, models), publisher, self.fail)
        app.agent(app.topic(*settings.input_topics, allow_empty=True), name="moderate")(agent.moderate)
        self.health.running = app, agent
        log.info("starting", extra=fields(models=judge.describe()))

        async def faust() -> None:
            await app.start()
            app.sensors.remove(app.monitor)  # nothing reads its counts
            gc.freeze()
            gc.set_threshold(YOUNG_OBJECTS)
            await app.wait_for_stopped()
            raise app.crash_reason or JurystreamError("Faust stopped")

        async def own_servers() -> None:
            """A Kafka or Triton that this command started has nobody else to restart it."""
            while True:
                check_stack()
                await asyncio.sleep(2)

        admin = AdminClient(client_config(settings))
        await asyncio.gather(faust(), own_servers(), self.health.watch(consumer, admin))

    async def _await(self, server: str, reach: Callable[[], Awaitable[None]]) -> None:
        """Wait for a server that is away. A refusal or a mismatch is an error at once."""
        while True:
            try:
                return await reach()
            except (TritonError, BrokerAwayError) as error:
                if self.health.waiting != str(error):
                    log.warning(f"waiting for {server}", extra=fields(cause=str(error)))
                self.health.waiting = str(error)
                await asyncio.sleep(1)

    async def _wind_down(self) -> None:
        if not self.health.running:
            return
        app, agent = self.health.running
        self.health.running, self.health.waiting = None, "stopping"
        agent.accepting = False
        if agent.tasks and not (self.failure or agent.judge.outage):
            await asyncio.wait(agent.tasks, timeout=DRAIN)
        for task in agent.tasks:
            task.cancel()

        async def leave() -> None:
            with suppress(Exception):  # what is not committed will be read again
                await app.consumer.commit()
                await cast(LedgerConsumer, app.consumer).leave_group()

        await asyncio.wait([asyncio.create_task(leave())], timeout=LEAVE)
        log.info("stopped")
