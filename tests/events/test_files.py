import gzip
import json

import pytest

from jurystream.events.files import EventFile, EventFileError
from jurystream.settings import Settings
from tests.events.reading import COMMENTS, captured

EVENTS = [{"Kind": "comment", "N": 1, "Body": "ä"}, {"Kind": "like"}, {"Kind": "comment", "N": 2}]
MAPPED = Settings.load(forum_mapping="Kind == 'comment' && {id: N, text: Body}")


def read(path, settings):
    file, faults = EventFile(path, settings, "forum"), []
    return list(file.posts(faults.append)), faults, file.counts


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("lines.jsonl", "\n".join(map(json.dumps, EVENTS)).encode()),
        ("windows.json", "".join(json.dumps(event) + "\r\n" for event in EVENTS).encode("utf-8-sig")),
        ("list.json", json.dumps(EVENTS, indent=2).encode("utf-8-sig")),
        ("indented.json", "\n".join(json.dumps(event, indent=2) for event in EVENTS).encode()),
        ("lines.jsonl.gz", gzip.compress("\n".join(map(json.dumps, EVENTS)).encode())),
    ],
    ids=range(5),
)
def test_a_file_gives_its_posts_and_names_each_record_that_does_not_fit(tmp_path, name, data):
    (path := tmp_path / name).write_bytes(data)
    (post,), (fault,), counts = read(path, MAPPED)
    assert (post.id, post.text) == ("1", "ä")
    assert fault.endswith(" 3: text: Field required (mapped from Body)")
    assert counts == {"posts": 1, "deletions": 0, "skipped": 1, "faults": 1}


def test_a_dump_of_a_debezium_topic(tmp_path):
    (path := tmp_path / "dump").write_bytes(b"\n".join(r.value or b"null" for r in captured("wrapped")))
    assert read(path, Settings.load(**COMMENTS))[2] == {"posts": 8, "deletions": 6, "skipped": 1, "faults": 1}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (None, "cannot read"),
        (b"[\n{},\n{", "line 3"),
        ("{}".encode("utf-16"), "UTF-16"),
        (b"[" * 9999, "nested"),
    ],
    ids=range(4),
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, data, cause):
    if data:
        (tmp_path / "events").write_bytes(data)
    with pytest.raises(EventFileError, match=cause):
        read(tmp_path / "events", MAPPED)
