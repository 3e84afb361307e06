import sys
import time
from argparse import Namespace
from collections import OrderedDict
from collections.abc import Iterator
from itertools import islice

from confluent_kafka import Consumer, Message
from pydantic import ValidationError
from rich.console import Console

from jurystream.cli.display import json_line, show
from jurystream.events.event import Record, RegistryAwayError
from jurystream.events.reader import EventReader
from jurystream.excerpts import printable
from jurystream.messages import Label, Post, Source
from jurystream.servers.stack import Stack
from jurystream.settings import Settings
from jurystream.stream.clients import create_topics, reader
from jurystream.stream.last_word import LastWords, Origin

REMEMBERED = 40_000_000  # characters of recent posts, in which to mark the evidence. Each counts twice
REMEMBERED_KEYS = 200_000
REGISTRY_PAUSE = 30  # seconds without text, after the schema registry failed to answer
PATIENCE = 2.0  # seconds for a label's post to come

Name = tuple[str, tuple[int, int] | int]  # a post's key, with its partition and offset or with its revision


class RecentPosts:
    """Labels hold no text, so it comes from the input topics."""

    def __init__(self, settings: Settings, inputs: Consumer) -> None:
        self.sources, self.inputs = settings.input_topics, inputs
        self.posts: OrderedDict[Name, Post] = OrderedDict()
        self.size = 0
        self.offsets: dict[tuple[Source, int], int] = {}  # the last that was read, by partition
        self.patience = PATIENCE
        self.reader = EventReader(settings)
        self.paused_until = 0.0

    def find(self, label: Label, origin: Origin | None) -> Post | None:
        """By its place, since an edit need not raise the revision. Earlier releases' labels name none."""
        wanted = label.key, (origin.partition, origin.offset) if origin else label.revision
        deadline = time.monotonic() + self.patience

        def reached() -> bool:
            last = self.offsets.get((label.source, origin.partition), -1) if origin else -1
            return wanted in self.posts or (origin is not None and last >= origin.offset)

        while wanted not in self.posts:  # one look in any case, since a topic may have been made anew
            if (message := self.inputs.poll(0 if reached() else max(0, deadline - time.monotonic()))) is None:
                break
            if not message.error():
                self._remember(message)
            if reached():
                break
        self.patience = PATIENCE if reached() else 0  # a backlog from before our start has no text
        return self.posts.get(wanted)

    def _remember(self, message: Message) -> None:
        source, partition = self.sources[str(message.topic())], message.partition() or 0
        offset = self.offsets[source, partition] = message.offset() or 0
        if not (post := self._post(message)):
            return
        key = f"{source}:{post.id}"
        names: list[Name] = [(key, (partition, offset)), (key, post.revision)]
        for name in names:
            self.size += _size(post) - (_size(self.posts.pop(name)) if name in self.posts else 0)
            self.posts[name] = post
        while self.size > REMEMBERED:
            self.size -= _size(self.posts.popitem(last=False)[1])

    def _post(self, message: Message) -> Post | None:
        if time.monotonic() < self.paused_until:
            return None
        try:
            return self.reader.read(Record.of(message), self.sources[str(message.topic())]).post
        except RegistryAwayError as error:
            print(printable(f"Showing no text for now: {error}"), file=sys.stderr)
            self.paused_until = time.monotonic() + REGISTRY_PAUSE
            return None


def _size(post: Post) -> int:
    return len(post.text) + len(post.parent or "") + len(post.image or "") + 1000


def _follow(labels: Consumer, stack: Stack) -> Iterator[tuple[Message, Origin | None]]:
    """Without the records that a newer one on the same post has overtaken."""
    last_words = LastWords(REMEMBERED_KEYS)
    while True:
        if (message := labels.poll(0.3)) is None:
            stack.check()
        elif error := message.error():
            print(f"Kafka: {error.str()}", file=sys.stderr)
        elif last_words.accept(message.key(), origin := Origin.of(Record.of(message).headers)):
            yield message, origin


def run(args: Namespace, settings: Settings) -> None:
    console = Console()
    with Stack(settings) as stack:
        stack.need_kafka(lasting=True)
        settings, recent = stack.settings, None
        create_topics(settings)
        if sys.stdout.isatty() and not args.json:
            recent = RecentPosts(
                settings, stack.enter_context(reader(settings, settings.input_topics, args.from_beginning))
            )
        labels = stack.enter_context(reader(settings, [settings.labels_topic], args.from_beginning))
        print(f"Watching {settings.labels_topic}", file=sys.stderr, flush=True)
        for message, origin in islice(_follow(labels, stack), args.count):
            if (value := message.value()) is None:
                print(
                    f"deleted: {printable((message.key() or b'').decode(errors='replace'))}", file=sys.stderr
                )
                continue
            try:
                label = Label.model_validate_json(value)
            except ValidationError:
                print(
                    f"partition {message.partition()} offset {message.offset()} is no label", file=sys.stderr
                )
                continue
            if not recent:
                print(json_line(label.model_dump_json()), flush=True)
            elif post := recent.find(label, origin):
                show(console, label, post.text, post.panel, post.parent)
            else:
                show(console, label, None)
