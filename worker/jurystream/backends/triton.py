"""The client for Triton, over async gRPC."""

import re
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager

import numpy as np
from tritonclient.grpc import InferInput, aio
from tritonclient.utils import InferenceServerException

from jurystream.backends.pace import LIVE, Pace
from jurystream.errors import JurystreamError
from jurystream.model.bundle import Bundle
from jurystream.model.readout import Readout
from jurystream.settings.judging import JudgingSettings

LONG_TEXT = 3000  # characters. A longer text usually takes several requests
CHANNEL = [
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_reconnect_backoff_ms", 2000),
    ("grpc.keepalive_time_ms", 300_000),  # the most often that Triton tolerates
    ("grpc.lb_policy_name", "round_robin"),  # over all the addresses of Triton's name
    ("grpc.enable_http_proxy", 0),
]


class TritonError(JurystreamError):
    """Triton did not answer a request. A later one may succeed."""


class WrongTritonError(JurystreamError):
    """It has other weights, or a certificate that we don't trust. Waiting would not help."""


class Triton:
    def __init__(self, client: aio.InferenceServerClient, settings: JudgingSettings) -> None:
        self.client = client
        self.address = settings.triton
        self.timeout = settings.triton_timeout
        self.answered: dict[str, float] = {}  # when each model last did
        self.paces: dict[str, Pace] = defaultdict(Pace)

    @classmethod
    @asynccontextmanager
    async def connect(cls, settings: JudgingSettings) -> AsyncIterator["Triton"]:
        client = aio.InferenceServerClient(
            settings.triton,
            ssl=settings.triton_tls or bool(settings.triton_ca_file),
            root_certificates=settings.triton_ca_file,
            channel_args=CHANNEL,
        )
        async with client:
            yield cls(client, settings)

    async def check(self, bundles: Iterable[Bundle]) -> None:
        """Fail unless Triton has these bundles' very weights."""
        try:
            index = await self.client.get_model_repository_index(client_timeout=10)
        except InferenceServerException as error:
            if re.search(
                "CERTIFICATE_VERIFY_FAILED|WRONG_VERSION_NUMBER|[Hh]ostname [Vv]erif|not in peer cert",
                str(error),
            ):
                raise WrongTritonError(str(self._failure(error))) from None
            raise self._failure(error) from None
        served = sorted(model.name for model in index.models)
        for bundle in bundles:
            if missing := bundle.models.keys() - served:
                raise WrongTritonError(
                    f"Triton at {self.address} serves {', '.join(served) or 'nothing'}, but the bundle "
                    f"{bundle.path} needs {min(missing)}: give `serve` and this command the same --bundle"
                )

    async def probe(self, models: Iterable[str], text: str = ".") -> None:
        """Triton reports a dead model as ready. Only an inference proves health."""
        for model in models:
            await self._request(model, [text])

    async def infer(self, model: str, texts: Sequence[str]) -> Readout:
        # By length, so that even a small request needs little padding.
        order = sorted(range(len(texts)), key=lambda index: len(texts[index]))
        chunks = self.paces[model].requests([texts[index] for index in order])
        parts = [part for chunk in chunks for part in (await self._request(model, chunk)).by_text(chunk)]
        return Readout.join([parts[index] for index in np.argsort(order).tolist()])

    async def _request(self, model: str, texts: list[str]) -> Readout:
        column = InferInput("TEXT", [len(texts), 1], "BYTES")
        column.set_data_from_numpy(np.array([[text.encode()] for text in texts], object))
        marks = {"live": True} if LIVE.get() else None
        try:
            async with self.paces[model].turn():
                result = await self.client.infer(
                    model, [column], parameters=marks, client_timeout=self.timeout
                )
        except InferenceServerException as error:
            self.answered.pop(model, None)
            raise self._failure(error) from None
        readout = Readout(*(result.as_numpy(name.upper()) for name in Readout._fields))
        if not np.isfinite(readout.logits).all():
            raise TritonError(f"the model {model} gave a number that is not finite")
        self.answered[model] = time.monotonic()
        self.paces[model].note(texts, result.as_numpy("SECONDS"))
        return readout

    def _failure(self, error: InferenceServerException) -> TritonError:
        return TritonError(f"Triton at {self.address}: {error.message()}")
