import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jurystream.evaluation.comparison import at_equal_load, compare, unmet
from jurystream.messages import Post, Verdict
from jurystream.schemes.item import Item


def drawn(seed, posts=600):
    """Votes, and a function for the scores of a run that parts yes from no by so much."""
    rng = np.random.default_rng(seed)
    yes = rng.random(posts) < 0.25
    return yes, lambda skill: 1 / (1 + np.exp(1 - skill * yes - rng.normal(size=posts)))


def compared(new, old, yes, **more):
    return compare(new, old, old >= 0.5, yes, more.pop("weights", np.ones(len(yes))), **more)


@settings(max_examples=5)
@given(st.integers(0, 1000))
def test_a_run_that_only_flags_more_gains_nothing(seed):
    yes, scores = drawn(seed)
    old = scores(1)
    row = compared(old**0.3, old, yes)
    assert (old**0.3 >= 0.5)[yes].mean() > row["old_recall"] + 0.2
    assert row["old_recall"] == pytest.approx((old >= 0.5)[yes].mean())
    assert (row["gain"], row["low"], row["high"], row["finding"]) == (0, 0, 0, "unclear")
    assert unmet({"all": row}, "better")
    assert not unmet({"all": row}, "no-worse")


def test_a_real_gain_is_found_and_so_is_a_loss():
    yes, scores = drawn(0)
    good, poor = scores(3), scores(1)
    gain, loss = compared(good, poor, yes), compared(poor, good, yes)
    assert 0 < gain["low"] < gain["gain"] < gain["high"]
    assert (gain["finding"], loss["finding"]) == ("better", "worse")
    assert not unmet({"all": gain, "de": gain}, "better")
    assert unmet({"all": gain, "de": gain, "es": loss}, "better") == "it is worse in es"
    assert "as low as -" in unmet({"all": loss}, "no-worse")


def test_runs_of_equal_skill_are_seldom_told_apart():
    runs = (drawn(seed, 200) for seed in range(40))
    assert sum(compared(scores(1), scores(1), yes)["finding"] != "unclear" for yes, scores in runs) <= 4


def test_a_few_votes_prove_nothing():
    yes = np.arange(100) < 5
    row = compared(yes * 1.0, np.roll(yes, 5) * 1.0, yes)
    assert (row["gain"], row["low"], row["finding"]) == (1, None, "unclear")
    assert "20 posts voted yes" in unmet({"all": row}, "no-worse")


def test_equal_scores_share_the_load_and_a_sampled_post_counts_for_those_it_stands_for():
    yes, new, old = np.array([1, 0, 0, 1], bool), np.full(4, 0.3), np.array([0.9, 0.1, 0.1, 0.2])
    row = compared(new, old, yes, weights=np.array([1, 1, 5, 3]))
    assert (row["load"], row["new_recall"], row["old_recall"]) == (0.1, 0.1, 0.25)
    assert compared(new, old, yes, load=0.5)["old_recall"] == 1


def test_each_language_is_compared_at_its_own_load():
    def verdict(lang, score):
        action, reasons = ("review", ["sexism"]) if score >= 0.5 else ("allow", [])
        return Verdict.model_construct(lang=lang, model="m", score=score, action=action, reasons=reasons)

    yes, scores = drawn(1)
    langs = np.where(np.arange(len(yes)) % 2, "de", "es").tolist()
    items = [Item(Post(id="1", text=""), "forum", "binary", share=float(vote)) for vote in yes]
    new, old = np.where(np.arange(len(yes)) % 2, scores(4), scores(-1)), scores(1)
    rows = at_equal_load(items, *(list(map(verdict, langs, x.tolist())) for x in (new, old)), "sexism")
    assert (list(rows), rows["de"]["finding"], rows["es"]["finding"]) == (
        ["all", "de", "es"],
        "better",
        "worse",
    )
    assert rows["de"]["load"] == (old[1::2] >= 0.5).mean()
