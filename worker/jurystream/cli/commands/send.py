import sys
from argparse import Namespace

from jurystream.datasets.pictures import posts_in
from jurystream.errors import FileError
from jurystream.excerpts import printable
from jurystream.messages import MAX_RECORD_BYTES, Post
from jurystream.servers.stack import Stack
from jurystream.settings import Settings, SettingsError
from jurystream.stream.clients import Sender, create_topics


def _record(post: Post) -> bytes:
    if len(record := post.encode()) > MAX_RECORD_BYTES:
        raise FileError(
            f"{printable(post.id)} does not fit a record of {MAX_RECORD_BYTES} bytes: "
            "shrink it, or send its image_url"
        )
    return record


def run(args: Namespace, settings: Settings) -> None:
    files = [args.file, *args.more]
    # A fault in a file shows before anything is sent.
    for item in posts_in([x for x in files if x.is_file() or x.is_dir()], args.reading, quiet=True):
        _record(item.post)
    with Stack(settings) as stack:
        stack.need_kafka(lasting=True)
        sender, topics = Sender(stack.settings), set()
        try:
            for item in posts_in(files, args.reading):
                if (topic := settings.topic_for(item.source)) not in topics:
                    if settings.takes_events(item.source):
                        raise SettingsError(
                            f"{topic} has a mapping or an envelope, so it takes no plain posts"
                        )
                    create_topics(stack.settings, [topic])
                    topics.add(topic)
                sender.send(topic, item.post.id.encode(), _record(item.post))
        except FileError as error:
            sender.flush()
            raise FileError(f"{error}. The {sender.acknowledged} posts before it were sent") from None
        sender.flush()
        print(f"Sent {sender.acknowledged} posts to {', '.join(sorted(topics)) or 'Kafka'}", file=sys.stderr)
