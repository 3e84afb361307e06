import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jurystream.messages import MAX_TEXT, Evidence, MalformedPostError, Post
from jurystream.schemas import schemas

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=6,
)


def record(**fields):
    return json.dumps({"id": 7, "text": "SECRET"} | fields).encode()


def test_an_integer_id_is_a_string_and_unknown_or_null_fields_are_ignored():
    post = Post.decode(record(colour="red", lang=None, revision=None))
    assert (post.id, post.revision, post.panel) == ("7", 0, 5)


def test_half_an_emoji_keeps_the_offsets():
    assert Post.decode(record(text="a\ud83db")).text == "a\ufffdb"


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        (b'{"id": 1, "text": "SECRET\xff"}', "not UTF-8"),
        (b"SECRET", "not JSON"),
        (b"", "not JSON"),
        (b'["SECRET"]', "not a JSON object"),
        (b"[" * 500_000, "nested too deeply"),
        (b" " * 3_000_000, "limit"),
        (b'{"id": ' + b"1" * 9000 + b"}", "digits"),
        (b'{"text": "SECRET"}', "id: Field required"),
        (record(id=True), "id:"),
        (record(id="\ud800"), "id:"),
        (record(text=["SECRET"]), "text:"),
        (record(text="SECRET" * MAX_TEXT), "100000 characters"),
        (record(panel_size=0), "panel_size:"),
        (record(panel_size=1, annotators=["a", "b"]), "panel_size"),
        (record(meta={"a": float("nan")}), "not finite"),
        (record(meta={"a": "SECRET" * 9000}), "larger than"),
        (record(meta={"a": json.loads("[" * 40 + "]" * 40)}), "nested deeper"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_post_names_its_cause_and_not_its_text(raw, cause):
    with pytest.raises(MalformedPostError, match=cause) as caught:
        Post.decode(raw)
    assert "SECRET" not in str(caught.value)


@given(
    st.binary()
    | st.dictionaries(st.sampled_from(list(Post.model_fields)), VALUES, max_size=2).map(lambda f: record(**f))
)
def test_any_record_is_refused_or_survives_a_round_trip(raw):
    try:
        post = Post.decode(raw)
    except MalformedPostError as error:
        assert str(error).encode()
    else:
        assert Post.decode(post.encode()) == post


def test_the_schemas_are_current():
    folder = Path(__file__).parents[1] / "schemas"
    assert {file.name: file.read_text() for file in folder.iterdir()} == schemas(), "run make schemas"


def test_a_post_with_a_picture_needs_no_text():
    assert Post.of({"id": 1, "image": b"GIF89a"}) == Post(id="1", text="", image="R0lGODlh")
    linked = Post.of({"id": 1, "text": None, "image_url": "https://example.org/a.png"})
    assert Post.decode(linked.encode()) == linked
    with pytest.raises(MalformedPostError, match="text: Field required"):
        Post.of({"id": 1, "image": "", "image_url": None})


def test_only_evidence_in_a_picture_has_a_box():
    assert Evidence(start=1, end=2).model_dump() == {"start": 1, "end": 2}
    boxed = Evidence(start=0, end=0, picture=0, frame=0, box=(1, 2, 3, 4))
    assert Evidence.model_validate_json(boxed.model_dump_json()) == boxed
