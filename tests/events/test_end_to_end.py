"""One worker: Debezium on the forum topic, mapped Avro on the tweets topic, and plain posts for memes."""

import json

import pytest

from jurystream.cli.commands.watch import RecentPosts
from jurystream.events.event import RegistryAwayError
from jurystream.messages import Label
from jurystream.stream.clients import read_to_end, reader
from jurystream.stream.dead_letters import SUPERSEDED, resend
from jurystream.stream.last_word import HEADER
from tests.events.reading import COMMENTS, captured, encoded
from tests.events.registries import StandIn, framed, record_schema
from tests.rig import cli, json_lines, until

TRACE = [("traceparent", b"00-" + b"a" * 32 + b"-" + b"b" * 16 + b"-01")]
TWEET = record_schema("Tweet", n="long", kind="string", body="string")
TWEETS = "kind == 'tweet' && {id: n, text: body, lang: 'de'}"


@pytest.fixture
def registry(rig):
    with StandIn() as server:
        events = COMMENTS | server.settings | {"tweets_mapping": TWEETS}
        rig.settings = type(rig.settings)(**dict(rig.settings) | events)
        yield server


def test_events_of_every_kind_through_one_worker(rig, registry):
    settings, sent = rig.settings, []

    def send(topic, key, value):
        rig.sender.send(topic, encoded(key), encoded(value), partition=0, headers=[*TRACE, ("cookie", b"x")])
        rig.sender.flush()
        sent.append(topic)

    def tweet(number, kind="tweet"):
        return framed(registry.client, TWEET, {"n": number, "kind": kind, "body": "PRIVATE der Bus"})[0]

    def labels(key):
        return [label for name, label in rig.labels() if name == key]

    # A registry that is away is waited for.
    registry.trouble = 503
    send(settings.tweets_topic, None, tweet(1))
    worker = rig.worker(wait=False, log_level="debug")
    until(lambda: "waiting for the schema registry" in worker.log.read_text())
    until(lambda: "the schema registry at" in worker.get("/ready")[1])
    assert (rig.labels(), rig.letters(), rig.committed()) == ([], [], 0)
    registry.trouble = None

    for key, value, *_ in captured("wrapped")[:7]:  # up to the update that leaves the text of row 7 out
        send(settings.forum_topic, key, value)
    send(settings.tweets_topic, None, tweet(2, "like"))
    send(settings.tweets_topic, b"3", b"\0\0\0\0\2" + tweet(3)[5:])  # its schema is not registered yet
    send(settings.memes_topic, {"id": 6}, {"id": 6, "text": "der Bus", "lang": "de"})
    send(settings.memes_topic, {"id": 6}, None)
    send(settings.memes_topic, {"nr": 6}, None)
    until(lambda: rig.committed() == len(sent))
    until(lambda: len(rig.letters()) == 2 and len(labels("forum:6")) == 4 and len(labels("memes:6")) == 2)

    first, edited, *deleted = labels("forum:6")
    assert (first["revision"] < edited["revision"], deleted) == (True, [None, None])
    assert [label and label["status"] for label in labels("memes:6")] == ["scored", None]
    assert [label["status"] for label in labels("forum:7") + labels("tweets:1")] == ["scored", "scored"]
    assert not labels("tweets:2")
    causes = {letter["topic"]: letter["cause"] for letter in rig.letters()}
    assert "unknown schema" in causes[settings.tweets_topic]
    assert "a tombstone needs the post's id" in causes[settings.memes_topic]
    assert 'jurystream_skipped_records_total{source="forum"} 1.0' in worker.get("/metrics")[1]

    # Once its schema is there, a record sent again gets its verdict.
    framed(registry.client, TWEET | {"name": "Later"}, {"n": 0, "kind": "", "body": ""})
    (line,) = json_lines(cli(settings, "dead-letters", "--resend", "--cause", "unknown schema").stdout)
    assert line["outcome"] == "sent again"
    until(lambda: any(label["status"] == "scored" for label in labels("tweets:3")))
    for record in read_to_end(settings, settings.output_topics):
        assert [header for header in record.headers() if header[0] != HEADER] == TRACE

    # What `watch` shows beside a label.
    with reader(settings, settings.input_topics, from_start=True) as inputs:
        recent = RecentPosts(settings, inputs)
        for label, text in (edited, "Das nehme ich zurück."), (labels("tweets:1")[0], "PRIVATE der Bus"):
            assert until(lambda label=label: recent.find(Label(**label), None)).text == text
    worker.stop()
    assert not any(secret in worker.log.read_text() for secret in ("PRIVATE", "hunter2"))


def test_a_record_is_sent_again_unless_a_later_event_replaced_its_text(rig, registry):
    def change(op, number, body):
        return {"op": op, "after": {"id": number, "body": body}, "ts_ms": 1}

    later = {
        1: ({"id": 1}, change("u", 1, "__debezium_unavailable_value"), "sent again"),
        2: ({"id": 2}, change("u", 2, "edited"), SUPERSEDED),
        3: ({"schema": {}, "payload": {"id": 3}}, None, SUPERSEDED),
        4: (b"thread", change("c", 40, "another post"), "sent again"),
        5: ({"nr": 5}, None, SUPERSEDED),  # its key gives no id, but is the original's
    }
    for number, (key, *_) in later.items():
        rig.produce(encoded(key) if number > 3 else None, encoded(change("c", number, "a")), partition=0)
    for key, value, _ in later.values():
        rig.produce(encoded(key), encoded(value), partition=0)
    rig.produce(None, b"\0\0\0\0\1x", partition=1)
    for number in range(100, 140):  # which show that the keys are ids
        rig.produce(encoded({"id": number}), encoded(change("c", number, "a")), partition=1)
    rig.sender.flush()
    places = {(rig.settings.forum_topic, 0, number - 1): fate for number, (*_, fate) in later.items()}

    registry.trouble = 503
    with pytest.raises(RegistryAwayError):
        resend(rig.settings, places)
    registry.trouble = None
    assert resend(rig.settings, places) == places
    assert set(resend(rig.settings, places).values()) == {SUPERSEDED}


def test_a_deletion_is_sent_again_whatever_revision_its_post_had(rig):
    settings = rig.settings.but(forum_mapping="{id: n, text: body, revision: edits}")
    for value in {"n": 1, "body": "a", "edits": 2}, None, {"n": 1, "body": "a", "edits": 1}:
        rig.produce(encoded({"n": 1}), encoded(value), partition=0)
        rig.sender.flush()
        if value is None:
            assert [*resend(settings, [(settings.forum_topic, 0, 1)]).values()] == ["sent again"]
    assert [*resend(settings, [(settings.forum_topic, 0, 3)]).values()] == [SUPERSEDED]  # by its revision


def test_classify_tries_a_mapping_on_a_file(served):
    events = [{"n": 1, "kind": "tweet", "body": "der Bus"}, {"kind": "like"}, {"n": 3, "kind": "tweet"}]
    lines = "\n".join(map(json.dumps, events))
    done = cli(served, "classify", "-", "--source", "tweets", "--mapping", TWEETS, stdin=lines, fails=True)
    assert [(v["source"], v["id"], v["status"]) for v in json_lines(done.stdout)] == [
        ("tweets", "1", "scored")
    ]
    assert "stdin, line 3: text: Field required (mapped from body)" in done.stderr
    assert "posts: 1, deletions: 0, skipped: 1, faults: 1" in done.stderr


def test_send_writes_no_plain_posts_to_a_topic_of_events(rig):
    done = cli(rig.settings.but(**COMMENTS), "send", "-", stdin="der Bus\n", fails=True)
    assert "takes no plain posts" in done.stderr
    assert not list(read_to_end(rig.settings, [rig.settings.forum_topic]))
