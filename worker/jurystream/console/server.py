"""The console's process."""

import asyncio
import logging
import os
import signal
import sys
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress

from aiohttp import web

from jurystream.console.chores import Chore
from jurystream.console.database import Database
from jurystream.console.expiry import Expiry
from jurystream.console.following import Follower
from jurystream.console.outbox import Outbox
from jurystream.console.web.pages import Pages
from jurystream.errors import JurystreamError
from jurystream.logs import fields
from jurystream.settings import Settings, SettingsError
from jurystream.settings.console import CONSOLE_PORT

DRAIN = 5  # seconds for the requests and decisions under way, after SIGTERM
TURN = 0.0005  # seconds for which the intake can keep a page's thread waiting, each time that it asks

log = logging.getLogger(__name__)


@asynccontextmanager
async def pages(database: Database, settings: Settings, chores: Sequence[Chore]) -> AsyncIterator[int]:
    """Serves them, and gives the port."""
    host, port = settings.host, CONSOLE_PORT if settings.console_port is None else settings.console_port
    app = Pages(database, settings, chores).app()
    runner = web.AppRunner(
        app, access_log=None, auto_decompress=False, keepalive_timeout=75, shutdown_timeout=DRAIN
    )
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise JurystreamError(
                f"cannot listen on {host}:{port}: {cause}. Change host or console_port"
            ) from None
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()


async def serve(database: Database, settings: Settings, check_stack: Callable[[], None]) -> None:
    """Until a signal."""
    if settings.decisions_topic in (*settings.input_topics, *settings.output_topics):
        raise SettingsError("decisions_topic needs a name of its own")
    sys.setswitchinterval(TURN)
    stopped = asyncio.Event()
    for stop in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(stop, stopped.set)
    chores = [Follower(database, settings), Outbox(database, settings), Expiry(database, settings.text_days)]
    try:
        async with pages(database, settings, chores) as port:
            for chore in chores:
                chore.start()
            url = settings.console_url or f"http://{settings.host}:{port}"
            log.info("serving the console", extra=fields(url=url))
            while not stopped.is_set():
                check_stack()
                with suppress(TimeoutError):
                    await asyncio.wait_for(stopped.wait(), 2)
    finally:
        for chore in chores:
            chore.stopping.set()
        await asyncio.gather(*(asyncio.to_thread(chore.join, DRAIN) for chore in chores if chore.is_alive()))
    log.info("stopped")
