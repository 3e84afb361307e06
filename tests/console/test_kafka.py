"""Into the console and out of it, on a real broker."""

import json
import threading
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

import jsonschema
import pytest
from sqlalchemy import func, select

from jurystream.console import tables, texts
from jurystream.console.database import Database
from jurystream.console.following import Follower
from jurystream.console.outbox import Outbox
from jurystream.messages import Post
from jurystream.servers.console import LocalConsole
from jurystream.servers.kafka import LocalKafka
from jurystream.stream.clients import BrokerAwayError, Sender, connect_admin, create_topics, read_to_end
from jurystream.stream.last_word import HEADER, Origin
from tests.console.feed import Feed, label_of, names
from tests.rig import until

SCHEMA = json.loads((Path(__file__).parents[2] / "schemas" / "decision.json").read_text())


@contextmanager
def on_own_topics(settings, **changes):
    settings = settings.with_own_topics(f"test-{uuid.uuid4().hex[:8]}").but(audit_share=0, **changes)
    create_topics(settings, [settings.forum_topic, settings.labels_topic, settings.decisions_topic])
    with Database(settings) as database:
        yield Feed(database, settings)


@pytest.fixture
def feed(plain, kafka, tmp_path):
    with on_own_topics(plain, kafka=kafka, data_dir=tmp_path) as made:
        yield made


@contextmanager
def running(*chores):
    for chore in chores:
        chore.start()
    try:
        yield
    finally:
        for chore in chores:
            chore.stopping.set()
        for chore in chores:
            chore.join()


def judged(settings, actions, encode=Post.encode, origin=True):
    """A post for each action on one new partition, and its label as a worker would write it."""
    sender = Sender(settings)
    for offset, action in enumerate(actions):
        post = Post(id=str(offset), text=f"Text {offset}.")
        sender.send(settings.forum_topic, post.id.encode(), encode(post), partition=0)
        label, headers = label_of(post, action), {HEADER: Origin(0, True, 1, 0, offset).encode()}
        sender.send(
            settings.labels_topic,
            label.key.encode(),
            label.model_dump_json(),
            headers=headers if origin else {},
        )
    sender.flush()


def scalar(feed, query):
    with feed.database.reading() as connection:
        return connection.scalar(query)


def counted(feed):
    return scalar(feed, select(func.sum(tables.counts.c.posts)))


def all_sent(feed):
    return not scalar(feed, select(func.count()).where(~tables.decisions.c.sent))


def on_topic(settings):
    return [json.loads(record.value()) for record in read_to_end(settings, [settings.decisions_topic])]


@pytest.mark.parametrize("origin", [True, False], ids=["today's labels", "the first release's"])
def test_two_consoles_count_each_label_once_and_find_its_text_in_a_platforms_events(
    feed, monkeypatch, origin
):
    monkeypatch.setattr(texts, "FAR", 50)
    settings = feed.settings.but(forum_mapping="{id: comment.number, text: comment.body}")
    actions = ["review" if number in (0, 1, 30, 700, 1199) else "allow" for number in range(1200)]
    judged(settings, actions, lambda x: json.dumps({"comment": {"number": x.id, "body": x.text}}), origin)
    sender = Sender(settings)
    for topic in (settings.labels_topic, settings.decisions_topic):
        sender.send(topic, b"forum:x", b"no JSON")
    sender.flush()
    with running(Follower(feed.database, settings), Follower(feed.database, settings)):
        until(lambda: (counted(feed) or 0) >= 1200)
    with running(again := Follower(feed.database, settings)):
        pass
    assert (counted(feed), again.fault) == (1200, None)
    assert {case.post["text"] for case in feed.work()} == {f"Text {n}." for n in (0, 1, 30, 700, 1199)}


def test_a_labels_topic_that_was_made_anew_meanwhile_is_read_from_its_start(feed):
    def label(numbers):
        sender = Sender(feed.settings)
        for each in (label_of(Post(id=str(number), text="x")) for number in numbers):
            sender.send(topic, each.key.encode(), each.model_dump_json(), partition=0)
        sender.flush()

    topic, (admin, _) = feed.settings.labels_topic, connect_admin(feed.settings)
    label(range(3))
    with running(Follower(feed.database, feed.settings)):
        until(lambda: feed.waiting() == 3)
    admin.delete_topics([topic])[topic].result()
    until(lambda: topic not in admin.list_topics(timeout=30).topics)
    create_topics(feed.settings, [topic])
    label(range(3, 8))
    with running(Follower(feed.database, feed.settings)):
        until(lambda: feed.waiting() == 8)


def test_a_flagged_post_whose_record_is_gone_or_replaced_still_waits_without_text(feed):
    sender = Sender(feed.settings)
    sender.send(
        feed.settings.forum_topic, b"other", Post(id="other", text="Not theirs.").encode(), partition=0
    )
    for name, source, partition, offset in ("a", "forum", 0, 0), ("b", "forum", 0, 9), ("c", "forum", 7, 0):
        label = label_of(Post(id=name, text="x"), source=source)
        headers = {HEADER: Origin(0, True, 1, partition, offset).encode()}
        sender.send(feed.settings.labels_topic, label.key.encode(), label.model_dump_json(), headers=headers)
    sender.flush()
    with running(Follower(feed.database, feed.settings)):
        until(lambda: feed.waiting() == 3)
    assert [case.post for case in feed.work()] == [None] * 3


@pytest.mark.parametrize("transactions", [True, False])
def test_a_decision_that_was_sent_but_not_noted_is_not_sent_again(feed, transactions):
    feed.take(feed.word("a"), feed.word("b"))
    feed.work(lambda case: ["sexism"] * (case.id == 1))
    outbox, died = (
        Outbox(feed.database, feed.settings.but(kafka_transactions=transactions)),
        threading.Event(),
    )
    note = outbox._note

    def die_once(sent):
        if sent and not died.is_set():
            died.set()
            raise BrokerAwayError("as if the process had ended here")
        note(sent)

    outbox._note = die_once
    with running(outbox):
        until(lambda: all_sent(feed))
    found = on_topic(feed.settings)
    assert died.is_set()
    assert sorted((each["id"], each["decision"]) for each in found) == [("a", "remove"), ("b", "keep")]
    for each in found:
        jsonschema.validate(each, SCHEMA)
        assert "Some words" not in json.dumps(each)


def test_no_decision_is_lost_or_doubled_when_the_broker_and_the_console_are_killed(plain, tmp_path):
    with ExitStack() as stack:
        broker = LocalKafka(tmp_path / "kafka", plain.cache_dir)
        broker.grace = 0
        stack.enter_context(broker)
        feed = stack.enter_context(
            on_own_topics(plain, kafka=broker.address, data_dir=tmp_path, console_port=0)
        )
        judged(feed.settings, ["review"] * 40)
        console = stack.enter_context(LocalConsole(feed.settings, tmp_path / "console.log"))
        until(lambda: feed.waiting() == 40)

        def decide(count):
            for _ in range(count):
                feed.seat().decide(feed.next().id, [])

        decide(10)
        until(lambda: all_sent(feed))
        decide(10)
        broker.stop(kill=True)
        decide(10)
        console.restart()
        broker.start()
        assert len(names(feed.work())) == 10
        until(lambda: all_sent(feed))
        assert sorted(int(each["id"]) for each in on_topic(feed.settings)) == list(range(40))
        assert counted(feed) == 40
    assert "Text" not in (tmp_path / "console.log").read_text()
