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

import psutil
from confluent_kafka import ConsumerGroupTopicPartitions
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from jurystream.servers.triton import LocalTriton
from jurystream.servers.worker import LocalWorker
from jurystream.stream.clients import Sender, connect_admin, create_topics, reader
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

    def prepare(self, models):
        super().prepare(models)
        for file in models.glob("*/1/model.py"):
            file.write_text(
                file.read_text()
                + FRAGILE.format(cure=str(self.cure), cramped=str(self.cramped), pause=self.pause)
            )


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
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


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


class Rig(ExitStack):
    def __init__(self, settings, folder):
        super().__init__()
        self.settings = settings.with_own_topics(f"test-{uuid.uuid4().hex[:8]}")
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
