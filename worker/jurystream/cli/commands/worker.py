import asyncio
import os
from argparse import Namespace

from threadpoolctl import threadpool_limits

from jurystream import logs
from jurystream.servers.stack import Stack
from jurystream.settings import Settings
from jurystream.stream.worker import Worker


def run(args: Namespace, settings: Settings) -> None:
    logs.configure(settings.log_level)
    threadpool_limits(1)  # our matrices are small, and idle BLAS threads spin on cores that Triton needs
    with Stack(settings) as stack:
        stack.need_models()
        stack.need_kafka(lasting=True)
        loop = asyncio.new_event_loop()
        asyncio.set_event_loop(loop)
        status = loop.run_until_complete(Worker(stack.settings).run(stack.check))
    os._exit(status)  # Faust's threads would wait for a broker that may be gone
