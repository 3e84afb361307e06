import json
import re
from collections import defaultdict

import pytest

from tests.events.reading import COMMENTS, captured, outcome, reading

LEFT_OUT = "__debezium_unavailable_value"


def change(op, row, **more):
    side = "before" if op == "d" else "after"
    return {"before": None, "after": None, side: row, "source": {}, "op": op, "ts_ms": 5} | more


@pytest.mark.parametrize("form", ["wrapped", "bare", "flattened"])
def test_what_debezium_wrote_for_postgresql(form):
    read, rows = reading(**COMMENTS), defaultdict(list)
    for key, value, _, timestamp in captured(form):
        if key:
            rows[re.findall(rb"\d+", key)[-1].decode()].append(read(value, key, timestamp=timestamp))
    assert {row: list(map(outcome, events)) for row, events in rows.items()} == {
        "1": ["post 1"],
        "6": ["post 6", "post 6", "delete 6", "delete 6"],
        "7": ["post 7", "skip", "delete 7", "delete 7"],
        "8": ["fault 8", "post 8"],  # a new key, with the text left out: there is no old verdict to keep
        "9": ["post 9", "post 9", "post 9", "delete 9", "delete 9"],
    }
    assert rows["6"][0].post.text == "Frauen gehören an den Herd."
    assert "REPLICA IDENTITY" in rows["8"][0].fault
    for events in rows.values():  # those of row 9 come from one transaction
        revisions = [event.revision for event in events if event.post or event.fault]
        assert revisions == sorted(set(revisions))
        assert 0 < revisions[0] <= revisions[-1] < 2**53


def test_a_truncation_is_a_dead_letter_and_a_logical_message_is_skipped():
    read = reading(**COMMENTS)
    (truncation,) = (record for record in captured("bare") if record.key is None)
    assert outcome(read(truncation.value)) == "fault None"
    assert "truncated" in read(truncation.value).fault
    assert outcome(read({"op": "m", "source": {}, "message": {}})) == "skip"
    assert read(change("x", {})).fault.startswith("op:")
    assert read(change("u", None), {"id": 4})[:3:2] == ("4", "after: the change event holds no row")


@pytest.mark.parametrize("form", ["wrapped", "bare"])
def test_without_the_envelope_the_cause_names_the_setting(form):
    assert "JURYSTREAM_FORUM_ENVELOPE=debezium" in reading()(captured(form)[0].value).fault


def test_the_revision_is_the_mappings_or_the_connectors_time_or_the_records():
    row = {"id": 1, "body": "a", "edits": None}
    assert reading(**COMMENTS)(change("c", row)).post.revision == 5000
    assert reading(**COMMENTS)(row, timestamp=7).post.revision == 7000
    counted = reading(**COMMENTS | {"forum_mapping": "{id: id, text: body, revision: edits}"})
    assert [counted(change("u", row | {"edits": n})).post.revision for n in (None, 1)] == [0, 1]


def test_text_that_is_partly_left_out_is_not_judged_and_typing_the_placeholder_hides_nothing():
    read = reading(**COMMENTS | {"forum_mapping": "{id: id, text: join(' ', [title, body])}"})
    assert outcome(read(change("u", {"id": 1, "title": "new", "body": LEFT_OUT}))) == "fault 1"
    assert outcome(read(change("u", {"id": 1, "title": "new", "body": f"abuse {LEFT_OUT}"}))) == "post 1"
    read = reading(**COMMENTS, debezium_placeholder="n/a")
    assert outcome(read(change("u", {"id": 1, "body": "n/a"}))) == "skip"
    assert outcome(read(change("u", {"id": 1, "body": "new", "html": "n/a"}))) == "post 1"


def test_a_deletion_never_takes_its_id_from_a_column_that_debezium_filled_with_zero():
    read, key = reading(**COMMENTS | {"forum_mapping": "{id: number, text: body}"}), {"id": 6}
    filled, whole = {"id": 6, "number": 0, "body": ""}, {"id": 6, "number": 60, "body": "a"}
    assert "the key gives no id (mapped from number)" in read(change("d", filled), key).fault
    assert outcome(read(change("d", whole), key)) == "delete 60"
    assert outcome(read(change("d", {"number": 60}))) == "delete 60"
    assert outcome(read({"schema": None, "payload": None}, {"number": 60})) == "delete 60"


@pytest.mark.parametrize("body", ["", LEFT_OUT])
def test_blank_columns_that_the_mapping_joins_are_no_whole_row(body):
    read = reading(**COMMENTS | {"forum_mapping": "{id: number, text: join(': ', [title, body])}"})
    filled = {"id": 6, "number": 0, "title": "", "body": body}
    assert outcome(read(change("d", filled), {"id": 6})) == "fault None"


@pytest.mark.parametrize(
    ("name", "path", "expected"),
    [({"$oid": "5f1"}, '_id."$oid"', "5f1"), ("c-1", "_id", "c-1"), (1004, "_id", "1004")],
)
def test_mongodb_has_json_strings_for_documents_and_keys(name, path, expected):
    read = reading(forum_envelope="debezium", forum_mapping=f"{{id: {path}, text: body}}")
    key = {"id": json.dumps(name)}
    assert outcome(read(change("c", json.dumps({"_id": name, "body": "a"})), key)) == f"post {expected}"
    assert outcome(read(change("d", None), key)) == outcome(read(None, key)) == f"delete {expected}"


@pytest.mark.parametrize("name", ["596e275826f08b2730779e1f", "596e27", "007", "c-1", 1004])
def test_flattened_mongodb_has_the_plain_id_in_its_key(name):
    read, key = reading(forum_envelope="debezium", forum_mapping="{id: _id, text: body}"), {"id": name}
    assert outcome(read({"_id": name, "body": "a"}, key)) == f"post {name}"
    for deletion in None, {"__deleted": True}, {"_id": name, "__deleted": "true"}:
        assert outcome(read(deletion, key)) == f"delete {name}"


@pytest.mark.parametrize(
    "columns",
    [
        {"op": "anna", "source": "web"},
        {"op": "d", "source": {"app": "ios"}},
        {"op": True, "before": 5, "after": 7},
        {"op": "c", "after": "2026-01-01"},
    ],
)
def test_a_flattened_row_may_have_columns_named_like_the_envelopes(columns):
    read, row = reading(**COMMENTS), {"id": 1, "body": "a"} | columns
    assert outcome(read(row)) == outcome(read(change("c", row))) == "post 1"


def test_an_envelope_may_have_fields_that_are_not_known_here():
    read = reading(**COMMENTS)
    assert outcome(read(change("c", {"id": 1, "body": "a"}, region="eu"))) == "post 1"
    assert (
        outcome(read(change("d", None, source={"connector": "mongodb"}, patch=None), {"id": 1})) == "delete 1"
    )


def test_a_parent_that_debezium_left_out_is_absent():
    read = reading(**COMMENTS | {"forum_mapping": "{id: id, text: body, parent: quoted}"})
    assert read(change("u", {"id": 1, "body": "a", "quoted": LEFT_OUT})).post.parent is None
