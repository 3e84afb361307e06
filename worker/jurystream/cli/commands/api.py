import asyncio
from argparse import Namespace

from threadpoolctl import threadpool_limits

from jurystream import logs
from jurystream.api.listening import bind
from jurystream.servers.stack import Stack
from jurystream.settings import Settings


def run(args: Namespace, settings: Settings) -> None:
    logs.configure(settings.log_level)
    bind(settings).close()  # a wrong address shows before any model loads
    if not settings.triton:
        with Stack(settings) as stack:  # the API goes on answering while its Triton is restarted
            stack.own_api(settings, log=False)
            stack.supervise()
    from jurystream.api.server import serve

    threadpool_limits(1)
    asyncio.run(serve(settings))
