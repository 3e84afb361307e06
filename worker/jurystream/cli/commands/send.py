import sys
from argparse import Namespace

from jurystream.datasets.read import stream_items
from jurystream.errors import FileError
from jurystream.servers.stack import Stack
from jurystream.settings import Settings, SettingsError
from jurystream.stream.clients import Sender, create_topics


def run(args: Namespace, settings: Settings) -> None:
    if args.file.is_file():  # a fault in the file shows before any of it is sent
        for _ in stream_items(args.file, args.reading, quiet=True):
            pass
    with Stack(settings) as stack:
        stack.need_kafka(lasting=True)
        sender, topics = Sender(stack.settings), set()
        try:
            for item in stream_items(args.file, args.reading):
                if (topic := settings.topic_for(item.source)) not in topics:
                    if settings.takes_events(item.source):
                        raise SettingsError(
                            f"{topic} has a mapping or an envelope, so it takes no plain posts"
                        )
                    create_topics(stack.settings, [topic])
                    topics.add(topic)
                sender.send(topic, item.post.id.encode(), item.post.encode())
        except FileError as error:
            sender.flush()
            raise FileError(f"{error}. The {sender.acknowledged} posts before it were sent") from None
        sender.flush()
        print(f"Sent {sender.acknowledged} posts to {', '.join(sorted(topics)) or 'Kafka'}", file=sys.stderr)
