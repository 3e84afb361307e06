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
        letters = {at: x for at, x in read_dead_letters(stack.settings).items() if args.cause in x.cause}
        outcomes = resend(stack.settings, letters) if args.resend else {}
    for place, letter in letters.items():
        line = {field: getattr(letter, field) for field in ("topic", "partition", "offset", "id", "cause")}
        print(json.dumps(line | ({"outcome": outcomes[place]} if args.resend else {})))
    print(f"{len(letters)} dead letters", file=sys.stderr)
