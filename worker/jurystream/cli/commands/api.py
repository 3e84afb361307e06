import asyncio
from argparse import Namespace

from threadpoolctl import threadpool_limits

from jurystream import logs
from jurystream.api.server import bind, serve
from jurystream.servers.stack import Stack
from jurystream.settings import Settings


def run(args: Namespace, settings: Settings) -> None:
    logs.configure(settings.log_level)
    bind(settings).close()  # a wrong address shows before any model loads
    threadpool_limits(1)
    with Stack(settings) as stack:
        stack.need_models()
        asyncio.run(serve(stack.settings, stack.check))
