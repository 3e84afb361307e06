"""Tell an outage from a post that breaks the model: wait out the first, and isolate the second."""

import asyncio
import logging
from collections.abc import Sequence

from jurystream.judge import Entry, Judge
from jurystream.logs import fields
from jurystream.messages import Verdict
from jurystream.triton import ModelError, Triton, TritonError

STRIKES = 3

log = logging.getLogger(__name__)


class PatientJudge:
    def __init__(self, judge: Judge, triton: Triton, models: Sequence[str]) -> None:
        self.judge, self.triton, self.models = judge, triton, models
        self.outage: str | None = None
        # One batch at a time is taken apart, and no other starts meanwhile, so that blame falls right.
        self._inquiry = asyncio.Lock()

    async def __call__(self, entries: Sequence[Entry]) -> Sequence[Verdict | str]:
        """For each post its verdict, or the cause for its dead letter."""
        async with self._inquiry:
            pass
        try:
            return await self.judge(entries)
        except Exception as error:
            log.warning("a batch failed", extra=fields(posts=len(entries), cause=_cause(error)))
        async with self._inquiry:
            return await self._inquire(entries)

    async def _inquire(self, entries: Sequence[Entry]) -> Sequence[Verdict | str]:
        """A failure counts against the posts only if the models answered a probe just before it."""
        strikes = 0
        while strikes < (STRIKES if len(entries) == 1 else 1):
            await self._until_healthy()
            try:
                return await self.judge(entries)
            except Exception as error:
                cause = _cause(error)
                if isinstance(error, ModelError) or not isinstance(error, TritonError):
                    strikes += 1
                    log.debug("posts failed a healthy model", exc_info=True, extra=fields(posts=len(entries)))
                else:
                    await asyncio.sleep(1)
        if len(entries) == 1:
            await self._until_healthy()
            return [f"scoring failed on this post {STRIKES} times: {cause}"]
        half = len(entries) // 2
        return [*await self._inquire(entries[:half]), *await self._inquire(entries[half:])]

    async def _until_healthy(self) -> None:
        while True:
            try:
                await self.triton.probe(self.models)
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
