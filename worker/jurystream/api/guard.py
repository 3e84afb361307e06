"""The Moderator for callers who wait: it answers, or refuses at once."""

import asyncio
import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from jurystream.api.refusal import RefusedError
from jurystream.backends.pace import LIVE
from jurystream.backends.triton import Triton, TritonError
from jurystream.logs import fields
from jurystream.messages import Post, Source, Verdict
from jurystream.model.readout import in_chunks
from jurystream.moderation.metrics import MODEL_UP, count_verdicts
from jurystream.moderation.moderator import Moderator
from jurystream.settings import Settings

COMMENT = 500  # characters. A longer post counts as several comments
MOST_LIVE = 16  # comments in a request that still goes ahead of others
BULK_ROOM = 16  # times the capacity, for all the larger requests together
SLICE = 8000  # characters prepared in one go, during which no other request is heard
PULSE = 5  # seconds between probes, which also tell the models that live requests are about

log = logging.getLogger(__name__)


class GuardedModerator:
    def __init__(self, moderator: Moderator, triton: Triton, settings: Settings) -> None:
        self.moderator, self.triton, self.timeout = moderator, triton, settings.api_timeout
        self.outage: str | None = "starting"
        # Short passes cost a backlog much, so an API that nobody was set up to call asks for none.
        self.in_use = bool(settings.api_keys or settings.coral_secrets)
        self.room = {True: settings.api_capacity, False: BULK_ROOM * settings.api_capacity}  # by being live
        self.load = {True: 0, False: 0}
        self._deadlines: set[asyncio.Timeout] = set()
        self._doubt = asyncio.Event()

    async def judge(
        self, posts: Sequence[Post], source: Source = "forum", bulk: bool = False
    ) -> list[Verdict]:
        """Small requests are live. Large ones queue with the posts from Kafka, in a room of their own."""
        size = sum(len(post.text) // COMMENT + 1 for post in posts)
        live = size <= MOST_LIVE and not bulk
        verdicts: list[Verdict] = []
        try:
            async with asyncio.timeout(self.timeout if live else None) as deadline:
                with self._admitted(size, live, deadline):
                    for some in in_chunks(posts, lambda: SLICE, 64, lambda post: len(post.text)):
                        verdicts += await self.moderator.judge_entries([(post, source) for post in some])
                        await asyncio.sleep(0)  # a slice that needs no model has let nobody else in
        except (TritonError, TimeoutError) as error:
            self._doubt.set()
            cause = str(error) or self.outage or f"no verdict within {self.timeout:g} s"
            raise RefusedError(503, cause) from None
        return verdicts

    async def verdicts(self, posts: Sequence[Post], source: Source = "forum") -> list[Verdict]:
        """As `judge`, and counted in the metrics."""
        count_verdicts(verdicts := await self.judge(posts, source))
        return verdicts

    @contextmanager
    def _admitted(self, size: int, live: bool, deadline: asyncio.Timeout) -> Iterator[None]:
        if self.outage:
            raise RefusedError(503, self.outage)
        if self.load[live] and self.load[live] + size > self.room[live]:
            raise RefusedError(429, "too many comments are under way")
        self.in_use |= live
        self.load[live] += size
        self._deadlines.add(deadline)
        before = LIVE.set(live)
        try:
            yield
        finally:
            LIVE.reset(before)
            self._deadlines.remove(deadline)
            self.load[live] -= size

    async def watch(self) -> None:
        """Keep `outage` true to the facts. Only a Triton that can never serve our bundles ends this."""
        checked = False
        while True:
            LIVE.set(self.in_use)
            self._doubt.clear()
            try:
                if not checked:
                    await self.triton.check(self.moderator.bundles)
                    checked = True
                faults = [await self._fault(model) for model in self.moderator.models]
            except TritonError as error:
                faults = [str(error)]
            self._declare(next(filter(None, faults), None))
            await asyncio.sleep(1)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._doubt.wait(), 0 if self.outage else PULSE - 1)

    async def _fault(self, model: str) -> str | None:
        fault, asked = None, time.monotonic()
        try:
            async with asyncio.timeout(self.timeout):
                await self.triton.probe([model])
        except TritonError as error:
            fault = str(error)
        except TimeoutError:  # no fault if the probe only queued behind others that got answers
            if self.triton.answered.get(model, 0) < asked:
                fault = f"the model {model} does not answer"
        MODEL_UP.labels(model).set(not fault)
        if fault and not self.outage:
            self._declare(fault)
        return fault

    def _declare(self, outage: str | None) -> None:
        if outage and outage != self.outage:
            log.warning("waiting for Triton", extra=fields(cause=outage))
        elif self.outage and not outage:
            log.info("ready")
        self.outage = outage
        for deadline in self._deadlines if outage else ():
            if not deadline.expired():
                deadline.reschedule(0)
