"""The worker process. On anything unexpected it ends, and leaves the restart to its supervisor."""

import asyncio
import gc
import logging
import signal
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from jurystream.backends.triton import Triton, TritonError
from jurystream.errors import JurystreamError
from jurystream.logs import fields
from jurystream.moderation.checks import ModelChecks
from jurystream.moderation.language import warm_up
from jurystream.settings import Settings
from jurystream.stream import metrics
from jurystream.stream.agent import Agent
from jurystream.stream.arrivals import Decoder
from jurystream.stream.clients import BrokerAwayError, BrokerError, connect_admin, create_topics
from jurystream.stream.consumer import LedgerConsumer, new_app
from jurystream.stream.health import Health, Running
from jurystream.stream.lag import Lag
from jurystream.stream.lanes import lanes
from jurystream.stream.publisher import Publisher
from jurystream.stream.retrying import RetryingModerator

DRAIN = 6  # seconds for the batches under way, after SIGTERM
LEAVE = 4  # seconds for the last commit, and for leaving the group
LOOK_AGAIN = 10  # seconds between looks for an input topic that was missing at start
YOUNG_OBJECTS = 50_000  # between collections: enough that a batch is gone before one has to walk it

Result = TypeVar("Result")
log = logging.getLogger(__name__)


class Worker:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.health = Health()
        self.failure: BaseException | None = None
        self.ended = asyncio.Event()

    def fail(self, error: BaseException) -> None:
        self.failure = self.failure or error
        self.ended.set()

    def _work_ended(self, work: asyncio.Task[Any]) -> None:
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
        judge = RetryingModerator(triton, settings)
        judge.moderator.log_terms()
        await self._await("Triton", lambda: triton.check(judge.moderator.bundles))
        settings = await self._await("Kafka", lambda: asyncio.to_thread(create_topics, self.settings))
        metrics.start_counting(settings.input_topics.values())
        warm_up()

        app = new_app(settings, Path(held.enter_context(tempfile.TemporaryDirectory(prefix="jurystream-"))))
        consumer = cast(LedgerConsumer, app.consumer)
        publisher = Publisher(consumer.ownership)
        publishing = asyncio.create_task(publisher.run())  # it outlasts this task, for the last batches
        publishing.add_done_callback(self._work_ended)
        held.callback(publishing.cancel)
        decoder = Decoder(settings, consumer.ownership.keyings, consumer.sample)
        slow = lanes(judge, judge.moderator.refereed, settings)
        agent = Agent(settings, consumer.ledger, decoder, judge, slow, publisher, self.fail)
        consumer.ownership.on_revoked = agent.drop_work
        app.agent(app.topic(*settings.input_topics, allow_empty=True), name="moderate")(agent.moderate)
        models = ModelChecks(triton, judge.moderator.models, settings.model_timeout)
        self.health.running = running = Running(consumer, agent, Lag(settings, consumer.ledger), models)
        log.info(
            "starting", extra=fields(topics=list(settings.input_topics), models=judge.moderator.describe())
        )

        async def faust() -> None:
            await app.start()
            gc.freeze()
            gc.set_threshold(YOUNG_OBJECTS)
            await app.wait_for_stopped()
            raise app.crash_reason or JurystreamError("Faust stopped")

        async def own_servers() -> None:
            """A Kafka or Triton that this command started has nobody else to restart it."""
            while True:
                await asyncio.to_thread(check_stack)
                await asyncio.sleep(2)

        skipped = self.settings.input_topics.keys() - settings.input_topics.keys()
        await asyncio.gather(faust(), own_servers(), self.health.watch(running), self._look_for(skipped))

    async def _look_for(self, skipped: set[str]) -> None:
        """The agent's topics are fixed at start, so one that appears later takes a restart."""
        while skipped:
            await asyncio.sleep(LOOK_AGAIN)
            with suppress(BrokerError):  # readiness reports an outage
                _, existing = await asyncio.to_thread(connect_admin, self.settings, patience=0)
                if found := skipped & existing:
                    raise JurystreamError(f"the input topic {min(found)} has appeared: restart to read it")

    async def _await(self, server: str, reach: Callable[[], Awaitable[Result]]) -> Result:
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
        consumer, agent, *_ = self.health.running
        self.health.running, self.health.waiting = None, "stopping"
        agent.accepting = False
        if agent.tasks and not (self.failure or agent.judge.outage):
            await asyncio.wait(agent.tasks, timeout=DRAIN)
        agent.drop_work()

        async def leave() -> None:
            with suppress(Exception):  # what is not committed will be read again
                await consumer.ownership.give_up()
                await consumer.leave_group()

        await asyncio.wait([asyncio.create_task(leave())], timeout=LEAVE)
        log.info("stopped")
