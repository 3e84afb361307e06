"""The API as a child process."""

import http.client
import ssl
import sys
from contextlib import closing
from pathlib import Path

from jurystream.api.listening import bind, is_loopback, tls_of
from jurystream.errors import JurystreamError
from jurystream.servers.process import Service
from jurystream.settings import Settings

EVERYWHERE = {"0.0.0.0": "127.0.0.1", "": "127.0.0.1", "::": "::1"}


class LocalApi(Service):
    name = "the API"

    def __init__(self, settings: Settings, log: Path | None) -> None:
        super().__init__(log)
        if not settings.api_keys and not is_loopback(settings.host):  # it may be meant for Triton alone
            settings = settings.but(host="127.0.0.1")
        try:
            listener = bind(settings)
        except JurystreamError:
            listener = bind(settings.but(api_port=settings.api_port or 0))
        with listener:
            self.port = listener.getsockname()[1]
        self.settings, self.tls = settings.but(api_port=self.port), bool(tls_of(settings))
        self.host = EVERYWHERE.get(settings.host, settings.host)
        self.url = f"http{'s' * self.tls}://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"

    def start(self, wait: bool = True) -> None:
        command = [sys.executable, "-P", "-m", "jurystream", "api"]
        self.spawn(command, self.settings.environment(), lambda: not wait or self.ready())

    def restart(self) -> None:
        """Without waiting: it cannot be ready before Triton is back."""
        self.stop(kill=True)
        self.start(wait=False)

    def ready(self) -> bool:
        try:
            with closing(self._connection()) as connection:
                connection.request("GET", "/ready")
                return connection.getresponse().status == 200
        except (OSError, http.client.HTTPException):
            return False

    def _connection(self) -> http.client.HTTPConnection:
        if not self.tls:
            return http.client.HTTPConnection(self.host, self.port, timeout=10)
        own_child = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # its certificate is for the public name
        own_child.check_hostname, own_child.verify_mode = False, ssl.CERT_NONE
        return http.client.HTTPSConnection(self.host, self.port, timeout=10, context=own_child)
