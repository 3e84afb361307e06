"""A worker as a child process."""

import http.client
import sys
from contextlib import closing
from pathlib import Path

from jurystream.servers.process import Service, free_port, listening
from jurystream.settings import HEALTH_PORT, Settings


class LocalWorker(Service):
    name = "the worker"

    def __init__(self, settings: Settings, log: Path | None) -> None:
        super().__init__(log)
        usual = settings.health_port is None and not listening(f"127.0.0.1:{HEALTH_PORT}")
        self.port = HEALTH_PORT if usual else settings.health_port or free_port()
        self.settings = settings.but(health_port=self.port, host="127.0.0.1")

    def start(self, wait: bool = True) -> None:
        command = [sys.executable, "-P", "-m", "jurystream", "worker"]
        self.spawn(command, self.settings.environment(), lambda: not wait or self.get("/ready")[0] == 200)

    def restart(self) -> None:
        """Without waiting: it cannot be ready before the other services are back."""
        self.stop(kill=True)
        self.start(wait=False)

    def get(self, path: str) -> tuple[int, str]:
        """An endpoint's status and body. The status is 0 while nothing listens."""
        try:
            with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=10)) as connection:
                connection.request("GET", path)
                response = connection.getresponse()
                return response.status, response.read().decode()
        except (OSError, http.client.HTTPException):
            return 0, ""
