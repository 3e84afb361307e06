from collections import Counter

import numpy as np
import pytest

from jurystream.schemes.exist.labels import COHORTS
from jurystream.systems.ficode import nearest_distribution, weighted_random_selection
from tests.systems.scripted import judged, scripted


def test_ficode_calls_each_model_on_the_posts_that_its_gate_lets_through():
    script = {
        "none": {"m1": 0.1, "m5": [1, 0, 0, 0, 0], "m6": 0.1},
        "some": {"m1": 0.6, "m2": 0.1, "m3": 0.1, "m5": [0, 1, 0, 0, 0], "m6": 0.9},
        "most": {"m1": 0.9, "m2": 0.9, "m3": 0.1, "m4": [0, 0, 1, 0, 0], "m6": 0.9},
        "all": {"m1": 0.9, "m2": 0.1, "m3": 0.9, "m4": [0, 0, 0, 0, 1]},
    }
    verdicts, calls = judged("germs", script, script, system="ficode")
    assert calls["m1"] == calls["m5"] == list(script)
    assert calls["m2"] == calls["m3"] == ["some", "most", "all"]
    assert calls["m4"] == ["most", "all"]
    assert calls["m6"] == ["none", "some", "most"]
    assert [list(verdict.labels.values()) for verdict in verdicts] == [
        [False, False, False, "0-Kein", False],
        [False, True, False, "1-Gering", True],
        [True, True, False, "2-Vorhanden", True],
        [True, True, True, "4-Extrem", False],
    ]
    assert verdicts[1].stages == ["m1", "m2", "m3", "m5", "m6"]
    assert verdicts[1].distribution.likely["dist_bin"] == {"0": 0.4, "1": 0.6}


def test_ficodes_two_dials_for_subtask_2_move_likely_and_no_label():
    script = {"post": {"m1": 0.8, "m2": 0.1, "m3": 0.1, "m5": [0.4, 0.3, 0.3, 0, 0], "m6": 0.9}}
    bundles = [
        scripted("germs", parameters={"ficode": dials}) for dials in ({}, {"odds": 0.2, "boldness": 60})
    ]
    paper, tuned = (judged([bundle], script, script, system="ficode")[0][0] for bundle in bundles)
    assert paper.labels == tuned.labels
    assert [v.distribution.likely["dist_bin"]["1"] for v in (paper, tuned)] == [0.8, 0.4]
    assert tuned.distribution.likely["dist_multi"]["0-Kein"] == 1


@pytest.mark.parametrize(
    ("chance", "panel", "share"), [(0.3, 2, 0.5), (0.2, 2, 0), (0.78, 5, 0.8), (1, 3, 1)]
)
def test_nearest_distribution(chance, panel, share):
    assert nearest_distribution(chance, panel) == share


def test_the_selector_repeats_itself_for_an_id_and_follows_the_weights_over_many():
    chances = np.array([0.5, 0.3, 0.2, 0, 0])
    assert weighted_random_selection(chances, 5, "c-17") == weighted_random_selection(chances, 5, "c-17")
    total = sum((Counter(weighted_random_selection(chances, 5, str(key))) for key in range(1000)), Counter())
    assert [total[label] / 1000 for label in sorted(total)] == pytest.approx([0.5, 0.3, 0.2], abs=0.03)


def test_uned_1_replaces_no_and_rescales_the_intentions():
    script = {
        "a": {
            "sexist": 0.8,
            "intention_or_no": [0.6, 0.1, 0.3, 0],
            "categories_or_no": [0.9, 0.5, 0.1, 0.4, 0, 0],
        }
    }
    [verdict], _ = judged("exist", script, script, "tweets", system="uned-1")
    likely = verdict.distribution.likely
    assert list(likely["intention"].values()) == [0.2, 0.2, 0.6, 0]
    assert list(likely["categories"].values()) == [0.2, 0.5, 0.1, 0.4, 0, 0]
    assert verdict.labels == {
        "sexist": True,
        "intention": "REPORTED",
        "categories": ["IDEOLOGICAL-INEQUALITY", "OBJECTIFICATION"],
    }


def test_uned_2_settles_clear_negatives_for_memes_and_then_clear_positives():
    script = {
        "no": {"meme_clear_no": 0.1, "clear_yes": 0.1},
        "yes": {"meme_clear_yes": 0.9, "clear_yes": 0.9},
        "unclear": {"meme_rest": 0.7},
    }
    verdicts, calls = judged("exist", script, script, "memes", system="uned-2")
    assert (calls["meme_clear_yes"], calls["meme_rest"]) == (["yes", "unclear"], ["unclear"])
    assert [verdict.distribution.likely["sexist"]["YES"] for verdict in verdicts] == [0.1, 0.9, 0.7]
    assert verdicts[0].labels == {"sexist": False, "intention": None, "categories": []}
    assert "REPORTED" not in verdicts[1].distribution.likely["intention"]
    assert judged("exist", script, script, "tweets", system="uned-2")[1]["rest"] == ["no", "unclear"]


def test_uned_3_gives_contested_posts_to_the_six_cohorts():
    cohorts = {name: 0.9 if name.startswith("cohort_f") else 0.5 for name in COHORTS}
    script = {"no": {"extremes": 0.1}, "yes": {"extremes": 0.9}, "contested": {"extremes": 0.3, **cohorts}}
    verdicts, calls = judged("exist", script, script, "tweets", system="uned-3")
    assert all(calls[stage] == ["contested"] for stage in cohorts)
    assert [verdict.distribution.likely["sexist"]["YES"] for verdict in verdicts] == [0.1, 0.9, 0.7]
