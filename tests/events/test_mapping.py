import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jurystream.events.event import SKIP
from jurystream.events.tracing import trace_headers
from jurystream.settings import Settings, SettingsError
from tests.events.reading import COMMENTS, outcome, reading

CORAL = "{id: commentID, text: revisions[-1].body}"
TYPED = "type == 'deleted' && {id: n, deleted: `true`} || type == 'comment' && {id: n, text: body}"


def test_a_mapping_makes_a_post_on_its_own_topic_only():
    record = {"commentID": 7, "revisions": [{"body": "old"}, {"body": "new"}], "story": "s"}
    post = reading(forum_mapping=CORAL[:-1] + ", format: 'html', meta: {story: story}}")(record).post
    assert (post.id, post.text, post.format, post.meta) == ("7", "new", "html", {"story": "s"})
    assert reading(tweets_mapping=CORAL)(record).fault


@pytest.mark.parametrize(
    ("mapping", "cause"),
    [
        ("{id: a, text: b", "no JMESPath expression"),
        ("{id: a, txt: b}", "no field txt: did you mean text"),
        ("kind == 'a' && {text: b}", "gives no id"),
        ("data.{id: a}", "gives no text"),
        ("{id: a, text: lower(b)}", "no function lower"),
        ("{id: a, text: join(b)}", "takes 2 arguments"),
        ("[id, text]", "must give an object"),
        ("(" * 5000, "nested too deeply"),
    ],
    ids=range(8),
)
def test_a_mapping_that_can_never_work_is_refused_at_start(mapping, cause):
    with pytest.raises(SettingsError, match=f"(?s)memes_mapping: .*{cause}"):
        Settings.load(memes_mapping=mapping)


@pytest.mark.parametrize(
    ("mapping", "name", "cause"),
    [
        (CORAL, "7", "text: Field required (mapped from revisions[-1].body)"),
        ("{id: nr, text: body}", None, "id: Field required (mapped from nr)"),
        ("{id: commentID, text: join(' ', [title, body])}", "7", "text: join() needs array-string (mapped "),
        ("{id: commentID, text: to_string(title)}", "7", "text: Field required (mapped from title)"),
        ("{id: commentID, text: body, revision: body}", "7", "revision: neither"),
        ("{id: commentID, text: body, deleted: body}", "7", "deleted: neither true nor false"),
        ("{id: commentID, text: body, meta: {n: abs(body)}}", "7", "n: abs() needs number"),
        ("data.comment.{id: id, text: body}", None, "gives no object (it reads data.comment)"),
        ("body < commentID && {id: id, text: body}", None, "wrong type (it reads body, commentID)"),
    ],
)
def test_a_record_that_does_not_fit_names_the_field_and_quotes_nothing(mapping, name, cause):
    event = reading(forum_mapping=mapping)({"commentID": 7, "body": "PRIVATE"})
    assert (event.id, event.post) == (name, None)
    assert cause in event.fault
    assert "PRIVATE" not in event.fault


def test_a_fault_has_the_posts_id_and_revision_if_they_can_be_told():
    read = reading(forum_mapping="{id: n, text: body, revision: v}")
    assert read({"n": 7, "v": 3})[::3] == read(b'{"n": 7, "v": 3, "body": "\xff"}')[::3] == ("7", 3)
    assert outcome(read(b"no JSON", {"n": 7})) == outcome(reading()(b"x" * 2_000_001, b"7")) == "fault 7"


def test_an_event_of_another_kind_does_not_fail_the_post_that_has_its_keys_number():
    assert outcome(reading(forum_mapping=CORAL)({"type": "login", "userID": 6}, b"6")) == "fault None"


@pytest.mark.parametrize(
    "mapping",
    [
        "type == 'comment' && {id: n, text: body}",
        "type == 'comment' && {id: n, text: body} || `null`",
        "[@][?type == 'comment'] | [0].{id: n, text: body}",
        "type == 'comment' && merge(@, {id: n, text: body})",
        TYPED,
    ],
)
def test_a_condition_skips_records_and_does_not_stand_in_a_tombstones_way(mapping):
    read = reading(forum_mapping=mapping)
    assert read({"type": "like", "n": 1}) is SKIP
    assert read('{"type": "comment"}').fault == read(b"null").fault == "not a JSON object"
    assert outcome(read({"type": "comment", "n": 1, "body": "a"})) == "post 1"
    assert outcome(read(None, {"n": 1})) == "delete 1"


def test_only_a_mapping_that_names_deleted_deletes():
    assert outcome(reading(forum_mapping=TYPED)({"type": "deleted", "n": 1})) == "delete 1"
    assert outcome(reading(forum_mapping=TYPED)({"type": "deleted"})) == "fault None"
    soft = reading(forum_mapping="{id: n, text: join('', [body]), deleted: gone_at != `null`}")
    assert outcome(soft({"n": 1, "gone_at": "2026-01-01"})) == "delete 1"
    assert outcome(soft({"n": 1, "body": "a"})) == "post 1"
    post = {"id": 1, "text": "a", "deleted": True}
    assert outcome(reading()(post)) == outcome(reading(forum_mapping="data")({"data": post})) == "post 1"


@pytest.mark.parametrize(
    ("revision", "expected"),
    [
        ("1970-01-01T00:00:01.5Z", 1_500_000),
        ("1970-01-01T01:00:01+01:00", 1_000_000),
        ("1970-01-01 00:00:01", 1_000_000),
        ("1767225600123", 1767225600123),
        (1767225600.5, 1767225600),
        *((wrong, None) for wrong in ("yesterday", "1969-01-01", -1, 2**63, 1.5, True, "²", float("inf"))),
    ],
)
def test_a_revision_may_be_a_time(revision, expected):
    event = reading()({"id": 1, "text": "a", "revision": revision})
    assert event.fault.startswith("revision:") if expected is None else event.post.revision == expected


@pytest.mark.parametrize(
    ("mapping", "key", "expected"),
    [
        *((None, key, "6") for key in (b"6", "6", {"id": 6}, {"schema": {}, "payload": {"id": 6}})),
        *((None, key, key.decode()) for key in (b"007", b"1e3", b"{0A-1B}", b"true")),
        *((None, key, None) for key in (None, b"", {"nr": 6}, [6], {"id": 6.5}, b"\xff", b"x" * 257)),
        *((None, key, None) for key in (b"\0\0\0\6", (6).to_bytes(8), b"Struct{site=1,id=6}")),
        (CORAL, {"commentID": 6}, "6"),
        (CORAL, b"6", "6"),
        (CORAL, {"id": 6}, None),
        ("{id: comment.id || id, text: comment.body}", {"id": 6}, "6"),
        ("{id: join('-', [to_string(site), to_string(n)]), text: body}", {"site": 1, "n": 6}, "1-6"),
        ("{id: join('-', [to_string(site), to_string(n)]), text: body}", {"n": 6}, None),
        ("{id: join('-', ['c', n]), text: body}", b"6", None),
        ("a && {id: a, text: body} || {id: b, text: body}", {"a": 1, "b": 2}, None),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_tombstone_deletes_the_post_that_its_key_names_or_is_a_dead_letter(mapping, key, expected):
    event = reading(forum_mapping=mapping)(None, key)
    assert outcome(event) == (f"delete {expected}" if expected else "fault None")


def test_a_binary_integer_key_is_not_blamed_on_a_missing_registry():
    assert reading()(None, (6).to_bytes(8)).fault.endswith("the key is binary")


def test_only_a_well_formed_trace_context_travels():
    parent, state = ("traceparent", b"00-" + b"a" * 32 + b"-" + b"b" * 16 + b"-01"), ("tracestate", b"a=b")
    assert trace_headers([("cookie", b"x"), state, ("Traceparent", parent[1])]) == (parent, state)
    assert trace_headers([parent, ("tracestate", b"x" * 900_000)]) == (parent,)
    assert trace_headers([("traceparent", b"PRIVATE"), state]) == trace_headers([("traceparent", None)]) == ()


def test_the_topics_of_a_replay_hold_plain_posts():
    assert not Settings.load(**COMMENTS).with_own_topics("run").takes_events("forum")


def test_plain_posts_load_no_library_for_mappings_or_registries():
    script = "from jurystream.events.reader import *; EventReader(EventSettings()); "
    script += "import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "jurystream.events.shape" in loaded
    assert not {"jmespath", "fastavro", "confluent_kafka.schema_registry"} & set(loaded)


NAMES = ["id", "n", "text", "body", "type", "revision", "op", "after", "before", "source", "ts_us", "payload"]
DOCUMENTS = st.recursive(
    st.sampled_from([None, True, -1, 6, 2**70, 1.5, "", "c", "d", "comment", "\ud800", "PRIVATE", "[{"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(NAMES), inner, max_size=6),
    max_leaves=12,
)
READERS = [
    reading(),
    reading(**COMMENTS),
    reading(forum_envelope="debezium"),
    reading(forum_mapping=TYPED),
    reading(forum_mapping="{id: to_string(n), text: join('', body), revision: max([id, n]), meta: @}"),
]


@given(DOCUMENTS | st.binary(max_size=30), DOCUMENTS | st.binary(max_size=30))
def test_any_record_becomes_an_event(value, key):
    for read in READERS:
        event = read(value, key)
        assert not (event.post and event.fault)
        assert event is not SKIP or value is not None
        assert event.id is None or len(event.id.encode()) > 0
        assert 0 <= event.revision < 2**63
        assert b"PRIVATE" not in (event.fault or "").encode()


def test_a_mapping_can_give_the_text_that_a_post_replies_to():
    read = reading(forum_mapping="{id: n, text: body, parent: replyTo.body}")
    assert read({"n": 1, "body": "a", "replyTo": {"body": "b"}}).post.parent == "b"
    assert read({"n": 1, "body": "a"}).post.parent is None


def test_a_mapped_deletion_keeps_its_revision_and_does_not_need_one():
    read = reading(forum_mapping="{id: n, revision: v, deleted: `true`}")
    assert [read({"n": 1, "v": v})[:4] for v in (3, "soon")] == [("1", None, None, 3), ("1", None, None, 0)]
