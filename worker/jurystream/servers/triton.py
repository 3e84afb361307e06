"""NVIDIA's tritonserver, from the nvidia-pytriton wheel."""

import importlib.util
import os
import secrets
import shutil
import sys
import sysconfig
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from jurystream.model.bundle import Bundle
from jurystream.servers.process import Service, free_port, listening
from jurystream.servers.watchdog import KEY_HEADER, Watchdog
from jurystream.settings import Settings
from jurystream_engine.gpu import UNUSABLE

STUB = "triton_python_backend_stub"
HTTP_APIS = "health,metadata,inference,shared-memory,model-config,model-repository,statistics,trace,logging"
MOST_GPUS = 64
BEHIND_API = 10  # steps of niceness, so that a deadline is kept while the models fill every core
BACKGROUND = 19  # the most, which leave about 12% of a core that the API's Triton wants


class LocalTriton(Service):
    name = "Triton"
    grace = 8.0

    def __init__(self, folder: Path, settings: Settings, bundles: Sequence[Bundle], log: bool = True) -> None:
        super().__init__(folder / "triton.log" if log else None)
        self.folder, self.settings, self.bundles = folder.resolve() / "triton", settings, bundles
        self.port = settings.triton_port or free_port(0, settings.host)
        self.address = f"{'127.0.0.1' if settings.host == '0.0.0.0' else settings.host}:{self.port}"
        self.memory = f"jurystream-{uuid.uuid4().hex[:12]}"
        self.stubs: list[psutil.Process] = []
        self.watchdog: Watchdog | None = None
        self.niceness: int | None = None

    def give_way(self, steps: int = BACKGROUND) -> None:
        """From now on, it runs this much nicer than we do."""
        self.niceness = min(os.nice(0) + steps, BACKGROUND)
        self.run_at(self.niceness)

    def prepare(self, models: Path) -> None:
        from jurystream_engine.repository import add_recogniser, build_repository

        build_repository(
            self.bundles, self.settings.cache_dir, models, self.settings.threads, self.settings.device
        )
        if self.settings.pictures:
            add_recogniser(models, self.settings.threads)

    def start(self) -> None:
        settings = self.settings
        if not (wheel := importlib.util.find_spec("pytriton")) or not wheel.origin:
            raise ModuleNotFoundError(name="pytriton")
        free_port(self.port, settings.host)
        home = Path(wheel.origin).parent / "tritonserver"
        shutil.rmtree(self.folder, ignore_errors=True)
        backend = self.folder / "backends" / "python"
        backend.mkdir(parents=True)
        stub = home / "python_backend_stubs" / sysconfig.get_python_version() / STUB
        for file in [*(home / "backends" / "python").iterdir(), stub]:
            (backend / file.name).symlink_to(file)
        self.prepare(self.folder / "models")
        http_port, key = free_port(), secrets.token_hex(16)
        command = [
            str(home / "bin" / "tritonserver"),
            f"--model-repository={self.folder / 'models'}",
            f"--backend-directory={backend.parent}",
            f"--backend-config=python,shm-region-prefix-name={self.memory}",
            "--backend-config=python,stub-timeout-seconds=10",
            f"--grpc-address={settings.host}",
            f"--grpc-port={self.port}",
            # HTTP is for the watchdog alone.
            "--http-address=127.0.0.1",
            f"--http-port={http_port}",
            f"--http-restricted-api={HTTP_APIS}:{KEY_HEADER}={key}",
            "--http-thread-count=1",
            "--disable-auto-complete-config",
            "--pinned-memory-pool-byte-size=0",
            # Triton only holds text and logits. It would reserve a pool on each GPU that is not named here.
            *(f"--cuda-memory-pool-byte-size={gpu}:0" for gpu in range(MOST_GPUS)),
            "--exit-timeout-secs=3",
        ]
        if settings.triton_metrics_port:
            command += [
                f"--metrics-address={settings.host}",
                f"--metrics-port={settings.triton_metrics_port}",
                f"--allow-gpu-metrics={str(settings.triton_gpu_metrics).lower()}",
            ]
        else:
            command.append("--allow-metrics=false")
        if settings.triton_cert_file:
            command += ["--grpc-use-ssl=true", f"--grpc-server-cert={settings.triton_cert_file}"]
            command.append(f"--grpc-server-key={settings.triton_key_file}")
        # Triton opens its port once every model has loaded and warmed up.
        self.spawn(command, _environment(), lambda: listening(self.address))
        self.stubs = self.processes()[1:]
        if self.niceness is not None:
            self.run_at(self.niceness)
        models = {
            folder.name: stub
            for folder in (self.folder / "models").iterdir()
            for stub in self.stubs
            if any(word.startswith(f"{folder}/") for word in stub.cmdline())
        }
        self.watchdog = Watchdog(http_port, key, models, settings.model_timeout, settings.triton_timeout)

    def advice(self, cause: str) -> str:
        if "failed to load" not in cause or UNUSABLE in cause:
            return ""
        return (
            f"\nIf a compiled model is damaged, delete {self.settings.cache_dir}/compiled-*: it is made anew"
        )

    def fault(self) -> str | None:
        if super().alive() and not self.alive():
            return "the process of one of Triton's models died"
        with suppress(psutil.NoSuchProcess):
            if self.alive() and self.watchdog and (model := self.watchdog.hung()):
                return f"Triton's model {model} hangs"
        return super().fault()

    def alive(self) -> bool:
        """Triton goes on reporting ready when a model's process has died, so look at those too."""
        with suppress(psutil.NoSuchProcess):
            return super().alive() and all(stub.status() != psutil.STATUS_ZOMBIE for stub in self.stubs)
        return False

    def restart(self) -> None:
        if super().alive():  # let it first fail the requests under way, so that workers learn the cause
            time.sleep(2.5)
        super().restart()

    def stop(self, kill: bool = False) -> None:
        super().stop(kill)
        for region in Path("/dev/shm").glob(f"{self.memory}*"):
            region.unlink(missing_ok=True)


def _environment() -> dict[str, str]:
    """The stub finds its packages by the first python3 on PATH, and its libpython by LD_LIBRARY_PATH."""
    libraries = [
        str(Path(sys.base_prefix) / "lib"),
        sysconfig.get_config_var("LIBDIR"),
        os.environ.get("LD_LIBRARY_PATH"),
    ]
    return os.environ | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)]),
        "LD_LIBRARY_PATH": os.pathsep.join(filter(None, libraries)),
        "OPENBLAS_NUM_THREADS": "1",
        "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "0",  # OpenVINO keeps the kernels itself
    }
