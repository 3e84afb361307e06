"""Each fault strikes in mid-stream, and each test ends with every post accounted for."""

import os
import signal
import time
from types import SimpleNamespace

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, TopicPartition

from jurystream.servers.kafka import LocalKafka
from jurystream.stream import health
from jurystream.stream.ledger import MOST_RECORDS
from tests.rig import Rig, cli, kill, until


def test_a_worker_killed_in_mid_stream_loses_nothing(rig):
    worker = rig.worker()
    rig.in_mid_stream(2000)
    until(rig.committed)
    kill(worker.process)
    assert rig.missing()
    rig.worker()
    rig.accounted_for()


def test_workers_join_and_leave_without_losing_a_post(rig):
    first = rig.worker()
    rig.in_mid_stream(3000)
    second = rig.worker()
    rig.in_mid_stream()
    first.process.terminate()
    assert first.process.wait(15) == 0
    rig.in_mid_stream()
    rig.accounted_for()
    until(lambda: rig.committed() == len(rig.sent))
    assert second.alive()


def test_a_worker_waits_out_tritons_absence_with_bounded_memory_and_stops_when_told(rig, triton):
    stays, leaves = rig.worker(), rig.worker()
    rig.in_mid_stream()
    triton.stop(kill=True)
    rig.send(MOST_RECORDS + 1500)
    until(lambda: leaves.get("/ready")[0] == 503)
    leaves.process.terminate()
    assert leaves.process.wait(15) == 0
    time.sleep(2 * rig.settings.session_timeout)
    assert stays.get("/live")[0] == 200
    assert (
        float(stays.get("/metrics")[1].split("\njurystream_owed_records ")[1].split()[0])
        <= MOST_RECORDS + 500
    )
    triton.start()
    rig.accounted_for()


def test_a_dead_model_in_a_ready_triton_shows_in_readiness_and_costs_no_post(rig, triton):
    worker = rig.worker()
    for stub in triton.stubs:
        kill(stub)
    until(lambda: worker.get("/ready")[0] == 503)
    rig.send(100)
    until(lambda: "waiting for Triton" in worker.log.read_text())
    assert not triton.alive()
    triton.restart()
    rig.accounted_for()


def test_a_post_that_kills_the_model_is_isolated_and_its_batch_goes_on(rig, triton):
    rig.produce(b"x", b'{"id": "x", "text": "segfault", "lang": "de"}', partition=0)
    rig.produce(b"y", rig.post("y"), partition=0)
    rig.sender.flush()
    rig.worker(wait=False)

    def supervised():
        if not triton.alive():
            triton.restart()
        return rig.letters()

    until(supervised, 180)
    rig.accounted_for(dead=1)
    assert rig.letters()[0]["offset"] == 0


def test_a_model_that_fails_on_every_real_post_is_an_outage_and_buries_none(rig, triton):
    worker = rig.worker()
    triton.cramped.touch()  # like a GPU out of memory: only the shortest texts pass
    rig.callback(triton.cramped.unlink, missing_ok=True)
    for key in "abc":
        rig.produce(None, rig.post(key, text="the bus today. " * 3 + "the green river walks to the window."))
    rig.sender.flush()
    until(lambda: "waiting for Triton" in worker.log.read_text())
    triton.cramped.unlink()
    rig.accounted_for()


def test_posts_are_judged_though_the_committed_offset_lies_beyond_the_end_of_the_log(rig):
    beyond = [TopicPartition(rig.settings.forum_topic, partition, 1000) for partition in range(3)]
    rig.worker().stop()
    request = [ConsumerGroupTopicPartitions(rig.settings.group, beyond)]
    rig.admin.alter_consumer_group_offsets(request)[rig.settings.group].result()
    rig.send(30)
    rig.worker()
    rig.accounted_for()
    until(lambda: rig.committed() == 30)


def test_a_rejected_write_is_tried_again_and_not_committed_meanwhile(rig):
    rig.configure(rig.settings.distributions_topic, "max.message.bytes", 100)
    worker = rig.worker()
    rig.send(200)
    until(lambda: "did not take a write" in worker.get("/ready")[1])
    time.sleep(2)
    assert rig.committed() == 0
    rig.configure(rig.settings.distributions_topic, "max.message.bytes", 1_000_000)
    rig.accounted_for()


def test_a_broker_restart_loses_nothing_and_a_worker_stops_while_it_is_away(served, tmp_path):
    with (
        LocalKafka(tmp_path, served.cache_dir) as broker,
        Rig(served.but(kafka=broker.address), tmp_path) as rig,
    ):
        stays, leaves = rig.worker(), rig.worker()
        rig.in_mid_stream(3000)
        broker.stop(kill=True)
        until(lambda: stays.get("/ready")[0] == 503)
        leaves.process.terminate()
        assert leaves.process.wait(15) == 0
        broker.start()
        rig.send(100)
        rig.accounted_for()
        assert stays.alive()


def test_a_worker_frozen_past_its_session_rejoins(rig):
    worker = rig.worker()
    rig.in_mid_stream()
    os.kill(worker.process.pid, signal.SIGSTOP)
    time.sleep(2 * rig.settings.session_timeout)
    os.kill(worker.process.pid, signal.SIGCONT)
    rig.send(100)
    rig.accounted_for()
    until(lambda: rig.committed() == len(rig.sent))


@pytest.mark.parametrize(
    ("lag", "tasks", "stalled"), [(5, set(), True), (0, set(), False), (5, {"waiting"}, False)]
)
def test_an_agent_that_ignores_waiting_records_counts_as_stalled(monkeypatch, lag, tasks, stalled):
    watched = health.Health()
    agent = SimpleNamespace(ledger=SimpleNamespace(records=0), tasks=tasks, last_batch=0)
    agent.decoder = SimpleNamespace(outage=None)
    watched.running, watched.lags = (SimpleNamespace(rebalancing=False), agent), {"partition": lag}
    monkeypatch.setattr(health, "STALLED_AFTER", 0.05)
    time.sleep(0.1)
    assert bool(watched.stall()) == stalled


def test_a_triton_with_another_bundle_fails_the_worker_at_start(rig):
    assert "the same --bundle" in cli(rig.settings.but(bundle=["germs"]), "worker", fails=True).stderr
