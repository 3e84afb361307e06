from argparse import Namespace

from jurystream.servers.stack import Stack
from jurystream.settings import Settings


def run(args: Namespace, settings: Settings) -> None:
    with Stack(settings) as stack:
        print(f"Triton is ready at {stack.own_triton(settings.open_bundles(), log=False)}", flush=True)
        stack.supervise()
