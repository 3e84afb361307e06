"""Real Kafka, real Triton and real workers, with the means to break them and to count what came out."""

import json
import os
import random
import subprocess
import sys
import time
import uuid
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import psutil
from confluent_kafka import ConsumerGroupTopicPartitions
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource
from prometheus_client.parser import text_string_to_metric_families

from jurystream.servers.triton import LocalTriton
from jurystream.servers.worker import LocalWorker
from jurystream.stream import clients
from jurystream.stream.clients import Sender, connect_admin, create_topics, read_to_end, reader
from jurystream.stream.last_word import LastWords, Origin
from tests import tiny

FRAGILE = """
import os, time
_read = Engine.read

def read(self, texts):
    if any("poison" in text for text in texts) and not Path({cure!r}).exists():
        raise ValueError(texts)
    if max(map(len, texts)) > 30 and Path({cramped!r}).exists():
        raise MemoryError
    if any("segfault" in text for text in texts):
        os._exit(1)
    while "germs-main-" in __file__ and Path({stuck!r}).exists():
        Path({stuck!r}).write_text("a request is stuck")
        time.sleep(0.5)
    time.sleep({pause} * sum(map(len, texts)))
    return _read(self, texts)

Engine.read = read
"""


class FragileTriton(LocalTriton):
    """Its models raise on "poison", die on "segfault", and are slow, so that faults land in mid-batch."""

    pause = 5e-5  # seconds for each character

    @property
    def cure(self):
        return self.folder / "cured"

    @property
    def cramped(self):
        return self.folder / "cramped"

    @property
    def stuck(self):
        """While this file exists, the German model hangs. It has text once it does."""
        return self.folder / "stuck"

    def prepare(self, models):
        super().prepare(models)
        for file in models.glob("*-*/1/model.py"):  # the encoders
            switches = {name: str(getattr(self, name)) for name in ("cure", "cramped", "stuck")}
            pause = self.pause * (2 if "germs-" in file.parts[-3] else 1)  # the streams' tests are German
            file.write_text(file.read_text() + FRAGILE.format(pause=pause, **switches))


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.2)
    return result


def command(*arguments):
    return [sys.executable, "-m", "jurystream", *map(str, arguments)]


def cli(settings, *arguments, stdin=None, fails=False, env=None):
    done = subprocess.run(
        command(*arguments),
        env=settings.environment() | (env or {}),
        input=stdin,
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert bool(done.returncode) == fails, done.stderr
    assert "Traceback" not in done.stderr
    return done


def metric(worker, name, **labels):
    """The values of a worker's samples with this name and these labels."""
    families = text_string_to_metric_families(worker.get("/metrics")[1])
    return [
        sample.value
        for family in families
        for sample in family.samples
        if sample.name == f"jurystream_{name}" and labels.items() <= sample.labels.items()
    ]


def peak_megabytes(worker):
    status = Path(f"/proc/{worker.process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


class Rig(ExitStack):
    def __init__(self, settings, folder, own_topics=True):
        super().__init__()
        self.settings = settings.with_own_topics(f"test-{uuid.uuid4().hex[:8]}") if own_topics else settings
        self.folder = folder
        create_topics(self.settings)
        self.admin = connect_admin(self.settings)[0]
        self.sender = Sender(self.settings, **{"message.timeout.ms": 300_000})
        self.outputs = self.enter_context(reader(self.settings, self.settings.output_topics, from_start=True))
        self.records = {topic: [] for topic in self.settings.output_topics}
        self.counts = {topic: Counter() for topic in self.settings.output_topics}
        self.sent = set()
        self.workers = []
        self.rng = random.Random(0)

    def worker(self, wait=True, **changes):
        worker = LocalWorker(self.settings.but(**changes), self.folder / f"worker-{len(self.workers)}.log")
        self.workers.append(worker)
        self.callback(worker.stop, kill=True)
        worker.start(wait)
        return worker

    def post(self, key, **fields):
        self.sent.add(f"forum:{key}")
        return json.dumps(
            {"id": key, "text": tiny.sentence(self.rng, len(self.sent) % 4), "lang": "de"} | fields
        ).encode()

    def produce(self, key, value, **placing):
        self.sender.send(self.settings.forum_topic, key, value, **placing)

    def send(self, count):
        for _ in range(count):
            key = f"p{len(self.sent)}"
            self.produce(key.encode(), self.post(key))
        self.sender.flush()

    def poll(self):
        while messages := self.outputs.consume(5000, 0.05):
            for message in messages:
                if not message.error():
                    self.records[message.topic()].append((message.key().decode(), message.value()))
                    self.counts[message.topic()][message.key().decode()] += 1

    def read(self, topic):
        self.poll()
        return [(key, value and json.loads(value)) for key, value in self.records[topic]]

    def labels(self):
        return self.read(self.settings.labels_topic)

    def letters(self):
        return list(dict(self.read(self.settings.dead_letters_topic)).values())

    def missing(self):
        self.poll()
        labels, distributions, _ = self.counts.values()
        return self.sent - (labels.keys() & distributions.keys())

    def in_mid_stream(self, count=600):
        """Returns once some of `count` new posts are answered."""
        before = len(self.sent) - len(self.missing())
        self.send(count)
        until(lambda: len(self.sent) - len(self.missing()) > before)

    def accounted_for(self, dead=0):
        until(lambda: not self.missing() and len(self.letters()) >= dead)
        assert len(self.letters()) == dead

    def last_words(self, uncommitted=False, topic=None, rule=False):
        """Each key's last label: the last to come or, with `rule`, the last that is not stale.

        Java's consumers read uncommitted records too, unless told otherwise.
        """
        level, words = {"isolation.level": "read_uncommitted"} if uncommitted else {}, LastWords()
        with mock.patch.dict(clients.READING, level):
            values = {
                record.key().decode(): record.value()
                for record in read_to_end(self.settings, [topic or self.settings.labels_topic])
                if not rule or words.accept(record.key(), Origin.of(record.headers()))
            }
        return {key: value and json.loads(value) for key, value in values.items()}

    def remake(self, topic):
        """Delete a topic, and make it again."""
        self.admin.delete_topics([topic])[topic].result()
        until(lambda: topic not in self.admin.list_topics(timeout=30).topics)
        create_topics(self.settings, [topic])
        self.sender = Sender(self.settings, **{"message.timeout.ms": 300_000})

    def caught_up(self):
        """Every running worker is ready, and between them they report each partition, with no lag."""
        topics = self.admin.list_topics(timeout=30).topics
        partitions = sum(len(topics[topic].partitions) for topic in self.settings.input_topics)
        running = [worker for worker in self.workers if worker.alive()]
        lags = [lag for worker in running for lag in metric(worker, "lag_records")]
        return lags == [0] * partitions and all(worker.get("/ready")[0] == 200 for worker in running)

    def recovered(self):
        until(self.caught_up)

    def committed(self):
        request = [ConsumerGroupTopicPartitions(self.settings.group)]
        offsets = self.admin.list_consumer_group_offsets(request)[self.settings.group].result()
        return sum(max(0, partition.offset) for partition in offsets.topic_partitions)

    def configure(self, topic, name, value):
        entry = ConfigEntry(name, str(value), incremental_operation=AlterConfigOpType.SET)
        resource = ConfigResource("topic", topic, incremental_configs=[entry])
        self.admin.incremental_alter_configs([resource])[resource].result()


def kill(process):
    os.kill(process.pid, 9)


def gone(processes):
    return not any(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in processes)
