"""Finding a model that hangs. Triton reports it as ready, and queues requests for it without end."""

import json
import select
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException

import psutil

from jurystream.model import sight

PROBE = {"shape": [1, 1], "datatype": "BYTES", "data": ["."]}
IDLE = 0.01  # of a core
KEY_HEADER = "watchdog-key"


@dataclass
class Watched:
    process: psutil.Process
    answers: int = 0
    silence: float = 0
    cpu_seconds: float = 0  # when the probe went out
    probe: HTTPConnection | None = None


def _cpu_seconds(process: psutil.Process) -> float:
    """With its children's: the recogniser works in one."""
    return sum(sum(each.cpu_times()[:4]) for each in [process, *process.children()])


class Watchdog:
    """A silent model is hung if its process is idle. One that computes gets as long as a request does."""

    def __init__(
        self, port: int, key: str, models: dict[str, psutil.Process], idle: float, busy: float
    ) -> None:
        self.port, self.headers, self.idle_timeout, self.busy_timeout = port, {KEY_HEADER: key}, idle, busy
        self.models = {name: Watched(process) for name, process in models.items()}
        self.looked = time.monotonic()

    def hung(self) -> str | None:
        """The name of such a model. Call this every few seconds: time that nobody watched does not count."""
        now = time.monotonic()
        if now - self.looked < 0.9:
            return None
        probe_after = self.idle_timeout / 4
        passed, self.looked = min(now - self.looked, probe_after), now
        answers = self._answers()
        for name, model in self.models.items():
            model.silence += passed
            if answers.get(name, model.answers) != model.answers:
                model.answers, model.silence = answers[name], 0
            if model.silence <= probe_after:
                model.cpu_seconds = _cpu_seconds(model.process)
                continue
            self._probe(name, model)
            waited = model.silence - probe_after
            idle = _cpu_seconds(model.process) - model.cpu_seconds < IDLE * waited
            if model.silence > (self.idle_timeout if idle else max(self.idle_timeout, self.busy_timeout)):
                return name
        return None

    def _answers(self) -> dict[str, int]:
        """Whoever asked: a probe may wait long behind posts."""
        with (
            suppress(OSError, HTTPException, ValueError, KeyError),
            closing(self._connection()) as connection,
        ):
            connection.request("GET", "/v2/models/stats", headers=self.headers)
            models = json.load(connection.getresponse())["model_stats"]
            return {model["name"]: model["inference_stats"]["success"]["count"] for model in models}
        return {}

    def _probe(self, name: str, model: Watched) -> None:
        """Send one, unless the last is still out. Its answer shows in the statistics."""
        if model.probe:
            if model.probe.sock and not select.select([model.probe.sock], [], [], 0)[0]:
                return
            model.probe.close()
        model.probe = self._connection()
        body = json.dumps({"inputs": [PROBE | {"name": "PICTURE" if name == sight.MODEL else "TEXT"}]})
        with suppress(OSError):
            model.probe.request("POST", f"/v2/models/{name}/infer", body, self.headers)

    def _connection(self) -> HTTPConnection:
        return HTTPConnection("127.0.0.1", self.port, timeout=2)
