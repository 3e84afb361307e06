import sys
from argparse import Namespace
from collections.abc import Sequence

from jurystream.excerpts import printable
from jurystream.model.bundle import Bundle
from jurystream.moderation.routing import plan_routes
from jurystream.schemes import SCHEMES
from jurystream.servers.console import LocalConsole
from jurystream.servers.stack import Stack
from jurystream.settings import Settings
from jurystream.stream.clients import create_topics


def _judging(bundles: Sequence[Bundle]) -> list[Bundle]:
    """Where two are for one job and language, the first does it. Triton serves both, for a rollout."""
    judging, taken = [], set[tuple[bool, str]]()
    for bundle in bundles:
        jobs = {(SCHEMES[bundle.manifest.scheme].decides, lang) for lang in bundle.manifest.languages}
        note = f"Bundle {bundle.manifest.name}: {bundle.manifest.provenance.terms}"
        if jobs & taken:
            note += ". It is served, but judges nothing here: an earlier bundle has its job"
        else:
            judging.append(bundle)
            taken |= jobs
        print(printable(note), file=sys.stderr)
    return judging


def run(args: Namespace, settings: Settings) -> None:
    judging = _judging(bundles := settings.open_bundles())
    plan_routes(settings, judging)
    settings = settings.but(bundle=[str(bundle.path) for bundle in judging])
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
            print(f"HTTP API: {stack.own_api(settings, log=False).url}", file=sys.stderr)
        if args.console:
            print(f"Console: {stack.run(LocalConsole(stack.settings, None)).url}", file=sys.stderr)
        print("jurystream is ready", flush=True)
        stack.supervise()
