"""Whatever is on an input topic ends as a verdict, a tombstone or a dead letter."""

import json
import shutil
import signal
import subprocess

import psutil
import pytest

from jurystream.stream.clients import Sender, new_producer, read_to_end
from jurystream.stream.ledger import MOST_RECORDS
from tests.rig import cli, json_lines, metric, peak_megabytes, until


def test_bad_records_become_dead_letters_and_no_post_text_reaches_the_logs(rig, triton):
    worker = rig.worker(log_level="debug")
    bad = {
        b'{"id": 1, "text": "PRIVATE\xff"}': "not UTF-8",
        b"PRIVATE": "not JSON",
        b'{"id": 2, "text": ["PRIVATE"]}': "text:",
        b"[" * 100_000: "nested",
        json.dumps({"id": 3, "text": "PRIVATE " * 125_000}).encode(): "100000 characters",
        b'{"id": 4, "text": "PRIVATE poison", "lang": "de"}': "raised ValueError",
        None: "tombstone",
    }
    for value in bad:
        rig.produce(None, value, partition=0)
        rig.produce(None, rig.post(f"odd{len(rig.sent)}", text="PRIVATE \ud83d \0 thunder"), partition=0)
    rig.send(20)
    rig.accounted_for(dead=len(bad))
    for letter in rig.letters():
        assert list(bad.values())[letter["offset"] // 2] in letter["cause"]
        assert (letter["key"], letter["value"], "PRIVATE" in str(letter)) == (None, None, False)
    assert {letter["id"] for letter in rig.letters()} == {None, *"1234"}
    until(lambda: rig.committed() == len(bad) + len(rig.sent))

    assert metric(worker, "dead_letters_total", source="forum") == [len(bad)]
    assert metric(worker, "records_total", source="forum") == [len(bad) + len(rig.sent)]
    assert metric(worker, "latency_seconds_count") == [len(bad) + len(rig.sent)]
    scored = [label for _, label in rig.labels() if label["status"] == "scored"]
    scorer = {"lang": "de", "model": scored[0]["action_model"]}
    assert sum(metric(worker, "verdicts_total", **scorer)) == len(scored)
    assert metric(worker, "score_bucket", le="0.5", **scorer) == [sum(x["score"] <= 0.5 for x in scored)]
    assert metric(worker, "stage_posts_total", lang="de", model=scored[0]["model"])
    rig.recovered()
    listening = [
        c.laddr.ip for c in psutil.Process(worker.process.pid).net_connections() if c.status == "LISTEN"
    ]
    assert listening == ["127.0.0.1"]
    worker.stop()
    assert {"debug", "warning"} <= {line["level"] for line in json_lines(worker.log.read_text())}
    assert "private" not in (worker.log.read_text() + triton.log.read_text()).lower()


def test_an_edit_that_cannot_be_scored_sends_its_post_to_review(rig):
    edits = {
        "long": json.dumps({"id": "long", "revision": 1, "text": "x" * 100_001}).encode(),
        "latin": '{"id": "latin", "revision": 1, "text": "größe"}'.encode("latin-1"),
        "poison": b'{"id": "poison", "revision": 1, "text": "poison", "lang": "de", "meta": {"thread": 7}}',
        "torn": b'{"id": "torn", "revi',
    }
    for key, edit in edits.items():
        rig.produce(key.encode(), rig.post(key, text="the sunny river."))
        rig.produce(key.encode(), edit)
    rig.sender.flush()
    rig.worker(wait=False)
    rig.accounted_for(dead=len(edits))
    last = {label["id"]: label for label in rig.last_words().values()}
    assert {(x["status"], x["action"], x["score"]) for x in last.values()} == {("failed", "review", None)}
    assert [last[key]["revision"] for key in edits] == [1, 1, 1, 0]
    assert last["poison"]["meta"] == {"thread": 7}


@pytest.mark.skipif(not shutil.which("kcat"), reason="kcat is not installed")
def test_no_record_that_the_broker_accepts_stops_or_swells_a_worker(rig):
    topic, worker = rig.settings.forum_topic, rig.worker()
    packing = {"message.max.bytes": 10**9, "queue.buffering.max.kbytes": 10**6, "batch.size": 10**9}
    senders = {
        codec: Sender(rig.settings, **packing, **{"compression.type": codec}) for codec in ("zstd", "lz4")
    }
    subprocess.run(
        ["kcat", "-b", rig.settings.kafka, "-P", "-t", topic, "-H", b"gr\xf6\xdfe=1"],
        input=rig.post("header") + b"\n",
        check=True,
    )
    senders["zstd"].send(topic, None, rig.post("headers"), headers=[("name", b"")] * 200_000, timestamp=1)
    for number in range(130):
        senders["zstd"].send(topic, None, rig.post(f"legal{number}", ignored="x" * 1_990_000))
    for number in range(300):
        senders["zstd"].send(topic, None, rig.post(f"meta{number}", meta={"a": [{}] * 5000}))
    senders["zstd"].flush()
    rig.send(1)  # with its id as its key
    rig.accounted_for()
    assert peak_megabytes(worker) < 300

    for number in range(30):
        senders["zstd"].send(topic, f"huge{number}".encode(), b" " * 20_000_000)
        senders["zstd"].flush()
    senders["lz4"].send(topic, b"huger", b" " * 200_000_000)
    senders["lz4"].send(topic, b"k" * 20_000_000, None)
    senders["lz4"].flush()
    rig.send(10)
    rig.accounted_for(dead=32)
    assert all("the limit is 2000000" in letter["cause"] for letter in rig.letters())
    assert rig.last_words()["forum:huger"]["status"] == "failed"
    assert peak_megabytes(worker) < 500
    rig.recovered()


def test_a_backlog_on_one_topic_does_not_hold_up_another(rig):
    long = " ".join(f"the river {number}." for number in range(3000))
    for number in range(400):
        rig.produce(None, rig.post(f"long{number}", text=long))
    rig.send(12_000)
    worker = rig.worker()
    worker.process.send_signal(signal.SIGSTOP)  # so that the count does not depend on the sender's speed
    for key, text in {"short": "the bus.", "long": "the bus today. " * 250}.items():
        rig.sender.send(rig.settings.tweets_topic, None, json.dumps({"id": key, "text": text}).encode())
    rig.sender.flush()
    before = len(rig.labels())
    worker.process.send_signal(signal.SIGCONT)
    until(lambda: {"tweets:short", "tweets:long"} <= dict(rig.labels()).keys())
    after = [name for name, _ in rig.labels()[before:]]
    assert after.index("tweets:short") < MOST_RECORDS / 2  # fewer than the worker had already fetched
    # Short posts may pass a long one. It takes turns with the other long ones.
    assert sum(name.startswith("forum:long") for name in after[: after.index("tweets:long")]) < 20


def test_edits_and_deletions_keep_their_order_and_a_huge_post_does_not_hold_up_the_others(rig):
    huge = " ".join(f"the river {number}." for number in range(6000))
    for value in (rig.post("a", text=huge), rig.post("a", revision=1), None, rig.post("a", revision=2), None):
        rig.produce(b"a", value, partition=0)
    rig.produce(b"b", rig.post("b"), partition=0)
    rig.sender.flush()
    rig.worker()
    until(lambda: len(rig.labels()) == 6)
    assert rig.labels()[0][0] == "forum:b"
    for topic in rig.settings.output_topics[:2]:
        until(lambda topic=topic: len(rig.read(topic)) == 6)
        assert [value and value["revision"] for key, value in rig.read(topic) if key == "forum:a"] == [
            0,
            1,
            None,
            2,
            None,
        ]


def test_compressed_and_transactional_input_is_read_and_aborted_records_are_not(rig):
    topic = rig.settings.forum_topic
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        sender = Sender(rig.settings, **{"compression.type": codec})
        sender.send(topic, None, rig.post(codec, text="the bus " * 50), partition=0)
        sender.flush()
    producer = new_producer(rig.settings, **{"transactional.id": rig.settings.group})
    producer.init_transactions(60)
    for number in range(21):
        producer.begin_transaction()
        producer.produce(
            topic, b'{"id": "aborted", "text": "a"}' if number % 2 else rig.post(f"t{number}"), partition=0
        )
        producer.flush()
        (producer.abort_transaction if number % 2 else producer.commit_transaction)()
    rig.worker()
    rig.accounted_for()
    until(lambda: rig.committed() == 4 + 2 * 21)  # past the last marker, or the group would seem to lag
    rig.recovered()
    assert "forum:aborted" not in dict(rig.labels())


def test_commits_keep_up_on_a_compacted_topic(rig):
    topic, produced = rig.settings.forum_topic, 0
    for name, value in {
        "cleanup.policy": "compact",
        "segment.ms": 100,
        "min.cleanable.dirty.ratio": 0,
    }.items():
        rig.configure(topic, name, value)

    def compacted():
        nonlocal produced
        for key in ("again", f"once{produced}") * 2:
            rig.produce(key.encode(), rig.post(key), partition=0)
            produced += 1
        rig.sender.flush()
        return sum(1 for _ in read_to_end(rig.settings, [topic])) < produced - 8

    until(compacted)
    rig.worker()
    rig.accounted_for()
    until(lambda: rig.committed() == produced)


def test_dead_letters_are_sent_again_unless_their_post_was_edited_or_deleted(rig, triton):
    rig.worker()
    for key in ("kept", "edited", "deleted"):
        rig.produce(key.encode(), json.dumps({"id": key, "text": "poison", "lang": "de"}).encode())
    rig.produce(b"edited", rig.post("edited", revision=1))
    rig.produce(b"deleted", None)
    rig.sender.flush()
    rig.accounted_for(dead=3)
    assert len(json_lines(cli(rig.settings, "dead-letters").stdout)) == 3
    triton.cure.touch()
    rig.callback(triton.cure.unlink)
    for expected in (1, 0):
        outcomes = [
            line["outcome"] for line in json_lines(cli(rig.settings, "dead-letters", "--resend").stdout)
        ]
        assert outcomes.count("sent again") == expected
    until(lambda: dict(rig.labels())["forum:kept"]["status"] == "scored")
    assert dict(rig.labels())["forum:deleted"] is None


@pytest.mark.skipif(not shutil.which("kcat"), reason="kcat is not installed")
def test_kcat_produces_a_post_and_reads_its_verdict(rig):
    rig.worker()
    kcat = ["kcat", "-b", rig.settings.kafka]
    subprocess.run([*kcat, "-P", "-t", rig.settings.forum_topic], input=rig.post(17) + b"\n", check=True)
    output = subprocess.check_output(
        [*kcat, "-C", "-t", rig.settings.labels_topic, "-c", "1", "-K", " "], timeout=90
    )
    key, _, label = output.partition(b" ")
    assert (key, json.loads(label)["id"]) == (b"forum:17", "17")
