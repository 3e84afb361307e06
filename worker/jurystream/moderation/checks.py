"""Whether Triton's models answer. Each is judged by itself: a reader's answers say nothing of the others."""

import asyncio
import math
import time
from collections.abc import Sequence
from weakref import WeakKeyDictionary

from jurystream.backends.replicas import Replica
from jurystream.backends.triton import Triton, TritonError
from jurystream.moderation.metrics import MODEL_UP

FRESH = 2  # seconds for which a model's answer vouches for it

Probe = tuple[asyncio.Task[str | None], float]  # with when it was sent


class ModelChecks:
    """A model is well if any replica has it answering. The others are asked last until they answer too."""

    def __init__(self, triton: Triton, models: Sequence[str], timeout: float) -> None:
        self.triton, self.models, self.timeout = triton, models, timeout
        self._probes: WeakKeyDictionary[Replica, dict[str, Probe]] = WeakKeyDictionary()

    async def problem(self, busy: bool) -> str | None:
        """While we are busy, a probe may be queueing behind our own posts, and gets longer."""
        problems = await asyncio.gather(*(self._anywhere(model, busy) for model in self.models))
        for model, problem in zip(self.models, problems, strict=True):
            MODEL_UP.labels(model).set(not problem)
        return next(filter(None, problems), None)

    async def _anywhere(self, model: str, busy: bool) -> str | None:
        problems = await asyncio.gather(
            *(self._check(each, model, busy) for each in self.triton.replicas.all())
        )
        return problems[0] if all(problems) else None

    async def _check(self, replica: Replica, model: str, busy: bool) -> str | None:
        if time.monotonic() - replica.answered.get(model, 0) < FRESH:
            return None
        probes = self._probes.setdefault(replica, {})
        if model not in probes or probes[model][0].done():
            probes[model] = asyncio.create_task(_probe(replica, model)), time.monotonic()
        probe, sent = probes[model]
        await asyncio.wait([probe], timeout=max(0, sent + FRESH - time.monotonic()))
        if probe.done():
            return probe.result()
        replica.resting[model] = math.inf  # until a request ends
        # A request that fails or times out takes the model's last answer off the record.
        silence = time.monotonic() - replica.answered.get(model, 0)
        return None if busy and silence < self.timeout else f"Triton's model {model} does not answer"


async def _probe(replica: Replica, model: str) -> str | None:
    try:
        await replica.request(model, "TEXT", [b"."])
    except TritonError as error:
        return str(error)
    return None
