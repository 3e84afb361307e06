"""Platforms' exports. Each file in exports/ holds the same twelve made-up comments."""

import contextlib
import gzip
import io
import json
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jurystream.cli.main import _parser, _reading
from jurystream.datasets import json_cursor, json_rows, parents, rows
from jurystream.datasets.read import load_items, stream_items
from jurystream.errors import FileError
from jurystream.model.text import prepare

EXPORTS = Path(__file__).parent / "exports"
TEXTS = [
    "Thanks for the recipe, it worked well.",
    "Women are too stupid to vote.",
    'She said "well done", and left.',
    "Read this first.\nWomen belong in the kitchen.",
    "Schöne Grüße aus dem Süden!",
    "Frauen gehören an den Herd.",
    "Äpfel, Birnen; alles da.",
    "Mal ehrlich:\nWeiber sind zu blöd für Politik.",
    "¡Qué buen artículo, gracias!",
    "Las mujeres solo sirven para limpiar.",
    "Mañana voy con mi hermana.",
    "Lo digo claro:\nzorras como tú no deberían hablar.",
]
seeded = settings(derandomize=True, deadline=None, max_examples=150)


def options(line=""):
    return _reading(vars(_parser().parse_args(["replay", "-", "--out", "out", *line.split()])))


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")

    def reader(name, content, line=""):
        content = json.dumps(content, indent=1) if isinstance(content, dict | list) else content
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(load_items([folder / name], options(line)))

    return reader


@pytest.fixture
def pipe(monkeypatch):
    def piped(content):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(content))))
        return list(stream_items(Path("-"), options()))

    return piped


def posts(items):
    return [(item.post.id, item.post.text, item.post.parent) for item in items]


def passages(text, html=False):
    """What a model is given."""
    return [(passage.text, passage.quoted) for passage in prepare(text, html).passages]


def wordpress(*comments):
    names = ["id", "content", "parent", "approved"]
    body = "".join(
        "<wp:comment>"
        + "".join(
            f"<wp:comment_{n}><![CDATA[{v}]]></wp:comment_{n}>" for n, v in zip(names, each, strict=True)
        )
        + "<wp:commentmeta><wp:meta_value>x</wp:meta_value></wp:commentmeta></wp:comment>"
        for each in comments
    )
    return f'<rss xmlns:wp="http://wordpress.org/export/1.1/"><channel><item>{body}</item></channel></rss>'


@pytest.mark.parametrize(
    ("name", "first_id", "line"),
    [
        ("discord-export.json", "1101234567890123456", ""),
        ("disqus-all.xml.gz", "100", ""),
        ("mysql-backslash.csv", "1", "--backslash-escapes"),
        ("telegram-result.json", "2", ""),
        ("wordpress-export.xml", "1", ""),
        ("youtube-comment-downloader-likes.json", "Ugx0000AaABAg", ""),
        ("youtube-comment-downloader-pretty.json", "Ugx0000AaABAg", ""),
        ("yt-dlp.info.json", "Ugx0000", ""),
    ],
)
def test_each_export_gives_its_twelve_comments(pipe, name, first_id, line):
    items = list(load_items([EXPORTS / name], options(line)))
    html = "disqus" in name
    assert [item.post.text for item in items] == [
        "<p>" + text.replace("\n", "<br>") + "</p>" if html else text for text in TEXTS
    ]
    assert [passages(item.post.text, html) for item in items] == list(map(passages, TEXTS))
    assert items[0].post.id == first_id
    assert {(item.post.format == "html", item.post.parent, item.share) for item in items} == {
        (html, None, None)
    }
    if not line:
        content = (EXPORTS / name).read_bytes()
        assert posts(pipe(gzip.decompress(content) if html else content)) == posts(items)


def test_wordpress_gives_parents_and_statuses(read, capsys):
    file = "\n\n" + wordpress((3, "c\x0b!", 1, "trash"), (1, "a", 0, 1), (2, "b", 9, "spam"), (4, "d", 3, 0))
    items = read("a.xml", file, "--votes-column status --yes trash --no approved --abstain spam")
    assert posts(items) == [("3", "c !", "a"), ("1", "a", None), ("2", "b", None), ("4", "d", "c !")]
    assert [item.share for item in items] == [1, 0, None, None]
    assert "left out votes that are neither yes nor no: 2" in capsys.readouterr().err


def test_disqus_gives_parents_and_statuses(read):
    file = """<disqus xmlns="http://disqus.com" xmlns:dsq="http://disqus.com/disqus-internals">
    <thread dsq:id="1"><message>The article</message></thread>
    <post dsq:id="1"><id>wp_id=7</id><message>a</message><isDeleted>false</isDeleted></post>
    <post dsq:id="2"><message>b</message><isDeleted>true</isDeleted><parent dsq:id="1"/></post>
    <post dsq:id="3"><message>c</message><isSpam>true</isSpam><thread dsq:id="1"/></post></disqus>"""
    items = read("a.xml", file, "--votes-column status --yes deleted --no approved --abstain spam")
    assert posts(items) == [("1", "a", None), ("2", "b", "a"), ("3", "c", None)]
    assert [item.share for item in items] == [0, 1, None]


VIDEO = {"like_count": 0, "author": "", "timestamp": 0}
CHAT = {"type": "Reply", "author": {}, "attachments": [], "timestamp": ""}


@pytest.mark.parametrize(
    ("first", "reply"),
    [
        ({"id": 1, "text": "a"}, {"id": 2, "text": "b", "parent_id": 1.0}),
        ({"id": 1, "text": "a", "parent": 0.5}, {"id": 2, "text": "b", "parent": 1}),
        ({"id": "Ugx", "text": "a", "parent": "root"}, {"id": 2, "text": "b", "parent": "Ugx"}),
        ({"id": 1, "text": "a", "parent": "Ugx7"}, {"id": 2, "text": "b", "parent": "a"}),
        ({"id": "U", "text": "a", "parent": "gone", **VIDEO}, {"text": "b", "parent": "U", **VIDEO}),
        ({"cid": "U", "text": "a", "heart": False}, {"cid": "U.x", "text": "b", "heart": False}),
        ({"id": 1, "text": "a"}, {"id": 2, "text": ["b"], "text_entities": [], "reply_to_message_id": 1}),
        ({"id": "1", "content": "a"}, {"id": "2", "content": "b", "reference": {"messageId": "1"}, **CHAT}),
    ],
)
def test_a_reply_gets_its_parents_text(read, pipe, first, reply):
    assert [item.post.parent for item in read("a.json", {"comments": [reply, first]})] == ["a", None]
    assert [item.post.parent for item in pipe(json.dumps([first, reply]).encode())] == [None, "a"]


def test_a_table_names_parents_by_id_or_gives_their_text(read):
    table = "id,text,re,parent\n1,a,,On 5 May\n2,b,1.0,\n3,c,3,\n"
    assert [item.post.parent for item in read("a.csv", table, "--parent-id-column Re")] == [
        "On 5 May",
        "a",
        None,
    ]


def test_a_pipe_remembers_only_its_latest_posts(pipe, monkeypatch):
    monkeypatch.setattr(parents, "REMEMBERED", 2 * (parents.PER_POST + 1))
    items = pipe(b"id,text,parent_id\n1,a,\n2,b,\n3,c,1\n4,d,1\n")
    assert [item.post.parent for item in items] == [None, None, "a", None]


@pytest.mark.parametrize("at_once", [0, json_rows.AT_ONCE])
def test_telegrams_chats_keep_their_messages_apart(read, monkeypatch, at_once):
    def chat(key, text):
        messages = [{"id": 1, "text": text}, {"id": 2, "text": "re", "reply_to_message_id": 1}]
        return {"id": key, "messages": [each | {"text_entities": [{"text": "x"}]} for each in messages]}

    monkeypatch.setattr(json_rows, "AT_ONCE", at_once)
    assert posts(read("result.json", {"chats": {"list": [chat(7, "a"), chat(8, "b")]}})) == [
        ("7/1", "a", None),
        ("7/2", "re", "a"),
        ("8/1", "b", None),
        ("8/2", "re", "b"),
    ]


def test_the_user_names_the_list_where_there_are_several(read):
    file = {"Data": {"posts": [{"text": "a"}], "comments": [{"text": "b", "replies": [{"text": "c"}]}]}}
    with pytest.raises(FileError, match=r"comments and data.comments.replies and data.posts: .* --list"):
        read("a.json", file)
    items = read("a.json", file, "--list data.Comments --list data.comments.replies")
    assert [item.post.text for item in items] == ["b", "c"]
    with pytest.raises(FileError, match=r"no list of objects under data\.coments"):
        read("a.json", file, "--list data.coments")


THREAD = {"text": "a", "tags": [{"text": "x"}], "replies": [{"text": "b", "replies": [{"text": "c"}]}]}


@pytest.mark.parametrize("at_once", [60, json_rows.AT_ONCE])
def test_replies_inside_a_wrapped_list_are_not_passed_over(read, monkeypatch, at_once):
    monkeypatch.setattr(json_rows, "AT_ONCE", at_once)
    with pytest.raises(FileError, match=r"under posts and posts\.replies"):
        read("a.json", {"posts": [THREAD]})
    items = read("a.json", {"posts": [THREAD]}, "--list posts --list posts.replies")
    assert sorted(item.post.text for item in items) == ["a", "b", "c"]


@pytest.mark.parametrize("file", [[THREAD, {"text": "d"}], json.dumps(THREAD) + '\n{"text": "d"}'])
def test_replies_inside_rows_are_counted_or_read(read, capsys, file):
    assert [item.post.text for item in read("a.json", file)] == ["a", "d"]
    assert "--list . --list replies): 2" in capsys.readouterr().err
    assert [item.post.text for item in read("a.json", file, "--list . --list replies")] == list("abcd")
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    "file",
    [
        {"message": "ok", "data": {"comments": [{"text": "a"}]}},
        {"message": "ok", "reviews": [{"text": "a"}]},
        {"id": 1, "message": "An article", "comments": {"data": [{"message": "a"}]}},
    ],
)
def test_an_envelope_is_not_taken_for_the_only_post(read, file):
    with pytest.raises(FileError, match=r"texts under message and .* --list"):
        read("a.json", file)


def test_only_replies_need_the_column_of_the_parents_id(read):
    file = [{"id": 1, "text": "a"}, {"id": 2, "text": "b", "re": {"id": 1}}]
    assert [item.post.parent for item in read("a.json", file, "--parent-id-column re.id")] == [None, "a"]
    with pytest.raises(FileError, match="no row has a column named typo"):
        read("a.json", file, "--parent-id-column typo")


def test_a_table_with_no_suffix_is_not_one_post_a_line(pipe):
    table = b'"Author","Date","Content"\nu,1,"a\nb"\nv,2,c\n'
    assert [item.post.text for item in pipe(table)] == ["a\nb", "c"]
    with pytest.raises(FileError, match="--text-column"):
        pipe(table.replace(b"Content", b"Beitrag"))
    assert len(pipe(b"Yes, a comment\nNo, a post\nWell, then\n")) == 3
    assert len(pipe(b"yes,right\nno\nwell,then\n")) == 3


def test_a_posts_own_lists_are_not_taken_for_posts(read):
    row = {"id": 1, "text": "a", "hashtags": [{"text": "x"}]}
    assert posts(read("a.json", row)) == [("1", "a", None)]
    assert posts(read("a.json", {"1": row})) == [("1", "a", None)]
    with pytest.raises(FileError, match="holds the text"):
        read("a.jsonl", 2 * (json.dumps({"full_text": "a", "hashtags": [{"text": "x"}]}) + "\n"))
    with pytest.raises(FileError, match="under message and comments"):
        read("a.json", {"message": "ok", "comments": [{"text": "a"}]})


def test_likes_are_not_votes(read, capsys):
    items = read("a.csv", "text,votes,label\na,1,no\nb,0,yes\nc,1.2K,\n")
    assert [item.share for item in items] == [0, 1, None]
    assert "seems to count likes: 3" in capsys.readouterr().err
    assert [item.share for item in read("a.csv", "text,votes\na,1\nb,0\nc,1;0\n")] == [1, 0, 0.5]
    assert [item.share for item in read("a.csv", "text,votes\na,2\nb,0\n", "--yes 2")] == [1, 0]
    with pytest.raises(FileError, match="'12' is neither"):
        read("a.csv", "text,votes\na,12\n", "--votes-column votes")


def test_gaps_stop_no_file_and_are_counted(read, capsys):
    nan = float("nan")
    file = [
        {"id": 101.0, "text": "a", "label": nan, "lang": nan, "parent": nan},
        {"id": 102.0, "text": None, "label": 1},
        {"id": 103.0, "text": nan, "label": 1},
        {"id": "104.0", "text": "d", "label": "N/A; yes"},
    ]
    assert [(item.post.id, item.share) for item in read("a.json", file)] == [("101", None), ("104", 1)]
    note = capsys.readouterr().err
    assert "rows with no text: 2" in note
    assert "neither yes nor no: 2" in note
    assert [item.post.id for item in read("a.csv", "id,text\n101.0,a\n1.10,b\n007,c\n")] == [
        "101",
        "1.10",
        "007",
    ]


def test_a_row_with_only_a_picture_is_kept(read):
    url = "https://img.example/a.png"
    items = read("a.json", [{"id": 1, "image_url": url}, {"id": 2, "text": None, "image_url": url}])
    assert [item.post.image_url for item in items] == [url, url]
    with pytest.raises(FileError, match="holds the text"):
        read("a.json", [{"caption": "a", "image_url": url}])


def test_mysqls_escapes(read):
    table = 'id,text\n1,"a\\nb\\\\n \\"c\\"\\\nd"\n2,\\N\n3,e\\nf\n'
    assert [item.post.text for item in read("a.csv", table, "--backslash-escapes")] == [
        'a\nb\\n "c"\nd',
        "e\nf",
    ]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", (EXPORTS / "mysql-backslash.csv").read_bytes(), "line 4.*--backslash-escapes"),
        ("a.csv", 'id,text\n1,"a \\", b"\n', "--backslash-escapes"),
        ("a.txt", "<comments>\n<comment>a</comment>\n</comments>", "XML with the root <comments>"),
        ("a", '<?xml version="1.0"?><feed/>', "XML with the root <feed>"),
        ("a.xml", "<rss><channel><item><title>a</title></item></channel></rss>", "no comments"),
        ("a.xml", wordpress((1, "a", 0, 1))[:-9], "cut short"),
        ("a.xml", '<!DOCTYPE rss [<!ENTITY a "aa">]>' + wordpress((1, "&a;", 0, 1)), "DOCTYPE"),
        ("a.xml", "<rss>" * 100, "nested too deeply"),
        ("a.xml", wordpress((1, "a" * 3_000_000, 0, 1)), "longer than"),
        ("a.xml", '<rss a="' + "a" * 3_000_000, "longer than"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.json", '{"comments": [{"text": "a"},\n{"text": "b"', "not JSON"),
        ("a.json", '[{"text": "a"}\n{"text": "b"}]', "line 2: not JSON"),
        ("a.json", '[{"id": 1.1e18, "text": "a"}]', "entry 1: id"),
        ("a.json", '[{"text": null}]', "none of its 1 rows has a text"),
        ("a.txt", "<!DOCTYPE html>\n<p>a</p>", "an HTML page"),
        ("a.txt", "-- MySQL dump 10.13\n", "an SQL dump"),
        ("a", "INSERT INTO comments VALUES (1, 'a');\n", "an SQL dump"),
        ("a", "- id: 1\n  text: a\n", "YAML"),
        ("a.yml.gz", gzip.compress(b"a: b", mtime=0), "YAML"),
        ("a", "window.YTD.tweets.part0 = [\n", "JavaScript"),
        ("a", "{'id': 1, 'text': 'a'}\n", "Python's own notation"),
        ("a", '["a", "b"]', "not a JSON object"),
        ("a", "<!-- An export -->\n<comments/>", "XML with the root <comments>"),
        ("a.jsonl", '{"text": "a"}\n{"text": "b", "x": ' + "[" * 1400 + "]" * 1400 + "}", "too deeply"),
        ("a.xlsx", b"PK\x03\x04\xff", "a spreadsheet"),
        ("a.csv", b"PK\x03\x04\xff", "an archive"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_file_that_is_not_read_names_the_cause(read, name, content, cause):
    with pytest.raises(FileError, match=cause):
        read(name, content)


@pytest.mark.parametrize("line", ["<3 you", "<p><b>a</b></p>", "<anna> hi", "- a: b", "From me", "[b]a[/b]"])
def test_a_post_that_starts_like_markup_is_a_post(read, line):
    assert [item.post.text for item in read("a.txt", f"{line}\nnext\n")] == [line, "next"]


@pytest.mark.parametrize("name", ["a.json", "a.xml"])
def test_memory_does_not_grow_with_an_export(tmp_path, monkeypatch, name):
    monkeypatch.setattr(json_rows, "AT_ONCE", 100_000)
    comments = [(n, "word " * 2000, n + 1, 1) for n in range(1000)]
    listed = {"comments": [{"id": key, "text": text, "parent": parent} for key, text, parent, _ in comments]}
    (tmp_path / name).write_text(wordpress(*comments) if "xml" in name else json.dumps(listed))
    reading = options()
    tracemalloc.start()
    try:
        assert sum(bool(item.post.parent) for item in stream_items(tmp_path / name, reading)) == 999
        assert tracemalloc.get_traced_memory()[1] < 3_000_000  # the file has 10 MB on one line
    finally:
        tracemalloc.stop()


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=20),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=6,
)


@seeded
@given(
    st.lists(st.text(st.sampled_from('aä"\\\n]}😀\ud83d')), min_size=1),
    VALUES,
    st.integers(2, 40),
    st.booleans(),
)
def test_json_reads_the_same_wherever_a_chunk_ends(read, texts, other, chunk, indent):
    file = json.dumps(
        {"a": other, "list": [{"text": text} for text in texts], "z": other}, indent=indent or None
    )
    with pytest.MonkeyPatch.context() as patch:
        for module in (json_cursor, rows):
            patch.setattr(module, "CHUNK", chunk)
        patch.setattr(json_rows, "AT_ONCE", chunk)
        found = [item.post.text for item in read("a.json", file)]
    assert found == [text.replace("\ud83d", "\ufffd") for text in texts]


@seeded
@given(
    st.sampled_from(sorted(EXPORTS.glob("*[nl]"))),
    st.integers(0, 1900),
    st.integers(0, 60),
    st.text(max_size=2),
)
def test_a_damaged_export_gives_posts_or_a_file_error(read, path, at, lost, put):
    whole = path.read_text(encoding="utf-8")
    with contextlib.suppress(FileError):
        assert len(read(path.name, whole[:at] + put + whole[at + lost :])) <= 12
