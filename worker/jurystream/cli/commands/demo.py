from argparse import Namespace
from pathlib import Path

from rich.console import Console

from jurystream.cli.display import show
from jurystream.datasets.read import Reading, stream_items
from jurystream.evaluation.routes import pipeline
from jurystream.messages import Post
from jurystream.schemes.item import Item
from jurystream.servers.stack import Stack
from jurystream.settings import Settings

SAMPLES = Path(__file__).parents[1] / "samples"


def run(args: Namespace, settings: Settings) -> None:
    items = [
        item
        for source in settings.input_topics.values()
        for item in stream_items(SAMPLES / f"{source}.jsonl", Reading(source=source))
    ]
    if "memes" in settings.input_topics.values():
        items.append(
            Item(Post.of({"id": "m-2", "image": (SAMPLES / "meme.png").read_bytes()}), "memes", "binary")
        )
    with Stack(settings) as stack:
        stack.need_models()
        stack.need_kafka(lasting=False)
        with pipeline(stack, stack.settings) as flow:
            console = Console()
            for item in items:
                for verdict in flow.stream([item]):
                    show(console, verdict, item.post.text)
