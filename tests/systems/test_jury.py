import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multinomial

from jurystream.schemes.exist import panel as exist_panel
from jurystream.schemes.germs import panel as germs_panel
from jurystream.schemes.germs.labels import flags
from jurystream.schemes.germs.outcomes import tallies, tally_chances
from tests.systems.scripted import judged, scripted

SEATS = st.integers(1, 8) | st.sampled_from([11, 12, 100])
SEEDS = st.integers(0, 10**6)


def test_without_a_shared_error_like_seats_give_a_multinomial():
    seat = [0.5, 0.2, 0.15, 0.1, 0.05]
    [chances] = tally_chances(np.array([[seat] * 5]), scale=1, shift=0, spread=0, slope=0)
    assert chances == pytest.approx(multinomial.pmf(tallies(5, 5), 5, seat), abs=1e-6)


@given(SEATS, SEEDS)
def test_german_labels_are_those_of_a_possible_panel_and_likely_is_whole_votes(seats, seed):
    rng = np.random.default_rng(seed)
    values = {name: rng.random() for name in germs_panel.LADDER}
    values |= {f"weight_{level}": 5 * rng.random() for level in range(1, 5)}
    panels = rng.dirichlet([1, 0.3, 0.3, 0.3, 0.3], (3, seats))
    for labels, likely in germs_panel.decode(panels, germs_panel.Panel(**values)):
        votes = [round(share * seats, 6) for share in likely["dist_multi"].values()]
        assert sum(map(int, votes)) == seats
        assert likely["dist_bin"]["0"] == likely["dist_multi"]["0-Kein"]
        mode = int(labels.pop("multi_maj")[0])
        possible = [votes] if seats > germs_panel.LARGEST_EXACT else tallies(seats, 5).tolist()
        assert any(each[mode] == max(each) and flags(seats - each[0], seats) == labels for each in possible)


def test_german_likely_does_not_follow_thresholds_that_are_tuned_for_the_labels():
    panels = [np.array([[0.7, 0.1, 0.1, 0.05, 0.05]] * 5)]
    [eager], [shy] = (germs_panel.decode(panels, germs_panel.Panel(bin_one=x)) for x in (0.05, 0.95))
    assert (eager.labels["bin_one"], shy.labels["bin_one"]) == (True, False)
    assert eager.likely == shy.likely


@given(SEATS, SEEDS)
def test_an_exist_verdict_respects_the_hierarchy_and_likely_does_not_follow_the_labels(seats, seed):
    rng = np.random.default_rng(seed)
    parameters = exist_panel.Panel(sexist=rng.random(), lean=rng.normal(), category_boldness=2 * rng.random())
    panel = rng.dirichlet(0.01 + rng.random(2), seats)
    details = {"intention": rng.dirichlet([1] * 3, 1), "categories": rng.random((1, 5))}
    [(labels, likely)] = exist_panel.decode("tweets", [panel], details, parameters)
    yes = likely["sexist"]["YES"]
    assert bool(labels["intention"]) == bool(labels["categories"]) == labels["sexist"]
    assert sum(likely["intention"].values()) == pytest.approx(1)
    votes = [share * len(panel) for share in likely["intention"].values()]
    assert votes == pytest.approx(np.round(votes))
    assert all(share <= yes for name, share in likely["categories"].items() if name != "NO")
    other = parameters.model_copy(update={"sexist": 0, "category": 0})
    assert exist_panel.decode("tweets", [panel], details, other)[0].likely == likely


def test_a_reader_gives_the_labels_of_clear_posts_and_each_gate_stops_them_for_all_later_encoders():
    def says(reader, second):
        return {"exist.votes": reader, "exist.second": second, "exist.third": 0.5}

    script = {"clear": says(0.1, 0.9), "cleared later": says(0.3, 0.0), "hard": says(0.3, 0.5)}
    unsure = {"second": {"above": 0.2, "weight": 0.9}, "third": {"above": 0.05}}
    bundles = [scripted("binary"), scripted("exist", later=unsure, gates={"unsure": unsure})]
    verdicts, calls = judged(bundles, script, script, "tweets")
    assert (calls["exist.second"], calls["exist.third"]) == (["cleared later", "hard"], ["hard"])
    assert [verdict.distribution.expected["sexist"]["YES"] for verdict in verdicts] == [0.1, 0.03, 0.49]
    assert [verdict.stages[1] for verdict in verdicts] == ["intention", "second", "second"]
    assert judged(bundles, script, script, "tweets", screen=False)[1]["exist.third"] == list(script)


def test_a_later_encoder_is_asked_only_about_unsure_posts_and_is_averaged_in():
    script = {"no": {"votes": 0.1}, "yes": {"votes": 0.95}, "hm": {"votes": 0.5, "second": 0.9, "third": 0.0}}
    script["hard"] = {"votes": 0.5, "second": 0.5, "third": 0.1}
    unsure = {"second": {"above": 0.2, "below": 0.9, "weight": 0.75}, "third": {"above": 0.3, "below": 0.7}}
    verdicts, calls = judged([scripted("binary", later=unsure, gates={"unsure": unsure})], script, script)
    assert (calls["second"], calls["third"]) == (["yes", "hm", "hard"], ["yes", "hm", "hard"])
    assert [verdict.score for verdict in verdicts] == [0.1, 0.55625, 0.4, 0.3]
    assert (verdicts[0].stages, verdicts[3].stages) == (["votes"], ["votes", "second", "third"])


def test_for_labels_a_later_encoder_is_not_asked_about_posts_that_are_surely_sexist():
    script = {"sure": {"exist.votes": 0.95}, "hm": {"exist.votes": 0.5, "exist.second": 0.9}}
    unsure = {"second": {"above": 0.2, "below": 0.9, "weight": 0.75}}
    bundles = [scripted("binary"), scripted("exist", later=unsure, gates={"unsure": unsure})]
    verdicts, calls = judged(bundles, script, script, "tweets")
    assert calls["exist.second"] == ["hm"]
    assert [verdict.distribution.expected["sexist"]["YES"] for verdict in verdicts] == [0.95, 0.8]
