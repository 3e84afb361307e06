import sys
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

from rich.console import Console

from jurystream.cli.display import json_line, show
from jurystream.cli.event_input import event_items, holds_events
from jurystream.datasets.pictures import holds_pictures, posts_in
from jurystream.errors import FileError
from jurystream.evaluation.direct import judge_items
from jurystream.schemes.item import Item
from jurystream.servers.stack import Stack
from jurystream.settings import Settings


def run(args: Namespace, settings: Settings) -> None:
    if not holds_pictures(args.file) and holds_events(args, settings):
        if args.more:
            raise FileError("give one file of events at a time")
        with event_items(args, settings) as items:
            return _classify(items, args, settings)
    reading = args.reading
    if str(args.file) == "-" and sys.stdin.isatty():  # someone is typing: answer each line at once
        settings = settings.but(batch_size=1)
        reading = replace(reading, layout=replace(reading.layout, file_type=args.file_type or "text"))
    _classify(posts_in([args.file, *args.more], reading), args, settings)


def _classify(items: Iterator[Item], args: Namespace, settings: Settings) -> None:
    console = Console() if sys.stdout.isatty() and not args.json else None
    if not (first := list(islice(items, 1))):  # a wrong file shows before any model loads
        print("There are no posts to judge", file=sys.stderr)
        return
    with Stack(settings) as stack:
        stack.need_models()
        for item, verdict in judge_items(stack.settings, chain(first, items)):
            if console:
                show(console, verdict, item.post.text, item.post.panel, item.post.parent)
            else:
                print(json_line(verdict.model_dump_json()), flush=True)
