"""What `replay` says of a run with a referee."""

import pytest

from jurystream.cli.commands.replay import _unproven
from jurystream.evaluation.refereeing import referee_summary
from jurystream.messages import Post
from jurystream.schemes.item import Item
from tests.referee.stand_in import saying
from tests.referee.test_verdicts import refereed


@pytest.mark.parametrize(("flagged", "recalls"), [(None, [0.5, 1]), (True, [None, None])])
def test_recall_is_given_with_it_and_without_unless_only_flagged_posts_have_votes(flagged, recalls):
    votes = {"harmless": 0, "faint": 1, "grave": 1}
    items = [Item(Post(id=x, text=x), "forum", "binary", share=votes[x], flagged=flagged) for x in votes]
    found = referee_summary(items, refereed(saying(9), list(votes))[0], "sexism")
    assert [found[run]["recall"] for run in ("without", "with")] == recalls
    assert (found["with"]["precision"], found["calls"], found["changes"]) == (1, 1, {"allow to review": 1})


@pytest.mark.parametrize(
    ("outcomes", "why"),
    [
        ({}, None),
        ({"too_long": 2}, None),
        ({"answered": 200, "slow": 1, "refused": 30}, None),
        ({"refused": 9, "too_long": 1}, "answered for none of 9 posts"),
        ({"answered": 90, "rate_limited": 10}, "was slow, away or over its rate limit for 10 of 100 posts"),
    ],
)
def test_a_run_in_which_the_referee_fell_short_proves_nothing(outcomes, why):
    gain, run = (
        {"equal_load": {"all": {"finding": "better", "low": 0.1}}},
        {"referee": {"outcomes": outcomes}},
    )
    for summary in (gain | run | {"against": {}}, gain | {"against": run}):
        assert _unproven(summary, "better") == (why and f"the referee {why}")
