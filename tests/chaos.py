"""The long run that stays outside CI: posts, edits and deletions through faults of every kind.

Kafka, Triton and two workers are real, and the model is tiny. It fails unless each key's last word is right.
"""

import argparse
import json
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewPartitions

from jurystream.servers.kafka import LocalKafka
from jurystream.servers.stack import Stack
from jurystream.settings import Settings
from jurystream.stream.clients import Sender, new_producer, read_to_end, reader
from jurystream.stream.last_word import Origin
from tests import tiny
from tests.rig import FragileTriton, Rig, kill, peak_megabytes, until

PATIENCE = 300  # seconds
MOST_DUPLICATES = 0.03
FAULTS = """worker_frozen worker_killed worker_stopped broker_killed triton_killed model_killed model_hung
    writes_rejected label_too_large bad_edits odd_header huge_records long_posts topic_flooded partition_added
    posts_expired story_keys revisions_retried topic_remade""".split()  # noqa: SIM905


class Site:
    """Writes posts, and knows what the last word on each must be."""

    def __init__(self, rig):
        self.rig, self.rng = rig, random.Random(0)
        self.partitions = rig.settings.partitions
        self.homes = {}  # each post's topic and partition
        self.overtaken = set()  # those with records out of order, where a reader needs the rule
        self.story = None  # memes are keyed by their story, whose number is also the first meme's
        self.expected = {}  # its status and revision, or None once it is deleted
        self.revisions = {}
        self.dead = set()  # the ids of those with a dead letter
        self.records = self.edits = self.deletions = 0

    def new(self, source=None):
        source = source or self.rng.choice(["forum"] * 3 + ["tweets"])
        key = f"{source}:{len(self.homes)}"
        partitions = self.partitions if source == "forum" else self.rig.settings.partitions
        self.homes[key] = self.rig.settings.topic_for(source), self.rng.randrange(partitions)
        return key

    def post(self, key, status="scored", **fields):
        revision = self.revisions[key] = self.revisions.get(key, -1) + 1
        self.expected[key] = status, revision
        self.edits += revision > 0
        text = tiny.sentence(self.rng, self.rng.choice([0] * 7 + [1, 2, 3]))
        post = {"id": key.partition(":")[2], "revision": revision, "text": text, "lang": "de"}
        return json.dumps(post | fields).encode()

    def send(self, key, value, sender=None):
        topic, partition = self.homes[key]
        source, _, name = key.partition(":")
        if source == "memes":
            name = self.story = self.story or name
        (sender or self.rig.sender).send(topic, name.encode(), value, partition=partition)
        self.records += 1

    def change(self, key):
        if self.rng.random() < 0.6:
            self.send(key, self.post(key))
        else:
            self.send(key, None)
            self.expected[key] = None
            self.deletions += 1

    def write(self, count):
        """So many new posts. Every tenth is followed by a change to one of those before it."""
        self.recent = []
        for number in range(count):
            self.recent.append(key := self.new())
            self.send(key, self.post(key))
            if number % 10 == 9:
                self.change(self.rng.choice(self.recent))
        self.rig.sender.flush()

    def bury(self, key, value, sender=None):
        self.dead.add(key.partition(":")[2])
        self.send(key, value, sender)


class Chaos:
    def __init__(self, rig, broker, triton):
        self.rig, self.broker, self.triton, self.site = rig, broker, triton, Site(rig)
        self.mortal, self.lasting = rig.worker(), rig.worker()  # one is never ended, so that a leak shows
        self.supervisor = rig.enter_context(Stack(rig.settings))
        self.supervisor.services += [triton, self.mortal, self.lasting]
        self.labels = rig.enter_context(reader(rig.settings, [rig.settings.labels_topic], from_start=True))
        self.answered, self.exits, self.expired = set(), 0, []
        self.starved = set()

    def wait(self, condition):
        def look():
            self.exits += sum(not worker.alive() for worker in (self.mortal, self.lasting))
            self.supervisor.revive()
            for message in self.labels.consume(50_000, 0.01):
                if not message.error():
                    self.answered.add(message.key().decode())
            return condition()

        until(look, PATIENCE)

    def wait_for_answers(self, keys):
        self.rig.sender.flush()
        self.wait(lambda: self.answered.issuperset(keys))

    def worker_killed(self):
        """While others pass long posts, which hold the committed offsets back."""
        self.long_posts()
        self.site.write(len(self.site.recent) // 2)
        self.wait(lambda: not self.answered.isdisjoint(self.site.recent))
        self.mortal.restart()

    def worker_stopped(self):
        self.mortal.process.terminate()
        self.mortal.process.wait(30)
        self.mortal.restart()

    def worker_frozen(self):
        """It thaws once the other has answered changes to the very posts that it holds."""
        site, frozen = self.site, self.site.rng.choice([self.mortal, self.lasting])
        frozen.process.send_signal(signal.SIGSTOP)
        for key in site.rng.sample(site.recent, len(site.recent) // 4):
            site.change(key)
        last = [site.new() for _ in range(100)]
        for key in last:
            site.send(key, site.post(key))
        self.wait_for_answers(last)
        frozen.process.send_signal(signal.SIGCONT)

    def triton_killed(self):
        self.triton.stop(kill=True)

    def model_killed(self):
        kill(self.site.rng.choice(self.triton.stubs))

    def model_hung(self):
        hung = self.triton.process
        self.triton.stuck.touch()
        self.wait(lambda: self.triton.process is not hung)

    def broker_killed(self):
        self.broker.restart()

    def limit_labels(self, size):
        self.rig.configure(self.rig.settings.labels_topic, "max.message.bytes", size)

    def writes_rejected(self):
        self.limit_labels(100)
        time.sleep(3)
        self.limit_labels(1_000_000)

    def label_too_large(self):
        self.limit_labels(16_000)
        time.sleep(1)  # for the broker to apply it
        self.site.bury(key := self.site.new(), self.site.post(key, meta={"note": "x" * 16_000}))
        self.wait_for_answers([key])
        self.limit_labels(1_000_000)

    def bad_edits(self):
        for key, text in zip(self.site.recent, ["poison", ["no text"], "x" * 100_001], strict=False):
            self.site.bury(key, self.site.post(key, "failed", text=text))

    def odd_header(self):
        topic, partition = self.site.homes[key := self.site.new()]
        kcat = ["kcat", "-b", self.broker.address, "-P", "-t", topic, "-p", str(partition)]
        subprocess.run([*kcat, "-H", b"gr\xf6\xdfe=1"], input=self.site.post(key) + b"\n", check=True)
        self.site.records += 1

    def huge_records(self):
        sender = Sender(self.rig.settings, **{"compression.type": "zstd", "message.max.bytes": 10**8})
        for _ in range(20):
            self.site.bury(key := self.site.new(), self.site.post(key, "failed") + b" " * 20_000_000, sender)
            sender.flush()

    def long_posts(self):
        for _ in range(20):
            self.site.send(key := self.site.new("forum"), self.site.post(key, text="the bus today. " * 250))
        self.site.change(key)

    def topic_flooded(self):
        """A post on a quiet topic must not wait for the forum's backlog."""
        site, text = self.site, " ".join(f"the river {number}." for number in range(300))
        self.wait_for_answers(site.homes)
        flood = [site.new("forum") for _ in range(300)]
        for key in flood:
            site.send(key, site.post(key, text=text))
        self.rig.sender.flush()
        site.send(quiet := site.new("memes"), site.post(quiet, text=text))
        self.wait_for_answers([quiet])
        if len(self.answered.intersection(flood)) > len(flood) / 2:
            self.starved.add(quiet)

    def partition_added(self):
        """Keys move, so edits and deletions overtake the posts that wait in a backlog."""
        topic, count = self.rig.settings.forum_topic, self.site.partitions + 1
        self.rig.admin.list_topics(timeout=PATIENCE)
        self.rig.admin.create_partitions([NewPartitions(topic, count)])[topic].result()
        self.wait(lambda: len(self.rig.sender.producer.list_topics(topic).topics[topic].partitions) == count)
        self.site.write(len(self.site.recent))
        self.site.partitions = count
        for key in [key for key in self.site.recent if key.startswith("forum")][-100:]:
            self.site.homes[key] = topic, count - 1
            self.site.overtaken.add(key)
            self.site.change(key)

    def revisions_retried(self):
        for key in self.site.recent[-50:]:
            for value in reversed([self.site.post(key), self.site.post(key)]):
                self.site.send(key, value)
            self.site.overtaken.add(key)

    def memes(self, count):
        for _ in range(count):
            self.site.send(key := self.site.new("memes"), self.site.post(key))
        self.rig.sender.flush()

    def story_keys(self):
        """Neither of these is about the meme that has the story's number."""
        self.memes(20)
        for value in b"torn", None:
            self.site.send(f"memes:{self.site.story}", value)

    def topic_remade(self):
        """The workers are paused meanwhile, and the new topic reaches past their offsets in the old one."""
        self.memes(30)
        self.wait_for_answers(self.site.homes)
        self.wait(self.rig.caught_up)
        for worker in self.mortal, self.lasting:
            worker.process.send_signal(signal.SIGSTOP)
        self.rig.remake(self.rig.settings.memes_topic)
        self.memes(200)
        for worker in self.mortal, self.lasting:
            worker.process.send_signal(signal.SIGCONT)

    def posts_expired(self):
        """An open transaction keeps them from being read before they go."""
        self.wait_for_answers([key for key in self.site.homes if key.startswith("memes")])  # or they go too
        topic, offsets = self.rig.settings.memes_topic, []
        producer = new_producer(self.rig.settings, **{"transactional.id": "site"})
        producer.init_transactions(PATIENCE)
        producer.begin_transaction()
        for _ in range(10):
            producer.produce(
                topic, b"{}", partition=0, on_delivery=lambda _, sent: offsets.append(sent.offset())
            )
        producer.flush()
        self.rig.admin.list_topics(timeout=PATIENCE)
        for deletion in self.rig.admin.delete_records([TopicPartition(topic, 0, max(offsets) + 1)]).values():
            deletion.result()
        producer.commit_transaction(PATIENCE)
        self.expired += offsets

    def run(self, posts, count, kinds):
        faults = [getattr(self, kind) for kind in (kinds * count)[:count]]
        random.Random(0).shuffle(faults)
        site, struck = self.site, 0
        for number, fault in enumerate(faults, 1):
            site.write(posts // count)
            self.wait(lambda: not self.answered.isdisjoint(site.recent))
            waiting = len(site.homes) - len(self.answered)
            struck += waiting > 0
            print(f"{time.strftime('%X')} {number} {fault.__name__}: {waiting} posts wait", file=sys.stderr)
            fault()
        with suppress(AssertionError):  # then the count below says what is missing
            self.wait_for_answers(site.homes)
        self.wait(self.rig.caught_up)
        print(f"{count} faults, {struck} of them while posts were waiting; ready at the end, with no lag")
        return self.judge()

    def judge(self):
        rig, site = self.rig, self.site
        wrong = {"waits behind another topic": self.starved}
        labels, distributions, _ = rig.settings.output_topics
        for readers in ("committed", "uncommitted"):
            for rule in True, False:
                last = rig.last_words(readers == "uncommitted", labels, rule)
                found = {key: label and (label["status"], label["revision"]) for key, label in last.items()}
                differing = {key for key, _ in found.items() ^ site.expected.items()}
                what = f"last {'words' if rule else 'records'} for {readers} readers"
                wrong[what] = differing if rule else differing - site.overtaken
        spreads = rig.last_words(topic=distributions, rule=True)
        wrong["distributions"] = {
            key
            for key, word in site.expected.items()
            if key not in spreads
            or (spreads[key] and ("scored", spreads[key]["revision"]))
            != (word if word and word[0] == "scored" else None)
        }
        answers = [(r.key(), Origin.of(r.headers())[2:]) for r in read_to_end(rig.settings, [labels])]
        duplicates = len(answers) - len(set(answers))
        letters = [
            json.loads(r.value()) for r in read_to_end(rig.settings, [rig.settings.dead_letters_topic])
        ]
        wrong["dead letters"] = site.dead ^ {letter["id"] for letter in letters if letter["id"]}
        ranges = re.findall(r"deleted offsets (\d+) to (\d+)", " ".join(x["cause"] for x in letters))
        reported = {offset for first, last in ranges for offset in range(int(first), int(last) + 1)}
        wrong["reports of expired posts"] = {*self.expired} - reported
        peak = peak_megabytes(self.lasting)
        print(f"{len(site.homes)} posts, {site.edits} edits, {site.deletions} deletions")
        print(f"{duplicates} duplicates, {duplicates / site.records:.2%} of {site.records} records")
        print(f"{len(site.dead)} posts with dead letters")
        print(
            f"{len(site.overtaken)} posts out of order, and {len(differing)} where a reader needed the rule"
        )
        print(f"{self.exits} unasked exits of a worker; the lasting one peaked at {peak:.0f} MB")
        print(f"lost: {len(site.homes.keys() - last.keys())}")
        for what, cases in wrong.items():
            print(f"wrong {what}: {len(cases)}", *list(cases)[:5])
        bounded = peak < 500 and duplicates < MOST_DUPLICATES * site.records
        return bounded and not any(wrong.values()) and not self.exits


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--posts", type=int, default=200_000)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--kinds", nargs="+", choices=FAULTS, default=FAULTS, help="of fault. Default: all")
    parser.add_argument("--keep", type=Path, help="a new folder for the logs. Default: a temporary one")
    args = parser.parse_args()
    settings = Settings(triton_port=0, session_timeout=4, model_timeout=3, threads=1)
    FragileTriton.pause = 0
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        bundle = tiny.fit_bundle("germs", tiny.make_base(Path(scratch) / "base"), Path(scratch))
        with (
            LocalKafka(folder, settings.cache_dir) as broker,
            FragileTriton(folder, settings.but(cache_dir=Path(scratch)), [bundle]) as triton,
            Rig(
                settings.but(kafka=broker.address, triton=triton.address, bundle=[str(bundle.path)]), folder
            ) as rig,
        ):
            rig.outputs.unassign()  # it would fill its queue, and nobody reads it here
            return Chaos(rig, broker, triton).run(args.posts, args.faults, args.kinds)


if __name__ == "__main__":
    sys.exit(not main())
