"""Tell an outage from a post that breaks the model: wait out the first, and isolate the second."""

import asyncio
import logging
from collections.abc import Sequence
from itertools import count

from jurystream.backends.triton import LONG_TEXT, Triton, TritonError
from jurystream.logs import fields
from jurystream.messages import Verdict
from jurystream.moderation.moderator import Entry, Moderator

STRIKES = 3
MOST_REPLICAS = 8
CONTROL = "one two three\n"

log = logging.getLogger(__name__)


class PatientJudge:
    def __init__(self, judge: Moderator, triton: Triton, models: Sequence[str]) -> None:
        self.judge, self.triton, self.models = judge, triton, models
        self.outage: str | None = None
        # One batch at a time is taken apart, and no other starts meanwhile, so that blame falls right.
        self._inquiry = asyncio.Lock()

    async def __call__(self, entries: Sequence[Entry]) -> Sequence[Verdict | str]:
        """For each post its verdict, or the cause for its dead letter."""
        async with self._inquiry:
            pass
        try:
            return await self.judge.judge_entries(entries)
        except Exception as error:
            log.warning("a batch failed", extra=fields(posts=len(entries), cause=_cause(error)))
        async with self._inquiry:
            return await self._inquire(entries)

    async def _inquire(self, entries: Sequence[Entry]) -> Sequence[Verdict | str]:
        """Halve a batch until one post fails by itself, again and again, on models that answer all else."""
        size = min(len(entries[0][0].text), LONG_TEXT) if len(entries) == 1 else 0
        control = CONTROL * (size // len(CONTROL) + 1)
        for attempt in count(1):
            await self._until_healthy(control)
            try:
                return await self.judge.judge_entries(entries)
            except Exception as error:
                cause = _cause(error)
                log.debug("posts failed a healthy model", exc_info=True, extra=fields(posts=len(entries)))
            if len(entries) > 1:
                break
            if attempt >= STRIKES and await self._sound(control):
                return [f"scoring failed on this post {attempt} times: {cause}"]
        half = len(entries) // 2
        return [*await self._inquire(entries[:half]), *await self._inquire(entries[half:])]

    async def _sound(self, control: str) -> bool:
        """Whether every replica takes a harmless text of the post's size. Requests go round them in turn."""
        await self._until_healthy(control)
        try:
            for _ in range(MOST_REPLICAS):
                await self.triton.probe(self.models, control)
        except TritonError:
            return False
        return True

    async def _until_healthy(self, control: str) -> None:
        while True:
            try:
                await self.triton.probe(self.models, control)
            except TritonError as error:
                if not self.outage:
                    log.warning("waiting for Triton", extra=fields(cause=str(error)))
                self.outage = str(error)
                await asyncio.sleep(1)
            else:
                if self.outage:
                    log.info("Triton is back")
                self.outage = None
                return


def _cause(error: Exception) -> str:
    return str(error)[:300] if isinstance(error, TritonError) else type(error).__name__
