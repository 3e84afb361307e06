"""A file's posts from topic to topic, through a worker."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from confluent_kafka import Consumer

from jurystream.datasets.disk_list import DiskList
from jurystream.errors import JurystreamError
from jurystream.evaluation.direct import Run, direct, in_batches, progress
from jurystream.messages import DeadLetter, Distribution, Label, Verdict
from jurystream.schemes.item import Item
from jurystream.servers.stack import Stack
from jurystream.servers.worker import LocalWorker
from jurystream.settings import Settings
from jurystream.stream.clients import Sender, own_topics, reader

SILENCE = 360  # seconds without any answer, after which the rest count as lost
IN_FLIGHT = 5000  # posts sent to Kafka before their answers are awaited


class UnansweredError(JurystreamError):
    pass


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
                if (label := Label.model_validate_json(value)).status != "failed":
                    labels[key] = label  # or else a dead letter has the cause, before or after it
            elif value:  # a post that was not scored has a tombstone here
                distributions[key] = Distribution.model_validate_json(value)
            if key in waiting and key in labels and (key in distributions or labels[key].status != "scored"):
                waiting.remove(key)
                yield Verdict(**dict(labels.pop(key)), distribution=distributions.pop(key, None))

    def run(self, items: Sequence[Item]) -> Run:
        started = time.perf_counter()
        arrivals = (verdict for batch in in_batches(items, IN_FLIGHT) for verdict in self.stream(batch))
        by_key: DiskList[Verdict] = DiskList()
        for verdict in progress(arrivals, len(items)):
            by_key.put(verdict, verdict.key)
        seconds = time.perf_counter() - started
        in_order = (by_key.get(f"{item.source}:{item.post.id}") for item in items)
        return Run(DiskList(filter(None, in_order)), seconds)


@contextmanager
def pipeline(stack: Stack, settings: Settings) -> Iterator[Pipeline]:
    direct(settings, [])  # a worker would wait for an absent Triton without end
    with own_topics(settings.but(partitions=1)) as own, Stack(own) as private:
        worker = private.own_worker(log=True)

        def check() -> None:
            stack.check()
            private.check()

        with reader(own, own.output_topics, from_start=True) as answers:
            yield Pipeline(worker, answers, check)
