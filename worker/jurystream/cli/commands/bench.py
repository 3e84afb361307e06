import json
import os
import platform
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from jurystream.datasets.read import Reading, stream_items
from jurystream.errors import JurystreamError
from jurystream.evaluation.bench import http
from jurystream.evaluation.bench.measure import measure, worker_cost
from jurystream.excerpts import printable
from jurystream.schemes.item import Item
from jurystream.servers.stack import Stack
from jurystream.settings import Settings

SINGLES = 50  # posts sent one at a time, for the latency
NAMES = {
    "papers_way": "(a) the paper's way",
    "transformers_pipeline": "a transformers pipeline",
    "bare_loop": "(b) bare loop",
    "jurystream_no_screen": "(c) no gates",
    "jurystream_screen": "(c) with the gates",
}


def _distinct(path: Path, reading: Reading, count: int) -> tuple[list[Item], list[Item]]:
    """Posts for the throughput, and others for the latency. No text comes twice."""
    items: dict[str, Item] = {}
    for item in stream_items(path, reading):
        items.setdefault(
            item.post.text, replace(item, post=item.post.model_copy(update={"id": str(len(items))}))
        )
        if len(items) == count + SINGLES:
            break
    if len(items) < 2:
        raise JurystreamError(f"{path} needs at least two different posts")
    singles = min(SINGLES, len(items) // 2)
    return list(items.values())[:-singles][:count], list(items.values())[-singles:]


def _table(name: str, found: dict[str, Any]) -> Table:
    table = Table(
        "", "posts", "posts/s", "spread", "× (b)", "p50 ms", "p99 ms", "MB", title=Text(printable(name))
    )
    for key, label in NAMES.items():
        if timing := found["timings"].get(key):
            rate, bare = timing["posts_per_second"], found["timings"]["bare_loop"]["posts_per_second"]
            rest = (
                "–" if timing[column] is None else f"{timing[column]:.0f}"
                for column in ("p50_ms", "p99_ms", "memory_mb")
            )
            spread = f"{timing['slowest']:.0f}–{timing['fastest']:.0f}"
            table.add_row(label, str(timing["posts"]), f"{rate:.1f}", spread, f"{rate / bare:.2f}", *rest)
    return table


def run(args: Namespace, settings: Settings) -> None:
    settings = settings.without_referee()
    traffic = {str(path): _distinct(path, args.reading, args.posts) for path in args.file}
    results: dict[str, Any] = {
        "machine": {"cpus": os.cpu_count(), "platform": platform.machine()},
        "traffic": {},
    }
    console = Console()
    with args.out.open("w") as out, Stack(settings) as stack:
        bundles = stack.need_models()
        stack.need_kafka(lasting=False)
        for name, (posts, singles) in traffic.items():
            results["traffic"][name] = measure(stack, bundles, posts, singles, args.paper_posts, args.runs)
            console.print(_table(name, results["traffic"][name]))
        results["worker"] = worker_cost(
            stack, bundles, [post for posts, _ in traffic.values() for post in posts]
        )
        print(f"A worker spends {results['worker']['cpu_ms_per_post']:.2f} ms of CPU on a post")
        for name, (posts, _) in traffic.items() if args.http else ():  # last: it lowers Triton's priority
            others = [item for other, (items, _) in traffic.items() if other != name for item in items]
            results["traffic"][name]["http"] = found = http.measure(stack, posts, others)
            print(f"Over HTTP, {printable(name)}:\n{http.in_words(found)}")
        print(json.dumps(results, indent=1), file=out)
