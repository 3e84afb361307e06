"""The API's process."""

import asyncio
import gc
import ipaddress
import logging
import os
import signal
import socket
from collections.abc import Callable
from contextlib import suppress

from aiohttp import web

from jurystream.api.app import new_app
from jurystream.api.guard import GuardedModerator
from jurystream.backends.triton import Triton
from jurystream.errors import JurystreamError
from jurystream.logs import fields
from jurystream.moderation.language import warm_up
from jurystream.moderation.moderator import Moderator
from jurystream.settings import Settings, SettingsError
from jurystream.settings.api import API_PORT

DRAIN = 5  # seconds for the requests under way, after SIGTERM
LINGER = 1  # seconds for which a refused body is still read, so that its sender gets to see the refusal

log = logging.getLogger(__name__)


def bind(settings: Settings) -> socket.socket:
    host, port = settings.host, API_PORT if settings.api_port is None else settings.api_port
    try:
        found = socket.getaddrinfo(host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
        family, *_, address = min(found, key=lambda each: each[0])  # IPv4, if the name has both
        if not settings.api_keys and not ipaddress.ip_address(address[0]).is_loopback:
            raise SettingsError(f"anyone who reaches {host} could use the API: set JURYSTREAM_API_KEYS first")
        return socket.create_server(address, family=family)
    except OSError as error:
        cause = error.strerror if isinstance(error, socket.gaierror) else os.strerror(error.errno or 0)
        raise JurystreamError(f"cannot listen on {host}:{port}: {cause}. Change host or api_port") from None


async def serve(settings: Settings, check_stack: Callable[[], None]) -> None:
    """Until a signal. A Triton that this command started has nobody to restart it, so its end is ours."""
    stopped = asyncio.Event()
    for stop in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(stop, stopped.set)
    async with Triton.connect(settings) as triton:
        guard = GuardedModerator(Moderator.on(triton, settings), triton, settings)
        runner = web.AppRunner(
            new_app(guard, settings),
            access_log=None,  # Perspective's key travels in the URL
            keepalive_timeout=settings.api_timeout,  # it runs until a request's headers are complete
            lingering_time=LINGER,
            auto_decompress=False,
            handler_cancellation=True,  # no work for a caller who has given up
            shutdown_timeout=DRAIN,
        )
        await runner.setup()
        warm_up()
        gc.freeze()  # or each full collection walks all that was imported, while requests wait
        watch = asyncio.create_task(guard.watch())
        watch.add_done_callback(lambda _: stopped.set())
        try:
            await web.SockSite(runner, listener := bind(settings), backlog=1024).start()
            host, port = listener.getsockname()[:2]
            log.info("serving the API", extra=fields(host=host, port=port, models=guard.moderator.describe()))
            while not stopped.is_set():
                check_stack()
                with suppress(TimeoutError):
                    await asyncio.wait_for(stopped.wait(), 2)
            if watch.done():
                watch.result()
        finally:
            await runner.cleanup()
            watch.cancel()
    log.info("stopped")
