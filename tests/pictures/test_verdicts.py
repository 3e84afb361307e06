"""From a post with a picture to its verdict, in this process."""

import base64
from collections import defaultdict

import pytest
from prometheus_client import REGISTRY
from rich.console import Console

from jurystream import Moderator
from jurystream.cli.display import show
from jurystream.messages import Evidence
from jurystream.moderation.metrics import count_verdicts
from tests.pictures.drawing import meme, page, saved
from tests.systems.scripted import judged

FINE, THREAT = "the sunny bus.", "the thunder today."
URL = "https://cdn.example/a.png"


@pytest.fixture(scope="module")
def moderator(deciding, plain):
    with Moderator([deciding.path], cache_dir=plain.cache_dir, threads=1) as opened:
        yield opened


def test_a_pictures_words_get_the_verdict_of_the_same_text(moderator):
    text, picture = moderator.judge([THREAT, {"image": meme(THREAT)}])
    assert (picture.action, picture.lang, picture.picture_texts) == ("hold", text.lang, [THREAT])
    assert picture.score == pytest.approx(text.score, abs=0.01)
    assert picture.pictures[0].model_dump() == {
        "field": "image",
        "status": "read",
        "cause": None,
        "width": 520,
        "height": 240,
    }
    assert "thunder" not in picture.label_json()


def test_the_evidence_is_in_the_text_or_is_a_box_in_the_picture(moderator):
    two_blocks = base64.b64encode(saved(page(FINE, ((30, 160), THREAT)))).decode()
    html = f'<p>{FINE}</p><img src="data:image/png;base64,{two_blocks}"><!--'
    in_text, in_picture = moderator.judge(
        [{"text": THREAT, "image": meme(FINE)}, {"text": html, "format": "html", "image": meme(FINE)}]
    )
    assert in_text.evidence == Evidence(start=0, end=len(THREAT))
    left, top, right, bottom = in_picture.evidence.box
    assert (in_picture.action, in_picture.evidence.picture, in_picture.evidence.end) == ("hold", 1, 0)
    assert left < 40 < 280 < right and 140 < top < 180 < bottom < 220


def test_a_picture_with_no_words_says_so(moderator):
    alone, captioned = moderator.judge([{"image": saved(page())}, {"text": FINE, "image": saved(page())}])
    assert (alone.status, alone.score, alone.action) == ("no_words", None, "allow")
    assert (captioned.status, captioned.action, captioned.pictures[0].status) == (
        "scored",
        "allow",
        "no_words",
    )


@pytest.mark.parametrize(
    ("picture", "status"),
    [
        ({"image": meme(FINE)[:300]}, "broken"),
        ({"image": "not base64!"}, "broken"),
        ({"image": bytes(5_000_001)}, "too_large"),
        ({"image_url": URL}, "not_fetched"),
        ({"image": URL}, "not_fetched"),
    ],
)
def test_an_unread_picture_is_reviewed_and_never_softens_a_hold(moderator, picture, status):
    verdicts = moderator.judge([picture, picture | {"text": FINE}, picture | {"text": THREAT}])
    assert [(v.status, v.action) for v in verdicts] == [
        ("unread_picture", "review"),
        ("scored", "review"),
        ("scored", "hold"),
    ]
    assert (verdicts[0].score, verdicts[1].reasons, verdicts[1].evidence) == (None, [], None)
    assert all(v.pictures[0].status == status and v.pictures[0].cause for v in verdicts)
    assert "example" not in verdicts[0].model_dump_json()


@pytest.mark.parametrize(
    ("settings", "outcome"),
    [
        ({}, ("unread_picture", "review", 1)),
        ({"unread_action": "hold"}, ("unread_picture", "hold", 1)),
        ({"unread_action": "allow"}, ("unread_picture", "allow", 1)),
        ({"pictures": False}, ("empty", "allow", 0)),
    ],
)
def test_the_settings_say_what_becomes_of_a_lone_img(settings, outcome):
    [verdict], _ = judged("binary", {}, [{"text": f'<img src="{URL}">', "format": "html"}], **settings)
    assert (verdict.status, verdict.action, len(verdict.pictures)) == outcome


@pytest.mark.parametrize(
    ("text", "action"),
    [
        ("[quote][img]{0}[/img][/quote]", "review"),
        ('<blockquote><img src="{0}"></blockquote>', "review"),
        ('<blockquote></blockquote><img src="{0}">', "hold"),
        ('<blockquote><img src="{0}"></blockquote><img alt="" src="{0}">', "hold"),
    ],
)
def test_a_picture_that_is_only_quoted_is_not_held(text, action):
    post = {"text": text.format("data:;base64,YmFk"), "format": "html" if "<" in text else "text"}
    [verdict], _ = judged("binary", defaultdict(lambda: {"votes": 0.01}, bad={"votes": 0.99}), [post])
    assert (verdict.action, verdict.evidence.picture) == (action, 0)


def test_a_sentence_that_runs_from_top_to_bottom_is_read_whole_and_in_its_halves():
    top, bottom = "When the old bus comes", "Nobody gets on it"
    script = {top: {"votes": 0.01}, bottom: {"votes": 0.01}, f"{top} {bottom}": {"votes": 0.99}}
    [verdict], calls = judged("binary", script, [{"image": f"{top}\n{bottom}".encode()}])
    assert verdict.action == "hold"
    assert set("\n".join(calls["votes"]).split("\n")) == set(script)


def test_an_unread_picture_is_counted_though_its_post_is_scored():
    def counted():
        return REGISTRY.get_sample_value("jurystream_pictures_total", {"status": "not_fetched"}) or 0

    before = counted()
    count_verdicts(judged("binary", {"fine": {"votes": 0.01}}, [{"text": "fine", "image_url": URL}])[0])
    assert counted() == before + 1


def test_pictures_past_the_limit_count_as_unread(moderator):
    dots = (base64.b64encode(saved(page(size=(side, 2)))).decode() for side in range(1, 11))
    [verdict] = moderator.judge(["".join(f'<img src="data:;base64,{dot}">' for dot in dots)])
    assert [picture.status for picture in verdict.pictures] == ["no_words"] * 8 + ["not_read"]
    assert verdict.action == "review"


def test_a_terminal_shows_each_pictures_words_and_box_or_its_cause():
    script, post = {"bad": {"votes": 0.9}}, {"image": b"bad", "image_url": URL}
    [verdict], _ = judged("binary", script, [post])
    show(console := Console(record=True), verdict, "")
    assert [line.strip() for line in console.export_text().splitlines()[1:]] == [
        '[picture] "bad"; the words from 0,0 to 9,9 decided',
        "[picture] not read: IMAGE_URLS is empty, so nothing is fetched",
    ]
