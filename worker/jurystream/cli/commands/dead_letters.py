import json
import sys
from argparse import Namespace

from jurystream.servers.stack import Stack
from jurystream.settings import Settings
from jurystream.stream.clients import create_topics
from jurystream.stream.dead_letters import read_dead_letters, resend


def run(args: Namespace, settings: Settings) -> None:
    with Stack(settings) as stack:
        stack.need_kafka(lasting=True)
        create_topics(stack.settings, [settings.dead_letters_topic])
        causes = {
            (letter.topic, letter.partition, letter.offset): letter.cause
            for letter in read_dead_letters(stack.settings)
            if args.cause in letter.cause
        }
        outcomes = resend(stack.settings, causes) if args.resend else {}
    for place, cause in causes.items():
        line = dict(zip(["topic", "partition", "offset"], place, strict=True)) | {"cause": cause}
        print(json.dumps(line | ({"outcome": outcomes[place]} if args.resend else {})))
    print(f"{len(causes)} dead letters", file=sys.stderr)
