import sys
from argparse import Namespace

from jurystream.excerpts import printable
from jurystream.moderation.routing import plan_routes
from jurystream.servers.api import LocalApi
from jurystream.servers.stack import Stack
from jurystream.settings import Settings
from jurystream.stream.clients import create_topics


def run(args: Namespace, settings: Settings) -> None:
    bundles = settings.open_bundles()
    plan_routes(settings, bundles)
    for bundle in bundles:
        print(
            printable(f"Bundle {bundle.manifest.name}: {bundle.manifest.provenance.terms}"), file=sys.stderr
        )
    with Stack(settings) as stack:
        if not settings.kafka:
            stack.own_kafka()
        create_topics(stack.settings)
        if not settings.triton:
            stack.own_triton(bundles, log=True)
        print(f"Kafka: {stack.settings.kafka}\nTriton: {stack.settings.triton}", file=sys.stderr)
        if not args.no_worker:
            print(f"Health and metrics: http://127.0.0.1:{stack.own_worker(log=False).port}", file=sys.stderr)
        if not args.no_api:
            print(f"HTTP API: {stack.run(LocalApi(stack.settings, None)).url}", file=sys.stderr)
        print("jurystream is ready", flush=True)
        stack.supervise()
