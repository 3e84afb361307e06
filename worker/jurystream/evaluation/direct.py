"""A file's posts through the Moderator, with no Kafka."""

import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from rich.console import Console
from rich.progress import track

from jurystream.datasets.disk_list import DiskList
from jurystream.messages import Verdict
from jurystream.moderation.moderator import Moderator
from jurystream.schemes.item import Item
from jurystream.settings import Settings


class Run(NamedTuple):
    verdicts: Sequence[Verdict]  # in the posts' order
    seconds: float


def in_batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """If reading fails, the posts before the fault still get their verdicts."""
    source = iter(items)
    while True:
        batch: list[Item] = []
        try:
            for item in islice(source, size):
                batch.append(item)
                if item.post.image:  # large and slow, so a folder of them is answered one by one
                    break
        finally:
            if batch:
                yield batch
        if not batch or (len(batch) < size and not batch[-1].post.image):
            return


def judge_items(settings: Settings, items: Iterable[Item]) -> Iterator[tuple[Item, Verdict]]:
    with Moderator.of(settings) as moderator:
        for batch in in_batches(items, settings.batch_size):
            yield from zip(batch, moderator.judge((item.post, item.source) for item in batch), strict=True)


def direct(settings: Settings, items: Sequence[Item]) -> Run:
    started = time.perf_counter()
    verdicts = DiskList(verdict for _, verdict in judge_items(settings, progress(items, len(items))))
    return Run(verdicts, time.perf_counter() - started)


def progress(steps: Iterable[Any], total: int) -> Iterable[Any]:
    shown = total > 1 and sys.stderr.isatty()
    return track(steps, "Judging", total, console=Console(stderr=True), transient=True) if shown else steps
