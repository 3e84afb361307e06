"""The API as a child process."""

import http.client
import sys
from contextlib import closing
from pathlib import Path

from jurystream.servers.process import Service, StackError, free_port
from jurystream.settings import Settings
from jurystream.settings.api import API_PORT


class LocalApi(Service):
    name = "the API"

    def __init__(self, settings: Settings, log: Path | None) -> None:
        super().__init__(log)
        host = (
            settings.host if settings.api_keys else "127.0.0.1"
        )  # a wider host may be meant for Triton alone
        try:
            self.port = free_port(API_PORT if settings.api_port is None else settings.api_port, host)
        except StackError:
            if settings.api_port:
                raise
            self.port = free_port(0, host)
        self.settings = settings.but(host=host, api_port=self.port)
        self.host = "127.0.0.1" if host == "0.0.0.0" else host
        self.url = f"http://{self.host}:{self.port}"

    def start(self, wait: bool = True) -> None:
        command = [sys.executable, "-P", "-m", "jurystream", "api"]
        self.spawn(command, self.settings.environment(), lambda: not wait or self.ready())

    def restart(self) -> None:
        """Without waiting: it cannot be ready before Triton is back."""
        self.stop(kill=True)
        self.start(wait=False)

    def ready(self) -> bool:
        try:
            with closing(http.client.HTTPConnection(self.host, self.port, timeout=10)) as connection:
                connection.request("GET", "/ready")
                return connection.getresponse().status == 200
        except (OSError, http.client.HTTPException):
            return False
