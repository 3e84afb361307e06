"""What a worker must know of the records that it has not read itself."""

import json
import signal

from confluent_kafka import ConsumerGroupTopicPartitions, TopicPartition

from tests.rig import kill, until


def test_keys_are_judged_by_earlier_posts_and_a_kill_repeats_nothing_that_passed_a_slow_post(rig, triton):
    forum, tweets, memes = rig.settings.input_topics
    group = rig.settings.group

    def send(topic, key, value, partition=0):
        value = json.dumps({"id": value, "text": ""}).encode() if isinstance(value, int) else value
        rig.sender.send(topic, str(key).encode(), value, partition=partition)
        rig.sender.flush()

    # An earlier release has answered these. Tweets are keyed by their story, and memes by their id.
    for number in range(10):
        send(tweets, number // 3, number, partition=1)
        send(memes, number, number, partition=1)
    answered = [TopicPartition(topic, 1, 10, "") for topic in (tweets, memes)]
    rig.admin.alter_consumer_group_offsets([ConsumerGroupTopicPartitions(group, answered)])[group].result()
    for topic in tweets, memes:
        send(topic, 7, b"torn")
        send(topic, 7, None)
    worker = rig.worker()
    until(lambda: len(rig.letters()) == 3 and len(rig.labels()) == 2)
    assert [(key, label and label["status"]) for key, label in rig.labels()] == [
        ("memes:7", "failed"),
        ("memes:7", None),
    ]

    triton.stuck.touch()
    rig.callback(triton.stuck.unlink, missing_ok=True)
    send(forum, "slow", rig.post("slow", text="the bus today. " * 250))
    for number in range(50):
        send(forum, number, number)
    until(lambda: len(rig.labels()) == 52)
    send(tweets, 0, 10)
    until(lambda: rig.committed() == 25)  # and so is whatever was published before
    kill(worker.process)
    triton.stuck.unlink()

    # Once every meme has expired, only the note beside the offsets says what their keys were.
    gone = [TopicPartition(memes, 0, 2), TopicPartition(memes, 1, 10)]
    for deletion in rig.admin.delete_records(gone).values():
        deletion.result()
    send(memes, 8, None)
    rig.worker()
    until(lambda: rig.committed() == 77)
    assert sorted(key for key, _ in until(lambda: rig.labels()[54:] and rig.labels()[53:])) == [
        "forum:slow",
        "memes:8",
    ]
    assert len(rig.labels()) == 55


def test_a_topic_that_is_made_anew_under_a_paused_worker_is_read_from_its_start(rig):
    worker = rig.worker(session_timeout=60)

    def send(name, counts):
        for partition, count in enumerate(counts):
            for number in range(count):
                key = f"{name}-{partition}-{number}"
                rig.produce(key.encode(), rig.post(key, text=""), partition=partition)
        rig.sender.flush()

    send("old", [5, 5, 5])
    until(lambda: rig.committed() == 15)
    worker.process.send_signal(signal.SIGSTOP)
    rig.remake(rig.settings.forum_topic)
    send("new", [9, 5, 2])
    worker.process.send_signal(signal.SIGCONT)
    rig.accounted_for()
    until(lambda: rig.committed() == 16)
    assert "was made anew" in worker.log.read_text()
    rig.recovered()
