"""The long runs that stay outside CI, on real Kafka, real Triton and a tiny model.

python -m tests.chaos          50,000 posts through 24 mixed faults
python -m tests.chaos --soak   a worker's memory over 200,000 posts
"""

import argparse
import random
import signal
import sys
import tempfile
import time
from pathlib import Path

from jurystream.servers.kafka import LocalKafka
from jurystream.settings import Settings
from tests import tiny
from tests.rig import FragileTriton, Rig, kill, until


class Chaos:
    def __init__(self, rig, broker, triton):
        self.rig, self.broker, self.triton = rig, broker, triton
        self.running = [rig.worker(), rig.worker()]
        self.bad = 0
        self.restarts = 0

    def supervise(self):
        if not self.triton.alive():
            self.triton.restart()
        for worker in self.running:
            if not worker.alive():
                self.restarts += 1
                worker.restart()

    def worker_killed(self):
        self.running[0].restart()
        self.running.reverse()

    def worker_stopped(self):
        self.running[0].process.terminate()
        self.running[0].process.wait(15)
        self.running[0].restart()

    def worker_frozen(self):
        self.running[0].process.send_signal(signal.SIGSTOP)
        time.sleep(self.rig.settings.session_timeout + 2)
        self.running[0].process.send_signal(signal.SIGCONT)

    def triton_killed(self):
        self.triton.stop(kill=True)
        time.sleep(2)

    def model_killed(self):
        kill(self.triton.stubs[0])
        time.sleep(2)

    def broker_killed(self):
        self.broker.restart()

    def writes_rejected(self):
        self.rig.configure(self.rig.settings.labels_topic, "max.message.bytes", 100)
        time.sleep(3)
        self.rig.configure(self.rig.settings.labels_topic, "max.message.bytes", 1_000_000)

    def bad_records(self):
        for value in (b"\xff", b'{"id": "bad", "text": "poison", "lang": "de"}'):
            self.rig.produce(None, value)
            self.bad += 1

    def run(self, posts, rounds):
        faults = [self.worker_killed, self.worker_stopped, self.worker_frozen, self.triton_killed] * rounds
        faults += [self.model_killed, self.broker_killed, self.writes_rejected, self.bad_records] * rounds
        random.Random(0).shuffle(faults)
        rig = self.rig
        for number, fault in enumerate(faults, 1):
            answered = len(rig.sent) - len(rig.missing())
            rig.send(posts * number // len(faults) - len(rig.sent))
            until(
                lambda before=answered: self.supervise() or len(rig.sent) - len(rig.missing()) > before, 300
            )
            print(f"{fault.__name__}, with {len(rig.missing())} posts under way", file=sys.stderr)
            fault()
        rig.sender.flush()
        deadline = time.monotonic() + 300
        while (rig.missing() or len(rig.letters()) < self.bad) and time.monotonic() < deadline:
            self.supervise()
        labels = rig.counts[rig.settings.labels_topic]
        print(f"faults {len(faults)}, posts in {len(rig.sent)}, verdicts out {labels.total()}")
        print(f"duplicates {labels.total() - len(labels)}, lost {len(rig.missing())}")
        print(f"bad records {self.bad}, dead letters {len(rig.letters())}, worker exits {self.restarts}")
        return not rig.missing() and len(rig.letters()) == self.bad


def soak(rig, posts):
    [worker] = rig.worker().processes()
    readings = []
    for _ in range(10):
        rig.send(posts // 10)
        until(lambda: not rig.missing(), 300)
        readings.append(worker.memory_info().rss / 1e6)
        print(f"{len(rig.sent)} posts: {readings[-1]:.0f} MB")
    return max(readings) < 300


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--soak", action="store_true")
    args = parser.parse_args()
    settings = Settings(triton_port=0, session_timeout=4, threads=1)
    FragileTriton.pause = 0
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        bundle = tiny.fit_bundle("germs", tiny.make_base(folder / "base"), folder)
        with (
            LocalKafka(folder, settings.cache_dir) as broker,
            FragileTriton(folder, settings.but(cache_dir=folder), [bundle]) as triton,
            Rig(
                settings.but(kafka=broker.address, triton=triton.address, bundle=[str(bundle.path)]), folder
            ) as rig,
        ):
            return soak(rig, 200_000) if args.soak else Chaos(rig, broker, triton).run(50_000, rounds=3)


if __name__ == "__main__":
    sys.exit(not main())
