"""The two ways from posts to verdicts: straight to Triton, or through Kafka and a worker."""

import asyncio
import sys
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple

from confluent_kafka import Consumer
from rich.console import Console
from rich.progress import track

from jurystream.backends.triton import Triton
from jurystream.datasets.item import Item
from jurystream.datasets.shelf import Shelf
from jurystream.errors import JurystreamError
from jurystream.messages import DeadLetter, Distribution, Label, Verdict
from jurystream.model.bundle import Bundle
from jurystream.moderation.judge import Judge
from jurystream.servers.stack import Stack
from jurystream.servers.worker import LocalWorker
from jurystream.settings import Settings
from jurystream.stream.clients import Sender, own_topics, reader

SILENCE = 360  # seconds without any answer, after which the rest count as lost
IN_FLIGHT = 5000  # posts sent to Kafka before their answers are awaited


class UnansweredError(JurystreamError):
    pass


class Run(NamedTuple):
    verdicts: Sequence[Verdict]  # in the posts' order
    seconds: float


def _batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """If reading fails, the posts before the fault still get their verdicts."""
    source = iter(items)
    while True:
        batch: list[Item] = []
        try:
            batch.extend(islice(source, size))
        finally:
            if batch:
                yield batch
        if len(batch) < size:
            return


async def judge_items(
    settings: Settings, bundles: Sequence[Bundle], items: Iterable[Item]
) -> AsyncIterator[tuple[Item, Verdict]]:
    async with Triton.connect(settings) as triton:
        judge = Judge(settings, bundles, triton.infer)
        await triton.check(bundles)
        for batch in _batches(items, settings.batch_size):
            for pair in zip(batch, await judge([(item.post, item.source) for item in batch]), strict=True):
                yield pair


def direct(settings: Settings, bundles: Sequence[Bundle], items: Sequence[Item]) -> Run:
    async def collect() -> Shelf[Verdict]:
        verdicts: Shelf[Verdict] = Shelf()
        async for _, verdict in judge_items(settings, bundles, _progress(items, len(items))):
            verdicts.put(verdict)
        return verdicts

    started = time.perf_counter()
    return Run(asyncio.run(collect()), time.perf_counter() - started)


class Pipeline:
    """A worker on topics of its own."""

    def __init__(self, worker: LocalWorker, answers: Consumer, check: Callable[[], None]) -> None:
        self.worker, self.answers, self.check = worker, answers, check
        self.settings = worker.settings
        self.sender = Sender(self.settings)

    def stream(self, items: Sequence[Item]) -> Iterator[Verdict]:
        """Verdicts as they arrive. Fails unless every post gets one."""
        for item in items:
            self.sender.send(self.settings.topic_for(item.source), item.post.id.encode(), item.post.encode())
        self.sender.flush()
        waiting = {f"{item.source}:{item.post.id}" for item in items}
        labels: dict[str, Label] = {}
        distributions: dict[str, Distribution] = {}
        heard = time.monotonic()
        while waiting:
            if (message := self.answers.poll(0.5)) is None or message.error():
                self.check()
                if time.monotonic() - heard > SILENCE:
                    raise UnansweredError(f"{len(waiting)} posts got no verdict, among them {min(waiting)}")
                continue
            heard, key, value = time.monotonic(), (message.key() or b"").decode(), message.value() or b""
            if message.topic() == self.settings.dead_letters_topic:
                raise UnansweredError(
                    f"a post became a dead letter: {DeadLetter.model_validate_json(value).cause}"
                )
            if message.topic() == self.settings.labels_topic:
                labels[key] = Label.model_validate_json(value)
            else:
                distributions[key] = Distribution.model_validate_json(value)
            if key in waiting and key in labels and (key in distributions or labels[key].status != "scored"):
                waiting.remove(key)
                yield Verdict(**dict(labels.pop(key)), distribution=distributions.pop(key, None))

    def run(self, items: Sequence[Item]) -> Run:
        started = time.perf_counter()
        arrivals = (verdict for batch in _batches(items, IN_FLIGHT) for verdict in self.stream(batch))
        by_key: Shelf[Verdict] = Shelf()
        for verdict in _progress(arrivals, len(items)):
            by_key.put(verdict, verdict.key)
        seconds = time.perf_counter() - started
        in_order = (by_key.get(f"{item.source}:{item.post.id}") for item in items)
        return Run(Shelf(filter(None, in_order)), seconds)


@contextmanager
def pipeline(stack: Stack, settings: Settings) -> Iterator[Pipeline]:
    direct(settings, settings.open_bundles(), [])  # a worker would wait for an absent Triton without end
    with own_topics(settings.but(partitions=1)) as own, Stack(own) as private:
        worker = private.own_worker(log=True)

        def check() -> None:
            stack.check()
            private.check()

        with reader(own, own.output_topics, from_start=True) as answers:
            yield Pipeline(worker, answers, check)


def _progress(steps: Iterable[Any], total: int) -> Iterable[Any]:
    shown = total > 1 and sys.stderr.isatty()
    return track(steps, "Judging", total, console=Console(stderr=True), transient=True) if shown else steps
