"""Faults of workers and of Kafka. Each test ends with every post accounted for, ready and without lag."""

import signal
import time
from collections import Counter
from types import SimpleNamespace

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, TopicPartition
from confluent_kafka.admin import NewPartitions

from jurystream.servers.kafka import LocalKafka
from jurystream.stream import health
from tests.rig import Rig, json_lines, kill, metric, until


def test_workers_join_leave_and_die_in_mid_stream_without_losing_a_post(rig):
    first = rig.worker()
    rig.in_mid_stream(3000)
    second = rig.worker()
    rig.in_mid_stream()
    first.process.terminate()
    assert first.process.wait(15) == 0
    rig.in_mid_stream(1500)
    kill(second.process)
    assert rig.missing()
    rig.worker()
    rig.accounted_for()
    until(lambda: rig.committed() == len(rig.sent))
    rig.recovered()


def test_a_thawed_worker_does_not_get_the_last_word_and_rejoins(rig, triton):
    frozen, keys = rig.worker(), [f"k{number}".encode() for number in range(30)]
    triton.stuck.touch()
    rig.callback(triton.stuck.unlink, missing_ok=True)
    for key in keys:
        rig.produce(key, rig.post(key.decode()))
    rig.sender.flush()
    until(lambda: metric(frozen, "owed_records") == [len(keys)] and triton.stuck.read_text())
    frozen.process.send_signal(signal.SIGSTOP)
    triton.stuck.unlink()  # the model's answers now wait for the frozen worker

    for number, key in enumerate(keys):
        rig.produce(key, rig.post(key.decode(), revision=1) if number % 2 else None)
    rig.sender.flush()
    rig.worker()
    until(lambda: rig.committed() == 2 * len(keys))
    frozen.process.send_signal(signal.SIGCONT)
    until(lambda: frozen.log.read_text().count("claimed partitions") > 1)
    rig.recovered()
    for uncommitted in (False, True):
        revisions = {key: label and label["revision"] for key, label in rig.last_words(uncommitted).items()}
        assert revisions == {f"forum:k{number}": 1 if number % 2 else None for number in range(30)}


def test_offsets_that_are_gone_are_reported_and_new_partitions_are_read(rig):
    topic, group = rig.settings.forum_topic, rig.settings.group
    committed = [TopicPartition(topic, 0, 2), TopicPartition(topic, 1, 1000)]
    rig.admin.alter_consumer_group_offsets([ConsumerGroupTopicPartitions(group, committed)])[group].result()
    for _ in range(9):
        rig.produce(None, b"expires", partition=0)
        rig.produce(None, b"expires where the group has no offset", partition=2)
    rig.produce(None, rig.post("kept"), partition=0)
    rig.produce(None, rig.post("before the committed offset, which lies beyond the end"), partition=1)
    rig.sender.flush()
    for deletion in rig.admin.delete_records(
        [TopicPartition(topic, 0, 9), TopicPartition(topic, 2, 9)]
    ).values():
        deletion.result()
    worker = rig.worker()
    rig.accounted_for(dead=1)
    assert "offsets 2 to 8" in rig.letters()[0]["cause"]
    assert metric(worker, "expired_records_total", source="forum") == [7]
    errors = [line for line in json_lines(worker.log.read_text()) if line["level"] == "error"]
    assert [(line["partition"], line["first"], line["last"]) for line in errors] == [(0, 2, 8)]
    warnings = [line for line in json_lines(worker.log.read_text()) if line["level"] == "warning"]
    assert {(x["partition"], x["first"], x["last"]) for x in warnings if "last" in x} == {(2, 0, 8)}
    until(lambda: rig.committed() == 20)

    rig.admin.create_partitions([NewPartitions(topic, 4)])[topic].result()
    until(lambda: len(rig.sender.producer.list_topics(topic, 30).topics[topic].partitions) == 4)
    rig.produce(None, rig.post("on the new partition"), partition=3)
    rig.sender.flush()
    until(lambda: not rig.missing(), 30)
    rig.recovered()


def test_a_topic_with_a_low_size_limit_gets_its_labels_and_one_that_takes_none_is_waited_for(rig):
    labels = rig.settings.labels_topic
    rig.configure(labels, "max.message.bytes", 16_000)
    rig.produce(b"wide", rig.post("wide", meta={"note": "x" * 16_000}))
    rig.produce(b"plain", rig.post("plain", text="the sunny river."))
    rig.send(998)
    worker = rig.worker(batch_size=256)
    rig.accounted_for(dead=1)
    assert "without meta" in rig.letters()[0]["cause"]
    assert [dict(rig.labels())["forum:wide"][field] for field in ("status", "meta")] == ["scored", {}]

    size = len(dict(rig.records[labels])["forum:plain"])
    rig.configure(labels, "max.message.bytes", size * 3 // 2)
    time.sleep(1)  # for the broker to apply it
    rig.produce(b"some", rig.post("some", text="the sunny river.", meta={"note": "x" * (size * 3 // 4)}))
    rig.sender.flush()
    rig.accounted_for(dead=2)
    assert dict(rig.labels())["forum:some"]["meta"] == {}
    until(lambda: rig.committed() == 1001)

    rig.configure(labels, "max.message.bytes", 100)
    for number in range(200):
        rig.produce(None, rig.post(f"m{number}", meta={"thread": number}))
    rig.sender.flush()
    until(lambda: "did not take a write" in worker.get("/ready")[1])
    for _ in range(10):
        time.sleep(0.2)
        assert worker.get("/ready")[0] == 503
    assert rig.committed() == 1001
    rig.configure(labels, "max.message.bytes", 1_000_000)
    rig.accounted_for(dead=2)
    assert all(dict(rig.labels())[f"forum:m{number}"]["meta"] for number in range(200))
    rig.recovered()


def test_a_broker_restart_loses_nothing_logs_little_and_a_worker_stops_while_it_is_away(served, tmp_path):
    with (
        LocalKafka(tmp_path, served.cache_dir) as broker,
        Rig(served.but(kafka=broker.address), tmp_path) as rig,
    ):
        broker.grace = 0
        stays, leaves = rig.worker(wait=False), rig.worker()
        rig.in_mid_stream(2000)
        broker.stop(kill=True)
        until(lambda: stays.get("/ready")[0] == 503)
        leaves.process.terminate()
        assert leaves.process.wait(15) == 0
        broker.start()
        rig.send(100)
        rig.accounted_for()
        assert stays.alive()
        rig.recovered()
        assert len(stays.log.read_text().splitlines()) < 60


@pytest.mark.parametrize(
    ("lag", "tasks", "outage", "stalled"),
    [
        (5, set(), None, True),
        (0, set(), None, False),
        (5, {"waiting"}, None, False),
        (5, set(), "away", False),
    ],
)
def test_an_agent_that_ignores_waiting_records_counts_as_stalled(monkeypatch, lag, tasks, outage, stalled):
    watched = health.Health()
    agent = SimpleNamespace(ledger=SimpleNamespace(records=Counter()), tasks=tasks, last_batch=0)
    lags = SimpleNamespace(by_partition={"partition": lag})
    watched.running = SimpleNamespace(agent=agent, lag=lags, joining=False, outage=outage)
    monkeypatch.setattr(health, "STALLED_AFTER", 0.05)
    time.sleep(0.1)
    assert bool(watched.stall()) == stalled
