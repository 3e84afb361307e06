"""The API's process."""

import asyncio
import gc
import logging
import signal
from contextlib import AsyncExitStack

from aiohttp import web

from jurystream.api.app import new_app
from jurystream.api.aside import Aside
from jurystream.api.connections import Connections
from jurystream.api.guard import GuardedModerator
from jurystream.api.listening import bind, tls_of
from jurystream.backends.triton import Triton
from jurystream.logs import fields
from jurystream.moderation.moderator import Moderator
from jurystream.settings import Settings

DRAIN = 5  # seconds for the requests under way, after SIGTERM
LINGER = 1  # seconds for which a refused body is still read, so that its sender gets to see the refusal

log = logging.getLogger(__name__)


async def serve(settings: Settings) -> None:
    """Until a signal."""
    loop, stopped, tls = asyncio.get_running_loop(), asyncio.Event(), tls_of(settings)
    for stop in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(stop, stopped.set)
    async with AsyncExitStack() as held:
        # A referee that hangs must time out before its callers do, or it would never be given a rest.
        brisk = settings.but(referee_timeout=min(settings.referee_timeout, 0.8 * settings.api_timeout))
        triton = await held.enter_async_context(Triton.connect(settings))
        moderator, connections = Moderator.on(triton, brisk), Connections(settings)
        moderator.log_terms()
        held.callback((aside := Aside(list(moderator.routes))).close)
        guard = GuardedModerator(moderator, triton, aside, settings)
        runner = web.AppRunner(
            new_app(guard, connections, settings),
            access_log=None,  # Perspective's key travels in the URL
            keepalive_timeout=settings.api_timeout,  # it runs until a request's headers are complete
            lingering_time=LINGER,
            auto_decompress=False,
            handler_cancellation=True,  # no work for a caller who has given up
            shutdown_timeout=DRAIN,
        )
        await runner.setup()
        gc.freeze()  # or each full collection walks all that was imported, while requests wait
        held.callback((watch := asyncio.create_task(guard.watch())).cancel)
        watch.add_done_callback(lambda _: stopped.set())
        held.push_async_callback(runner.cleanup)
        listener = held.enter_context(bind(settings))
        listener.setblocking(False)
        assert runner.server
        loop.add_reader(listener, connections.accept, listener, runner.server, tls)
        held.callback(loop.remove_reader, listener)
        host, port = listener.getsockname()[:2]
        log.info("serving the API", extra=fields(host=host, port=port, models=moderator.describe()))
        await stopped.wait()
        if watch.done():
            watch.result()
    log.info("stopped")
