"""Give a command the Kafka and Triton that it needs: the named ones, the running local ones, or new ones."""

import fcntl
import json
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from jurystream.errors import JurystreamError
from jurystream.model.bundle import Bundle
from jurystream.moderation.routing import plan_routes
from jurystream.servers.api import LocalApi
from jurystream.servers.kafka import LocalKafka
from jurystream.servers.process import Service, StackError
from jurystream.servers.triton import BEHIND_API, LocalTriton
from jurystream.servers.worker import LocalWorker
from jurystream.settings import Settings

AnyService = TypeVar("AnyService", bound=Service)


class Stack(ExitStack):
    """What it starts, it stops on exit. `settings` always names the servers in use."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.services: list[Service] = []
        self.scratch = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="jurystream-")))

    def need_kafka(self, lasting: bool) -> None:
        """A lasting broker keeps its topics in the data folder. Any other is thrown away."""
        settings = self.settings
        if settings.kafka:
            return
        if not (address := self._running("kafka").get("address")):
            if lasting:
                address = self.own_kafka()
            else:
                kafka = LocalKafka(self.scratch, settings.cache_dir)
                kafka.grace = 0
                address = self.run(kafka).address
        self.settings = settings.but(kafka=address)

    def own_kafka(self) -> str:
        settings = self.settings
        kafka = LocalKafka(settings.data_dir, settings.cache_dir, settings.kafka_port)
        self._run_shared("kafka", kafka, address=kafka.address)
        self.settings = settings.but(kafka=kafka.address)
        return kafka.address

    def need_models(self) -> list[Bundle]:
        """The settings' bundles, with a Triton that serves them."""
        settings, bundles = self.settings, self.settings.open_bundles()
        plan_routes(settings, bundles)
        if settings.triton:
            return bundles
        running = self._running("triton")
        if all(model in running.get("models", []) for bundle in bundles for model in bundle.models):
            address = running["address"]
        else:
            address = self.run(LocalTriton(self.scratch, settings.private_triton(), bundles)).address
        self.settings = settings.with_local_triton(address)
        return bundles

    def find_triton(self) -> None:
        """The local stack's, if it runs and no other is named. This starts none."""
        if not self.settings.triton and (address := self._running("triton").get("address")):
            self.settings = self.settings.with_local_triton(address)

    def own_triton(self, bundles: Sequence[Bundle], log: bool) -> str:
        """A Triton on the usual port. Other commands find the first plain one, as the local stack's."""
        settings = self.settings
        if settings.triton_cert_file or self._running("triton"):
            triton = self.run(LocalTriton(self.scratch, settings, bundles, log))
        else:
            triton = LocalTriton(settings.data_dir, settings, bundles, log)
            models = [model for bundle in bundles for model in bundle.models]
            self._run_shared("triton", triton, address=triton.address, models=models)
        self.settings = settings.but(triton=triton.address)
        return triton.address

    def own_worker(self, log: bool) -> LocalWorker:
        return self.run(LocalWorker(self.settings, self.scratch / "worker.log" if log else None))

    def own_api(self, settings: Settings, log: bool) -> LocalApi:
        """Unless `settings` name a Triton, it gets one of its own, and a backlog on ours gives way to it."""
        api, bundles = LocalApi(settings, self.scratch / "api.log" if log else None), settings.open_bundles()
        plan_routes(settings, bundles)
        if not settings.triton:
            others = [service for service in self.services if isinstance(service, LocalTriton)]
            triton = LocalTriton(self.scratch / "api", settings.private_triton(), bundles)
            triton.name = "the API's Triton"
            api.settings = api.settings.with_local_triton(self.run(triton).address)
            triton.give_way(BEHIND_API)
            for other in others:
                other.give_way()
        return self.run(api)

    def run(self, service: AnyService) -> AnyService:
        print(f"Starting {service.name}", file=sys.stderr)
        self.services.append(self.enter_context(service))
        return service

    def check(self) -> None:
        for service in self.services:
            if fault := service.fault():
                raise StackError(fault)

    def revive(self) -> None:
        for service in self.services:
            if fault := service.fault():
                print(f"{fault}\nRestarting {service.name}", file=sys.stderr)
                try:
                    service.restart()
                except (JurystreamError, OSError) as error:
                    print(error, file=sys.stderr)

    def supervise(self) -> NoReturn:
        while True:
            time.sleep(1)
            self.revive()

    def _run_shared(self, name: str, service: Service, **about: Any) -> None:
        """Run a service, and hold a locked file that tells other commands where it is."""
        self.settings.data_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
        notice = self.enter_context((self.settings.data_dir / f"{name}.json").open("a"))
        try:
            fcntl.flock(notice, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StackError(
                f"another jurystream command runs the local {service.name}: stop it, and start `up` first"
            ) from None
        notice.truncate(0)
        self.run(service)
        print(json.dumps(about), file=notice, flush=True)

    def _running(self, name: str) -> dict[str, Any]:
        while (path := self.settings.data_dir / f"{name}.json").exists():
            with path.open() as notice:
                try:
                    fcntl.flock(notice, fcntl.LOCK_SH | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    if about := notice.read():
                        return dict(json.loads(about))
            time.sleep(0.2)  # it is still starting
        return {}
