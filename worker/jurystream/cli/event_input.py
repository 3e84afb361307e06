"""A file of events as the input of `classify`."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from jurystream.events.files import EventFile, EventFileError
from jurystream.excerpts import printable
from jurystream.schemes.item import Item
from jurystream.settings import Settings


def holds_events(args: Namespace, settings: Settings) -> bool:
    """A mapping that is set for the workers leaves tables and plain text alone."""
    if args.mapping or args.envelope:
        return True
    if args.file_type:
        return args.file_type == "json" and settings.takes_events(args.source)
    typed = str(args.file) == "-" and sys.stdin.isatty()
    other = (
        args.file.name.lower().removesuffix(".gz").endswith((".csv", ".tsv", ".tab", ".txt", ".xml", ".wxr"))
    )
    return settings.takes_events(args.source) and not (typed or other)


@contextmanager
def event_items(args: Namespace, settings: Settings) -> Iterator[Iterator[Item]]:
    """Each record that would be a dead letter is named on stderr, and fails the command at its end."""
    file = EventFile(args.file, settings, args.source)
    yield (
        Item(post.model_copy(update={"lang": post.lang or args.lang}), args.source, "binary")
        for post in file.posts(lambda fault: print(printable(fault), file=sys.stderr))
    )
    print(", ".join(f"{kind}: {count}" for kind, count in file.counts.items()), file=sys.stderr)
    if faults := file.counts["faults"]:
        raise EventFileError(f"{faults} of the {file.counts.total()} records would be dead letters")
