"""The servers behind Triton's name: finding them, and which to ask first."""

import asyncio
import socket
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import numpy as np
from tritonclient.grpc import InferInput, InferResult, aio
from tritonclient.utils import InferenceServerException

from jurystream.errors import JurystreamError
from jurystream.settings.judging import JudgingSettings

LOOK_AGAIN = 5  # seconds between look-ups of the name
REST = 5  # seconds for which a replica that failed is asked last
CHANNEL = [
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_reconnect_backoff_ms", 2000),
    ("grpc.keepalive_time_ms", 300_000),  # the most often that Triton tolerates
    ("grpc.enable_http_proxy", 0),
]


class TritonError(JurystreamError):
    """Triton did not answer a request. A later one may succeed."""


class Replica:
    def __init__(self, address: str, host: str, settings: JudgingSettings) -> None:
        self.name, self.timeout = settings.triton, settings.triton_timeout
        self.client = aio.InferenceServerClient(
            address,
            ssl=settings.triton_tls or bool(settings.triton_ca_file),
            root_certificates=settings.triton_ca_file,
            channel_args=[*CHANNEL, ("grpc.ssl_target_name_override", host)],  # the certificate's name
        )
        self.under_way, self.asked = 0, time.monotonic()
        self.answered: dict[str, float] = {}  # when each model last did, unless it has failed since
        self.resting: dict[str, float] = {}  # until when
        self._untried = self.asked + REST

    def rank(self, model: str) -> tuple[bool, int, float]:
        return time.monotonic() < self.resting.get(model, self._untried), self.under_way, self.asked

    async def request(self, model: str, name: str, rows: Sequence[bytes]) -> InferResult:
        column = InferInput(name, [len(rows), 1], "BYTES")
        column.set_data_from_numpy(np.array([[row] for row in rows], object))
        self.under_way, self.asked, rest = self.under_way + 1, time.monotonic(), REST
        try:
            result = await self.client.infer(model, [column], client_timeout=self.timeout)
            if (logits := result.as_numpy("LOGITS")) is not None and not np.isfinite(logits).all():
                raise TritonError(f"the model {model} gave a number that is not finite")
            self.answered[model], rest = time.monotonic(), 0
            return result
        except InferenceServerException as error:
            self.answered.pop(model, None)
            raise self.failure(error) from None
        finally:  # it also rests if the caller gave up on it
            self.under_way -= 1
            self.resting[model] = time.monotonic() + rest

    def failure(self, error: InferenceServerException) -> TritonError:
        return TritonError(f"Triton at {self.name}: {error.message()}")


class Replicas:
    def __init__(self, settings: JudgingSettings) -> None:
        self.settings = settings
        self._open: dict[str, Replica] = {}  # by address. One that has left the name may still be answering
        self._named: list[Replica] = []
        self._fault = ""

    @classmethod
    @asynccontextmanager
    async def followed(cls, settings: JudgingSettings) -> AsyncIterator["Replicas"]:
        replicas = cls(settings)

        async def follow() -> None:
            while True:
                await asyncio.sleep(LOOK_AGAIN if replicas._named else 1)
                await replicas._look_up()

        await replicas._look_up()
        following = asyncio.create_task(follow())
        try:
            yield replicas
        finally:
            following.cancel()
            for replica in list(replicas._open.values()):
                await replica.client.close()

    def all(self) -> list[Replica]:
        if not self._named:
            raise TritonError(f"Triton at {self.settings.triton}: {self._fault}")
        return self._named

    async def _look_up(self) -> None:
        """While the name can't be resolved, the replicas that it last had stay in use."""
        host, _, port = str(self.settings.triton).rpartition(":")
        host = host.strip("[]")
        try:
            found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError) as error:
            self._fault = f"the name cannot be resolved: {error}"
            return
        named = {("[{}]:{}" if kind == socket.AF_INET6 else "{}:{}").format(*at) for kind, *_, at in found}
        for address in named - self._open.keys():
            self._open[address] = Replica(address, host, self.settings)
        self._named = [self._open[address] for address in sorted(named)]
        for address in self._open.keys() - named:
            if not self._open[address].under_way:
                await self._open.pop(address).client.close()
