import contextlib
import csv
import gzip
import io
import json

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from jurystream.datasets import model_labelled
from jurystream.datasets.layout import Layout
from jurystream.datasets.read import Reading, load_items, stream_items
from jurystream.errors import FileError
from jurystream.messages import Post

POSTS = [("1", "Grüße, alle"), ("2", "Zwei")]
ROWS = [{"id": int(key), "text": text} for key, text in POSTS]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def reader(name, content, **layout):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_items([folder / name], Reading(Layout(**layout)))

    return reader


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'id,text\n1,"Grüße, alle"\n2,Zwei\n'),
        (
            "a.CSV",
            "\ufeffsep=;\r\nExport vom Montag;\r\n;\r\n ID ;Text;\r\n1;Grüße, alle;\r\n;;\r\n2;Zwei\r\n",
        ),
        ("a.txt", "id\tComment\n1\tGrüße, alle\n\n2\tZwei"),
        ("a.tsv.gz", gzip.compress("id\ttext\n1\tGrüße, alle\nid\ttext\n2\tZwei\n".encode(), mtime=0)),
        ("a.jsonl", "\n" + "\r\n\r\n".join(map(json.dumps, ROWS))),
        ("a.json", json.dumps(ROWS, indent=2)),
        ("piped", "id;text\n1;Grüße, alle\n2;Zwei"),
        ("export", json.dumps(ROWS)),
    ],
)
def test_files_as_people_save_them_give_the_same_posts(read, name, content):
    assert [(item.post.id, item.post.text) for item in read(name, content)] == POSTS


def test_plain_text_is_one_post_a_line_with_an_id_of_its_own(read):
    first, second = read("a.txt", "Text\n\n[sic] a, b; c\n"), read("b.txt", "Other\n")
    assert [item.post.text for item in first] == ["Text", "[sic] a, b; c"]
    assert first[0].post.id != second[0].post.id


def test_columns_and_the_encoding_can_be_named(read):
    content = "Nr;Beitrag;A;B\n7;Grüße;Ja;nein\n".encode("cp1252")
    [item] = read(
        "a.csv", content, encoding="cp1252", id_column="nr", text_column="BEITRAG", votes_column=("a", "b")
    )
    assert (item.post.id, item.post.text, item.share) == ("7", "Grüße", 0.5)


def test_votes_may_share_a_cell_or_take_a_row_each(read):
    items = read("a.csv", "id,text,label\n1,a,yes;no;TRUE\n2,b,1.0\n2,b,not sexist\n3,c,\n")
    assert [item.share for item in items] == [2 / 3, 0.5, None]
    assert [item.share for item in read("a.csv", "text,moderator,vote\na,m1,1\na,m2,0\n")] == [0.5]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "nr,beitrag\n1,a\n", "--text-column"),
        ("a.csv", "id,inhalt,typ\n1,a,comment\n2,b,post\n", "--text-column"),
        ("a.txt", "a\tOTHER\nb\tOTHER\nc\tOTHER\n", "no header"),
        ("a.tsv", 'id\ttext\n1\t"a\n2\tb"\n', "--no-quoting"),
        ("a.csv", "id,post,body\n1,a,b\n", "--text-column"),
        ("a.csv", "id,text\n1,a, b\n", "line 2: more cells"),
        ("a.csv", 'id,text\n1,"a\n2,b\n', "line 2"),
        ("a.csv", "id,text,Text\n1,a,b\n", "two columns"),
        ("a.csv", "id,text\n1,a\n1,b\n", "two posts have the id 1"),
        ("a.csv", "text,label\na,maybe\n", "neither yes nor no"),
        ("a.csv", "text\nGrüße\n".encode("cp1252"), "--encoding"),
        ("a.txt", "text\n".encode("utf-16-le"), "--encoding"),
        ("a.jsonl", '{"text": "a"}\n{"text": \n', "line 2: not JSON"),
        ("a.jsonl", '{"text": 5}\n', "line 1: text"),
        ("a.jsonl.gz", b"plain", "cannot read"),
        ("a.csv", "\n", "no posts"),
    ],
)
def test_an_unclear_file_names_the_cause(read, name, content, cause):
    with pytest.raises(FileError, match=cause):
        read(name, content)


def test_posts_come_before_the_rest_of_the_file_is_read(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "a"}\nbroken\n')
    assert next(stream_items(tmp_path / "a.jsonl", Reading())).post.text == "a"


@given(st.lists(st.text(st.sampled_from('aä ,;\t"\r\n|')), min_size=1, max_size=4), st.sampled_from(",;\t"))
def test_what_a_spreadsheet_writes_is_read_back(read, texts, separator):
    assume(separator != "\t" or not any("\t" in text and "\n" in text for text in texts))  # ambiguous
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows([("id", "text"), *enumerate(texts)])
    assert [item.post.text.strip() for item in read("a.csv", file.getvalue())] == [
        text.strip() for text in texts
    ]


@given(
    st.sampled_from(["a.csv", "a.json", "a.txt"]),
    st.lists(st.sampled_from(["text", '"id_EXIST"', *'{}[]":,1\n\0\r'])),
)
def test_any_file_gives_posts_or_a_file_error(read, name, parts):
    with contextlib.suppress(FileError):
        assert all(item.post.id for item in read(name, "".join(parts)))


def test_a_label_studio_export_is_read_through_paths(read):
    def annotation(user, choice):
        return {"completed_by": user, "result": [{"value": {"choices": [choice]}}]}

    tasks = [
        {
            "id": 1,
            "data": {"Text": "Eins"},
            "annotations": [annotation(7, "Sexist"), annotation(8, "Not sexist")],
        },
        {"id": 2, "data": {"Text": "Zwei"}, "annotations": []},
    ]
    paths = {
        "votes_column": ("annotations.result.value.choices",),
        "annotator_column": "annotations.completed_by",
    }
    first, second = read("export.json", json.dumps(tasks), text_column="data.text", **paths)
    assert [vote[:2] for vote in first.votes] == [("YES", "7"), ("NO", "8")]
    assert (first.post.text, second.post.text, second.share) == ("Eins", "Zwei", None)
    [alone] = read("nested.jsonl", '{"data": {"text": "Drei"}}', text_column="data.text")
    assert alone.post.text == "Drei"
    with pytest.raises(FileError, match="holds the text"):
        read("export.json", json.dumps(tasks), text_column="data.body")
    with pytest.raises(FileError, match=r"no post has a vote under annotations\.typo"):
        read("export.json", json.dumps(tasks), text_column="data.text", votes_column=("annotations.typo",))


def test_annotations_of_a_users_own_are_not_taken_for_germs(read):
    row = json.dumps({"id": 1, "text": "Eins", "annotations": [{"user": "a", "label": "yes"}]})
    [item] = read("own.jsonl", row, votes_column=("annotations.label",))
    assert (item.scheme, item.share) == ("binary", 1)


def test_a_user_names_the_words_for_yes_and_no(read):
    table = "text,vote\na,REJECTED\nb,approved\nc,Left  up;rejected\n"
    items = read("votes.csv", table, yes=("Rejected",), no=("APPROVED", "left_up"))
    assert [item.share for item in items] == [1, 0, 0.5]
    with pytest.raises(FileError, match=r"'rejected' is neither.*--yes or --no"):
        read("votes.csv", table)
    with pytest.raises(FileError, match="both"):
        read("votes.csv", table, yes=("x",), no=("X",))


def test_two_files_of_model_labels_on_one_text_give_it_the_digits_of_both(tmp_path):
    files = [tmp_path / "labels.jsonl", tmp_path / "spam.jsonl"]
    for file, digits in zip(files, [{"sexism": 9}, {"spam": 0}], strict=True):
        file.write_bytes(model_labelled.line(Post(id="1", text="the bus"), digits, "a model"))
    assert [item.model_labels for item in load_items(files, Reading())] == [{"sexism": 1, "spam": 0}]
