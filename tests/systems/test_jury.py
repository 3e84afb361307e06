import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multinomial

from jurystream.questions import germs_flags
from jurystream.systems import exist_panel, germs_panel
from jurystream.systems.outcomes import tallies, tally_chances
from tests.systems.scripted import judged

SEATS = st.integers(1, 8) | st.sampled_from([11, 12, 100])
SEEDS = st.integers(0, 10**6)


def test_without_a_shared_error_like_seats_give_a_multinomial():
    seat = [0.5, 0.2, 0.15, 0.1, 0.05]
    [chances] = tally_chances(np.array([[seat] * 5]), scale=1, shift=0, spread=0, slope=0)
    assert chances == pytest.approx(multinomial.pmf(tallies(5, 5), 5, seat), abs=1e-6)


@given(SEATS, SEEDS)
def test_a_german_verdict_is_one_possible_panel(seats, seed):
    rng = np.random.default_rng(seed)
    thresholds = {f"jury.{name}": rng.random() for name in germs_panel.FLAGS}
    thresholds |= {f"jury.weight_{level}": 5 * rng.random() for level in range(1, 5)}
    for labels, likely in germs_panel.decode(rng.dirichlet([1, 0.3, 0.3, 0.3, 0.3], (3, seats)), thresholds):
        votes = {label: round(share * seats, 6) for label, share in likely["dist_multi"].items()}
        assert sum(votes.values()) == seats
        assert votes[labels.pop("multi_maj")] == max(votes.values())
        assert labels == germs_flags(seats - votes["0-Kein"], seats)
        assert likely["dist_bin"]["0"] == likely["dist_multi"]["0-Kein"]


@given(SEATS, SEEDS)
def test_an_exist_verdict_respects_the_hierarchy_and_its_own_votes(seats, seed):
    rng = np.random.default_rng(seed)
    thresholds = {"sexist": rng.random(), "lean": rng.normal(), "category_boldness": 2 * rng.random()}
    panel = rng.dirichlet(0.01 + rng.random(2), seats)
    labels, likely = exist_panel.decode(
        "tweets", panel, rng.dirichlet([1] * 3), rng.random(5), thresholds, ""
    )
    yes = likely["sexist"]["YES"]
    assert yes >= 0.5 if labels["sexist"] else yes <= 0.5
    assert bool(labels["intention"]) == bool(labels["categories"]) == labels["sexist"]
    assert sum(likely["intention"].values()) == pytest.approx(1)
    assert all(share <= yes for name, share in likely["categories"].items() if name != "NO")
    assert all(likely["categories"][name] > 0 for name in labels["categories"])


def test_the_screen_answers_clear_posts_and_only_the_rest_reach_the_full_encoder():
    script = {"clear": {"screen": [0.98, 0.02, 0, 0, 0]}, "not": {"screen": [0.85, 0.15, 0, 0, 0]}}
    gate = {"screen.clear_below": 0.2}
    assert "votes" not in judged("germs", script, script, thresholds=gate)[1]
    verdicts, calls = judged("germs", script, script, thresholds=gate, review_from="0.2")
    assert calls["votes"] == ["not"]
    assert [(v.stages, v.score) for v in verdicts] == [(["screen"], 0.02), (["screen", "votes"], 0.8)]
    assert "screen" not in judged("germs", script, script, thresholds=gate, screen=False)[1]
