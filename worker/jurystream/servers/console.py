"""The console as a child process."""

import sys
from pathlib import Path

from jurystream.servers.process import Service, StackError, free_port, listening
from jurystream.settings import Settings
from jurystream.settings.console import CONSOLE_PORT


class LocalConsole(Service):
    name = "the console"

    def __init__(self, settings: Settings, log: Path | None) -> None:
        super().__init__(log)
        host = settings.host if settings.console_url else "127.0.0.1"  # a wider one may be meant for Triton
        try:
            self.port = free_port(
                CONSOLE_PORT if settings.console_port is None else settings.console_port, host
            )
        except StackError:
            if settings.console_port or settings.console_url:
                raise
            self.port = free_port(0, host)
        self.settings = settings.but(host=host, console_port=self.port)
        self.address = f"{'127.0.0.1' if host == '0.0.0.0' else host}:{self.port}"
        self.url = settings.console_url or f"http://{self.address}"

    def start(self) -> None:
        command = [sys.executable, "-P", "-m", "jurystream", "console"]
        self.spawn(command, self.settings.environment(), lambda: listening(self.address))
