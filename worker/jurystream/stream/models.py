"""Whether Triton's models answer. Each is judged by itself: a screen's answers say nothing of the others."""

import asyncio
import time
from collections.abc import Sequence

from jurystream.backends.triton import Triton, TritonError
from jurystream.stream import metrics

FRESH = 2  # seconds for which a model's answer vouches for it


class ModelChecks:
    def __init__(self, triton: Triton, models: Sequence[str], timeout: float) -> None:
        self.triton, self.models, self.timeout = triton, models, timeout
        self._probes: dict[str, tuple[asyncio.Task[str | None], float]] = {}  # with when each was sent

    async def problem(self, busy: bool) -> str | None:
        """While we are busy, a probe may be queueing behind our own posts, and gets longer."""
        problems = await asyncio.gather(*(self._check(model, busy) for model in self.models))
        for model, problem in zip(self.models, problems, strict=True):
            metrics.MODEL_UP.labels(model).set(not problem)
        return next(filter(None, problems), None)

    async def _check(self, model: str, busy: bool) -> str | None:
        if time.monotonic() - self.triton.answered.get(model, 0) < FRESH:
            return None
        if model not in self._probes or self._probes[model][0].done():
            self._probes[model] = asyncio.create_task(self._probe(model)), time.monotonic()
        probe, sent = self._probes[model]
        await asyncio.wait([probe], timeout=max(0, sent + FRESH - time.monotonic()))
        if probe.done():
            return probe.result()
        # A request that fails or times out takes the model's last answer off the record.
        silence = time.monotonic() - self.triton.answered.get(model, 0)
        return None if busy and silence < self.timeout else f"Triton's model {model} does not answer"

    async def _probe(self, model: str) -> str | None:
        try:
            await self.triton.probe([model])
        except TritonError as error:
            return str(error)
        return None
