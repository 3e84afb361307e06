"""The client for Triton, over async gRPC."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager

import numpy as np
from tritonclient.grpc import InferResult
from tritonclient.utils import InferenceServerException

from jurystream.backends.replicas import Replica, Replicas, TritonError
from jurystream.errors import JurystreamError
from jurystream.model.bundle import Bundle
from jurystream.model.readout import MAX_BATCH, Readout, in_chunks
from jurystream.model.sight import MODEL, Sight
from jurystream.settings.judging import JudgingSettings

__all__ = ["LONG_TEXT", "Triton", "TritonError", "WrongTritonError"]

LONG_TEXT = 3000  # characters. A longer text usually takes several requests
LARGEST_REQUEST = 64_000  # characters
UNTRUSTED = re.compile("CERTIFICATE_VERIFY_FAILED|WRONG_VERSION_NUMBER|[Hh]ostname [Vv]erif|not in peer cert")


class WrongTritonError(JurystreamError):
    """It has other weights, or a certificate that we don't trust. Waiting would not help."""


class Triton:
    def __init__(self, replicas: Replicas) -> None:
        self.replicas = replicas

    @classmethod
    @asynccontextmanager
    async def connect(cls, settings: JudgingSettings) -> AsyncIterator["Triton"]:
        async with Replicas.followed(settings) as replicas:
            yield cls(replicas)

    async def check(self, bundles: Sequence[Bundle]) -> None:
        """Fail unless a replica has these bundles' very weights."""
        faults = await asyncio.gather(*(_unfit(replica, bundles) for replica in self.replicas.all()))
        if all(faults):
            raise max(filter(None, faults), key=lambda fault: isinstance(fault, WrongTritonError))

    async def probe(self, models: Iterable[str], text: str = ".") -> None:
        """Triton reports a dead model as ready. Only an inference proves health."""
        for model in models:
            await self._request(model, [text])

    async def infer(self, model: str, texts: Sequence[str]) -> Readout:
        # By length, so that each request needs little padding.
        order = sorted(range(len(texts)), key=lambda index: len(texts[index]))
        chunks = in_chunks([texts[index] for index in order], lambda: LARGEST_REQUEST, MAX_BATCH)
        parts = [part for chunk in chunks for part in (await self._request(model, chunk)).by_text(chunk)]
        return Readout.join([parts[index] for index in np.argsort(order).tolist()])

    async def look(self, picture: bytes) -> Sight:
        try:
            result = await self._on_any_replica(MODEL, "PICTURE", [picture])
        except TritonError as error:
            if f"'{MODEL}' is not found" not in str(error):
                raise
            return Sight(fault="not_read", cause="Triton runs with PICTURES=false, or is an earlier release")
        return Sight.decode(result.as_numpy("SIGHT")[0, 0])

    async def _request(self, model: str, texts: list[str]) -> Readout:
        result = await self._on_any_replica(model, "TEXT", [text.encode() for text in texts])
        return Readout(*(result.as_numpy(name.upper()) for name in Readout._fields))

    async def _on_any_replica(self, model: str, name: str, rows: Sequence[bytes]) -> InferResult:
        """It fails only if it has failed on every replica."""
        failures: dict[Replica, TritonError] = {}
        while left := [replica for replica in self.replicas.all() if replica not in failures]:
            replica = min(left, key=lambda each: each.rank(model))
            try:
                return await replica.request(model, name, rows)
            except TritonError as error:
                failures[replica] = error
        raise next(iter(failures.values()))


async def _unfit(replica: Replica, bundles: Sequence[Bundle]) -> JurystreamError | None:
    try:
        index = await replica.client.get_model_repository_index(client_timeout=10)
    except InferenceServerException as error:
        failure = replica.failure(error)
        return WrongTritonError(str(failure)) if UNTRUSTED.search(str(error)) else failure
    served = sorted(model.name for model in index.models)
    for bundle in bundles:
        if missing := bundle.models.keys() - served:
            return WrongTritonError(
                f"Triton at {replica.name} serves {', '.join(served) or 'nothing'}, but the bundle "
                f"{bundle.path} needs {min(missing)}: give `serve` and this command the same --bundle"
            )
    return None
