"""From the encoders' verdicts to the last ones, with written-down scores."""

import asyncio

import pytest

from jurystream.moderation.doubts import Doubtful
from jurystream.referee.client import Referee
from jurystream.settings import Settings
from tests.referee.stand_in import Reply, StandIn, saying
from tests.systems.scripted import judged, scripted

CALM = {"threat": 0.0, "subject": 0.0, "stance": 0.9}
SCRIPT = {
    "harmless": CALM | {"votes": 0.01},
    "faint": CALM | {"votes": 0.15},
    "unsure": CALM | {"votes": 0.6},
    "grave": CALM | {"votes": 0.9},
    "menace": CALM | {"votes": 0.1, "threat": 0.6},
    "A woman was attacked.": CALM | {"votes": 0.01, "subject": 0.9},
    "The bus is late.": CALM | {"votes": 0.01},
}
BUNDLE = scripted("binary", ["kinds"], further=["threat", "subject"])
POSTS = ["harmless", "faint", "unsure", "grave", "> grave", "menace"]
ENCODERS = ["allow", "allow", "review", "hold", "review", "review"]


def refereed(answer, posts, bundles=(BUNDLE,), script=SCRIPT, **settings):
    async def settle(verdicts):
        referee = Referee(Settings(**server.settings))
        try:
            return [await v.settled(referee, True, None) if isinstance(v, Doubtful) else v for v in verdicts]
        finally:
            await referee.close()

    with StandIn(answer) as server:
        verdicts, _ = judged(bundles, script, posts, **server.settings | settings)
        return asyncio.run(settle(verdicts)), [asked.data for asked in server.asked]


def test_it_flags_doubtful_posts_but_holds_none():
    verdicts, asked = refereed(saying(9), POSTS)
    assert [v.action for v in verdicts] == ["allow", "review", "review", "hold", "review", "review"]
    assert sorted(data["post"] for data in asked) == ["faint", "unsure"]
    harmless, faint, *_ = verdicts
    assert (harmless.referee, harmless.action_stages) == (None, ["votes"])
    assert (faint.score, faint.reasons, faint.action_stages) == (
        0.83,
        ["sexism", "threat"],
        ["votes", "referee"],
    )
    assert (faint.labels, faint.evidence.end) == ({"sexist": True}, 5)
    assert faint.distribution.expected["sexist"]["YES"] == 0.83
    assert faint.referee.model_dump() == {
        "outcome": "answered",
        "action_before": "allow",
        "reasons_before": [],
        "calls": 1,
        "tokens": 100,
    }


def test_it_clears_a_doubtful_post_but_nothing_grave_and_no_likely_threat():
    verdicts, _ = refereed(saying(0), POSTS)
    assert [v.action for v in verdicts] == ["allow", "allow", "allow", "hold", "review", "review"]
    assert (verdicts[2].evidence, verdicts[2].reasons, verdicts[2].referee.action_before) == (
        None,
        [],
        "review",
    )


def test_it_is_sent_a_pictures_words_and_cannot_clear_one_that_was_not_read():
    posts = [{"text": "harmless", "image": b"unsure"}, {"text": "unsure", "image_url": "a.png"}]
    verdicts, asked = refereed(saying(0), posts)
    assert [v.action for v in verdicts] == ["allow", "review"]
    assert [data["post"] for data in asked] == ["harmless\n\nunsure"]


def test_with_no_answer_the_encoders_verdict_stands_and_the_label_says_why():
    verdicts, _ = refereed(lambda _: Reply(503), POSTS)
    assert [v.model_copy(update={"referee": None}) for v in verdicts] == judged([BUNDLE], SCRIPT, POSTS)[0]
    assert [v.action for v in verdicts] == ENCODERS
    assert [v.referee and v.referee.outcome for v in verdicts] == [None, "away", "away", None, None, None]


@pytest.mark.parametrize(("given", "count"), [(0, 3), (0.2, 1), (1, 1)])
def test_referee_from_says_which_allowed_posts_it_is_asked_about(given, count):
    assert len(refereed(saying(0), POSTS, referee_from=given)[1]) == count


def test_a_reply_is_passed_on_for_what_its_parent_speaks_of():
    parents = ["The bus is late. A woman was attacked.", "The bus is late.", " ", None]
    replies = [{"text": "harmless", "parent": parent} for parent in parents]
    verdicts, asked = refereed(saying(8), replies)
    assert [v.action for v in verdicts] == ["review", "allow", "allow", "allow"]
    assert asked == [{"post": "harmless", "parent": parents[0]}]
    alone, calls = judged([BUNDLE], SCRIPT, replies)
    assert ({v.action for v in alone}, calls["subject"]) == ({"allow"}, ["harmless"])


def test_a_research_bundles_labels_are_its_own():
    script = {"a": {"binary.votes": 0.5, "germs.votes": [0, 0, 1, 0, 0]}}
    [verdict], _ = refereed(saying(0), ["a"], [scripted("germs"), scripted("binary")], script)
    assert (verdict.action, verdict.labels["bin_all"]) == ("allow", True)
