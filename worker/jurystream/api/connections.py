"""Accepting connections. At the limit an old one makes room, so that holding many shuts nobody out."""

import asyncio
import resource
import socket
import ssl
import struct
from contextlib import suppress
from itertools import islice

from aiohttp import web
from aiohttp.typedefs import Handler

from jurystream.settings.api import ApiSettings

AT_ONCE = 64  # accepted in one turn of the loop
OTHER_FILES = 100 + 4 * AT_ONCE  # among them the connections that are still closing
LAST_DATA = struct.Struct("52xI")  # tcpi_last_data_recv in Linux's tcp_info, in milliseconds


def waited(request: web.Request) -> float:
    """Seconds since the kernel got the request. A busy process may be slow to accept it, or to read it."""
    if request.transport and (connection := request.transport.get_extra_info("socket")):
        with suppress(OSError):  # the caller has left
            info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, LAST_DATA.size)
            return float(LAST_DATA.unpack(info)[0]) / 1000
    return 0


class Connections:
    def __init__(self, settings: ApiSettings) -> None:
        files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (files, files))
        self.most = max(1, min(settings.api_connections, files - OTHER_FILES))
        self.timeout = settings.api_timeout
        self._open: dict[object, socket.socket] = {}  # by their protocol, in the order of their last request
        self._requests: dict[object, web.Request] = {}
        self._opening: set[asyncio.Task[None]] = set()

    @web.middleware
    async def noted(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if (protocol := request.protocol) in self._open:
            self._open[protocol] = self._open.pop(protocol)
        self._requests[protocol] = request
        try:
            return await handler(request)
        finally:
            del self._requests[protocol]

    def accept(self, listener: socket.socket, server: web.Server, tls: ssl.SSLContext | None) -> None:
        """Call it whenever the listener is readable."""
        if len(self._open) + AT_ONCE > self.most:
            self._open = {protocol: each for protocol, each in self._open.items() if each.fileno() >= 0}
        with suppress(OSError):
            for _ in range(AT_ONCE):
                connection, _ = listener.accept()
                if len(self._open) >= self.most:
                    self._close_one()
                self._open[protocol := server()] = connection
                self._opening.add(task := asyncio.create_task(self._serve(connection, protocol, tls)))
                task.add_done_callback(self._opening.discard)

    async def _serve(
        self, connection: socket.socket, protocol: asyncio.Protocol, tls: ssl.SSLContext | None
    ) -> None:
        with suppress(OSError):  # such as a handshake that failed
            await asyncio.get_running_loop().connect_accepted_socket(
                lambda: protocol, connection, ssl=tls, ssl_handshake_timeout=self.timeout if tls else None
            )

    def _close_one(self) -> None:
        """Of the older half, the first that is not waiting for its answer."""
        older = islice(self._open, self.most // 2)
        idle = (x for x in older if x not in self._requests or not self._requests[x].content.is_eof())
        with suppress(OSError):
            self._open.pop(next(idle, next(iter(self._open)))).shutdown(socket.SHUT_RDWR)
